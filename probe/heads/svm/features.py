"""The SVM's features: those that Zhang, Xiong and Su (2016) list for their baseline.

Each family is binary. Words, word pairs and rules must occur in five relations of train.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from probe.corpora.relation import Relation
from probe.heads.svm.parses import Parses
from probe.heads.words import word_pair

CUT_OFF = 5


class Family(NamedTuple):
    features: Callable[[Relation], Iterable[str]]
    cut_off: int = 1  # the fewest training examples that a feature must occur in


def families(
    polarity: Mapping[str, str] | None = None,
    clusters: Mapping[str, str] | None = None,
    parses: Parses | None = None,
) -> dict[str, Family]:
    """List the feature families that the given resources allow."""
    by_name = {
        "bag of words": Family(lambda r: _by_argument(*word_pair(r)), CUT_OFF),
        "word pairs": Family(lambda r: _crossed(*word_pair(r)), CUT_OFF),
        "first-last and first-3": Family(_edges),
    }
    if polarity:
        by_name["polarity"] = Family(lambda r: _polarity(r, polarity))
    if clusters:
        by_name["Brown cluster pairs"] = Family(lambda r: _crossed(*_looked_up(r, clusters)))
    if parses:
        by_name["production rules"] = Family(lambda r: _rules(*parses.productions(r)), CUT_OFF)
        by_name["dependency rules"] = Family(lambda r: _rules(*parses.dependencies(r)), CUT_OFF)
    return by_name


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
