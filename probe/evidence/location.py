"""Which neurons?"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from probe.evidence.trial import Trial
from probe.lasso.solver import Solver

N_TOP = 10
STABLE_SHARE = 0.7
DUPLICATE_CORRELATION = 0.9
_N_SUBSAMPLES = 40
_N_BINS = 10
_REPLICATION_Z = 2.33  # one-sided, 1%


@dataclass(frozen=True)
class Location:
    active: list[int]  # the probe's neurons, strongest first
    weights: list[float]  # theirs, for standardised states
    stable: list[int]  # chosen in most subsamples, and confirmed on validation
    frequency: dict[str, float]  # by neuron: the share of subsamples that chose it, if a fifth
    rankings: dict[str, list[int]]  # the top neurons by each method
    ranking_overlap: dict[str, int]  # by pair of methods: how many of them they share
    information_gap: float  # bits between the two most informative neurons
    duplicates: dict[str, list[int]]  # by top neuron: those that nearly repeat it
    removed: list[int]  # the top neurons and their duplicates
    accuracy_without: float | None  # after removing those and fitting again


def measure_location(trial: Trial, rng: np.random.Generator) -> Location:
    X, y = trial.train
    active, information = trial.fit.neurons, mutual_information(X, y)
    rankings = {
        "lasso": active[:N_TOP].tolist(),
        "mean difference": _top(np.abs(_mean_difference(X, y))),
        "mutual information": _top(information),
    }
    frequency = selection_frequency(X, y, trial.train_groups, rng)
    strongest = np.lexsort((-np.abs(trial.fit.coef), -frequency))
    is_stable = (frequency >= STABLE_SHARE) & _replicates(trial)
    duplicates = {neuron: near_duplicates(X, neuron) for neuron in rankings["lasso"]}
    removed = sorted({*duplicates, *itertools.chain(*duplicates.values())})
    rest = np.setdiff1d(np.arange(trial.n_neurons), removed)
    runner_up, leader = np.sort(np.append(information, 0))[-2:]
    return Location(
        active=active.tolist(),
        weights=trial.fit.coef[active].tolist(),
        stable=strongest[is_stable[strongest]].tolist(),
        frequency={str(n): float(frequency[n]) for n in strongest if frequency[n] >= 0.2},
        rankings=rankings,
        ranking_overlap={
            f"{a} and {b}": len(set(rankings[a]) & set(rankings[b]))
            for a, b in itertools.combinations(rankings, 2)
        },
        information_gap=float(leader - runner_up),
        duplicates={str(neuron): found for neuron, found in duplicates.items() if found},
        removed=removed,
        accuracy_without=trial.restricted(rest).test_accuracy if len(rest) else None,
    )


def selection_frequency(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Run stability selection (Meinshausen and Bühlmann 2010) on halves of the documents.

    Each half votes for the first `N_TOP` neurons to become active on its lasso path.
    """
    documents, votes = np.unique(groups), np.zeros(X.shape[1])
    for _ in range(_N_SUBSAMPLES):
        rows = np.isin(groups, rng.permutation(documents)[: math.ceil(len(documents) / 2)])
        if y[rows].all() or not y[rows].any():
            continue
        solver = Solver(X[rows], y[rows], tol=1e-2)
        for power in np.arange(-12, 0.5, 0.5):
            if len(neurons := solver.fit(2.0**power).neurons) >= N_TOP:
                break
        votes[neurons[:N_TOP]] += 1
    return votes / _N_SUBSAMPLES


def mutual_information(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Give each neuron's information about the label in bits, from its deciles."""
    information = np.empty(X.shape[1])
    edges = np.quantile(X, np.arange(1, _N_BINS) / _N_BINS, axis=0)
    for neuron in range(X.shape[1]):
        bins = np.searchsorted(edges[:, neuron], X[:, neuron])
        joint = np.bincount(2 * bins + y, minlength=2 * _N_BINS).reshape(-1, 2) / len(y)
        information[neuron] = rel_entr(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum()
    return information / math.log(2)


def near_duplicates(X: np.ndarray, neuron: int) -> list[int]:
    """Find the standardised columns that could stand in for one, which the lasso would hide."""
    correlations = np.abs(X.T @ X[:, neuron].copy()) / len(X)
    return [
        n for n in np.flatnonzero(correlations >= DUPLICATE_CORRELATION).tolist() if n != neuron
    ]


def _mean_difference(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return X[y].mean(axis=0) - X[~y].mean(axis=0)


def _top(scores: np.ndarray) -> list[int]:
    return np.argsort(-scores, kind="stable")[:N_TOP].tolist()


def _replicates(trial: Trial) -> np.ndarray:
    """Mark the neurons whose classes differ the same way on validation as on train.

    Subsamples share the train part's accidents. They also like neurons that only cancel noise.
    """
    X, y = trial.validation
    error = np.sqrt(X[y].var(axis=0) / y.sum() + X[~y].var(axis=0) / (~y).sum())
    return _mean_difference(X, y) * np.sign(_mean_difference(*trial.train)) > _REPLICATION_Z * error
