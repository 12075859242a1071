"""Relations as pairs of word lists, which is what the supervised systems read."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from probe.corpora.relation import Relation

Pair = tuple[list[str], list[str]]
_TOKEN = re.compile(r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w+(?:[-.,]\d+|-\w+)*|\S")


class Labelled(NamedTuple):
    pairs: Sequence[Pair]
    y: np.ndarray


def tokenise(text: str) -> list[str]:
    """Split in the Treebank's manner, in lower case as in the paper's examples."""
    return _TOKEN.findall(text.lower().replace("’", "'"))


def word_pair(relation: Relation) -> Pair:
    """Give both arguments. A connective that the language model reads, these systems read too."""
    arg1, arg2 = tokenise(relation.arg1), tokenise(relation.arg2)
    first, second, connective = relation.spans
    is_inside = any(a < d and c < b for a, b in first + second for c, d in connective)
    return arg1, arg2 if is_inside else tokenise(relation.connective) + arg2
