"""A table of results, and the forms that it can be written in."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple

from probe.results.rows import Cells
from probe.spreadsheets import to_csv
from probe.terminal import WIDTH, printable, wrapped

MOST_VALUES = 30  # of a corpus's column; a table with a row for more is left to the files
_MISSING = "-"
_HEADING_WIDTH = 14  # In a terminal, a longer heading is wrapped unless its cells are as wide.
_LONG_CELL, _GAP = 56, 2  # characters
_MOST_NAMES = 6  # columns that are repeated where a table goes on


class Column(NamedTuple):
    heading: str
    template: str  # a format string over the keys of a row
    left: bool = False
    shown: bool = True  # A column that no row can fill is never shown.
    is_detail: bool = False  # It is left to --full, the page and the other files.
    fallback: str = _MISSING  # the template for a row that lacks some key of the first

    def fill(self, row: Mapping[str, Any]) -> str:
        return self.of_values(_values(row))

    def of_values(self, values: Mapping[str, object]) -> str:
        for template in (self.template, self.fallback):
            with suppress(KeyError):
                return printable(" ".join(template.format_map(values).splitlines()))
        return _MISSING


def percent(key: str, digits: int = 1) -> str:
    return f"{{{key}:.{digits}%}}"


def with_interval(heading: str, key: str, form: str, **more: bool) -> Column:
    value, low, high = (f"{{{key}{end}:{form}}}" for end in ("", "_low", "_high"))
    return Column(heading, f"{value} [{low}, {high}]", fallback=value, **more)


SENSE_AND_SPLIT = (Column("Sense", "{sense}", left=True), Column("Split", "{split}", left=True))


@dataclass
class Table:
    """`rows` hold the values at full precision, for CSV. `columns` say how a reader sees them."""

    name: str
    title: str
    rows: Sequence[Mapping[str, Any]]
    columns: Sequence[Column]
    notes: Sequence[str] = ()
    quotes_corpus: bool = False
    is_for_files_only: bool = False  # too long for a terminal or a page
    words: Sequence[Cells] = ()  # by row: further keys, for the columns but not for CSV
    is_shown_empty: bool = False  # in the files
    is_detail: bool = False  # A terminal shows it only with --full.

    def __post_init__(self) -> None:
        def is_filled(column: Column) -> bool:
            cells = map(column.of_values, self._values_by_row())
            return not self.rows or any(cell != _MISSING for cell in cells)

        self.columns = [column for column in self.columns if column.shown and is_filled(column)]

    def cells(self) -> list[list[str]]:
        by_row = self._values_by_row()
        return [[column.of_values(values) for column in self.columns] for values in by_row]

    def _values_by_row(self) -> Iterator[Cells]:
        words = self.words or [{}] * len(self.rows)
        return (_values({**row, **more}) for row, more in zip(self.rows, words, strict=True))

    def brief(self) -> Table:
        """Give what a paper or a first look needs. A single split goes into the notes."""
        columns = [column for column in self.columns if not column.is_detail]
        notes = self.notes
        splits = {row.get("split") for row in self.rows}
        if SENSE_AND_SPLIT[1] in columns[1:] and len(splits) == 1:
            columns.remove(SENSE_AND_SPLIT[1])
            notes = [*(f"The split is {split}." for split in splits - {"all"}), *notes]
        return replace(self, columns=columns, notes=notes)

    def blocks(self, widths: Sequence[float], room: float) -> list[list[int]]:
        """Divide the columns so that each block fits. All begin with those that name a row."""
        cells = self.cells()

        def tell_rows_apart(n_names: int) -> bool:
            return len({tuple(row[:n_names]) for row in cells}) == len(cells)

        def leave_room(n_names: int) -> bool:
            return sum(widths[:n_names]) + max(widths[n_names:], default=0) <= room

        n_names = 1
        while n_names < _MOST_NAMES and not tell_rows_apart(n_names) and leave_room(n_names + 1):
            n_names += 1
        names = list(range(min(n_names, len(widths))))
        blocks = [names.copy()]
        for column in range(len(names), len(widths)):
            has_values = len(blocks[-1]) > len(names)
            if has_values and sum(widths[n] for n in [*blocks[-1], column]) > room:
                blocks.append(names.copy())
            blocks[-1].append(column)
        return blocks

    def to_text(self) -> str:
        """Fit a terminal: by wrapping headings and long cells, and then by going on below."""
        body = self.cells()
        headings = [column.heading for column in self.columns]
        by_column = zip(headings, *body, strict=True)
        needed = [
            min(max(map(len, ["", *heading.split(), *cells])), _LONG_CELL)
            for heading, *cells in by_column
        ]
        grids = []
        for block in self.blocks([width + _GAP for width in needed], WIDTH + _GAP):
            spare = WIDTH + _GAP - sum(needed[n] + _GAP for n in block)
            widths = {}
            for n in block:
                wanted = max(
                    [min(len(headings[n]), _HEADING_WIDTH), *(len(row[n]) for row in body)]
                )
                widths[n] = max(needed[n], min(wanted, needed[n] + spare))
                spare -= widths[n] - needed[n]
            rule = ["-" * widths.get(n, 0) for n in range(len(headings))]
            lines = self._lines(headings, widths, from_below=True)
            lines += [line for row in [rule, *body] for line in self._lines(row, widths)]
            grids.append("\n".join(lines))
        parts = [wrapped(self.title), "\n\n".join(grids) if self.rows else ""]
        notes = [wrapped(note) for note in self.notes]  # An empty one leaves a blank line.
        return "\n".join([part for part in parts if part] + notes)

    def _lines(
        self, cells: Sequence[str], widths: Mapping[int, int], from_below: bool = False
    ) -> list[str]:
        """Headings stand `from_below`, so that one of few lines is on the rule too."""
        step = -1 if from_below else 1
        pieces = (
            [cells[n]] if len(cells[n]) <= width else textwrap.wrap(cells[n], width)[::step]
            for n, width in widths.items()
        )
        lines = []
        for line in zip_longest(*pieces, fillvalue=""):
            padded = [
                piece.ljust(width) if self.columns[n].left else piece.rjust(width)
                for piece, (n, width) in zip(line, widths.items(), strict=True)
            ]
            lines.append((" " * _GAP).join(padded).rstrip())
        return lines[::step]

    def to_csv(self, provenance: Mapping[str, str]) -> str:
        """Give every value at full precision, with the provenance repeated in each row."""
        rows = [{**row, **provenance, **row} for row in self.rows]
        keys = list(dict.fromkeys(key for row in [*rows, provenance] for key in row))
        return to_csv([keys, *([_as_text(row.get(key)) for key in keys] for row in rows)])


def _values(row: Mapping[str, Any]) -> Cells:
    return {key: _as_text(value) for key, value in row.items() if value is not None}


def _as_text(cell: object) -> object:
    """Give a list as one cell: numbers apart by spaces, and words by commas."""
    if not isinstance(cell, list):
        return cell
    has_words = any(isinstance(item, str) for item in cell)
    return (", " if has_words else " ").join(map(str, cell))
