"""Relations as pairs of word lists, which is what the supervised systems read."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from probe.corpora.relation import Corpus, Relation

log = logging.getLogger(__name__)

Pair = tuple[list[str], list[str]]
_TOKEN = re.compile(r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w+(?:[-.,]\d+|-\w+)*|\S")
# Chinese or Japanese without spaces, and the scripts whose vowel marks are not \w.
_OTHER_SCRIPT = re.compile(r"[\u3040-\u9fff]{8}|[\u0900-\u0eff]")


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


def warn_of_other_scripts(corpus: Corpus) -> None:
    if sum(bool(_OTHER_SCRIPT.search(relation.text)) for relation in corpus) > len(corpus) / 2:
        log.warning(
            "The supervised systems split words as in English, which cuts this script wrongly. "
            "They are weaker here than they could be."
        )
