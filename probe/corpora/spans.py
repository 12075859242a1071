"""Stretches of a document, and how they are joined into the text that a model reads."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

SPANS = ("text", "arg1", "connective", "arg2", "pair", "target")  # that a read-out pools over

Span = tuple[int, int]  # the end is exclusive
_SPAN = re.compile(r"\s*(\d{1,12})\s*\.\.\s*(\d{1,12})\s*")


class Piece(NamedTuple):
    start: int
    end: int
    text: str


def sides_of(span: str) -> tuple[str, ...]:
    """List the spans whose read-outs stand side by side."""
    return ("arg1", "arg2") if span == "pair" else (span,)


def parse_spans(field: str) -> list[Span]:
    """Parse `0..4;19..30`. Raise ValueError, naming the cause, for anything else."""
    spans = []
    for item in filter(str.strip, field.split(";")):
        match = _SPAN.fullmatch(item)
        if not match or int(match[1]) > int(match[2]):
            raise ValueError(f"{field[:40]!r} is not a span list such as 0..4;19..30")
        spans.append((int(match[1]), int(match[2])))
    return sorted(span for span in spans if span[0] < span[1])


def cut(spans: Sequence[Span], text: str) -> tuple[Piece, ...]:
    """Divide the stored text of a selection among its spans, if their lengths show how."""
    if not spans:
        return ()
    n_spanned = sum(end - start for start, end in spans)
    for n_between in (1, 0):  # Converters join the pieces with one character, or with none.
        if len(text) == n_spanned + n_between * (len(spans) - 1):
            pieces, at = [], 0
            for start, end in spans:
                pieces.append(Piece(start, end, text[at : at + end - start]))
                at += end - start + n_between
            return tuple(pieces)
    return (Piece(*spans[0], text),)


def in_sequence(*texts: str) -> list[tuple[Piece, ...]]:
    """Place texts that have no offsets one after another."""
    return [(Piece(2 * n, 2 * n + 1, text),) if text else () for n, text in enumerate(texts)]


def join(pieces: Iterable[Piece]) -> str:
    """Put pieces in document order, overlaps merged, with one space for each gap."""
    joined, reached = "", -1
    for start, end, text in sorted(pieces, key=lambda piece: (piece.start, -piece.end)):
        if end <= reached:
            continue
        if start <= reached and len(text) == end - start:
            joined += text[reached - start :]
        elif start < reached:  # The offsets count something else, so match the text itself.
            shared = max(n for n in range(len(text) + 1) if joined.endswith(text[:n]))
            joined += text[shared:] if shared else f" {text}"
        else:
            joined += f" {text}"
        reached = end
    return " ".join(joined.split())


def without(pieces: Iterable[Piece], holes: Sequence[Piece]) -> list[Piece]:
    """Remove from `pieces` whatever `holes` cover."""
    kept = list(pieces)
    for hole in holes:
        kept = [rest for piece in kept for rest in _around(piece, hole)]
    return kept


def _around(piece: Piece, hole: Piece) -> list[Piece]:
    start, end, text = piece
    if hole.end <= start or end <= hole.start or len(text) != end - start:
        return [piece]
    before = Piece(start, hole.start, text[: max(hole.start - start, 0)])
    after = Piece(hole.end, end, text[hole.end - start :])
    return [rest for rest in (before, after) if rest.text]
