"""Working out from the data what offsets count: characters, bytes or UTF-16 units.

`AlignedText` does so for stand-off files. LDC counts bytes, GDTB characters, and TED-MDB characters
with the byte order mark counted and CRLF as one. The right convention is the one whose spans begin
and end between words.

`count_in_characters` does so for a table's `start` and `end`, by a column with the word or else by
the words' edges. Python counts characters, Rust and Go bytes, and JavaScript and Java UTF-16 units.
"""

from __future__ import annotations

import codecs
import itertools
import logging
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from probe.corpora.decoding import Encoding, decode, read_bytes
from probe.corpora.grids import KeyedRow, Record, cell_text
from probe.corpora.spans import Piece, Span
from probe.errors import error_at

log = logging.getLogger(__name__)

# A wrong convention leaves about a third of the edges between words, and the right one over 99%.
_LEAST_SHARE_FITTING = 0.75
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

_WIDTHS: dict[str, Callable[[str], int]] = {
    "characters": lambda character: 1,
    "UTF-8 bytes": lambda character: len(character.encode(errors="surrogatepass")),
    "UTF-16 units": lambda character: 2 if character > "\uffff" else 1,
}
_LEAST_SHARE = 0.75  # of the rows that must fit, for words or their edges to be evidence
_LEAST_LEAD = 10  # rows that speak for a unit, for each that speaks against it
_NAMES_THE_WORD = "word", "token", "surface", "target", "span", "mention", "entity"
_SHIFTS = {
    "count from 1": (-1, -1),
    "include the end": (0, 1),
    "count from 1 and include the end": (-1, 0),
}


class AlignedText:
    """A raw document, with the offsets of its annotation file mapped onto its characters."""

    def __init__(
        self,
        raw: Path,
        annotation: Path,
        spans: Sequence[tuple[int, Span]],
        encoding: Encoding | None,
    ) -> None:
        """`spans` pairs each span with the line of `annotation` that has it."""
        data = read_bytes(raw)
        self.text = decode(raw, data, encoding)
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
        return not (_splits_word(self.text, start) or _splits_word(self.text, end))


def _splits_word(text: str, index: int) -> bool:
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
    if "\r\n" in text:
        endings = [np.where(points == ord("\r"), -1, 0), 0]
    else:
        endings = [0, np.where(points == ord("\n"), 1, 0)]
    for counts_mark, ending, (widths, mark_width) in itertools.product(
        (has_mark, not has_mark), endings, units
    ):
        first = mark_width if counts_mark else 0
        yield np.cumsum(np.concatenate([[first], widths + ending]))


# A table's `start` and `end`


class _Unit(NamedTuple):
    name: str
    counts_crlf: bool = False  # Reading a CSV file makes one line feed of it.

    def __str__(self) -> str:
        return f"{self.name}, with two for a line ending" if self.counts_crlf else self.name


_CHARACTERS = _Unit("characters")


class _Row(NamedTuple):
    line: int
    record: Record
    text: str
    given: Span


_Fits = Callable[[_Row, Span], bool]


def count_in_characters(
    path: Path, records: Sequence[KeyedRow], columns: Mapping[str, str]
) -> None:
    """Rewrite the records' offsets, if the table shows that they count something else."""
    parsed = (_row(line, record, columns) for line, record in records)
    rows = [row for row in parsed if row]
    if len(rows) <= len(records) / 2:  # These are no offsets.
        return
    is_delimited = path.suffix.casefold() in (".csv", ".tsv")
    has_breaks = any("\n" in row.text[: row.given[1]] for row in rows)
    endings = (False, True) if has_breaks else (False,)
    readings: dict[_Unit, list[Span | None]] = {}
    for counts_crlf, name in itertools.product(endings, _WIDTHS):
        spans = [_in_characters(row, _Unit(name, counts_crlf)) for row in rows]
        if spans not in readings.values():
            readings[_Unit(name, counts_crlf)] = spans

    further = [key for key in rows[0].record if key not in columns.values()]
    tests = [*map(_has_word_in, further), _is_whole_words]
    shown = (_shown_unit(path, rows, readings, fits) for fits in tests)
    unit = next(filter(None, shown), _CHARACTERS)
    if unit == _CHARACTERS:
        _refuse_shifts(path, rows, further)
        _refuse_overruns(path, rows, readings)
    _refuse_missed_words(path, rows, readings[unit], further)
    if unit == _CHARACTERS:
        if has_breaks and is_delimited and b"\r" in read_bytes(path):
            log.warning("%s: stretches follow a line ending, which counts as one character.", path)
        return
    log.warning("%s: start and end count %s, and are read so.", path, unit)
    for row, span in zip(rows, readings[unit], strict=True):
        if span is None:
            raise error_at(
                path,
                row.line,
                f"start and end count {unit} in the other rows, and here they do not fit the text. "
                "Correct them.",
            )
        row.record[columns["start"]], row.record[columns["end"]] = span


def _row(line: int, record: Record, columns: Mapping[str, str]) -> _Row | None:
    text = record.get(columns["text"])
    start, end = (
        re.fullmatch(r"(\d{1,9})(?:\.0+)?", cell_text(record.get(columns[role])))
        for role in ("start", "end")
    )
    if not (isinstance(text, str) and start and end):
        return None
    return _Row(line, record, text, (int(start[1]), int(end[1])))


def _in_characters(row: _Row, unit: _Unit) -> Span | None:
    """Give None if an offset lies outside the text, or inside a character."""
    start, end = row.given
    if not unit.counts_crlf and (unit == _CHARACTERS or row.text.isascii()):
        return row.given if start < end <= len(row.text) else None
    width = _WIDTHS[unit.name]
    widths = (2 if unit.counts_crlf and c == "\n" else width(c) for c in row.text[:end])
    places = {offset: n for n, offset in enumerate(itertools.accumulate(widths, initial=0))}
    return (places[start], places[end]) if start < end and {start, end} <= places.keys() else None


def _has_word_in(key: str) -> _Fits:
    def fits(row: _Row, span: Span) -> bool:
        return row.text[slice(*span)].casefold() == cell_text(row.record.get(key)).casefold()

    return fits


def _is_whole_words(row: _Row, span: Span) -> bool:
    marked = row.text[slice(*span)]
    return marked == marked.strip() and not any(_splits_word(row.text, edge) for edge in span)


def _shown_unit(
    path: Path, rows: Sequence[_Row], readings: Mapping[_Unit, Sequence[Span | None]], fits: _Fits
) -> _Unit | None:
    """Give the unit under which the rows pass a test, or None if the test does not tell."""
    if len(readings) == 1:
        return None
    fitting = {
        unit: {n for n, span in enumerate(spans) if span and fits(rows[n], span)}
        for unit, spans in readings.items()
    }
    explained = set().union(*fitting.values())
    if len(explained) < _LEAST_SHARE * len(rows):
        return None
    ranked = sorted(fitting, key=lambda unit: -len(fitting[unit]))  # Ties keep their order.
    best, second = ranked[:2]
    if fitting[best] == fitting[second]:
        if best == _CHARACTERS:
            return None
        first = next(n for n in range(len(rows)) if readings[best][n] != readings[second][n])
        fault = f"start and end may count {best} or {second}"
        raise error_at(path, rows[first].line, f"{fault}. Give them in characters.")
    against = explained - fitting[best]
    # Where some rows fit no unit, such as those that mark part of a word, a few fit a wrong one.
    may_be_chance = len(explained) < len(rows) and (
        best == _CHARACTERS or _LEAST_LEAD * len(against) <= len(fitting[best] - fitting[second])
    )
    if against and not may_be_chance:
        first = min(against)
        other = next(unit for unit in fitting if first in fitting[unit])
        fault = f"start and end count {other} here, and {best} in other rows"
        raise error_at(path, rows[first].line, f"{fault}. Give all of them in characters.")
    return best


def _refuse_overruns(
    path: Path, rows: Sequence[_Row], readings: Mapping[_Unit, Sequence[Span | None]]
) -> None:
    """Name the unit in which every row would at least lie in its text."""
    possible = [unit for unit, spans in readings.items() if all(spans)]
    if possible and _CHARACTERS not in possible:
        line = rows[readings[_CHARACTERS].index(None)].line
        fault = f"end lies past the text, unless start and end count {possible[0]}"
        raise error_at(
            path, line, f"{fault}. Give them in characters, or add a column of the words."
        )


def _refuse_missed_words(
    path: Path, rows: Sequence[_Row], spans: Sequence[Span | None], keys: Sequence[str]
) -> None:
    """Find a row whose offsets miss the word that it names, as after an edit of its text."""
    for key in keys:
        if key not in _NAMES_THE_WORD:
            continue
        fits = _has_word_in(key)
        missing = [(row, s) for row, s in zip(rows, spans, strict=True) if s and not fits(row, s)]
        if len(missing) > (1 - _LEAST_SHARE) * len(rows):  # The column means something else.
            continue
        for row, span in missing:
            word = cell_text(row.record.get(key))
            # Whole words may differ by right, as the French "du" stands for "de" and "le".
            if word and not _is_whole_words(row, span):
                marked = row.text[slice(*span)]
                fault = f"start and end mark {marked[:20]!r}, and the {key} is {word[:20]!r}"
                raise error_at(path, row.line, f"{fault}. Correct them.")


def _refuse_shifts(path: Path, rows: Sequence[_Row], keys: Sequence[str]) -> None:
    """A column with the word also shows offsets that are one out."""
    for key, (habit, (by_start, by_end)) in itertools.product(keys, _SHIFTS.items()):
        fits = _has_word_in(key)
        shifted = [
            row
            for row in rows
            if fits(row, (row.given[0] + by_start, row.given[1] + by_end))
            and cell_text(row.record.get(key))
            and not fits(row, row.given)
        ]
        if len(shifted) > len(rows) / 2:
            fault = f"by the column {key}, start and end {habit}"
            raise error_at(path, shifted[0].line, f"{fault}. Count from 0, and exclude the end.")
