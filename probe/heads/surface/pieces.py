"""Cutting a relation into fields, and a field into words and marks, in any script."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from probe.corpora.relation import Relation

# Chinese and Japanese lack spaces. Indic, Thai and accented words hold marks that are not \w.
_TOKEN = re.compile(r"[\u3040-\u9fff]|(?:[^\W\u3040-\u9fff]|[\u0300-\u036f\u0900-\u0eff])+|\S")
_NEAR = 12  # characters


def fields(relations: Sequence[Relation]) -> list[list[str]]:
    """Give each Arg1, each Arg2, and what lies outside them: the connective, or the whole text."""
    rest = [r.text.replace(r.arg1, "", 1).replace(r.arg2, "", 1) for r in relations]
    columns = [[r.arg1 for r in relations], [r.arg2 for r in relations], rest]
    if any(r.target for r in relations):  # Of a stretch's context, the nearest tells most.
        ends = (
            (r.arg1[-_NEAR:], r.arg2, after[:_NEAR])
            for r, after in zip(relations, rest, strict=True)
        )
        columns.append(list(map("\x01".join, ends)))
    return columns


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


@lru_cache(maxsize=64)  # Several measures of one relation ask in turn.
def words(text: str) -> tuple[str, ...]:
    return tuple(token for token in tokens(text) if token[0].isalnum())


@lru_cache(maxsize=1 << 16)
def outline(token: str) -> str:
    """Give the runs of Unicode categories: "Paris" is LuLl, and "1990s" NdLl."""
    return "".join(category for category, _ in groupby(map(unicodedata.category, token)))
