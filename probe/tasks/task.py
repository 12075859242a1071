"""A task: the examples of two or more classes, divided into parts once, or once for each fold."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from probe.errors import ProbeError
from probe.tasks.parts import TEST, TRAIN, UNUSED, VALIDATION


class TooFewExamplesError(ProbeError):
    """A task cannot be drawn. A study reports this and goes on."""


class TaskName(NamedTuple):
    sense: str
    split: str

    def __str__(self) -> str:
        return f"{self.sense}, {self.split}"


@dataclass(frozen=True)
class Skipped:
    """A task that could not be drawn."""

    sense: str
    split: str
    reason: str

    def __str__(self) -> str:
        return f"{self.sense}, {self.split}: {self.reason}."


@dataclass(frozen=True, eq=False)
class Grouping:
    """What ties rows together. Each array has one number for every row of the corpus."""

    documents: np.ndarray
    texts: np.ndarray  # the same for copies of a text
    parts: np.ndarray | None = None  # where the user or the corpus assigns them
    examples: np.ndarray | None = None  # as `texts`, where one text may hold several examples

    @cached_property
    def originals(self) -> np.ndarray:
        """Give, for each row, the first row with its text."""
        _, first_row, text = np.unique(self.texts, return_index=True, return_inverse=True)
        return first_row[text]

    @cached_property
    def clusters(self) -> np.ndarray:
        """Give the units that an interval resamples: documents, a copy going with its original."""
        return self.documents[self.originals]

    def without_copies(self, parts: np.ndarray) -> np.ndarray:
        """Take out of its part or fold each copy whose original lies in another.

        Such a copy would bring a piece of the original's document across, drawn or not.
        """
        return np.where(parts == parts[self.originals], parts, UNUSED)


@dataclass(frozen=True, eq=False)
class Fold:
    """One division of examples into train, validation and test."""

    rows: np.ndarray  # (n,) positions in the corpus, or in any matrix of states
    y: np.ndarray  # (n,) of two classes, True for the first; of more, the number of the class
    part: np.ndarray  # (n,) TRAIN, VALIDATION or TEST

    def take(self, part: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and labels of one part."""
        return self.rows[self.part == part], self.y[self.part == part]

    def division(self) -> tuple[bytes, ...]:
        """Give what is equal for folds that have the same rows in each part."""
        return tuple(np.sort(self.take(part)[0]).tobytes() for part in (TRAIN, VALIDATION, TEST))

    def keep(self, chosen: np.ndarray) -> Fold:
        return Fold(self.rows[chosen], self.y[chosen], self.part[chosen])

    def with_validation_in_train(self) -> Fold:
        """Add the validation examples to train. They stay in validation too."""
        copied = np.flatnonzero(self.part == VALIDATION)
        longer = self.keep(np.concatenate([np.arange(len(self.rows)), copied]))
        return Fold(longer.rows, longer.y, np.append(self.part, np.full(len(copied), TRAIN)))

    def without_shared_texts(self, texts: np.ndarray) -> Fold:
        """Leave each text in one part only: test before validation, and that before train."""
        last_part = np.full(texts.max() + 1, TRAIN)
        for part in (VALIDATION, TEST):
            last_part[texts[self.take(part)[0]]] = part
        return self.keep(self.part == last_part[texts[self.rows]])


@dataclass(frozen=True)
class Leak:
    """The shares of test examples whose document, and whose text, also stand in train."""

    documents: float
    texts: float


@dataclass(frozen=True, eq=False)
class Task:
    folds: tuple[Fold, ...]  # one, unless the protocol cross-fits
    grouping: Grouping
    n_repeated: int = 0  # rows of its classes that repeat the text of another, used or not
    first_test_row: int = 0  # where the rows of a separate test corpus begin
    name: TaskName = TaskName("", "")

    @cached_property
    def digest(self) -> str:
        """Identify the examples, their labels and parts, and what ties them together."""
        content = hashlib.sha256(repr((self.n_repeated, self.first_test_row)).encode())
        for fold in self.folds:
            ties = self.grouping.documents, self.grouping.texts, self.grouping.clusters
            for column in (fold.rows, fold.y, fold.part, *(ids[fold.rows] for ids in ties)):
                content.update(column.tobytes())
        return content.hexdigest()

    @cached_property
    def test(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the rows and labels of every fold's test part, one fold after another."""
        rows, labels = zip(*(fold.take(TEST) for fold in self.folds), strict=True)
        return np.concatenate(rows), np.concatenate(labels)

    @property
    def is_cross_fitted(self) -> bool:
        return len(self.folds) > 1

    def first_fold(self) -> Task:
        """Give a task whose test rows have no say in whatever is chosen on its other rows."""
        return replace(self, folds=self.folds[:1])

    def size(self, part: int) -> int:
        """Count a part's examples: over all folds for test, and otherwise in the mean fold."""
        total = sum(int((fold.part == part).sum()) for fold in self.folds)
        return total if part == TEST else round(total / len(self.folds))

    def seen_in_train(self, ids: np.ndarray) -> np.ndarray:
        """Mark the test examples whose document or text, by its `ids`, stands in their train."""
        seen = [np.isin(ids[f.take(TEST)[0]], ids[f.take(TRAIN)[0]]) for f in self.folds]
        return np.concatenate(seen)

    def leak(self) -> Leak:
        shared = map(self.seen_in_train, (self.grouping.documents, self.grouping.texts))
        return Leak(*(float(seen.mean()) for seen in shared))


def numbered(names: Iterable[object]) -> np.ndarray:
    """Number names in the order in which they first appear."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])


def task_rng(seed: int, *names: str) -> np.random.Generator:
    """Give each task its own stream, so that no result depends on what else was run."""
    return np.random.default_rng([seed, *(zlib.crc32(n.casefold().encode()) for n in names)])
