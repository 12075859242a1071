"""Does a neuron go with the label? A rank test, corrected for every neuron that could be named.

The correction covers any way of choosing the neuron, so the test may use the rows that chose it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from probe.stats.testing import ALPHA, corrected
from probe.tasks.task import Task

_WILD_DISTANCE = 15  # from the median, in typical distances from it
_DROWNING = 3  # how many times the extreme rows must weaken a neuron's correlation
_LEAST_Z, _MOST_DROWNED = 3, 5


@dataclass(frozen=True)
class NeuronTest:
    neuron: int
    p_corrected: float  # for all neurons, and for the number of tasks
    frequency: float  # the share of subsamples that chose it
    follows_document: bool  # It goes with the documents' labels, and shows nothing within them.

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
    X: np.ndarray, task: Task, named: Sequence[int], frequency: np.ndarray, n_tasks: int
) -> Confirmation:
    rows, y = task.test if task.first_test_row else (task.folds[0].rows, task.folds[0].y)
    document = np.unique(task.grouping.clusters[rows], return_inverse=True)[1]
    leanings = _by_document(y, document)
    is_mixed = ((leanings > 0) & (leanings < 1))[document]
    is_within = bool(max(is_mixed[y].mean(), is_mixed[~y].mean()) >= 0.5)
    rank_p, n_tests = p_within if is_within else p_between, n_tasks * X.shape[1]
    is_possible = corrected(rank_p(y.astype(float), y, document), n_tests) < ALPHA

    def test(neuron: int) -> NeuronTest:
        values = X[rows, neuron]
        p, between = rank_p(values, y, document), corrected(p_between(values, y, document), n_tests)
        follows = is_possible and between < ALPHA <= p
        return NeuronTest(neuron, corrected(p, n_tests), float(frequency[neuron]), follows)

    outliers = {
        str(neuron): sorted((rows[is_wild] - task.first_test_row).tolist())
        for neuron, is_wild in _drowned(X, rows, y)
        if test(neuron).is_confirmed
    }
    return Confirmation(is_within, is_possible, list(map(test, named)), outliers)


def p_within(values: np.ndarray, y: np.ndarray, document: np.ndarray) -> float:
    """Test whether ranks within each document go with `y`, either way."""
    sizes = np.bincount(document)
    ranks = pd.Series(values).groupby(document).rank().to_numpy() / (sizes + 1)[document] - 0.5
    excess = y - _by_document(y, document)[document]
    scatters = np.bincount(document, ranks**2) * np.bincount(document, excess**2)
    return _p(np.bincount(document, ranks * excess), (scatters / np.maximum(sizes - 1, 1)).sum())


def p_between(values: np.ndarray, y: np.ndarray, document: np.ndarray) -> float:
    """Test whether the documents' mean ranks go with their shares of `y`, either way.

    The means are not ranked again. For a sparse neuron, that would tell a document's size.
    """
    means = _by_document(stats.rankdata(values), document), _by_document(y, document)
    ranks, excess = (column - column.mean() for column in means)
    return _p(ranks * excess, (ranks @ ranks) * (excess @ excess) / max(len(ranks) - 1, 1))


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
    of_sides, of_values = np.empty((2, X.shape[1]))
    for start in range(0, X.shape[1], 256):  # A copy of the whole may take a gigabyte.
        block = slice(start, start + 256)
        distances = X[rows, block] - medians[block]
        of_sides[block], of_values[block] = _z(np.sign(distances), y), _z(distances, y)
    suspects = np.flatnonzero(of_sides > np.maximum(_LEAST_Z, _DROWNING * of_values))
    for neuron in suspects[np.argsort(-of_sides[suspects])][:_MOST_DROWNED].tolist():
        distances = X[rows, neuron].astype(np.float64) - medians[neuron]
        is_wild = np.abs(distances) > _WILD_DISTANCE * np.median(np.abs(distances[distances != 0]))
        if distances.std() > _DROWNING * distances[~is_wild].std():
            yield neuron, is_wild


def _z(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Give each column's absolute correlation with `y`, in standard errors."""
    scales = X.std(axis=0) * y.std() * np.sqrt(len(y))
    return np.abs((y - y.mean()).astype(X.dtype) @ X) / np.where(scales > 0, scales, np.inf)
