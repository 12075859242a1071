"""LEACE (Belrose et al. 2023): the least change that leaves no covariance with a concept."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from probe.lasso.submatrix import Submatrix

_ROWS_PER_PRODUCT = 2048
_LEAST_CORRELATION = 1e-3  # A direction of the concept that the states hold less of is left alone.


@dataclass(frozen=True, eq=False)
class Eraser:
    """Each direction of the concept is read from a state, and its trace taken out."""

    means: np.ndarray  # (n_neurons,)
    readers: np.ndarray  # (n_neurons, n_directions)
    traces: np.ndarray  # (n_directions, n_neurons)

    def __call__(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Give a matrix like `X` with some rows erased. The others are zero."""
        erased = np.zeros(X.shape, X.dtype)
        for start in range(0, len(rows), _ROWS_PER_PRODUCT):
            centred = X[chosen := rows[start : start + _ROWS_PER_PRODUCT]] - self.means
            erased[chosen] = centred - centred @ self.readers @ self.traces + self.means
        return erased


class Whitening:
    """The covariance of some standardised states. Factorised once, it serves every concept."""

    def __init__(self, states: Submatrix) -> None:
        self._states, (means, _, factors) = states, states.scaling
        covariance = np.zeros((len(means),) * 2, np.float32)
        for start in range(0, len(states), _ROWS_PER_PRODUCT):
            block = (states.X[states.rows[start : start + _ROWS_PER_PRODUCT]] - means) * factors
            block = block.astype(np.float32)
            covariance += block.T @ block
        # Shrunk as Chen et al. (2010) advise. With more neurons than rows it would be singular.
        n, p, whole = len(states), len(means), covariance.astype(np.float64) / len(states)
        trace, squares = whole.trace(), np.vdot(whole, whole)
        share = (squares + trace**2) / max((n + 1) * (squares - trace**2 / p), 1e-12)
        share = min(max(share, 1e-4), 1)
        whole *= 1 - share
        np.einsum("ii->i", whole)[:] += share * max(trace / p, 1e-12)
        self._lower = np.linalg.cholesky(whole)

    def eraser(self, concept: np.ndarray) -> Eraser:
        """`concept` is (n, k), for the same rows as the states."""
        states, (means, scales, factors) = self._states, self._states.scaling
        basis = linalg.orth(standardised(concept), rcond=1e-8) * np.sqrt(len(concept))
        covariances = states.times(np.ascontiguousarray(basis.T)).T / len(concept)
        whitened = linalg.solve_triangular(self._lower, covariances, lower=True)
        directions, correlations, _ = np.linalg.svd(whitened, full_matrices=False)
        directions = directions[:, correlations > _LEAST_CORRELATION]
        readers = linalg.solve_triangular(self._lower, directions, lower=True, trans="T")
        traces = (self._lower @ directions).T
        return Eraser(means, readers * factors[:, None], traces * scales)


def standardised(columns: np.ndarray) -> np.ndarray:
    scales = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
    return (columns - columns.mean(axis=0)) / scales
