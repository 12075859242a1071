"""The paper's linear SVM, on the features of Pitler et al. (2009) and Lin et al. (2009)."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from probe.corpora.parts import TEST, TRAIN, VALIDATION
from probe.corpora.relation import Relation
from probe.corpora.tasks import Task
from probe.lasso.selection import Metric
from probe.supervised.parses import Parses
from probe.supervised.words import word_pair

CUT_OFF = 5
_CS = 4.0 ** np.arange(-3, 3)


class Family(NamedTuple):
    features: Callable[[Relation], Iterable[str]]
    cut_off: int = 1  # the fewest training examples that a feature must occur in


def families(
    polarity: Mapping[str, str] | None = None,
    clusters: Mapping[str, str] | None = None,
    parses: Parses | None = None,
) -> dict[str, Family]:
    """List the feature families that the given resources allow."""
    found = {
        "bag of words": Family(lambda r: _by_argument(*word_pair(r)), CUT_OFF),
        "word pairs": Family(lambda r: _crossed(*word_pair(r)), CUT_OFF),
        "first-last and first-3": Family(_edges),
    }
    if polarity:
        found["polarity"] = Family(lambda r: _polarity(r, polarity))
    if clusters:
        found["Brown cluster pairs"] = Family(lambda r: _crossed(*_looked_up(r, clusters)))
    if parses:
        found["production rules"] = Family(lambda r: _rules(*parses.productions(r)), CUT_OFF)
        found["dependency rules"] = Family(lambda r: _rules(*parses.dependencies(r)), CUT_OFF)
    return found


def svm_scores(
    relations: Sequence[Relation], task: Task, chosen: Mapping[str, Family], metric: Metric
) -> tuple[np.ndarray, np.ndarray]:
    """Fit on train, choose C on validation, and return the scores of validation and test."""
    rows, position = np.unique(task.rows, return_inverse=True)
    examples = [relations[row] for row in rows]
    train = [relations[row] for row in np.unique(task.take(TRAIN)[0])]
    blocks = [sparse.csr_matrix((len(rows), 1))]
    for family in chosen.values():
        vectoriser = CountVectorizer(analyzer=family.features, min_df=family.cut_off, binary=True)
        try:
            vectoriser.fit(train)
        except ValueError:  # No feature reaches the cut-off.
            continue
        blocks.append(normalize(vectoriser.transform(examples)))  # so that pairs drown no other
    X = sparse.hstack(blocks, format="csr")[position]
    fitted, validation, test = (task.part == part for part in (TRAIN, VALIDATION, TEST))
    with warnings.catch_warnings(
        action="ignore", category=ConvergenceWarning
    ):  # Validation judges.
        models = [
            LinearSVC(C=C, loss="hinge", random_state=0).fit(X[fitted], task.y[fitted]) for C in _CS
        ]
    best = max(models, key=lambda m: metric(m.decision_function(X[validation]), task.y[validation]))
    return best.decision_function(X[validation]), best.decision_function(X[test])


def _by_argument(first: Iterable[str], second: Iterable[str]) -> list[str]:
    return [*(f"1 {item}" for item in first), *(f"2 {item}" for item in second)]


def _crossed(first: Iterable[str], second: Iterable[str]) -> Iterable[str]:
    return map(" ".join, itertools.product(set(first), set(second)))


def _looked_up(relation: Relation, table: Mapping[str, str]) -> list[list[str]]:
    return [[table[word] for word in words if word in table] for words in word_pair(relation)]


def _edges(relation: Relation) -> list[str]:
    arguments = word_pair(relation)
    features = []
    for name, part in (("first", slice(1)), ("last", slice(-1, None)), ("first3", slice(3))):
        first, second = (" ".join(words[part]) for words in arguments)
        features += [
            f"{name} {item}" for item in [*_by_argument([first], [second]), f"{first}|{second}"]
        ]
    return features


def _polarity(relation: Relation, lexicon: Mapping[str, str]) -> list[str]:
    first, second = _looked_up(relation, lexicon)
    counts = ([f"{min(tags.count(tag), 3)} {tag}" for tag in set(tags)] for tags in (first, second))
    return [*_by_argument(*counts), *_crossed(first, second)]


def _rules(first: set[str], second: set[str]) -> list[str]:
    return [*_by_argument(first, second), *(f"both {rule}" for rule in first & second)]
