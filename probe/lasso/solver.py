"""L1-penalised logistic regression by proximal Newton steps on a working set.

The objective is  mean log(1 + exp(-s (x.w + b))) + |w|_1 / (C n),  with s = +1 or -1 and the
intercept b free. Inside, it is multiplied by n, and each column is centred and scaled, with
its penalty scaled to match; the answer is that for the columns as given.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning

from probe.lasso import kernels
from probe.lasso.quadratic import Quadratic

TOLERANCE = 1e-3
MAX_STEPS = 100
_GROWTH = 0.5  # the most that a working set adds, as a share of the active columns
_FORCING = 0.1  # how far below the present violation a step aims
_LARGEST_JUMP = 4.0  # in C. A fit far from the last one gets there through cheaper fits.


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


class Solver:
    """Fits one data set at any C, starting each time from the last answer.

    `X` must be finite and `y` boolean, with both classes. With `standardise`, the penalty is that
    of columns scaled to unit variance. `row_weights` multiply each example's loss. Without
    `intercept`, b stays zero, and so the columns cannot be centred.
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        *,
        standardise: bool = False,
        intercept: bool = True,
        row_weights: np.ndarray | None = None,
        tol: float = TOLERANCE,
        max_steps: int = MAX_STEPS,
    ) -> None:
        self._X, self._y, self._tol, self._max_steps = X, y, tol, max_steps
        self._has_intercept = intercept
        self._features, self._columns, self._means, self._scales = _prepare(
            X, np.float32, intercept
        )
        self._unit_penalty = np.ones_like(self._scales) if standardise else 1 / self._scales
        self._w = np.zeros(len(self._columns))
        self._row_weights = np.ones(len(y)) if row_weights is None else row_weights
        self._b = float(logit(np.average(y, weights=self._row_weights))) if intercept else 0.0
        self._margins = np.full(len(y), self._b)
        self._quadratic: Quadratic | None = None
        self._last_residuals = self._last_gradient = np.empty(0)
        residuals = self._row_weights * (expit(self._margins) - y)
        pull = np.abs(self._gradient(residuals)) / self._unit_penalty
        self.least_C = 1 / max(pull.max(initial=0), 1e-100)  # Below this, every weight is zero.
        self._last_C = self.least_C

    def set_row_weights(self, row_weights: np.ndarray) -> None:
        """Change the examples' weights. The next fit still starts from the last answer."""
        self._row_weights, self._quadratic = row_weights, None

    def fit(self, C: float, *, at_once: bool = False) -> Fit:
        """Fit `at_once` if the columns are so few that the way there would cost more."""
        while not at_once and self._last_C * _LARGEST_JUMP < C:
            self._last_C *= _LARGEST_JUMP / 2
            self._minimise(self._last_C, tol=0.3)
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
        coef = np.zeros(self._X.shape[1])
        coef[self._columns] = self._w / self._scales
        return Fit(C, coef, self._b - float(coef[self._columns] @ self._means), violation)

    @property
    def margins(self) -> np.ndarray:
        """Give the last fit's log odds for every row, those without weight too."""
        return self._margins

    def _gradient(self, residuals: np.ndarray) -> np.ndarray:
        """Keep the last one: each fit starts where another ended, and this reads all the data."""
        new = residuals.astype(self._features.dtype)
        if new.dtype != self._last_residuals.dtype or not np.array_equal(new, self._last_residuals):
            self._last_residuals = new
            self._last_gradient = (self._features @ new).astype(np.float64)
        return self._last_gradient

    def _minimise(self, C: float, tol: float) -> float:
        penalty = self._unit_penalty / C
        smallest = penalty.min(initial=1 / C)
        self._widen_if_needed(tol * smallest)
        violation = np.inf
        for n_steps in range(self._max_steps + 1):
            probabilities = expit(self._margins)
            residuals = self._row_weights * (probabilities - self._y)
            gradient = self._gradient(residuals)
            b_gradient = float(residuals.sum()) if self._has_intercept else 0.0
            excess = np.where(
                self._w == 0,
                np.abs(gradient) / penalty - 1,
                np.abs(gradient / penalty + np.sign(self._w)),
            )
            previous, violation = violation, max(excess.max(initial=0), abs(b_gradient) / smallest)
            if violation <= tol or n_steps == self._max_steps:
                break
            curvature = self._row_weights * np.maximum(probabilities * (1 - probabilities), 1e-12)
            # A column that few rows use can lose its curvature while the sum hardly drifts.
            is_slow = previous / 2 < violation and (violation < 0.1 or n_steps > MAX_STEPS // 2)
            if not self._quadratic or is_slow or self._quadratic.is_stale(curvature):
                self._quadratic = Quadratic(self._features, curvature, self._has_intercept)
            self._quadratic.include(self._working_set(excess))
            chosen, accuracy = self._quadratic.columns, max(tol / 2, _FORCING * min(violation, 1))
            step, b_step = self._quadratic.step(
                gradient[chosen], b_gradient, self._w[chosen], penalty[chosen], accuracy
            )
            if not self._advance(chosen, step, b_step, penalty[chosen], residuals):
                break
        return float(violation)

    def _widen_if_needed(self, resolution: float) -> None:
        """Go over to float64 when float32 could not tell whether the gradient is small enough."""
        # The terms of a column that is not centred do not cancel, so its partial sums grow faster.
        n_rows = len(self._y)
        noise = np.finfo(np.float32).eps * (np.sqrt(n_rows) if self._has_intercept else n_rows / 4)
        if self._features.dtype == np.float32 and resolution < 2 * noise:
            self._widen()

    def _widen(self) -> None:
        self._features = _prepare(self._X, np.float64, self._has_intercept)[0]
        self._margins, self._quadratic = self._w @ self._features + self._b, None

    def _working_set(self, excess: np.ndarray) -> np.ndarray:
        """Take the active columns, and the worst of those that ask to join them."""
        active = np.flatnonzero(self._w)
        asking = np.flatnonzero((self._w == 0) & (excess > 0))
        worst = asking[
            np.argsort(-excess[asking], kind="stable")[: max(32, int(_GROWTH * len(active)))]
        ]
        return np.sort(np.concatenate([active, worst]))

    def _advance(
        self,
        chosen: np.ndarray,
        step: np.ndarray,
        b_step: float,
        penalty: np.ndarray,
        residuals: np.ndarray,
    ) -> bool:
        """Take as much of a step as lowers the objective (Armijo). Say whether any did."""
        w, shift = self._w[chosen], np.full(len(self._y), b_step)
        kernels.add_rows(self._features, chosen, step, shift)
        promised = residuals @ shift + penalty @ (np.abs(w + step) - np.abs(w))
        losses = self._row_weights * log_losses(self._margins, self._y)
        for size in 0.5 ** np.arange(30):
            margins = self._margins + size * shift
            change = (self._row_weights * log_losses(margins, self._y) - losses).sum()
            change += penalty @ (np.abs(w + size * step) - np.abs(w))
            if change <= 0.01 * size * min(promised, 0) + 1e-15 * losses.sum():
                self._w[chosen], self._margins = w + size * step, margins
                self._b += size * b_step
                return True
        return False


def equal_class_weights(y: np.ndarray) -> np.ndarray:
    """Weight the examples so that each class makes up half of the loss. Their mean is 1."""
    return len(y) / (2 * np.where(y, y.sum(), (~y).sum()))


def log_losses(margins: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Give each example's loss, several times as fast as `np.logaddexp` would."""
    return np.log1p(np.exp(-np.abs(margins))) + np.maximum(np.where(y, -margins, margins), 0)


def moments(X: np.ndarray, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Give each column's mean and standard deviation over some rows, in one pass."""
    rows = np.arange(len(X)) if rows is None else rows
    # Measured from the first row, a constant column has a spread of exactly zero.
    origin, sums, squares = X[rows[0]].astype(np.float64), *np.zeros((2, X.shape[1]))
    kernels.add_moments(X, rows, origin, sums, squares)
    variances = squares / len(rows) - (sums / len(rows)) ** 2
    return origin + sums / len(rows), np.sqrt(np.maximum(variances, 0))


def _prepare(
    X: np.ndarray, dtype: type, centres: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the useful columns as standardised rows, their numbers, means and scales.

    A constant column is useless beside an intercept. So is a copy: it could share the weight of
    its original at no cost, and would only inflate the count of neurons.
    """
    X = np.ascontiguousarray(X)
    means, scales = moments(X)
    if not centres:
        means, scales = np.zeros_like(means), np.hypot(means, scales)
    columns = _distinct(X, means, scales)
    features: np.ndarray = np.empty((len(columns), len(X)), dtype=dtype)
    kernels.standardise_columns(X, columns, means, 1 / scales[columns], features)
    return features, columns, means[columns], scales[columns]


def _distinct(X: np.ndarray, means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """List the columns that vary and copy no other. Only those of equal moments are compared."""
    is_kept = scales > 0
    _, kind, counts = np.unique(means + 1j * scales, return_inverse=True, return_counts=True)
    seen: dict[int, list[int]] = {}
    for column in np.flatnonzero(is_kept & (counts[kind] > 1)).tolist():
        alike = seen.setdefault(kind[column], [])
        if any(np.array_equal(X[:, column], X[:, other]) for other in alike[:8]):
            is_kept[column] = False
        else:
            alike.append(column)
    return np.flatnonzero(is_kept)
