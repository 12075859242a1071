"""L1-penalised logistic regression by proximal Newton steps on a working set.

The objective is  mean log(1 + exp(-s (x.w + b))) + |w|_1 / (C n),  with s = +1 or -1 and the
intercept b free. Inside, it is multiplied by n, and each column is centred and scaled, with
its penalty scaled to match; the answer is that for the columns as given.
"""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning

from probe.lasso import kernels
from probe.lasso.submatrix import Scaling, Submatrix

_SWEEPS_PER_ROUND = 30  # about what one exact solve costs
_MAX_ROUNDS = 30
_STALE_DRIFT = 0.1

TOLERANCE = 1e-3
MAX_STEPS = 100
_GROWTH = 0.5  # the most that a working set adds, as a share of the active columns
_FORCING = 0.1  # how far below the present violation a step aims
_LARGEST_JUMP = 4.0  # in C. A fit far from the last one gets there through cheaper fits.
_ROUGH_TOLERANCE = 0.3
_FEW_COLUMNS = 64  # So many are held without asking.
_NEAR_PENALTY = 0.9  # A column whose gradient is this share of its penalty may soon be active.
_MAX_HALVINGS = 30
_EPSILON = float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False)
class Fit:
    """A sparse linear classifier, for the columns as they were given."""

    C: float
    coef: np.ndarray  # (n_neurons,) with exact zeros
    intercept: float
    violation: float  # of the optimality condition, as a share of the penalty

    @property
    def neurons(self) -> np.ndarray:
        """List the active neurons, the largest weight first."""
        active = np.flatnonzero(self.coef)
        return active[np.argsort(-np.abs(self.coef[active]), kind="stable")]

    def scores(self, X: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Give the log odds of some rows, or of all."""
        active = np.flatnonzero(self.coef)
        used = X[:, active] if rows is None else X[np.ix_(rows, active)]
        return used @ self.coef[active] + self.intercept

    def on(self, states: Submatrix) -> np.ndarray:
        return self.scores(states.X, states.rows)


class _Slopes(NamedTuple):
    residuals: np.ndarray  # (n_weighted,)
    curvature: np.ndarray  # (n_weighted,)
    gradient: np.ndarray  # (n_held,)
    b_gradient: float


class Solver:
    """Fits one data set at any C, starting each time from the last answer.

    `states` must be finite and `y` boolean, with both classes. With `standardise`, the penalty is
    that of the columns as their scaling leaves them. `row_weights` multiply each example's loss.
    Without `intercept`, b stays zero, and so the columns cannot be centred.

    It holds a copy of only those columns that are active or nearly so, and takes its steps on
    them. A pass over the whole matrix then checks that no other column asks to join. With a larger
    `lookahead`, it holds more columns and needs fewer passes.
    """

    def __init__(
        self,
        states: Submatrix | np.ndarray,
        y: np.ndarray,
        *,
        standardise: bool = False,
        intercept: bool = True,
        row_weights: np.ndarray | None = None,
        tol: float = TOLERANCE,
        max_steps: int = MAX_STEPS,
        lookahead: int = 1,
    ) -> None:
        states = states if isinstance(states, Submatrix) else Submatrix(states)
        if not intercept:
            means, scales, _ = states.scaling
            states = states.take(slice(None), Scaling.of(0 * means, np.hypot(means, scales)))
        self._states, self._y, self._tol, self._max_steps = states, np.array(y), tol, max_steps
        self._lookahead = lookahead
        self._has_intercept, self._factors = intercept, states.scaling.factors
        self._unit_penalty = np.ones_like(self._factors) if standardise else self._factors
        self._outside = states.distinct_neurons()
        self._least_unit_penalty = self._unit_penalty[self._outside].min(initial=1)
        self._held, self._w = self._outside[:0], np.zeros(0)
        # Only the rows that get written take up memory.
        self._features: np.ndarray = np.empty((len(self._outside), len(y)), np.float32)
        self.set_row_weights(np.ones(len(y)) if row_weights is None else row_weights)
        self._b = float(logit(np.average(y, weights=self._row_weights))) if intercept else 0.0
        self._margins, self._probabilities = np.outer([self._b, expit(self._b)], np.ones(len(y)))
        if len(self._outside) <= _FEW_COLUMNS:
            self._hold(self._outside)
        held_pull = np.abs(self._measure().gradient) / self._unit_penalty[self._held]
        pull = np.append(held_pull, self._pull_outside())
        self.least_C = 1 / max(pull.max(initial=0), 1e-100)  # Below this, every weight is zero.
        self._last_C = self.least_C

    def set_row_weights(self, row_weights: np.ndarray) -> None:
        """Change the examples' weights. The next fit still starts from the last answer."""
        self._row_weights = np.array(row_weights, dtype=np.float64)
        self._n_weighted = int(np.flatnonzero(row_weights)[-1]) + 1  # Later rows are only scored.
        self._quadratic: Quadratic | None = None
        self._slopes: _Slopes | None = None
        self._is_pull_current = False

    def return_to(self, fit: Fit) -> None:
        """Start the next fit from an earlier answer, and let go of the columns that it lacks."""
        is_kept = (fit.coef[self._held] != 0) | (len(self._held) <= _FEW_COLUMNS)
        self._features[: is_kept.sum()] = self._features[: len(is_kept)][is_kept]
        self._held, self._outside = (
            self._held[is_kept],
            np.union1d(self._outside, self._held[~is_kept]),
        )
        means, scales, _ = self._states.scaling
        self._w, self._last_C = (fit.coef * scales)[self._held], fit.C
        self._b = fit.intercept + float(fit.coef @ means)
        self._start_afresh()

    def glance(self, C: float) -> np.ndarray:
        """Give the margins of a rough fit, which `fit` can go on from."""
        self._minimise(C, _ROUGH_TOLERANCE)
        return self._margins

    def fit(self, C: float, *, at_once: bool = False) -> Fit:
        """Fit `at_once` if the columns are so few that the way there would cost more."""
        while not at_once and self._last_C * _LARGEST_JUMP < C:
            self._last_C *= _LARGEST_JUMP / 2
            self._minimise(self._last_C, _ROUGH_TOLERANCE)
        violation = self._minimise(C, self._tol)
        if violation > self._tol and self._features.dtype == np.float32:
            self._widen()  # Between correlated columns, rounding can point every step uphill.
            violation = self._minimise(C, self._tol)
        if self._w.any():
            self._last_C = C
        if not violation <= self._tol:
            warnings.warn(
                f"The lasso stopped short at C={C:g}: optimality is violated by {violation:.1e} of "
                f"the penalty, over the tolerance {self._tol:g}. Its count of neurons may be off.",
                ConvergenceWarning,
                stacklevel=3,
            )
        coef = np.zeros(len(self._factors))
        coef[self._held] = weights = self._w * self._factors[self._held]
        intercept = self._b - float(weights @ self._states.scaling.means[self._held])
        return Fit(C, coef, intercept, violation)

    @property
    def margins(self) -> np.ndarray:
        """Give the last fit's log odds for every row, those without weight too."""
        return self._margins

    def _minimise(self, C: float, tol: float) -> float:
        self._widen_if_needed(tol * self._least_unit_penalty / C)
        while True:
            if len(self._outside):
                pull = self._pull_outside() * C
                if pull.max() > 1 + tol:
                    room = self._lookahead * max(_FEW_COLUMNS, int(np.count_nonzero(self._w)))
                    self._hold(self._outside[_largest(pull, _NEAR_PENALTY, room)])
            within = self._minimise_held(C, tol)
            outside = float(self._pull_outside().max(initial=0)) * C - 1
            if outside <= tol or within > tol:
                return max(within, outside)

    def _minimise_held(self, C: float, tol: float) -> float:
        penalty, violation = self._unit_penalty[self._held] / C, np.inf
        for n_steps in range(self._max_steps + 1):
            _, curvature, gradient, b_gradient = self._measure()
            excess = np.abs(gradient / penalty + np.sign(self._w)) - (self._w == 0)
            of_intercept = abs(b_gradient) * C / self._least_unit_penalty
            previous, violation = violation, max(excess.max(initial=0), of_intercept)
            if violation <= tol or n_steps == self._max_steps:
                break
            # A column that few rows use can lose its curvature while the sum hardly drifts.
            is_slow = previous / 2 < violation and (violation < 0.1 or n_steps > MAX_STEPS // 2)
            if not self._quadratic or is_slow or self._quadratic.is_stale(curvature):
                self._quadratic = Quadratic(self._features, curvature, self._has_intercept)
            self._quadratic.include(self._working_set(excess))
            chosen, accuracy = self._quadratic.columns, max(tol / 2, _FORCING * min(violation, 1))
            step, b_step = self._quadratic.step(
                gradient[chosen], b_gradient, self._w[chosen], penalty[chosen], accuracy
            )
            if not self._advance(chosen, step, b_step, penalty[chosen]):
                break
        return float(violation)

    def _measure(self) -> _Slopes:
        """Keep the last ones, since each fit starts where another ended."""
        if not self._slopes:
            residuals = np.empty(self._n_weighted, self._features.dtype)
            curvature, gradient = np.empty(self._n_weighted), np.empty(len(self._held))
            by_row = self._y, self._row_weights, self._probabilities, residuals, curvature
            b_gradient = kernels.measure(self._features, *by_row, gradient)
            if not self._has_intercept:
                b_gradient = 0.0
            self._slopes = _Slopes(residuals, curvature, gradient, b_gradient)
        return self._slopes

    def _pull_outside(self) -> np.ndarray:
        """Give the gradients of the columns that are not held, over their penalties at C = 1."""
        if not len(self._outside):
            return np.empty(0)
        if not self._is_pull_current:
            weighted = self._states.take(slice(self._n_weighted), self._states.scaling)
            (gradient,) = weighted.times(self._measure().residuals[None])
            self._pull: np.ndarray = np.abs(gradient) / np.maximum(self._unit_penalty, 1e-100)
            self._is_pull_current = True
        return self._pull[self._outside]

    def _hold(self, neurons: np.ndarray) -> None:
        self._states.columns(neurons, self._features[len(self._held) :][: len(neurons)])
        self._held, self._slopes = np.append(self._held, neurons), None
        self._w = np.append(self._w, np.zeros(len(neurons)))
        self._outside = self._outside[np.isin(self._outside, neurons, invert=True, kind="table")]

    def _widen_if_needed(self, resolution: float) -> None:
        """Go over to float64 when float32 could not tell whether the gradient is small enough."""
        # The terms of a column that is not centred do not cancel, so its partial sums grow faster.
        n_rows = len(self._y)
        noise = _EPSILON * (math.sqrt(n_rows) if self._has_intercept else n_rows / 4)
        if self._features.dtype == np.float32 and resolution < 2 * noise:
            self._widen()

    def _widen(self) -> None:
        self._features = np.empty(self._features.shape)
        self._states.columns(self._held, self._features[: len(self._held)])
        self._start_afresh()

    def _start_afresh(self) -> None:
        """Derive from the weights all else that a step needs."""
        self._margins = np.full(len(self._y), self._b)
        kernels.add_rows(self._features, np.arange(len(self._w)), self._w, self._margins)
        self._probabilities = expit(self._margins)
        self.set_row_weights(self._row_weights)

    def _working_set(self, excess: np.ndarray) -> np.ndarray:
        """Take the active columns, and the worst of those that ask to join them."""
        is_chosen = self._w != 0
        room = max(32, int(_GROWTH * np.count_nonzero(is_chosen)))
        is_chosen[_largest(np.where(is_chosen, 0, excess), 0, room)] = True
        return is_chosen.nonzero()[0]

    def _advance(
        self, chosen: np.ndarray, step: np.ndarray, b_step: float, penalty: np.ndarray
    ) -> bool:
        """Take as much of a step as surely lowers the objective (Armijo). Say whether any did."""
        w, (shift, shifted) = self._w[chosen], np.full((2, len(self._y)), b_step)
        kernels.add_rows(self._features, chosen, step, shift)
        by_row = self._margins, self._probabilities, self._y, self._row_weights
        for _ in range(_MAX_HALVINGS):
            linear, rest = kernels.try_shift(*by_row, shift, shifted)
            promised = linear + penalty @ (np.abs(w + step) - np.abs(w))
            if rest <= -0.99 * promised + 1e-15 * len(shift):
                self._w[chosen], self._b = w + step, self._b + b_step
                self._margins, self._probabilities = self._margins + shift, shifted
                self._slopes, self._is_pull_current = None, False
                return True
            shift, step, b_step = shift / 2, step / 2, b_step / 2
        return False


def _largest(values: np.ndarray, least: float, n: int) -> np.ndarray:
    """Find the places of at most `n` values above `least`, in the order of those places."""
    above = (values > least).nonzero()[0]
    return above if len(above) <= n else np.sort(above[np.argsort(-values[above])[:n]])


def equal_class_weights(y: np.ndarray) -> np.ndarray:
    """Weight the examples so that each class makes up half of the loss. Their mean is 1."""
    return len(y) / (2 * np.where(y, y.sum(), (~y).sum()))


def log_losses(margins: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Give each example's loss, several times as fast as `np.logaddexp` would."""
    return np.log1p(np.exp(-np.abs(margins))) + np.maximum(np.where(y, -margins, margins), 0)


# The quadratic model of the loss that each Newton step minimises, penalty included.


class Quadratic:
    """The Hessian over a growing set of columns, at one fixed curvature of the examples.

    Forming it is most of the solver's work, so it serves for as many steps as it can. The rows
    are centred on their weighted means, which takes the intercept, if any, out of the model.
    """

    def __init__(self, features: np.ndarray, curvature: np.ndarray, has_intercept: bool) -> None:
        self._features, self._curvature, self._total = features, curvature, curvature.sum()
        shares = curvature / self._total if has_intercept else np.zeros(len(curvature))
        self._shares = shares.astype(features.dtype)
        self._roots = np.sqrt(curvature, dtype=features.dtype)
        self.columns = np.empty(0, dtype=np.intp)
        self._is_included = np.zeros(len(features), dtype=bool)
        self._rows: list[np.ndarray] = []
        self._means = np.empty(0)
        self._support, self._factor = self.columns, None
        self._gram = np.empty((0, 0), dtype=features.dtype)

    def is_stale(self, curvature: np.ndarray) -> bool:
        return kernels.drift(curvature, self._curvature) > _STALE_DRIFT

    def include(self, columns: np.ndarray) -> None:
        new = columns[~self._is_included[columns]]
        if not len(new):
            return
        self._is_included[new] = True
        dtype, n_old = self._features.dtype, len(self.columns)
        rows, means = np.empty((len(new), len(self._curvature)), dtype), np.zeros(len(new), dtype)
        kernels.weigh_rows(self._features, new, self._shares, self._roots, rows, means)
        gram = np.empty((n_old + len(new),) * 2, dtype)
        gram[:n_old, :n_old], gram[n_old:, n_old:] = self._gram, rows @ rows.T
        if n_old:
            gram[:n_old, n_old:] = np.concatenate([block @ rows.T for block in self._rows])
            gram[n_old:, :n_old] = gram[:n_old, n_old:].T
        # Rounding could leave near-duplicate columns with negative curvature between them.
        diagonal = np.einsum("ii->i", gram)[n_old:]
        diagonal += 10 * np.finfo(dtype).eps * diagonal + np.finfo(dtype).tiny
        self._gram, self._means = gram, np.append(self._means, means)
        self.columns = np.append(self.columns, new)
        self._rows.append(rows)

    def step(
        self,
        gradient: np.ndarray,
        b_gradient: float,
        w: np.ndarray,
        penalty: np.ndarray,
        tol: float,
    ) -> tuple[np.ndarray, float]:
        """Return the step of `columns` and of the intercept. The arrays are those of `columns`.

        Coordinate descent soon finds which weights are active, but crawls when columns are
        correlated. So it takes turns with an exact solve over the active weights.
        """
        target, first_slope = w.copy(), gradient - self._means * b_gradient
        slope = first_slope.astype(self._gram.dtype)
        for _ in range(_MAX_ROUNDS):
            if kernels.sweep(self._gram, slope, target, penalty, tol, _SWEEPS_PER_ROUND):
                break
            self._solve_on_support(target, slope, penalty)
            slope = (first_slope + self._times(target - w)).astype(slope.dtype)
        # Rounding would let the mirror image of an active column in, with a weight of dust.
        target[(w == 0) & (np.abs(target) * self._gram.diagonal() < tol * penalty / 100)] = 0
        step = target - w
        return step, -b_gradient / self._total - float(self._means @ step)

    def _times(self, vector: np.ndarray) -> np.ndarray:
        return self._gram @ vector.astype(self._gram.dtype)

    def _solve_on_support(self, w: np.ndarray, slope: np.ndarray, penalty: np.ndarray) -> None:
        """Move `w` towards the minimum for its signs, pinning at zero those that would change."""
        if not self._factorise(np.flatnonzero(w)):
            return
        support, start = self._support, w[self._support]

        def solve(right: np.ndarray) -> np.ndarray:
            return linalg.cho_solve(self._factor, right.astype(slope.dtype), check_finite=False)

        end = free = start - solve(slope[support] + penalty[support] * np.sign(start))
        pinned, responses = np.empty(0, dtype=np.intp), np.empty((len(support), 0))
        while len(crossing := np.flatnonzero((end != 0) & (end * start <= 0))):
            units = np.zeros((len(support), len(crossing)))
            units[crossing, np.arange(len(crossing))] = 1
            pinned, responses = np.append(pinned, crossing), np.hstack([responses, solve(units)])
            end = free - responses @ np.linalg.solve(responses[pinned], free[pinned])
            end[pinned] = 0
        # No sign changes on the way to `end`, so the model is a parabola along it.
        move = np.zeros(len(w))
        move[support] = end - start
        descent, bend = -(slope + penalty * np.sign(w)) @ move, move @ self._times(move)
        if descent > 0:
            w += move if descent > bend / 2 else move * descent / bend

    def _factorise(self, support: np.ndarray) -> bool:
        """Have a Cholesky factor that covers `support`. The last serves if it is hardly larger."""
        if np.isin(support, self._support).all() and len(self._support) <= 1.05 * len(support):
            return len(support) > 0
        gram = self._gram.take(support, axis=0).take(support, axis=1)
        np.einsum("ii->i", gram)[:] *= 1 + 100 * np.finfo(gram.dtype).eps
        try:
            self._factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        except linalg.LinAlgError:
            return False
        self._support = support
        return True
