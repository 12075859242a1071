"""Which neurons does the lasso choose again and again? (Meinshausen and Bühlmann 2010)"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from probe.lasso.selection import Examples
from probe.lasso.solver import Fit, Solver, equal_class_weights
from probe.lasso.submatrix import Submatrix
from probe.parallel import parallel_map
from probe.tasks.parts import TRAIN, VALIDATION
from probe.tasks.task import Fold, Task

N_TOP = 10
STABLE_SHARE = 0.7
N_SUBSAMPLES = 40  # over all folds
_VOTING_CS = 2 ** np.arange(-12, 0.5, 0.5)
_REPLICATION_Z = 2.33  # one-sided, 1%


@dataclass(frozen=True)
class Location:
    active: list[int]  # the neurons of the probe, or of most folds' probes, strongest first
    weights: list[float]  # theirs, for standardised states
    stable: list[int]  # chosen in most subsamples, and confirmed on validation
    frequency: dict[str, float]  # by neuron: the share of subsamples that chose it, if a fifth


class Votes(NamedTuple):
    frequency: np.ndarray  # (n_neurons,) the share of subsamples that chose it
    stable: list[int]  # the most often chosen first


def vote(X: np.ndarray, task: Task, rng: np.random.Generator) -> Votes:
    """Let random halves of each fold's training documents vote for the first neurons they take."""
    folds = parallel_map(
        partial(StandardisedFold.of, X, groups=task.grouping.documents), task.folds
    )
    # They are drawn before the work is spread, so that the order of the threads cannot matter.
    ballots = [
        (fold, _half(fold, rng)) for fold in folds for _ in range(N_SUBSAMPLES // len(folds))
    ]
    frequency, places = np.zeros((2, X.shape[1]))
    for neurons in parallel_map(lambda ballot: _first_active(*ballot), ballots):
        frequency[neurons] += 1
        places[neurons] += np.arange(len(neurons))
    frequency /= len(ballots)
    replicates = np.mean(parallel_map(_replicates, folds), axis=0) > 0.5
    in_order = np.lexsort((places, -frequency))
    is_stable = (frequency >= STABLE_SHARE) & replicates
    return Votes(frequency, in_order[is_stable[in_order]].tolist())


def strongest(fit: Fit, fold: StandardisedFold) -> list[int]:
    """List the top active neurons, on the standardised scale."""
    strength = np.abs(fit.coef) * fold.train[0].scaling.scales
    return top(strength)[: np.count_nonzero(strength)]


def top(scores: np.ndarray) -> list[int]:
    return np.argsort(-scores, kind="stable")[:N_TOP].tolist()


def mean_difference(states: Submatrix, y: np.ndarray) -> np.ndarray:
    return states.times(np.where([y], 1 / y.sum(), -1 / (~y).sum()).astype(np.float32))[0]


def _half(fold: StandardisedFold, rng: np.random.Generator) -> np.ndarray:
    """Mark the train examples of a random half of the documents."""
    documents = np.unique(fold.train_groups)
    return np.isin(fold.train_groups, rng.permutation(documents)[: math.ceil(len(documents) / 2)])


def _first_active(fold: StandardisedFold, chosen: np.ndarray) -> list[int]:
    states, y = fold.of_train(chosen)
    if y.all() or not y.any():
        return []
    solver = rough_solver(states, y)
    first = min(np.searchsorted(_VOTING_CS, solver.least_C), len(_VOTING_CS) - 1)
    for C in _VOTING_CS[first:]:
        fit = solver.fit(C)
        if np.count_nonzero(fit.coef) >= N_TOP:
            break
    return strongest(fit, fold)


def _replicates(fold: StandardisedFold) -> np.ndarray:
    """Mark the neurons whose classes differ the same way on validation as on train.

    Subsamples share the train part's accidents. They also like neurons that only cancel noise.
    """
    states, y = fold.validation
    yes, no = states.take(y).scaling, states.take(~y).scaling
    error = np.sqrt(yes.scales**2 / y.sum() + no.scales**2 / (~y).sum())
    return (yes.means - no.means) * np.sign(mean_difference(*fold.train)) > _REPLICATION_Z * error


@dataclass(frozen=True, eq=False)
class StandardisedFold:
    """One fold with its features standardised, for the analyses that choose neurons."""

    train: Examples
    validation: Examples  # with the scaling of train
    train_groups: np.ndarray  # (n_train,) the document of each example

    @classmethod
    def of(cls, X: np.ndarray, fold: Fold, groups: np.ndarray) -> StandardisedFold:
        """`groups` has an entry for every row of `X`."""
        states = Submatrix(X, fold.rows)
        is_train, is_held_out = fold.part == TRAIN, fold.part == VALIDATION
        train = states.take(is_train)
        validation = states.take(is_held_out, train.scaling)
        return cls((train, fold.y[is_train]), (validation, fold.y[is_held_out]), groups[train.rows])

    def of_train(self, chosen: np.ndarray) -> Examples:
        """Give some of the train examples, with the scaling of them all."""
        states, y = self.train
        return states.take(chosen, states.scaling), y[chosen]


def rough_solver(states: Submatrix, y: np.ndarray) -> Solver:
    """Give a solver for the many small fits, in which the classes count equally."""
    return Solver(states, y, standardise=True, row_weights=equal_class_weights(y), tol=1e-2)
