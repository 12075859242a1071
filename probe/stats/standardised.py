"""One fold of a task with its features standardised, for the analyses that choose neurons."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from probe.lasso.selection import Examples
from probe.lasso.solver import Solver, equal_class_weights
from probe.lasso.submatrix import Submatrix
from probe.tasks.parts import TRAIN, VALIDATION
from probe.tasks.task import Fold


@dataclass(frozen=True, eq=False)
class StandardisedFold:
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
