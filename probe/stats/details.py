"""Measures that feed no answer: compression, other rankings, and the overlap of senses."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import rel_entr

from probe.heads.head import scores_on_test
from probe.heads.lasso import FittedProbe, LassoHead
from probe.lasso.selection import GRID, Examples
from probe.lasso.solver import Fit, Solver, log_losses
from probe.lasso.submatrix import Submatrix
from probe.parallel import parallel_map
from probe.stats.stability import StandardisedFold, mean_difference, strongest, top
from probe.tasks.metrics import balanced_accuracy
from probe.tasks.task import Task

_FIRST_BLOCK = 32

DUPLICATE_CORRELATION = 0.9
_N_BINS = 10


# Minimum description length, as the online code of Voita and Titov (2020).


@dataclass(frozen=True)
class Compression:
    ratio: float  # what the train labels cost by their frequencies alone, over `bits`; 1 is none
    bits: float  # what they cost with the states


def compress(fold: StandardisedFold) -> Compression:
    y, bits = fold.train[1], online_code_bits(fold)
    return Compression(len(y) * float(stats.entropy([y.sum(), (~y).sum()], base=2)) / bits, bits)


def online_code_bits(fold: StandardisedFold) -> float:
    """Count the bits that send the train labels, each block coded by a probe of all before it.

    Blocks double, and documents are sent one after another in a fixed order.
    """
    rng = np.random.default_rng(0)
    document = np.unique(fold.train_groups, return_inverse=True)[1]
    order = np.lexsort((rng.random(len(document)), rng.permutation(document.max() + 1)[document]))
    y = fold.train[1][order]
    sent = min(_FIRST_BLOCK, len(y))
    bits = float(sent)  # With no probe yet, a label costs one bit.
    while sent < len(y):
        block = slice(sent, 2 * sent)
        if y[:sent].all() or not y[:sent].any():
            bits += len(y[block])
        else:
            fit = _best_coder(fold.of_train(order[:sent]), fold.validation)
            bits += _code_length(fit, fold.of_train(order[block]))
        sent *= 2
    return bits


def _best_coder(train: Examples, validation: Examples) -> Fit:
    """Raise C until the validation labels cost more. The C of best accuracy is too timid here."""
    solver = Solver(*train, standardise=True, tol=1e-2)
    best = solver.fit(2.0 ** GRID[0])
    for power in GRID[1:]:
        fit = solver.fit(2.0**power)
        if _code_length(fit, validation) > _code_length(best, validation) + 1e-6:
            break
        best = fit
    return best


def _code_length(fit: Fit, examples: Examples) -> float:
    states, y = examples
    return float(log_losses(fit.on(states), y).sum()) / math.log(2)


# Other ways to rank the neurons, and the near-copies that the lasso hides.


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
        without = parallel_map(head.fit_binary, task.folds, removed)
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


# Are senses kept apart?


class SharedNeurons(NamedTuple):
    shared: int
    expected: float
    p: float


def overlap(
    first: Collection[Hashable], second: Collection[Hashable], n_neurons: int
) -> SharedNeurons:
    """Count the neurons that two probes share, against sets of those sizes drawn at random."""
    shared = len(set(first) & set(second))
    p = stats.hypergeom.sf(shared - 1, n_neurons, len(first), len(second)) if shared else 1.0
    return SharedNeurons(shared, len(first) * len(second) / n_neurons, float(p))


def dci(weights: Sequence[Mapping[Hashable, float]], n_neurons: int) -> tuple[float, float] | None:
    """Give disentanglement and completeness (Eastwood and Williams 2018) from each sense's weights.

    The first is 1 if each neuron serves one sense, and the second if each sense needs one neuron.
    Both need two senses with active neurons.
    """
    active = [by_neuron for by_neuron in weights if by_neuron]
    if len(active) < 2 or n_neurons < 2:
        return None
    neurons = dict.fromkeys(neuron for by_neuron in active for neuron in by_neuron)
    importance = np.abs([[by_neuron.get(n, 0.0) for n in neurons] for by_neuron in active])
    importance /= importance.sum(axis=1, keepdims=True)  # Every sense counts alike.
    used = importance[:, importance.any(axis=0)]
    purity = 1 - stats.entropy(used, base=len(active), axis=0)
    compactness = 1 - stats.entropy(importance, base=n_neurons, axis=1)
    return float(np.average(purity, weights=used.sum(axis=0))), float(compactness.mean())
