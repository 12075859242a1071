"""One fold of a task with its features standardised, for the analyses that choose neurons."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from probe.lasso import kernels
from probe.lasso.selection import Examples
from probe.lasso.solver import Solver, equal_class_weights, moments
from probe.tasks.parts import TEST, TRAIN
from probe.tasks.task import Fold


@dataclass(frozen=True, eq=False)
class StandardisedFold:
    """The parts lie one after another, so that none of them is a copy."""

    X: np.ndarray  # (n, n_neurons) in float32: train, validation, test
    y: np.ndarray  # (n,)
    train_groups: np.ndarray  # (n_train,) the document of each example
    n_seen: int  # in train and validation

    @classmethod
    def of(cls, X: np.ndarray, fold: Fold, groups: np.ndarray) -> StandardisedFold:
        """Standardise by the train part. `groups` has an entry for every row of `X`."""
        fold = fold.keep(np.argsort(fold.part, kind="stable"))
        train = fold.take(TRAIN)[0]
        means, scales = moments(X, train)
        factors = 1 / np.where(scales > 0, scales, np.inf)  # A constant column becomes 0.
        states = np.empty((len(fold.rows), X.shape[1]), np.float32)
        kernels.standardise_rows(X, fold.rows, means, factors, states)
        return cls(states, fold.y, groups[train], int((fold.part != TEST).sum()))

    @property
    def train(self) -> Examples:
        return self._examples(0, len(self.train_groups))

    @property
    def validation(self) -> Examples:
        return self._examples(len(self.train_groups), self.n_seen)

    @property
    def seen(self) -> Examples:
        return self._examples(0, self.n_seen)

    @property
    def test(self) -> Examples:
        return self._examples(self.n_seen, len(self.y))

    @property
    def n_neurons(self) -> int:
        return self.X.shape[1]

    def restricted(self, neurons: np.ndarray) -> StandardisedFold:
        return replace(self, X=self.X.take(neurons, axis=1))

    def _examples(self, start: int, stop: int) -> Examples:
        return self.X[start:stop], self.y[start:stop]


def rough_solver(X: np.ndarray, y: np.ndarray, *, standardise: bool = False) -> Solver:
    """Give a solver for the many small fits, in which the classes count equally."""
    return Solver(X, y, standardise=standardise, row_weights=equal_class_weights(y), tol=1e-2)
