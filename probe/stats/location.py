"""Which neurons?"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from probe.heads.lasso import MeanProbe
from probe.stats.standardised import StandardisedFold, rough_solver

N_TOP = 10
STABLE_SHARE = 0.7
DUPLICATE_CORRELATION = 0.9
N_SUBSAMPLES = 40  # over all folds
_N_BINS = 10
_REPLICATION_Z = 2.33  # one-sided, 1%


@dataclass(frozen=True)
class Location:
    active: list[int]  # the neurons of the probe, or of most folds' probes, strongest first
    weights: list[float]  # theirs, for standardised states
    stable: list[int]  # chosen in most subsamples, and confirmed on validation
    frequency: dict[str, float]  # by neuron: the share of subsamples that chose it, if a fifth
    rankings: dict[str, list[int]]  # the top neurons by each method
    ranking_overlap: dict[str, int]  # by pair of methods: how many of them they share
    information_gap: float  # bits between the two most informative neurons
    duplicates: dict[str, list[int]]  # by top neuron: those that nearly repeat it
    removed: list[int]  # the top neurons and their duplicates
    accuracy_without: float | None  # after removing those and fitting again


class Rankings(NamedTuple):
    """What is measured on the first fold alone."""

    tops: dict[str, list[int]]
    information_gap: float
    duplicates: dict[int, list[int]]


class Votes(NamedTuple):
    """What one fold says about each neuron."""

    frequency: np.ndarray  # (n_neurons,) the share of subsamples that chose it
    replicates: np.ndarray  # (n_neurons,) Its classes differ the same way on validation.


def rank_neurons(fold: StandardisedFold, by_lasso: Sequence[int]) -> Rankings:
    X, y = fold.train
    information = mutual_information(X, y)
    tops = {
        "lasso": list(by_lasso[:N_TOP]),
        "mean difference": _top(np.abs(_mean_difference(X, y))),
        "mutual information": _top(information),
    }
    runner_up, leader = np.sort(np.append(information, 0))[-2:]
    duplicates = {neuron: near_duplicates(X, neuron) for neuron in tops["lasso"]}
    return Rankings(tops, float(leader - runner_up), duplicates)


def with_duplicates(X: np.ndarray, neurons: Sequence[int]) -> list[int]:
    return sorted({*neurons, *(other for n in neurons for other in near_duplicates(X, n))})


def vote(fold: StandardisedFold, n_subsamples: int, rng: np.random.Generator) -> Votes:
    """Run stability selection (Meinshausen and Bühlmann 2010) on halves of the documents.

    Each half votes for the first `N_TOP` neurons to become active on its lasso path.
    """
    (X, y), groups = fold.train, fold.train_groups
    documents, votes = np.unique(groups), np.zeros(X.shape[1])
    for _ in range(n_subsamples):
        rows = np.isin(groups, rng.permutation(documents)[: math.ceil(len(documents) / 2)])
        if y[rows].all() or not y[rows].any():
            continue
        solver = rough_solver(X[rows], y[rows])
        for power in np.arange(-12, 0.5, 0.5):
            if len(neurons := solver.fit(2.0**power).neurons) >= N_TOP:
                break
        votes[neurons[:N_TOP]] += 1
    return Votes(votes / n_subsamples, _replicates(fold))


def frequencies(votes: Sequence[Votes]) -> np.ndarray:
    return np.mean([fold.frequency for fold in votes], axis=0)


def summarise_location(
    probe: MeanProbe,
    rankings: Rankings,
    votes: Sequence[Votes],
    removed: list[int],
    accuracy_without: float | None,
) -> Location:
    """Join the folds. What must hold for a neuron must hold in most of them."""
    frequency = frequencies(votes)
    replicates = np.mean([fold.replicates for fold in votes], axis=0) > 0.5
    strength = np.zeros(len(frequency))
    strength[probe.neurons] = np.abs(probe.weights)
    strongest = np.lexsort((-strength, -frequency))
    is_stable = (frequency >= STABLE_SHARE) & replicates
    is_active, tops = probe.n_folds > len(votes) / 2, rankings.tops
    return Location(
        active=probe.neurons[is_active].tolist(),
        weights=probe.weights[is_active].tolist(),
        stable=strongest[is_stable[strongest]].tolist(),
        frequency={str(n): float(frequency[n]) for n in strongest if frequency[n] >= 0.2},
        rankings=tops,
        ranking_overlap={
            f"{a} and {b}": len(set(tops[a]) & set(tops[b]))
            for a, b in itertools.combinations(tops, 2)
        },
        information_gap=rankings.information_gap,
        duplicates={str(neuron): twins for neuron, twins in rankings.duplicates.items() if twins},
        removed=removed,
        accuracy_without=accuracy_without,
    )


def mutual_information(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Give each neuron's information about the label in bits, from its deciles."""
    information, shares = np.empty(X.shape[1]), np.arange(1, _N_BINS) / _N_BINS
    for start in range(0, X.shape[1], 64):  # Rows of a small transposed block sort quickly.
        block = np.ascontiguousarray(X[:, start : start + 64].T)
        edges = np.quantile(np.sort(block), shares, axis=1).T
        for neuron, (values, cuts) in enumerate(zip(block, edges, strict=True), start):
            bins = np.searchsorted(cuts, values)
            joint = np.bincount(2 * bins + y, minlength=2 * _N_BINS).reshape(-1, 2) / len(y)
            expected = np.outer(joint.sum(axis=1), joint.sum(axis=0))
            information[neuron] = rel_entr(joint, expected).sum()
    return information / math.log(2)


def near_duplicates(X: np.ndarray, neuron: int) -> list[int]:
    """Find the standardised columns that could stand in for one, which the lasso would hide."""
    correlations = np.abs(X.T @ X[:, neuron].copy()) / len(X)
    return [
        n for n in np.flatnonzero(correlations >= DUPLICATE_CORRELATION).tolist() if n != neuron
    ]


def _mean_difference(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where(y, 1 / y.sum(), -1 / (~y).sum()).astype(X.dtype) @ X


def _top(scores: np.ndarray) -> list[int]:
    return np.argsort(-scores, kind="stable")[:N_TOP].tolist()


def _replicates(fold: StandardisedFold) -> np.ndarray:
    """Mark the neurons whose classes differ the same way on validation as on train.

    Subsamples share the train part's accidents. They also like neurons that only cancel noise.
    """
    X, y = fold.validation
    error = np.sqrt(X[y].var(axis=0) / y.sum() + X[~y].var(axis=0) / (~y).sum())
    return _mean_difference(X, y) * np.sign(_mean_difference(*fold.train)) > _REPLICATION_Z * error
