"""Some rows and columns of a matrix of states, seen as standardised. The matrix is never copied."""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np

from probe.lasso import kernels
from probe.lasso.kernels import N_COLUMNS, N_ROWS, add_products

_LEAST_SCALE = 1e-30  # The inverse of a smaller one is close to overflow in float32.
_ROWS_PER_TILE = 96


class Scaling(NamedTuple):
    means: np.ndarray  # (n_neurons,)
    scales: np.ndarray  # (n_neurons,) standard deviations
    factors: np.ndarray  # (n_neurons,) their inverses, or 0 for a constant column

    @classmethod
    def of(cls, means: np.ndarray, scales: np.ndarray) -> Scaling:
        return cls(means, scales, 1 / np.where(scales > _LEAST_SCALE, scales, np.inf))


class Submatrix:
    """A fold or a subsample is a list of `rows`, and a choice of neurons a list of `neurons`."""

    def __init__(self, X: np.ndarray, rows: np.ndarray | None = None) -> None:
        self.X = np.ascontiguousarray(X)
        self.rows = np.arange(len(X)) if rows is None else np.array(rows, dtype=np.intp)
        self.neurons = np.arange(X.shape[1])
        self._scaling: Scaling | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def scaling(self) -> Scaling:
        """By default that of its own rows, which is measured on first use."""
        if self._scaling is None:
            # Measured from the first row, a constant column has a spread of exactly zero.
            origin, n = self.X[self.rows[0]].astype(np.float64), len(self)
            sums, squares = np.zeros((2, len(origin)))
            kernels.add_moments(self.X, self.rows, origin, sums, squares)
            variances = np.maximum(squares / n - (sums / n) ** 2, 0)
            self._scaling = Scaling.of(origin + sums / n, np.sqrt(variances))
        return self._scaling

    def take(self, chosen: np.ndarray | slice, scaling: Scaling | None = None) -> Submatrix:
        """Give some of its rows, standardised by themselves unless a `scaling` is given."""
        part = copy.copy(self)
        part.rows, part._scaling = np.array(self.rows[chosen]), scaling
        return part

    def only(self, neurons: np.ndarray) -> Submatrix:
        part = self.take(slice(None), self.scaling)
        part.neurons = neurons
        return part

    def columns(self, neurons: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Give some columns as the rows of (len(neurons), len(self))."""
        out = np.empty((len(neurons), len(self)), np.float32) if out is None else out
        means, factors = self.scaling.means[neurons], self.scaling.factors[neurons]
        tile = np.empty((_ROWS_PER_TILE, len(neurons)), self.X.dtype)
        kernels.gather_columns(self.X, self.rows, neurons, means, factors, tile, out)
        return out

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """Multiply (n_vectors, len(self)) by every column, in one pass over the matrix.

        A vector's products do not depend on which others share the pass.
        """
        is_used, dtype = vectors.any(axis=0), np.result_type(self.X, vectors)
        padding = -int(is_used.sum()) % N_ROWS
        rows = np.append(self.rows[is_used], [self.rows[0]] * padding).astype(np.intp)
        weights = np.zeros((len(rows), len(vectors)), dtype)
        weights[: len(rows) - padding] = vectors.T[is_used]
        products = np.zeros((len(vectors), self.X.shape[1]))
        # The spare columns keep its rows from falling on the same lines of the cache.
        recent = np.zeros((len(vectors), self.X.shape[1] + N_COLUMNS), dtype)
        add_products(self.X, rows, self.scaling.means.astype(dtype), weights, recent, products)
        return products * self.scaling.factors

    def distinct_neurons(self) -> np.ndarray:
        """List the neurons that vary and copy no other. Only those of equal moments are compared.

        A copy could share its original's weight at no cost, and would inflate the count of neurons.
        """
        neurons = self.neurons[self.scaling.factors[self.neurons] > 0]
        means, scales = self.scaling.means[neurons], self.scaling.scales[neurons]
        if np.diff(np.sort(scales)).all():
            return neurons
        originals: dict[tuple[float, float], list[int]] = {}
        for neuron, moments in zip(neurons.tolist(), zip(means, scales, strict=True), strict=True):
            alike = originals.setdefault(moments, [])
            if not any(self._are_equal(neuron, other) for other in alike[:8]):
                alike.append(neuron)
        return np.sort([neuron for alike in originals.values() for neuron in alike])

    def _are_equal(self, first: int, second: int) -> bool:
        return np.array_equal(self.X[self.rows, first], self.X[self.rows, second])
