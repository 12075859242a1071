"""The columns that a corpus's relations can be grouped by."""

from __future__ import annotations

import re

from probe.corpora.grids import column_key
from probe.corpora.relation import Corpus, Relation
from probe.errors import check_choice

_GENRE_IN_NAME = re.compile(r"(?:GUM|GENTLE)_([a-z]+)_")


def column(corpus: Corpus, name: str) -> list[str]:
    """Give `values`, or say which columns there are."""
    if not any(cells := values(corpus, column_key(name))):
        known = {key for r in corpus for key, value in _cells(r).items() if value}
        check_choice("column", name, known)
    return cells


def values(corpus: Corpus, key: str) -> list[str]:
    """Give each relation's value, or "" where it has none."""
    return [_cells(relation).get(key, "") for relation in corpus]


def _cells(r: Relation) -> dict[str, str]:
    genre = _GENRE_IN_NAME.match(r.doc)
    standard = {"doc": r.doc, "type": r.type, "part": r.part, "connective": r.connective.casefold()}
    return standard | {"genre": genre[1] if genre else ""} | dict(r.other_columns)
