"""The interface of every classifier: fit on a fold, score rows, save.

A `Head` gives a `Fitted` for each fold. What is kept of those is their `FoldScores`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from probe.parallel import parallel_map
from probe.tasks.parts import TEST, VALIDATION
from probe.tasks.task import Fold, Task


@dataclass(frozen=True)
class Attended:
    """A pair of arguments, and the words that a network attended to most."""

    arg1: str
    arg2: str
    top_words: list[str]


@dataclass(frozen=True)
class LabelledPair:
    """What a saved model of one sense says of a new pair."""

    arg1: str
    arg2: str
    has_sense: bool
    probability: float
    top_words: list[str]


@dataclass(frozen=True)
class ClassifiedPair:
    """What a saved model of several classes says of a new pair."""

    arg1: str
    arg2: str
    sense: str
    probability: float
    top_words: list[str]


@dataclass
class Details:
    """What the supervised heads of one task have to say besides their scores."""

    iterations: dict[str, int] = field(default_factory=dict)  # by network: the one that was kept
    coverage: dict[str, float] = field(default_factory=dict)  # of words and tokens, by the memory
    svm_features: list[str] = field(default_factory=list)
    attention: list[Attended] = field(default_factory=list)


class Head(ABC):
    """A classifier together with its features for every row."""

    name: str
    options: ClassVar[tuple[str, ...]] = ()  # the fields of `Resources` that it reads

    @abstractmethod
    def fit(self, fold: Fold) -> Fitted:
        """Learn from train, and make every choice on validation."""

    def fit_folds(self, task: Task) -> Sequence[Fitted]:
        return parallel_map(self.fit, task.folds)

    def refit(self, fold: Fold, chosen: Fitted) -> Fitted:
        """Fit again under cross-fitting, on a fold whose train part has taken in validation.

        A head that makes choices overrides this, to keep those of `chosen`.
        """
        return self.fit(fold)


class Fitted(ABC):
    @abstractmethod
    def scores(self, rows: np.ndarray) -> np.ndarray:
        """Score rows of the corpus: (n,) above zero for the positive class, or (n, n_classes)."""

    def validation_scores(self, fold: Fold) -> np.ndarray:
        """Score the validation part as unseen. Override this if the last fit trained on it."""
        return self.scores(fold.take(VALIDATION)[0])

    def save(self, path: Path, labels: Sequence[str], offsets: Sequence[float] = (0, 0)) -> bool:
        """Write a model that can label new pairs, and say whether this head has such a format.

        `labels` has the one sense, or every class. `offsets` are added to the classes' scores.
        """
        return False

    def add_details(self, details: Details, fold: Fold) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Scored(Fitted):
    """A fit that is known only by its scores for the rows of one fold."""

    by_row: np.ndarray
    on_validation: np.ndarray  # from a fit that did not train on it

    @classmethod
    def of(cls, fold: Fold, scores: np.ndarray, on_validation: np.ndarray) -> Scored:
        by_row = np.full(fold.rows.max() + 1, np.nan)
        by_row[fold.rows] = scores
        return cls(by_row, on_validation)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.by_row[rows]

    def validation_scores(self, fold: Fold) -> np.ndarray:
        return self.on_validation


def from_logits(logits: np.ndarray) -> np.ndarray:
    """Give the scores of `Fitted`: of two classes, the second is the positive one."""
    return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits


def scores_on_test(fitted: Sequence[Fitted], task: Task) -> np.ndarray:
    """Score each fold's test part with that fold's fit, in the order of `task.test`."""
    pairs = zip(fitted, task.folds, strict=True)
    return np.concatenate([fit.scores(fold.take(TEST)[0]) for fit, fold in pairs])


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
        validation_by_fold = zip(*(scores.validation for scores in by_class), strict=True)
        test_by_fold = zip(*(scores.test for scores in by_class), strict=True)
        validation = [np.column_stack(columns) for columns in validation_by_fold]
        test = [np.column_stack(columns) for columns in test_by_fold]
        return cls(validation, test)

    @property
    def on_test(self) -> np.ndarray:
        """Give them in the order of `task.test`."""
        return np.concatenate(self.test)
