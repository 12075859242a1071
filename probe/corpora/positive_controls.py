"""Tasks with a known answer, made from a corpus's own text: the positive control.

A pair of marks is put near the start of each text, in either order:

    The river "rose again" and the bridge was closed       nothing is open at the end
    The river" rose again "and the bridge was closed       a quotation is open

Both classes have the same characters, so only a model that remembers their order can tell them
apart. The marks come early, so that the mean state shows this as well as the final one.
"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from probe.corpora.relation import Corpus, Relation

POSITIVE_CONTROL_SPLIT = "reference"
CLOSED = "closed"


_MOST_EXAMPLES = 800
LEAST_WORDS, _MOST_WORDS = 8, 14
_OWN_MARKS = re.compile(r"[\"“”„«»()\[\]]")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+")  # Chinese and Japanese lack spaces.


class Marks(NamedTuple):
    opening: str
    closing: str

    @property
    def illustration(self) -> str:
        """Give a text for a heat map. It quotes no corpus, and so may be shared."""
        text = "The pilot said <the river is rising> and so we took the <early ferry> home."
        return text.replace("<", self.opening).replace(">", self.closing)


POSITIVE_CONTROLS = {"open quotation": Marks('"', '"'), "open bracket": Marks("(", ")")}


def positive_control_corpus(corpus: Corpus, task: str, rng: np.random.Generator) -> Corpus:
    """Give a corpus row for row. A row that is no example of the task has no text and no sense."""
    by_opening = {_opening(relation.text): row for row, relation in enumerate(corpus)}
    by_opening.pop("", None)
    openings = list(by_opening)
    relations = [Relation(r.doc, "", (), "", "", "", other_columns=r.other_columns) for r in corpus]
    for n, chosen in enumerate(rng.permutation(len(openings))[:_MOST_EXAMPLES]):
        row = by_opening[openings[chosen]]
        is_open = n % 2 == 0
        text = _with_marks(openings[chosen], POSITIVE_CONTROLS[task], is_open, rng)
        relations[row] = replace(relations[row], senses=(task if is_open else CLOSED,), text=text)
    return replace(corpus, relations=tuple(relations))


def has_examples(corpus: Corpus) -> bool:
    return any(_opening(relation.text) for relation in corpus)


def _opening(text: str) -> str:
    """Give the first words without their own marks, or nothing if they are too few."""
    plain = " ".join(_OWN_MARKS.sub("", text).split())
    ends = [word.end() for word in _WORD.finditer(plain)][:_MOST_WORDS]
    return plain[: ends[-1]] if len(ends) >= LEAST_WORDS else ""


def _with_marks(text: str, marks: Marks, is_open: bool, rng: np.random.Generator) -> str:
    starts = [word.start() for word in _WORD.finditer(text)]
    n_before, n_between = rng.integers(1, 3), rng.integers(2, 4)
    first, second = starts[n_before], starts[n_before + n_between]
    opening, closing = f" {marks.opening}", f"{marks.closing} "
    earlier, later = (closing, opening) if is_open else (opening, closing)
    return text[:first].rstrip() + earlier + text[first:second].rstrip() + later + text[second:]
