"""Forward selection: each column is the one that most lowers the error of a ridge regression.

Unlike the order of a lasso path, that passes over near-copies of what is already chosen, and it
gives the regression of every size along the way. It is a Cholesky decomposition whose pivot is the
column that explains most of the label, and so needs only sums over the rows.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import linalg

from probe.compiling import compiled
from probe.parallel import parallel_map
from probe.stats.rotation import RowsOf

_LABELS_IN_STEP = 3  # The factors of more would not stay in the cache.


class Selected(NamedTuple):
    """The first k entries of each array give the ridge regression on the first k columns."""

    columns: np.ndarray  # (k,)
    cholesky: np.ndarray  # (k, k) lower triangular, of their covariance with the ridge added
    weights: np.ndarray  # (k,) of what is new in each column, beside those before it

    def scores(self, states: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Give (n_sizes, n_rows): the scores by so many of the first columns."""
        is_used = np.arange(len(self.columns))[:, None] < sizes
        coefficients = linalg.solve_triangular(
            self.cholesky, self.weights[:, None] * is_used, trans="T", lower=True
        )
        return coefficients.T @ states.take(self.columns, axis=1).T


def forward_selection(
    with_labels: np.ndarray, ridges: Sequence[float], variances: np.ndarray, rows_of: RowsOf, k: int
) -> list[Selected]:
    """Choose `k` columns for each label. No label's choice depends on the others.

    Args:
        with_labels: (n_labels, n_columns) the sums of products of each label and column.
        ridges: (n_labels,) the penalties.
        variances: (n_columns,) the sums of squares of the columns.
        rows_of: Gives the sums of products of some columns with all, as a new array.
        k: At most the number of columns.
    """
    penalties = np.array(ridges, float)

    def select(first: int) -> list[Selected]:
        group = slice(first, first + _LABELS_IN_STEP)
        return _in_lockstep(with_labels[group], penalties[group], variances, rows_of, k)

    return list(chain(*parallel_map(select, range(0, len(ridges), _LABELS_IN_STEP))))


def _in_lockstep(
    with_labels: np.ndarray, ridges: np.ndarray, variances: np.ndarray, rows_of: RowsOf, k: int
) -> list[Selected]:
    """A step asks for all labels' rows at once. For wide states, that is one matrix product."""
    with_labels = with_labels.astype(np.float64)
    # What is left of a mere copy is rounding, and a constant column has nothing at all.
    floors = ridges + 1e-6 * float(variances.max()) + 1e-12
    unexplained = np.tile(variances.astype(np.float64), (len(ridges), 1))
    gains = with_labels**2 / (unexplained + floors[:, None])
    factors = np.empty((len(ridges), k, len(variances)), np.float32)
    columns = np.empty((k, len(ridges)), int)
    weights, roots = np.empty((2, k, len(ridges)))
    for step in range(k):
        columns[step] = gains.argmax(axis=1)
        rows = rows_of(columns[step])
        _take_step(
            step, columns, floors, rows, with_labels, unexplained, gains, factors, weights, roots
        )
    return [
        Selected(chosen, np.tril(factors[n][:, chosen].T, -1) + np.diag(roots[:, n]), weights[:, n])
        for n, chosen in enumerate(columns.T)
    ]


@compiled(nogil=True, error_model="numpy", fastmath={"contract"})
def _take_step(
    step: int,
    columns: np.ndarray,
    floors: np.ndarray,
    rows: np.ndarray,
    with_labels: np.ndarray,
    unexplained: np.ndarray,
    gains: np.ndarray,
    factors: np.ndarray,
    weights: np.ndarray,
    roots: np.ndarray,
) -> None:
    """Take each label's new column out of all others. Write what each could still gain."""
    for n in range(len(floors)):
        column, floor, row = columns[step, n], floors[n], rows[n]
        with_label, left, gain, factor = with_labels[n], unexplained[n], gains[n], factors[n, step]
        _subtract_earlier(factors[n, :step], column, row)
        roots[step, n] = root = math.sqrt(left[column] + floor)
        weights[step, n] = weight = with_label[column] / root
        for j in range(len(row)):
            # No column shares more than it has left. Rounding could say so, and grow unchecked.
            most = math.sqrt(left[j])
            factor[j] = shared = min(max(row[j] / root, -most), most)
            left[j] = max(left[j] - shared**2, 0)
            with_label[j] -= weight * shared
        for j in range(len(row)):
            gain[j] = with_label[j] ** 2 / (left[j] + floor)
        for chosen in columns[: step + 1, n]:
            gain[chosen] = -1


@compiled(nogil=True, fastmath={"contract"})
def _subtract_earlier(factor: np.ndarray, column: int, row: np.ndarray) -> None:
    """Subtract `factor[:, column] @ factor`. Four rows at a time keep up with the cache."""
    n_left_over = len(factor) % 4
    for earlier in factor[:n_left_over]:
        share = earlier[column]
        for j in range(len(row)):
            row[j] -= share * earlier[j]
    for first in range(n_left_over, len(factor), 4):
        a, b, c, d = factor[first], factor[first + 1], factor[first + 2], factor[first + 3]
        p, q, r, s = a[column], b[column], c[column], d[column]
        for j in range(len(row)):
            row[j] -= p * a[j] + q * b[j] + r * c[j] + s * d[j]
