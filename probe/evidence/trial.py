"""One draw of a task under the strict protocol: its standardised parts, and their probe."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from probe.corpora.parts import TEST, TRAIN
from probe.corpora.tasks import Task
from probe.lasso.selection import Examples, accuracy, select
from probe.lasso.solver import Fit


@dataclass(frozen=True, eq=False)
class Trial:
    train: Examples
    validation: Examples
    test: Examples
    train_groups: np.ndarray  # the document of each example
    test_groups: np.ndarray
    # If the train labels chose the features, others that may fairly be used to code those labels.
    label_free: Trial | None = None

    @classmethod
    def of(cls, X: np.ndarray, task: Task, groups: np.ndarray) -> Trial:
        """Standardise by the train part. `groups` has an entry for every row of `X`."""
        parts = task.examples(X)
        train = parts[0][0]
        mean = train.mean(axis=0, dtype=np.float64).astype(X.dtype)
        scale = (train - mean).std(axis=0, dtype=np.float64)
        scale = np.where(scale > 0, scale, np.inf).astype(X.dtype)  # A constant column becomes 0.
        scaled = [
            (((states - mean) / scale).astype(np.float32, copy=False), y) for states, y in parts
        ]
        return cls(
            scaled[0], scaled[1], scaled[2], groups[task.take(TRAIN)[0]], groups[task.take(TEST)[0]]
        )

    @property
    def n_neurons(self) -> int:
        return self.train[0].shape[1]

    @cached_property
    def fit(self) -> Fit:
        return select(self.train, self.validation, "strict").fit

    @cached_property
    def test_scores(self) -> np.ndarray:
        return self.fit.scores(self.test[0])

    @property
    def test_accuracy(self) -> float:
        return accuracy(self.test_scores, self.test[1])

    def transformed(self, change: Callable[[np.ndarray], np.ndarray]) -> Trial:
        train, validation, test = (
            (change(X), y) for X, y in (self.train, self.validation, self.test)
        )
        return Trial(train, validation, test, self.train_groups, self.test_groups)

    def restricted(self, neurons: np.ndarray) -> Trial:
        return self.transformed(lambda X: X[:, neurons])
