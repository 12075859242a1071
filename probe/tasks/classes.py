"""Choosing one class among several: which classes there are, and how scores choose."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from probe.corpora.labels import SENSELESS, is_under, pdtb_sense, sense_order, top_level
from probe.corpora.relation import Corpus, Relation
from probe.corpora.stats import edition

LEAST_EXAMPLES = 10  # in train, for a label to be a class, where no published list applies
NON_EXPLICIT = ("Implicit", "EntRel", "AltLex", "AltLexC")

CONLL = (
    "Comparison.Concession",
    "Comparison.Contrast",
    "Contingency.Cause.Reason",
    "Contingency.Cause.Result",
    "Contingency.Condition",
    "Expansion.Alternative",
    "Expansion.Alternative.Chosen alternative",
    "Expansion.Conjunction",
    "Expansion.Exception",
    "Expansion.Instantiation",
    "Expansion.Restatement",
    "Temporal.Asynchronous.Precedence",
    "Temporal.Asynchronous.Succession",
    "Temporal.Synchrony",
    "EntRel",
)
# The shared task's files come with these senses of PDTB 2 merged, and with no finer ones.
_MERGED_BY_CONLL = {
    "Comparison.Pragmatic concession": "Comparison.Concession",
    "Comparison.Pragmatic contrast": "Comparison.Contrast",
    "Contingency.Pragmatic cause": "Contingency.Cause.Reason",
    "Contingency.Pragmatic condition": "Contingency.Condition",
    "Expansion.List": "Expansion.Conjunction",
}
_IN_BOTH_EDITIONS = (
    "Comparison.Concession",
    "Comparison.Contrast",
    "Contingency.Cause",
    "Expansion.Conjunction",
    "Expansion.Instantiation",
    "Temporal.Asynchronous",
)
# For implicit relations: the eleven and the fourteen that Kim et al. (2020) use.
_SECOND_LEVEL = {
    "PDTB 2": (
        *_IN_BOTH_EDITIONS,
        "Contingency.Pragmatic cause",
        "Expansion.Alternative",
        "Expansion.List",
        "Expansion.Restatement",
        "Temporal.Synchrony",
    ),
    "PDTB 3": (
        *_IN_BOTH_EDITIONS,
        "Contingency.Cause+Belief",
        "Contingency.Condition",
        "Contingency.Purpose",
        "Expansion.Equivalence",
        "Expansion.Level-of-detail",
        "Expansion.Manner",
        "Expansion.Substitution",
        "Temporal.Synchronous",
    ),
}

_SHARES = (0, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1)


class Level(NamedTuple):
    """A set of labels that the field classifies into.

    `conll` follows the shared task's scorer. A relation whose first sense is not among the 15 is
    left out, and a parent of the right label earns nothing. Senses are first merged as the task's
    files have them: finer ones go to their parent, and those of `_MERGED_BY_CONLL` to another.
    """

    name: str
    labels: list[str]

    @classmethod
    def of(cls, name: str, corpus: Corpus, train: Iterable[int], split: str) -> Level:
        """Find the classes: a published list, or else the labels that are common in `train`."""
        labels: Sequence[str] = CONLL
        pdtb_edition = edition(corpus)
        if name == "2" and split == "implicit" and pdtb_edition:
            labels = sorted(_SECOND_LEVEL[pdtb_edition])
        elif name != "conll":
            counts = Counter(label for row in train for label in _at_level(corpus[row], name))
            common = (label for label, n in counts.items() if n >= LEAST_EXAMPLES)
            labels = sorted(common, key=sense_order)
        return cls(name, list(labels))

    def gold(self, relation: Relation) -> list[int]:
        """Give the numbers of a relation's classes, the first sense first. It may have none."""
        if self.name != "conll":
            senses = _at_level(relation, self.name)
        else:
            senses = list(map(_as_conll, relation.senses))
            if senses[0] not in self.labels:  # The scorer goes by the first sense alone.
                return []
        return [self.labels.index(label) for label in dict.fromkeys(senses) if label in self.labels]


@dataclass(frozen=True, eq=False)
class Chooser:
    """Goes from scores to one class among several.

    Heads learn with equal classes, which suits the rare ones, and costs accuracy. So a share of
    each class's log frequency is added back to its score, and validation chooses that share.
    """

    log_frequencies: np.ndarray  # (n_classes,) in train
    measure: str  # macro_f1 or accuracy

    def best(self, scores: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
        """Give the best figure over the shares, and the offsets that reach it."""
        measure = macro_f1 if self.measure == "macro_f1" else _accuracy
        offsets = [share * self.log_frequencies for share in _SHARES]
        figures = [measure(choose(scores, offset), y.astype(int)) for offset in offsets]
        return max(figures), offsets[int(np.argmax(figures))]

    def figure(self, scores: np.ndarray, y: np.ndarray) -> float:
        return self.best(scores, y)[0]


def choose(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Give the number of each row's class. A single score is the second class's, of two."""
    by_class = np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores
    return (by_class + offsets).argmax(axis=1)


def macro_f1(chosen: np.ndarray, y: np.ndarray) -> float:
    """Average F1 over the classes that `y` has."""
    size = max(chosen.max(), y.max()) + 1
    n_right, n_chosen, n_gold = (
        np.bincount(classes, minlength=size) for classes in (y[chosen == y], chosen, y)
    )
    has = n_gold > 0
    return float(np.mean(2 * n_right[has] / (n_chosen + n_gold)[has]))


def _at_level(relation: Relation, level: str) -> list[str]:
    senses = [sense for sense in relation.senses if sense not in SENSELESS]
    if level == "1":
        return list(dict.fromkeys(map(top_level, senses)))
    deep = (sense.split(".") for sense in senses if pdtb_sense(sense) and "." in sense)
    return list(dict.fromkeys(".".join(levels[:2]) for levels in deep))


def _as_conll(sense: str) -> str:
    merged = (label for wider, label in _MERGED_BY_CONLL.items() if is_under(sense, wider))
    parents = [label for label in CONLL if is_under(sense, label)]
    return next(merged, max(parents, key=len, default=sense))


def _accuracy(chosen: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean(chosen == y))
