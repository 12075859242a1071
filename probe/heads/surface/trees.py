"""Gradient boosting of very small trees, on features that are cut into bins.

It grows the trees that scikit-learn's `HistGradientBoostingClassifier` grows. With five leaves,
that spends most of its time in Python, where threads cannot work side by side.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from probe.compiling import compiled
from probe.lasso.solver import equal_class_weights, log_losses

N_LEAVES, LEAST_LEAF_ROWS = 5, 20
LEARNING_RATE, RIDGE = 0.1, 5.0
MOST_TREES = 100
PATIENCE, LEAST_PROGRESS = 8, 1e-3  # Boosting ends once so many trees lower the mean loss by less.
_N_QUANTILES = 250

_compile = compiled(nogil=True, error_model="numpy")


class Binned(NamedTuple):
    """Features as the numbers of their bins, which run on from one feature to the next."""

    bins: np.ndarray  # (n_rows, n_features)
    starts: np.ndarray  # (n_features + 1,) each feature's first bin

    @classmethod
    def of(cls, X: np.ndarray, n_known: int) -> Binned:
        """Cut each column between each quantile of its first `n_known` rows and the next value.

        So a count that is nearly always 0 is still cut between 0 and 1.
        """
        places = np.linspace(0, n_known - 1, _N_QUANTILES).astype(int)
        bins, starts = np.empty(X.shape, np.uint32), [0]
        for feature, column in enumerate(X.T):
            known = np.sort(column[:n_known]).astype(np.float64)
            quantiles = np.unique(known[places])
            next_values = known[np.searchsorted(known, quantiles[:-1], side="right")]
            edges = (quantiles[:-1] + next_values) / 2
            bins[:, feature] = starts[-1] + np.searchsorted(edges, column)
            starts.append(starts[-1] + len(quantiles))
        return cls(bins, np.array(starts))


class _Leaf(NamedTuple):
    rows: np.ndarray  # in order, so those that are fitted come first
    sums: np.ndarray  # (n_bins, 3) of the fitted rows: gradients, curvatures and their number
    gain: float  # of its best split, which sends a feature's bins up to `last_bin` to the left
    feature: int
    last_bin: int


def stopped_early(
    features: Binned, y_train: np.ndarray, y_validation: np.ndarray
) -> tuple[np.ndarray, int]:
    """Give every row's log odds, and the number of trees. Validation's rows follow train's."""
    validation = slice(len(y_train), len(y_train) + len(y_validation))
    weights, losses = equal_class_weights(y_validation), []
    for scores in _stages(features, y_train):
        losses.append(np.mean(weights * log_losses(scores[validation], y_validation)))
        earlier, recent = losses[:-PATIENCE], losses[-PATIENCE:]
        has_stalled = bool(earlier) and min(recent) >= earlier[-1] - LEAST_PROGRESS
        if has_stalled or len(losses) > MOST_TREES:
            break
    return scores, len(losses) - 1


def boosted(features: Binned, y: np.ndarray, n_trees: int) -> np.ndarray:
    """Give every row's log odds, from trees on the first rows, whose labels are `y`."""
    return next(islice(_stages(features, y), n_trees, None))


def _stages(features: Binned, y: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the log odds without any tree, and after each. The classes count equally."""
    weights, scores = equal_class_weights(y), np.zeros(len(features.bins))
    while True:
        yield scores
        p = expit(scores[: len(y)])
        scores = scores + LEARNING_RATE * _tree(features, weights * (p - y), weights * p * (1 - p))


def _tree(features: Binned, gradients: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
    """Always split the leaf that gains most. Give every row the Newton step of its leaf."""
    bins, starts = features

    def sums_of(rows: np.ndarray) -> np.ndarray:
        sums = np.zeros((starts[-1], 3))
        _add_to_bins(bins, rows[: rows.searchsorted(len(gradients))], gradients, curvatures, sums)
        return sums

    def leaf_of(rows: np.ndarray, sums: np.ndarray) -> _Leaf:
        return _Leaf(rows, sums, *_best_split(sums, starts))

    every_row = np.arange(len(bins))
    leaves = [leaf_of(every_row, sums_of(every_row))]
    for _ in range(N_LEAVES - 1):
        leaves.sort(key=lambda leaf: leaf.gain)
        if not leaves[-1].gain:
            break
        parent = leaves.pop()
        is_left = bins[parent.rows, parent.feature] <= parent.last_bin
        smaller, larger = sorted([parent.rows[is_left], parent.rows[~is_left]], key=len)
        sums = sums_of(smaller)
        leaves += [leaf_of(smaller, sums), leaf_of(larger, parent.sums - sums)]
    steps = np.empty(len(bins))
    for leaf in leaves:
        gradient, curvature, _ = leaf.sums[: starts[1]].sum(axis=0)
        steps[leaf.rows] = -gradient / (curvature + RIDGE)
    return steps


@_compile
def _add_to_bins(
    bins: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,
    curvatures: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in rows:
        gradient, curvature = gradients[row], curvatures[row]
        for feature in range(bins.shape[1]):
            its_bin = bins[row, feature]
            sums[its_bin, 0] += gradient
            sums[its_bin, 1] += curvature
            sums[its_bin, 2] += 1


@_compile
def _best_split(sums: np.ndarray, starts: np.ndarray) -> tuple[float, int, int]:
    """Give its gain, its feature and the last bin on its left. A gain of 0 means there is none."""
    gradient = curvature = n_rows = 0.0
    for its_bin in range(starts[1]):  # The bins of any one feature hold every row.
        gradient += sums[its_bin, 0]
        curvature += sums[its_bin, 1]
        n_rows += sums[its_bin, 2]
    unsplit = gradient**2 / (curvature + RIDGE)
    best = 0.0, 0, 0
    for feature in range(len(starts) - 1):
        left_gradient = left_curvature = n_left = 0.0
        for its_bin in range(starts[feature], starts[feature + 1]):
            left_gradient += sums[its_bin, 0]
            left_curvature += sums[its_bin, 1]
            n_left += sums[its_bin, 2]
            if sums[its_bin, 2] and min(n_left, n_rows - n_left) >= LEAST_LEAF_ROWS:
                left = left_gradient**2 / (left_curvature + RIDGE)
                right = (gradient - left_gradient) ** 2 / (curvature - left_curvature + RIDGE)
                if left + right - unsplit > best[0]:
                    best = left + right - unsplit, feature, its_bin
    return best
