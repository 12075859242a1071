"""Where an argument or the connective lies in the text that a model reads."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from probe.corpora.detokenise import detokenise
from probe.corpora.relation import Relation
from probe.corpora.spans import Piece, Span, join, without

_ROLES = ("arg1", "arg2", "connective")  # in the order of `Relation.pieces`
_FAR = 10**15  # past any offset


class Excerpt(NamedTuple):
    """A text that is read whole, and the stretches of it that are pooled."""

    text: str
    ranges: tuple[Span, ...] = ()  # of characters, in order; none means everything


def excerpt(relation: Relation, span: str) -> Excerpt | None:
    """Give None if the relation lacks the span, or if its file gives a text without it."""
    if span == "text":
        return Excerpt(relation.text)
    every = [piece for pieces in relation.pieces for piece in pieces]
    wanted = [piece for piece in relation.pieces[_ROLES.index(span)] if piece.text.strip()]
    found = [_locate(piece, every, relation.text) for piece in wanted]
    if not found or None in found:
        return None
    return Excerpt(relation.text, _merged(sorted(filter(None, found))))


def _locate(piece: Piece, every: Sequence[Piece], text: str) -> Span | None:
    """Count what precedes a piece. Joining and detokenising move spaces, so those do not count."""
    earlier = [own for own in every if own.start < piece.start]
    before = join(without(earlier, [Piece(piece.start, _FAR, "")]))
    places = [n for n, character in enumerate(text) if not character.isspace()]
    for tidy in (str, detokenise):
        head, body = ("".join(tidy(part).split()) for part in (before, piece.text))
        if "".join(text.split()).startswith(head + body):
            return places[len(head)], places[len(head + body) - 1] + 1
    return _nearest_match(piece.text, text, len(before))


def _nearest_match(words: str, text: str, expected: int) -> Span | None:
    """Search a text that the file gave ready-made, and which may hold more than the pieces."""
    for tidy in (str, detokenise):
        pattern = r"\s+".join(map(re.escape, tidy(words).split()))
        # Only Latin script is sure to have spaces between its words.
        if matches := list(re.finditer(rf"(?<![A-Za-z]){pattern}(?![A-Za-z])", text)):
            return min(matches, key=lambda match: abs(match.start() - expected)).span()
    return None


def _merged(ranges: Sequence[Span]) -> tuple[Span, ...]:
    merged = [ranges[0]]
    for start, end in ranges[1:]:
        if start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple(merged)
