"""The lasso probe as a head."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probe.heads.head import Fitted, Head
from probe.lasso.selection import Selection
from probe.lasso.submatrix import Submatrix
from probe.parallel import parallel_map
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.protocols import Protocol
from probe.tasks.task import Fold, Task


@dataclass(frozen=True, eq=False)
class FittedProbe(Fitted):
    X: np.ndarray
    selection: Selection

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.selection.fit.scores(self.X, rows)

    def validation_scores(self, fold: Fold) -> np.ndarray:
        return self.selection.validation_scores


@dataclass(frozen=True, eq=False)
class _OneAgainstRest(Fitted):
    probes: list[FittedProbe]

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return np.column_stack([probe.scores(rows) for probe in self.probes])

    def validation_scores(self, fold: Fold) -> np.ndarray:
        return np.column_stack([probe.validation_scores(fold) for probe in self.probes])


@dataclass(frozen=True, eq=False)
class LassoHead(Head):
    name = "probe"

    X: np.ndarray  # (n_rows, n_neurons)
    protocol: Protocol

    def fit(self, fold: Fold) -> Fitted:
        if fold.y.dtype == bool:
            return self.fit_binary(fold)
        binary = (Fold(fold.rows, fold.y == label, fold.part) for label in np.unique(fold.y))
        return _OneAgainstRest(parallel_map(self.fit_binary, binary))

    def fit_binary(self, fold: Fold, without: Sequence[int] = ()) -> FittedProbe:
        """Fit on train and choose C on validation, with some neurons left out if need be."""
        seen = fold.keep(fold.part != TEST)
        states = Submatrix(self.X, seen.rows)
        states.neurons = np.delete(states.neurons, list(without))
        return FittedProbe(self.X, self.protocol.fit_probe(states, seen.y, seen.part == VALIDATION))

    def fit_folds(self, task: Task) -> list[FittedProbe]:
        return parallel_map(self.fit_binary, task.folds)


@dataclass(frozen=True, eq=False)
class MeanProbe:
    """The mean of the folds' probes. Each array has one entry per neuron that any of them uses."""

    neurons: np.ndarray  # strongest first
    weights: np.ndarray  # on the scale that the protocol penalises
    scales: np.ndarray  # A weight over its scale applies to the raw state.
    n_folds: np.ndarray  # that use the neuron
    intercept: float  # for the raw states


def mean_probe(probes: Sequence[FittedProbe], task: Task, protocol: Protocol) -> MeanProbe:
    fits = [probe.selection.fit for probe in probes]
    coefs = np.array([fit.coef for fit in fits])
    active = np.flatnonzero(coefs.any(axis=0))
    scales = np.ones(len(active))
    if protocol.standardises:
        rows = task.test[0] if task.is_cross_fitted else task.folds[0].take(TRAIN)[0]
        scales = Submatrix(probes[0].X, rows).scaling.scales[active]
    weights = coefs[:, active].mean(axis=0) * scales
    order = np.argsort(-np.abs(weights), kind="stable")
    n_folds = np.count_nonzero(coefs[:, active], axis=0)
    intercept = float(np.mean([fit.intercept for fit in fits]))
    return MeanProbe(active[order], weights[order], scales[order], n_folds[order], intercept)
