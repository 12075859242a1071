"""Does a neuron go with the label? A rank test, corrected for every neuron that could be named.

The correction covers any way of choosing the neuron, so the test may use the rows that chose it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from probe.stats.testing import ALPHA, corrected
from probe.tasks.task import Task

_BULK = 0.02, 0.98  # the quantiles between which a neuron's usual values lie
_WILD_WIDTHS, _WILD_INFLATION = 10, 3  # of that range; of the standard deviation


@dataclass(frozen=True)
class NeuronTest:
    neuron: int
    p_corrected: float  # for all neurons, and for the number of tasks
    frequency: float  # the share of subsamples that chose it
    follows_document: bool  # It goes with the documents' labels, and is not confirmed within them.

    @property
    def is_confirmed(self) -> bool:
        return self.p_corrected < ALPHA


@dataclass(frozen=True)
class Confirmation:
    is_within_documents: bool  # Otherwise documents have one label each, and are the units.
    tests: list[NeuronTest]
    outliers: dict[str, list[int]]  # by a neuron that holds the label: the rows that drown it


def confirm(
    X: np.ndarray, task: Task, named: Sequence[int], frequency: np.ndarray, n_tasks: int
) -> Confirmation:
    rows, y = task.folds[0].rows, task.folds[0].y
    document = np.unique(task.grouping.clusters[rows], return_inverse=True)[1]
    sizes = np.bincount(document)
    leanings = np.bincount(document, y) / sizes
    is_mixed = ((leanings > 0) & (leanings < 1))[document]
    is_within = bool(max(is_mixed[y].mean(), is_mixed[~y].mean()) >= 0.5)

    def test(neuron: int) -> NeuronTest:
        values, n_tests = X[rows, neuron], n_tasks * X.shape[1]
        means = np.bincount(document, stats.rankdata(values)) / sizes
        between = corrected(rank_p(means, leanings, None), n_tests)
        p = corrected(rank_p(values, y, document), n_tests) if is_within else between
        return NeuronTest(neuron, p, float(frequency[neuron]), between < ALPHA <= p)

    wild = _wild_rows(X[rows])
    drowned = [neuron for neuron in wild if test(neuron).is_confirmed]
    outliers = {str(neuron): sorted(rows[wild[neuron]].tolist()) for neuron in drowned}
    return Confirmation(is_within, list(map(test, named)), outliers)


def rank_p(values: np.ndarray, y: np.ndarray, documents: np.ndarray | None) -> float:
    """Test whether ranks go with `y`, either way: within `documents`, or over independent rows.

    The variance is the larger of two: that of shuffling `y`, and that seen between documents.
    The first alone fails if neighbours resemble each other, and the second if a neuron is sparse.
    """
    strata = np.zeros(len(y), int) if documents is None else documents
    sizes = np.bincount(strata)
    ranks = pd.Series(values).groupby(strata).rank().to_numpy() / (sizes + 1)[strata] - 0.5
    excess = y - (np.bincount(strata, y) / sizes)[strata]
    terms = ranks * excess if documents is None else np.bincount(documents, ranks * excess)
    scatters = np.bincount(strata, ranks**2) * np.bincount(strata, excess**2)
    variance = max(terms @ terms, (scatters / np.maximum(sizes - 1, 1)).sum())
    return float(2 * stats.norm.sf(abs(terms.sum()) / np.sqrt(variance))) if variance else 1.0


def _wild_rows(X: np.ndarray) -> dict[int, np.ndarray]:
    """Mark, for each neuron whose scale is set by a few extreme rows, those rows."""
    by_neuron = {}
    spreads = X.std(axis=0)
    for neuron in np.flatnonzero(np.ptp(X, axis=0) > 7 * spreads).tolist():  # a quick sieve
        values = X[:, neuron].astype(np.float64)
        low, high = np.quantile(values, _BULK)
        is_wild = np.abs(values - (low + high) / 2) > _WILD_WIDTHS * (high - low)
        if high > low and spreads[neuron] > _WILD_INFLATION * values[~is_wild].std():
            by_neuron[neuron] = is_wild
    return by_neuron
