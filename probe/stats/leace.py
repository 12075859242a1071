"""LEACE (Belrose et al. 2023): the least change that leaves no covariance with a concept."""

from __future__ import annotations

from collections.abc import Iterator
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
            chosen = rows[start : start + _ROWS_PER_PRODUCT]
            states = X[chosen]
            states -= (states - self.means) @ self.readers @ self.traces
            erased[chosen] = states
        return erased


class Whitening:
    """The covariance of some standardised states. Factorised once, it serves every concept.

    With fewer rows than neurons it is held in the span of the rows, as their products with each
    other. So its side is the smaller of the two counts, and it never outgrows the states.
    """

    def __init__(self, states: Submatrix) -> None:
        self._states = states
        n, p = len(states), states.X.shape[1]
        self._is_by_rows = n < p
        products = np.zeros((min(n, p),) * 2, np.float32)
        for block in self._blocks():
            products += block.T @ block
        whole = products.astype(np.float64)
        del products
        whole /= n
        # Shrunk as Chen et al. (2010) advise, since it may be singular. Both forms of it have the
        # same eigenvalues, zeros apart, and so the same trace and squares.
        trace, squares = whole.trace(), np.vdot(whole, whole)
        share = (squares + trace**2) / max((n + 1) * (squares - trace**2 / p), 1e-12)
        share = min(max(share, 1e-4), 1)
        whole *= 1 - share
        np.einsum("ii->i", whole)[:] += share * max(trace / p, 1e-12)
        # It is symmetric, and LAPACK works in place on the transpose.
        self._factor = linalg.cho_factor(whole.T, lower=True, overwrite_a=True, check_finite=False)

    def eraser(self, concept: np.ndarray) -> Eraser:
        """`concept` is (n, k), for the same rows as the states."""
        means, scales, factors = self._states.scaling
        basis = linalg.orth(standardised(concept), rcond=1e-8) * np.sqrt(len(concept))
        covariances = self._covariances(basis)
        if self._is_by_rows:  # (aZ'Z + bI)^-1 Z' = Z' (aZZ' + bI)^-1
            readers = self._covariances(linalg.cho_solve(self._factor, basis, check_finite=False))
        else:
            readers = linalg.cho_solve(self._factor, covariances, check_finite=False)
        squared_correlations, directions = np.linalg.eigh(covariances.T @ readers)
        directions = directions[:, squared_correlations > _LEAST_CORRELATION**2]
        traces, readers = (covariances @ directions).T, readers @ directions
        readers = readers @ np.linalg.inv(traces @ readers)  # Each reads 1 from its own trace.
        return Eraser(means, readers * factors[:, None], traces * scales)

    def _covariances(self, columns: np.ndarray) -> np.ndarray:
        """Give (n_neurons, k), for (n, k)."""
        return self._states.times(np.ascontiguousarray(columns.T)).T / len(columns)

    def _blocks(self) -> Iterator[np.ndarray]:
        """Yield the standardised states in slices along their longer axis, with that axis first."""
        X, rows = self._states.X, self._states.rows
        means, _, factors = self._states.scaling
        for start in range(0, max(len(rows), X.shape[1]), _ROWS_PER_PRODUCT):
            part = slice(start, start + _ROWS_PER_PRODUCT)
            if self._is_by_rows:
                yield ((X[rows, part] - means[part]) * factors[part]).astype(np.float32).T
            else:
                yield ((X[rows[part]] - means) * factors).astype(np.float32)


def standardised(columns: np.ndarray) -> np.ndarray:
    scales = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
    return (columns - columns.mean(axis=0)) / scales
