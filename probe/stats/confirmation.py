"""Does a neuron go with the label? A rank test, corrected for every neuron that could be named.

The correction covers any way of choosing the neuron, so the test may use the rows that chose it.
A neuron that only counts could go with a label too, so the text's length and its place in the
document are first taken out of both.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from probe.lasso.submatrix import Submatrix
from probe.stats.testing import ALPHA, corrected
from probe.tasks.task import Task

_WILD_DISTANCE = 15  # from the median, in typical distances from it
_DROWNING = 3  # how many times the extreme rows must weaken a neuron's correlation
_LEAST_Z, _MOST_DROWNED = 3, 5
_KNOTS = np.array([0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97])  # as quantiles
_NOTHING_LEFT = 1e-4  # of a variance
_ROWS_PER_BLOCK = 64


class Counters(NamedTuple):
    """What a neuron could be counting. Each array has one number for every row of the corpus."""

    positions: np.ndarray  # any that rise through a document
    lengths: np.ndarray | None = None  # of the text that the model has read


@dataclass(frozen=True)
class NeuronTest:
    neuron: int
    p_corrected: float  # for all neurons, and for the number of tasks
    frequency: float  # the share of subsamples that chose it
    follows_document: bool  # It goes with the documents' labels, and shows nothing within them.
    follows_counter: bool = False  # It would pass, but for the text's length or place.

    @property
    def is_confirmed(self) -> bool:
        return self.p_corrected < ALPHA


@dataclass(frozen=True)
class Confirmation:
    is_within_documents: bool  # Otherwise documents have one label each, and are the units.
    is_possible: bool  # With too few units, even the label itself would fail the test.
    tests: list[NeuronTest]
    outliers: dict[str, list[int]]  # by a neuron that holds the label: the rows that drown it


def confirm(
    X: np.ndarray,
    task: Task,
    named: Sequence[int],
    frequency: np.ndarray,
    n_tasks: int,
    counters: Counters,
) -> Confirmation:
    rows, y = task.test if task.first_test_row else (task.folds[0].rows, task.folds[0].y)
    document = np.unique(task.grouping.clusters[rows], return_inverse=True)[1]
    leanings = _by_document(y, document)
    is_mixed = ((leanings > 0) & (leanings < 1))[document]
    is_within = bool(max(is_mixed[y].mean(), is_mixed[~y].mean()) >= 0.5)
    rank_p, n_tests = p_within if is_within else p_between, n_tasks * X.shape[1]
    curves = _curves_of(counters, rows, y, document)
    is_possible = corrected(rank_p(y.astype(float), y, document, curves), n_tests) < ALPHA

    def test(neuron: int) -> NeuronTest:
        values = X[rows, neuron]
        p, plain_p = (
            corrected(rank_p(values, y, document, curves), n_tests),
            rank_p(values, y, document),
        )
        between = corrected(p_between(values, y, document), n_tests)
        return NeuronTest(
            neuron,
            p,
            float(frequency[neuron]),
            follows_document=is_possible and between < ALPHA <= plain_p,
            follows_counter=corrected(plain_p, n_tests) < ALPHA <= p,
        )

    outliers = {
        str(neuron): sorted((rows[is_wild] - task.first_test_row).tolist())
        for neuron, is_wild in _drowned(X, rows, y)
        if test(neuron).is_confirmed
    }
    return Confirmation(is_within, is_possible, list(map(test, named)), outliers)


def p_within(
    values: np.ndarray, y: np.ndarray, document: np.ndarray, curves: np.ndarray | None = None
) -> float:
    """Test whether ranks go with `y` within documents, either way, beyond what `curves` explain."""

    def centred(columns: np.ndarray) -> np.ndarray:
        return (
            columns - np.array([_by_document(column, document) for column in columns])[:, document]
        )

    both, sizes = centred(np.array([stats.rankdata(values), y])), np.bincount(document)
    ranks, excess = both if curves is None else _unexplained(both, centred(curves))
    scatters = np.bincount(document, ranks**2) * np.bincount(document, excess**2)
    return _p(np.bincount(document, ranks * excess), (scatters / np.maximum(sizes - 1, 1)).sum())


def p_between(
    values: np.ndarray, y: np.ndarray, document: np.ndarray, curves: np.ndarray | None = None
) -> float:
    """Test whether the documents' mean ranks go with their shares of `y`, either way.

    The means are not ranked again. For a sparse neuron, that would tell a document's size.
    """
    both = np.array([stats.rankdata(values), y])
    if curves is not None:
        both = _unexplained(*(rows - rows.mean(axis=1, keepdims=True) for rows in (both, curves)))
    means = (_by_document(column, document) for column in both)
    ranks, excess = (column - column.mean() for column in means)
    return _p(ranks * excess, (ranks @ ranks) * (excess @ excess) / max(len(ranks) - 1, 1))


def _curves_of(
    counters: Counters, rows: np.ndarray, y: np.ndarray, document: np.ndarray
) -> np.ndarray:
    """Give (n_curves, n_rows): bent lines that can add up to any smooth function of a counter."""
    counted = [] if counters.lengths is None else [counters.lengths[rows]]
    # The order of a table that is sorted by label tells nothing of the documents.
    is_sorted_by_label = np.count_nonzero(np.diff(y[np.argsort(rows)])) <= 2
    if not is_sorted_by_label:
        places = pd.Series(counters.positions[rows]).groupby(document).rank().to_numpy()
        counted += [places, places / (np.bincount(document)[document] + 1)]
    quantiles = [stats.rankdata(counter) / len(rows) for counter in counted]
    lines = [np.maximum(quantile - knot, 0) for quantile in quantiles for knot in _KNOTS]
    return np.array([np.zeros(len(rows)), *lines])


def _unexplained(targets: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Give what a regression on the centred `curves` leaves of each of the `targets`."""
    gram = curves @ curves.T
    gram[np.diag_indices(len(gram))] += 1e-9 * len(targets.T)  # Some curves repeat others.
    left = targets - np.linalg.solve(gram, curves @ targets.T).T @ curves
    is_rounding = (left**2).sum(axis=1) <= _NOTHING_LEFT * (targets**2).sum(axis=1)
    return np.where(is_rounding[:, None], 0, left)


def _p(terms: np.ndarray, variance_if_shuffled: float) -> float:
    """Test a sum over documents, by the larger of that variance and the one seen between them.

    The first alone fails if neighbours resemble each other, and the second if a neuron is sparse.
    """
    variance = max(terms @ terms, variance_if_shuffled)
    return float(2 * stats.norm.sf(abs(terms.sum()) / np.sqrt(variance))) if variance else 1.0


def _by_document(values: np.ndarray, document: np.ndarray) -> np.ndarray:
    return np.bincount(document, values) / np.bincount(document)


def _drowned(X: np.ndarray, rows: np.ndarray, y: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the neurons whose correlation with `y` is lost to extreme rows, and mark those rows."""
    medians = np.median(X[rows[:: 1 + len(rows) // 256]], axis=0)
    states = Submatrix(X, rows)
    standardised_y = (y - y.mean()) / (y.std() * np.sqrt(len(y)))
    # These two are absolute correlations with `y`, in standard errors.
    of_values = np.abs(states.times(standardised_y[None].astype(np.float32))[0])
    of_sides = np.abs(_times_sides(states, medians, standardised_y))
    suspects = np.flatnonzero(of_sides > np.maximum(_LEAST_Z, _DROWNING * of_values))
    for neuron in suspects[np.argsort(-of_sides[suspects])][:_MOST_DROWNED].tolist():
        distances = X[rows, neuron].astype(np.float64) - medians[neuron]
        is_wild = np.abs(distances) > _WILD_DISTANCE * np.median(np.abs(distances[distances != 0]))
        if distances.std() > _DROWNING * distances[~is_wild].std():
            yield neuron, is_wild


def _times_sides(states: Submatrix, medians: np.ndarray, centred: np.ndarray) -> np.ndarray:
    """Multiply by the standardised signs of the distances from the medians, without storing all."""
    products, sums, squares = np.zeros((3, len(medians)))
    for start in range(0, len(states), _ROWS_PER_BLOCK):
        block = slice(start, start + _ROWS_PER_BLOCK)
        values = states.X[states.rows[block]]
        signs = (values > medians).astype(np.float32) - (values < medians)
        products += centred[block].astype(np.float32) @ signs
        sums += signs.sum(axis=0)
        squares += np.einsum("ij,ij->j", signs, signs)
    variances = squares / len(states) - (sums / len(states)) ** 2
    return products / np.sqrt(np.where(variances > 0, variances, np.inf))
