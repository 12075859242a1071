"""Ordering columns, each the one that most lowers the least-squares error.

Unlike the order of a lasso path, this passes over near-copies of what is already chosen.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from probe.lasso.submatrix import Submatrix


def forward_selection(
    states: Submatrix, labels: np.ndarray, sizes: Sequence[int], k: int
) -> np.ndarray:
    """Order `k` columns for each of `labels` (n_labels, n), on the first rows of each size.

    The result is (n_sizes, n_labels, k). All of these share one pass over the matrix for each step.
    """
    is_used = np.arange(len(states)) < np.repeat(sizes, len(labels))[:, None]

    def products(vectors: np.ndarray) -> np.ndarray:
        means = vectors.mean(axis=1, keepdims=True, where=is_used, dtype=np.float64)
        return states.times(((vectors - means) * is_used).astype(np.float32))

    parts = (states if size == len(states) else states.take(slice(size)) for size in sizes)
    scatters = [len(part) * (part.scaling.scales * states.scaling.factors) ** 2 for part in parts]
    covariances = products(np.tile(labels, (len(sizes), 1)))
    searches = [
        _Search(covariance, scatter, k)
        for covariance, scatter in zip(
            covariances, np.repeat(scatters, len(labels), 0), strict=True
        )
    ]
    for _ in range(k - 1):
        columns = states.columns(np.array([search.chosen[-1] for search in searches]))
        for search, with_last in zip(searches, products(columns), strict=True):
            search.advance(with_last)
    return np.reshape([search.chosen for search in searches], (len(sizes), len(labels), k))


class _Search:
    """What is left of each column, and of its covariance with one label, beside those chosen."""

    def __init__(self, covariance: np.ndarray, scatter: np.ndarray, k: int) -> None:
        self._covariance, self._scatter = covariance, scatter
        self._least_scatter = 1e-4 * scatter  # What is left of a mere copy is rounding.
        self._basis = np.zeros((k, len(scatter)))
        self.chosen: list[int] = []
        self._choose()

    def advance(self, with_last: np.ndarray) -> None:
        """Take the last choice out of every column, given their products with it. Choose again."""
        step, last = len(self.chosen) - 1, self.chosen[-1]
        if self._scatter[last] > self._least_scatter[last]:
            earlier, root = self._basis[:step], np.sqrt(self._scatter[last])
            self._basis[step] = direction = (with_last - earlier[:, last] @ earlier) / root
            self._covariance -= direction * (self._covariance[last] / root)
            self._scatter -= direction**2
        self._choose()

    def _choose(self) -> None:
        is_new = self._scatter > self._least_scatter
        gain = is_new * self._covariance**2 / np.maximum(self._scatter, 1e-12)
        gain[self.chosen] = -1
        self.chosen.append(int(gain.argmax()))
