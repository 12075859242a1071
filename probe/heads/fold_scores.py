"""What is kept of a fitted head: its scores for the rows that each fold held out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probe.heads.head import Fitted
from probe.tasks.parts import TEST
from probe.tasks.task import Task


@dataclass(frozen=True, eq=False)
class FoldScores:
    """A head's scores for rows that it did not train on: one array for each fold."""

    validation: list[np.ndarray]
    test: list[np.ndarray]
    hold_out: np.ndarray | None = None  # of all examples, if there is only one fold

    @classmethod
    def of(cls, fitted: Sequence[Fitted], task: Task) -> FoldScores:
        pairs = list(zip(fitted, task.folds, strict=True))
        validation = [fit.validation_scores(fold) for fit, fold in pairs]
        test = [fit.scores(fold.take(TEST)[0]) for fit, fold in pairs]
        hold_out = None if task.is_cross_fitted else fitted[0].scores(task.folds[0].rows)
        return cls(validation, test, hold_out)

    @classmethod
    def picked(cls, heads: Sequence[FoldScores], picks: Sequence[int]) -> FoldScores:
        """Take each fold's scores from the head that was picked for it."""
        validation = [heads[pick].validation[fold] for fold, pick in enumerate(picks)]
        return cls(validation, [heads[pick].test[fold] for fold, pick in enumerate(picks)])

    @classmethod
    def side_by_side(cls, by_class: Sequence[FoldScores]) -> FoldScores:
        """Join the scores of each class against the rest."""
        parts = zip(*((scores.validation, scores.test) for scores in by_class), strict=True)
        validation, test = (list(map(np.column_stack, zip(*part, strict=True))) for part in parts)
        return cls(validation, test)

    @property
    def on_test(self) -> np.ndarray:
        """Give them in the order of `task.test`."""
        return np.concatenate(self.test)
