"""Relations as pairs of word lists, which is what the supervised systems read."""

from __future__ import annotations

import re

from probe.corpora.relation import Relation

Pair = tuple[list[str], list[str]]
_TOKEN = re.compile(r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w+(?:[-.,]\d+|-\w+)*|\S")


def tokenise(text: str) -> list[str]:
    """Split in the Treebank's manner, in lower case as in the paper's examples."""
    return _TOKEN.findall(text.lower().replace("’", "'"))


def word_pair(relation: Relation) -> Pair:
    """Give both arguments. A connective that the language model reads, these systems read too."""
    arg1, arg2 = tokenise(relation.arg1), tokenise(relation.arg2)
    stands_apart = len(tokenise(relation.text)) > len(arg1) + len(arg2)
    return arg1, tokenise(relation.connective) + arg2 if stands_apart else arg2
