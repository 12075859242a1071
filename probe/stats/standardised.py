"""One fold of a task with its features standardised, for the analyses that choose neurons."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from probe.lasso.selection import Examples
from probe.lasso.solver import Solver, equal_class_weights
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.task import Fold


@dataclass(frozen=True, eq=False)
class StandardisedFold:
    train: Examples
    validation: Examples
    test: Examples
    train_groups: np.ndarray  # the document of each example

    @classmethod
    def of(cls, X: np.ndarray, fold: Fold, groups: np.ndarray) -> StandardisedFold:
        """Standardise by the train part. `groups` has an entry for every row of `X`."""
        parts = [(X[rows], y) for rows, y in map(fold.take, (TRAIN, VALIDATION, TEST))]
        mean = parts[0][0].mean(axis=0, dtype=np.float64).astype(X.dtype)
        for states, _ in parts:
            np.subtract(states, mean, out=states)  # in place, since a copy may take a gigabyte
        scale = root_mean_square(parts[0][0])
        scale = np.where(scale > 0, scale, np.inf).astype(X.dtype)  # A constant column becomes 0.
        for states, _ in parts:
            np.divide(states, scale, out=states)
        train, validation, test = ((part.astype(np.float32, copy=False), y) for part, y in parts)
        return cls(train, validation, test, groups[fold.take(TRAIN)[0]])

    @property
    def n_neurons(self) -> int:
        return self.train[0].shape[1]

    def transformed(self, change: Callable[[np.ndarray], np.ndarray]) -> StandardisedFold:
        train, validation, test = (
            (change(X), y) for X, y in (self.train, self.validation, self.test)
        )
        return StandardisedFold(train, validation, test, self.train_groups)

    def restricted(self, neurons: np.ndarray) -> StandardisedFold:
        return self.transformed(lambda X: X.take(neurons, axis=1))


def root_mean_square(X: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->j", X, X, dtype=np.float64) / len(X))


def rough_solver(X: np.ndarray, y: np.ndarray) -> Solver:
    """Give a solver for the many small fits, in which the classes count equally."""
    return Solver(X, y, row_weights=equal_class_weights(y), tol=1e-2)
