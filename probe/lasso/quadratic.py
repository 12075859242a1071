"""The quadratic model of the loss that each Newton step minimises, penalty included."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from probe.lasso import kernels

_SWEEPS_PER_ROUND = 30  # about what one exact solve costs
_MAX_ROUNDS = 30
_STALE_DRIFT = 0.1


class Quadratic:
    """The Hessian over a growing set of columns, at one fixed curvature of the examples.

    Forming it is most of the solver's work, so it serves for as many steps as it can. The rows
    are centred on their weighted means, which takes the intercept, if any, out of the model.
    """

    def __init__(self, features: np.ndarray, curvature: np.ndarray, has_intercept: bool) -> None:
        self._features, self._curvature, self._total = features, curvature, curvature.sum()
        self._shares = (curvature * (has_intercept / self._total)).astype(features.dtype)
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
