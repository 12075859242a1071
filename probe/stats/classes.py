"""Scoring one choice among several classes, where an example may have more than one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probe.stats.intervals import DocumentBootstrap, Estimate


@dataclass(frozen=True)
class ClassScore:
    n_gold: int
    n_chosen: int
    n_right: int
    f1: Estimate | None  # None if the test part lacks the class


@dataclass(frozen=True)
class Scores:
    accuracy: Estimate
    macro_f1: Estimate  # over the classes that are the first of some test example
    n_averaged: int  # those classes
    conll_f1: Estimate  # micro-F1, by the scorer of the CoNLL-2016 shared task
    classes: list[ClassScore]
    confusion: list[list[int]]  # by gold class, and then by chosen class


@dataclass(frozen=True)
class Chance:
    """A system's own choices, dealt out to the examples at random."""

    macro_f1: float
    lead: Estimate  # of the system over that
    p: float


@dataclass(frozen=True)
class Errors:
    """The errors on the test examples that have one value of a column, such as one genre."""

    value: str
    n_test: int
    n_documents: int
    n_wrong: int
    rate: Estimate
    majority_rate: float  # of always giving the commonest class of train
    commonest: list[int]  # the commonest error: gold class, chosen class and count; or nothing


class Scorer:
    """A choice is right if it is any of the example's classes. A miss is charged to the first."""

    def __init__(
        self,
        gold: Sequence[Sequence[int]],
        n_classes: int,
        documents: np.ndarray,
        seed: int,
        inflation: float = 1,
    ) -> None:
        self._gold, self._n_classes = gold, n_classes
        self._documents, self._seed, self._inflation = documents, seed, inflation
        self._first = np.array([labels[0] for labels in gold])
        is_commonest = self._first == np.bincount(self._first).argmax()
        self.bootstrap = DocumentBootstrap(is_commonest, documents, seed, inflation)

    def scores(self, chosen: np.ndarray) -> Scores:
        bootstrap, charged = self.bootstrap, self._charged(chosen)
        confusion = np.zeros((self._n_classes,) * 2, dtype=int)
        np.add.at(confusion, (charged, chosen), 1)
        class_f1s = self._f1s(chosen)
        classes = []
        for n, f1s in enumerate(class_f1s):
            n_gold, n_chosen = int(confusion[n].sum()), int(confusion[:, n].sum())
            f1 = bootstrap.proportion(f1s, n_units=n_gold) if n_gold else None
            classes.append(ClassScore(n_gold, n_chosen, int(confusion[n, n]), f1))
        is_right = charged == chosen
        # That scorer takes a wrong label which is no example's first for no answer at all.
        is_answer = is_right | np.isin(chosen, self._first)
        n_right, n_answers, n_all = map(
            bootstrap.total, (is_right, is_answer, np.ones(len(chosen)))
        )
        return Scores(
            accuracy=bootstrap.proportion(n_right / n_all),
            macro_f1=bootstrap.proportion(self._macro(class_f1s)),
            n_averaged=len(np.unique(self._first)),
            conll_f1=bootstrap.proportion(2 * n_right / (n_answers + n_all)),
            classes=classes,
            confusion=confusion.tolist(),
        )

    def lead(self, first: np.ndarray, second: np.ndarray) -> Estimate:
        """Give the paired difference in macro-F1."""
        return self.bootstrap.difference(self.macro_f1s(first), self.macro_f1s(second))

    def macro_f1s(self, chosen: np.ndarray) -> np.ndarray:
        return self._macro(self._f1s(chosen))

    def chance(self, chosen: np.ndarray) -> Chance:
        """Test against guessing. In macro-F1, any guess that spreads out beats the majority."""
        total = self.bootstrap.total
        shares = np.bincount(chosen, minlength=self._n_classes) / len(chosen)
        is_gold = np.zeros((len(chosen), self._n_classes), dtype=bool)
        for row, labels in zip(is_gold, self._gold, strict=True):
            row[labels] = True
        charged = is_gold * shares  # how likely each example is to be charged to each class
        charged[np.arange(len(chosen)), self._first] += 1 - charged.sum(axis=1)
        n_examples, f1s = total(np.ones(len(chosen))), []
        for n in np.unique(self._first):
            n_chosen = total(chosen == n)
            hits = total(is_gold[:, n]) * n_chosen / n_examples
            f1s.append(_f1(hits, n_chosen + total(charged[:, n])))
        actual, expected = self.macro_f1s(chosen).round(12), np.mean(f1s, axis=0).round(12)
        lead = self.bootstrap.difference(actual, expected)
        return Chance(float(expected[0]), lead, self.bootstrap.p_of_lead(actual, expected))

    def errors(self, chosen: np.ndarray, majority: np.ndarray, values: np.ndarray) -> list[Errors]:
        """Count the errors for each of the examples' `values`, beside those of the `majority`."""
        is_wrong, is_majority_wrong = (
            self._charged(guess) != guess for guess in (chosen, majority)
        )
        errors = []
        for value in sorted(set(values)):
            in_group = values == value
            bootstrap = DocumentBootstrap.unlabelled(
                self._documents[in_group], self._seed, self._inflation
            )
            rates = bootstrap.total(is_wrong[in_group]) / bootstrap.total(np.ones(in_group.sum()))
            pairs = np.column_stack([self._first, chosen])[in_group & is_wrong]
            kinds, counts = np.unique(pairs, axis=0, return_counts=True)
            commonest = [*kinds[counts.argmax()], counts.max()] if len(pairs) else []
            errors.append(
                Errors(
                    value=value,
                    n_test=int(in_group.sum()),
                    n_documents=bootstrap.n_documents,
                    n_wrong=len(pairs),
                    rate=bootstrap.proportion(rates),
                    majority_rate=float(is_majority_wrong[in_group].mean()),
                    commonest=list(map(int, commonest)),
                )
            )
        return errors

    def _charged(self, chosen: np.ndarray) -> np.ndarray:
        is_right = [label in gold for label, gold in zip(chosen.tolist(), self._gold, strict=True)]
        return np.where(is_right, chosen, self._first)

    def _f1s(self, chosen: np.ndarray) -> np.ndarray:
        """Give (n_classes, n_resamples)."""
        total, charged, rows = self.bootstrap.total, self._charged(chosen), []
        for n in range(self._n_classes):
            hits = total((chosen == n) & (charged == n))
            rows.append(_f1(hits, total(chosen == n) + total(charged == n)))
        return np.array(rows)

    def _macro(self, class_f1s: np.ndarray) -> np.ndarray:
        return class_f1s[np.unique(self._first)].mean(axis=0)


def _f1(hits: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`sizes` count the gold and the chosen. A resample with neither repeats the part's F1."""
    fallback = np.full(len(hits), 2 * hits[0] / max(sizes[0], 1))
    return np.divide(2 * hits, sizes, fallback, where=sizes > 0)
