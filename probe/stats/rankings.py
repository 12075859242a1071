"""Other ways to rank the neurons, and the near-copies that the lasso hides."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from probe.heads.head import scores_on_test
from probe.heads.lasso import FittedProbe, LassoHead
from probe.lasso.submatrix import Submatrix
from probe.parallel import spread
from probe.stats.stability import mean_difference, strongest, top
from probe.stats.standardised import StandardisedFold
from probe.tasks.metrics import balanced_accuracy
from probe.tasks.task import Task

DUPLICATE_CORRELATION = 0.9
_N_BINS = 10


@dataclass(frozen=True)
class Rankings:
    """All but the accuracy is measured on the first fold."""

    tops: dict[str, list[int]]  # the top neurons by each method
    overlap: dict[str, int]  # by pair of methods: how many of them they share
    information_gap: float  # bits between the two most informative neurons
    duplicates: dict[str, list[int]]  # by top neuron: those that nearly repeat it
    removed: list[int]  # the top neurons and their duplicates
    accuracy_without: float | None  # after each fold has removed its own and fitted again


def rank_neurons(head: LassoHead, task: Task, probes: Sequence[FittedProbe]) -> Rankings:
    folds = [StandardisedFold.of(head.X, fold, task.grouping.documents) for fold in task.folds]
    by_lasso = list(map(strongest, (probe.selection.fit for probe in probes), folds))
    duplicates = list(map(near_duplicates, (fold.train[0] for fold in folds), by_lasso))
    removed = [sorted(set(by_neuron).union(*by_neuron.values())) for by_neuron in duplicates]
    accuracy_without = None
    if len(removed[0]) < head.X.shape[1]:
        without = spread(head.fit_binary, task.folds, removed)
        accuracy_without = balanced_accuracy(scores_on_test(without, task), task.test[1])
    information = mutual_information(*folds[0].train)
    tops = {
        "lasso": by_lasso[0],
        "mean difference": top(np.abs(mean_difference(*folds[0].train))),
        "mutual information": top(information),
    }
    runner_up, leader = np.sort(np.append(information, 0))[-2:]
    return Rankings(
        tops=tops,
        overlap={
            f"{a} and {b}": len(set(tops[a]) & set(tops[b]))
            for a, b in itertools.combinations(tops, 2)
        },
        information_gap=float(leader - runner_up),
        duplicates={str(neuron): twins for neuron, twins in duplicates[0].items() if twins},
        removed=removed[0],
        accuracy_without=accuracy_without,
    )


def mutual_information(states: Submatrix, y: np.ndarray) -> np.ndarray:
    """Give each neuron's information about the label in bits, from its deciles."""
    # A value lies at or below a decile if it does so for the sorted value just under that.
    places, counts = np.arange(1, _N_BINS) * (len(y) - 1) // _N_BINS, []
    for start in range(0, len(states.neurons), 64):
        block = states.columns(states.neurons[start : start + 64])
        edges = np.sort(block)[:, places]
        for side in (y, ~y):
            counts.append(list(map(_up_to, np.sort(block.compress(side, axis=1)), edges)))
    cumulative = np.stack([np.concatenate(counts[0::2]), np.concatenate(counts[1::2])], axis=2)
    totals = np.broadcast_to([y.sum(), (~y).sum()], (len(cumulative), 1, 2))
    joint = np.diff(cumulative, axis=1, prepend=0, append=totals) / len(y)
    expected = joint.sum(axis=2, keepdims=True) * joint.sum(axis=1, keepdims=True)
    return rel_entr(joint, expected).sum(axis=(1, 2)) / math.log(2)


def near_duplicates(states: Submatrix, neurons: list[int]) -> dict[int, list[int]]:
    """Find the columns that could stand in for each of some, which the lasso would hide."""
    correlations = np.abs(states.times(states.columns(np.array(neurons, dtype=int)))) / len(states)
    return {
        neuron: [n for n in np.flatnonzero(row >= DUPLICATE_CORRELATION).tolist() if n != neuron]
        for neuron, row in zip(neurons, correlations, strict=True)
    }


def _up_to(in_order: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return in_order.searchsorted(edges, "right")
