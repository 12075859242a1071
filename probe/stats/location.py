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
from probe.lasso.solver import Fit
from probe.lasso.submatrix import Submatrix
from probe.parallel import spread
from probe.stats.standardised import StandardisedFold, rough_solver

N_TOP = 10
STABLE_SHARE = 0.7
DUPLICATE_CORRELATION = 0.9
N_SUBSAMPLES = 40  # over all folds
_VOTING_CS = 2 ** np.arange(-12, 0.5, 0.5)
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


def strongest(fit: Fit, fold: StandardisedFold) -> list[int]:
    """List the top active neurons, on the standardised scale."""
    strength = np.abs(fit.coef) * fold.train[0].scaling.scales
    return _top(strength)[: np.count_nonzero(strength)]


def rank_neurons(fold: StandardisedFold, by_lasso: list[int]) -> Rankings:
    information = mutual_information(*fold.train)
    tops = {
        "lasso": by_lasso,
        "mean difference": _top(np.abs(_mean_difference(*fold.train))),
        "mutual information": _top(information),
    }
    runner_up, leader = np.sort(np.append(information, 0))[-2:]
    return Rankings(tops, float(leader - runner_up), near_duplicates(fold.train[0], by_lasso))


def with_duplicates(fold: StandardisedFold, neurons: list[int]) -> list[int]:
    return sorted(set(neurons).union(*near_duplicates(fold.train[0], neurons).values()))


def halves(fold: StandardisedFold, n_halves: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Mark the train examples of random halves of the documents."""
    documents = np.unique(fold.train_groups)
    size = math.ceil(len(documents) / 2)
    return [np.isin(fold.train_groups, rng.permutation(documents)[:size]) for _ in range(n_halves)]


def vote(fold: StandardisedFold, subsamples: Sequence[np.ndarray]) -> Votes:
    """Run stability selection (Meinshausen and Bühlmann 2010).

    Each subsample votes for the first `N_TOP` neurons to become active on its lasso path.
    """

    def first_active(chosen: np.ndarray) -> list[int]:
        states, y = fold.of_train(chosen)
        if y.all() or not y.any():
            return []
        solver = rough_solver(states, y)
        first = min(np.searchsorted(_VOTING_CS, solver.least_C), len(_VOTING_CS) - 1)
        for C in _VOTING_CS[first:]:
            if np.count_nonzero((fit := solver.fit(C)).coef) >= N_TOP:
                break
        return strongest(fit, fold)

    votes = np.zeros(len(fold.train[0].neurons))
    for neurons in spread(first_active, subsamples):
        votes[neurons] += 1
    return Votes(votes / len(subsamples), _replicates(fold))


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
    in_order = np.lexsort((-strength, -frequency))
    is_stable = (frequency >= STABLE_SHARE) & replicates
    is_active, tops = probe.n_folds > len(votes) / 2, rankings.tops
    return Location(
        active=probe.neurons[is_active].tolist(),
        weights=probe.weights[is_active].tolist(),
        stable=in_order[is_stable[in_order]].tolist(),
        frequency={str(n): float(frequency[n]) for n in in_order if frequency[n] >= 0.2},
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


def _mean_difference(states: Submatrix, y: np.ndarray) -> np.ndarray:
    return states.times(np.where([y], 1 / y.sum(), -1 / (~y).sum()).astype(np.float32))[0]


def _top(scores: np.ndarray) -> list[int]:
    return np.argsort(-scores, kind="stable")[:N_TOP].tolist()


def _replicates(fold: StandardisedFold) -> np.ndarray:
    """Mark the neurons whose classes differ the same way on validation as on train.

    Subsamples share the train part's accidents. They also like neurons that only cancel noise.
    """
    states, y = fold.validation
    yes, no = states.take(y).scaling, states.take(~y).scaling
    error = np.sqrt(yes.scales**2 / y.sum() + no.scales**2 / (~y).sum())
    return (yes.means - no.means) * np.sign(_mean_difference(*fold.train)) > _REPLICATION_Z * error
