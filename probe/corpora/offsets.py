"""Working out, from the data, what the offsets of a stand-off annotation count.

LDC counts bytes, GDTB characters, and TED-MDB characters with the byte order mark counted and
CRLF as one. The right convention is the one whose spans begin and end between words.
"""

from __future__ import annotations

import codecs
import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from probe.corpora.decoding import decode, read_bytes
from probe.corpora.spans import Piece, Span
from probe.errors import error_at

# A wrong convention leaves about a third of the edges between words, and the right one over 99%.
_LEAST_SHARE_FITTING = 0.75
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class AlignedText:
    """A raw document, with the offsets of its annotation file mapped onto its characters."""

    def __init__(self, raw: Path, annotation: Path, spans: Sequence[tuple[int, Span]]) -> None:
        """`spans` pairs each span with the line of `annotation` that has it."""
        data = read_bytes(raw)
        self.text = decode(raw, data)
        offsets = np.array([span for _, span in spans], dtype=np.int64).reshape(-1, 2)
        best_score, best = -1, offsets
        for boundaries in _conventions(self.text, data.startswith(_BYTE_ORDER_MARKS)):
            wanted = np.where(offsets == 0, boundaries[0], offsets)  # It may start on the mark.
            index = np.searchsorted(boundaries, wanted, side="right") - 1
            index[(index < 0) | (boundaries[index] != wanted)] = -1
            score = sum(self._n_clean_edges(*pair) for pair in index.tolist())
            if score > best_score:
                best_score, best = score, index
            if score == offsets.size:
                break
        self._located = dict(zip((span for _, span in spans), best.tolist(), strict=True))

        outside = [(line, span) for line, span in spans if -1 in self._located[span]]
        ragged = [(line, span) for line, span in spans if not self._fits(*self._located[span])]
        if outside or len(ragged) > (1 - _LEAST_SHARE_FITTING) * len(spans) + 1:
            line, (start, end) = (outside or ragged)[0]
            raise error_at(
                annotation,
                line,
                f"span {start}..{end} does not fit {raw}, counted in characters or in bytes. "
                "Use the raw file that was annotated, unchanged.",
            )

    def pieces(self, spans: Sequence[Span]) -> tuple[Piece, ...]:
        located = (self._located[span] for span in spans)
        return tuple(Piece(start, end, self.text[start:end]) for start, end in located)

    def _n_clean_edges(self, start: int, end: int) -> int:
        if start < 0 or end <= start:
            return 0
        opens = not self.text[start].isspace() and not _between_letters(self.text, start)
        closes = not self.text[end - 1].isspace() and not _between_letters(self.text, end)
        return opens + closes

    def _fits(self, start: int, end: int) -> bool:
        return not (splits_word(self.text, start) or splits_word(self.text, end))


def splits_word(text: str, index: int) -> bool:
    """In a script without spaces, a word may begin anywhere."""
    if not _between_letters(text, index):
        return False
    return not unicodedata.name(text[index], "").startswith(_UNSPACED_SCRIPTS)


def _between_letters(text: str, index: int) -> bool:
    return 0 < index < len(text) and all(
        unicodedata.category(char)[0] in "LMN" for char in text[index - 1 : index + 1]
    )


def _conventions(text: str, has_mark: bool) -> Iterator[np.ndarray]:
    """Yield, likeliest first, the offset of every character boundary under each convention."""
    points = np.frombuffer(text.encode("utf-32-le", errors="replace"), dtype=np.uint32)
    astral = points > 0xFFFF
    # (width of each character, width of a byte order mark) in characters, UTF-8 and UTF-16 units
    units = [
        (np.ones(len(points), dtype=np.int64), 1),
        (1 + (points > 0x7F) + (points > 0x7FF) + astral, 3),
        (1 + astral, 1),
    ]
    # Line endings may have been converted, either way, since the annotation.
    endings = [-1 * (points == ord("\r")), 0] if "\r\n" in text else [0, points == ord("\n")]
    for counts_mark, ending, (widths, mark) in itertools.product(
        (has_mark, not has_mark), endings, units
    ):
        yield np.cumsum(np.concatenate([[mark * counts_mark], widths + ending]))
