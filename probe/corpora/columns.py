"""The columns that a corpus's relations can be grouped by."""

from __future__ import annotations

import re

from probe.corpora.grids import column_key
from probe.corpora.relation import Corpus, Relation
from probe.errors import check_choice

_GENRE_IN_NAME = re.compile(r"(?:GUM|GENTLE)_([a-z]+)_")


def column(corpus: Corpus, name: str) -> list[str]:
    """Give each relation's value, or "" where it has none."""
    cells, key = [_cells(relation) for relation in corpus], column_key(name)
    check_choice("column", key, {own for row in cells for own, value in row.items() if value})
    return [row.get(key, "") for row in cells]


def _cells(r: Relation) -> dict[str, str]:
    genre = _GENRE_IN_NAME.match(r.doc)
    standard = {"doc": r.doc, "type": r.type, "part": r.part, "connective": r.connective.casefold()}
    return standard | {"genre": genre[1] if genre else ""} | dict(r.other_columns)
