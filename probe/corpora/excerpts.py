"""Where an argument or the connective lies in the text that a model reads."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from probe.corpora.detokenise import detokenise
from probe.corpora.relation import Relation
from probe.corpora.spans import Piece, Span, join, sides_of, without

_ROLES = ("arg1", "arg2", "connective")  # in the order of `Relation.pieces`
_WORD = re.compile(r"\w+|\S")
_FAR = 10**15  # past any offset


class Excerpt(NamedTuple):
    """A text that is read whole, and the stretches of it that are pooled."""

    text: str
    ranges: tuple[Span, ...] = ()  # of characters, in order; none means everything
    beside: tuple[Span, ...] = ()  # of a pair: a second read-out, which follows that of `ranges`

    def sides(self) -> list[Excerpt]:
        sides = [Excerpt(self.text, self.ranges)]
        if self.beside:
            sides.append(Excerpt(self.text, self.beside))
        return sides


def excerpt(relation: Relation, span: str) -> Excerpt | None:
    """Give None if the relation lacks the span, or if its file gives a text without it."""
    if span == "text":
        return Excerpt(relation.text)
    if span == "target":
        return Excerpt(relation.text, (relation.target,)) if relation.target else None
    if span == "pair":
        first, second = (excerpt(relation, side) for side in sides_of(span))
        return first._replace(beside=second.ranges) if first and second else None
    every = [piece for pieces in relation.pieces for piece in pieces]
    wanted = [piece for piece in relation.pieces[_ROLES.index(span)] if piece.text.strip()]
    by_piece = [
        _counted(piece, every, relation.text) or _sought(piece, every, relation.text)
        for piece in wanted
    ]
    if not by_piece or not all(by_piece):
        return None
    return Excerpt(relation.text, _merged(sorted(r for ranges in by_piece for r in ranges)))


def _counted(piece: Piece, every: Sequence[Piece], text: str) -> list[Span]:
    """Count what precedes a piece. Joining and detokenising move spaces, so those do not count."""
    places = [n for n, character in enumerate(text) if not character.isspace()]
    parts = join(every), _before(piece, every), piece.text
    for tidy in (str, detokenise):
        whole, head, body = ("".join(tidy(part).split()) for part in parts)
        if whole == "".join(text.split()) and whole.startswith(head + body):
            return [(places[len(head)], places[len(head + body) - 1] + 1)]
    return []


def _sought(piece: Piece, every: Sequence[Piece], text: str) -> list[Span]:
    """Search a text that the file gave ready-made. Other words may interrupt the piece there."""
    match = _nearest_match(piece, every, text)
    if match:
        return [match]
    taken = filter(None, (_nearest_match(other, every, text) for other in every))
    is_free = [True] * len(text)
    for start, end in taken:
        is_free[start:end] = [False] * (end - start)
    words = [word for word in _WORD.finditer(text) if is_free[word.start()]]
    wanted = _WORD.findall(piece.text.casefold())
    matcher = SequenceMatcher(None, [word[0].casefold() for word in words], wanted, autojunk=False)
    matched = [word for at, _, n in matcher.get_matching_blocks() for word in words[at : at + n]]
    if len(matched) < len(wanted):
        return []
    ranges = [matched[0].span()]
    for word in matched[1:]:
        is_next = not text[ranges[-1][1] : word.start()].strip()
        if is_next:
            ranges[-1] = ranges[-1][0], word.end()
        else:
            ranges.append(word.span())
    return ranges


def _nearest_match(piece: Piece, every: Sequence[Piece], text: str) -> Span | None:
    expected = len(_before(piece, every))
    for tidy in (str, detokenise):
        pattern = r"\s+".join(map(re.escape, tidy(piece.text).split()))
        # Only Latin script is sure to have spaces between its words.
        matches = list(re.finditer(rf"(?<![A-Za-z]){pattern}(?![A-Za-z])", text))
        if matches:
            return min(matches, key=lambda match: abs(match.start() - expected)).span()
    return None


def _before(piece: Piece, every: Sequence[Piece]) -> str:
    earlier = [other for other in every if other.start < piece.start]
    return join(without(earlier, [Piece(piece.start, _FAR, "")]))


def _merged(ranges: Sequence[Span]) -> tuple[Span, ...]:
    merged = [ranges[0]]
    for start, end in ranges[1:]:
        if start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple(merged)
