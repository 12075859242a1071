"""A table of results, and the forms that it can be written in."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from probe.spreadsheets import to_csv
from probe.stats.intervals import Estimate
from probe.terminal import printable

Row = dict[str, Any]
MOST_VALUES = 30  # of a corpus's column; a table with a row for more is left to the files
_MISSING = "-"
_HEADING_WIDTH = 14  # In a terminal, a longer heading is wrapped unless its cells are as wide.


class Column(NamedTuple):
    heading: str
    template: str  # a format string over the keys of a row
    left: bool = False
    shown: bool = True  # A column that no row can fill is never shown.


def pick(record: object, *names: str) -> Row:
    return {name: getattr(record, name) for name in names}


def measured(record: object, *names: str) -> Row:
    """Pick the fields that have a value, so that an older result gains no empty column."""
    return {name: value for name, value in pick(record, *names).items() if value is not None}


def percent(key: str, digits: int = 1) -> str:
    return f"{{{key}:.{digits}%}}"


def flat(name: str, estimate: Estimate | None) -> Row:
    if estimate is None:
        return {}
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def with_interval(heading: str, key: str, form: str) -> Column:
    return Column(heading, f"{{{key}:{form}}} [{{{key}_low:{form}}}, {{{key}_high:{form}}}]")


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
    words: Sequence[Row] = ()  # by row: further keys, for the columns but not for CSV
    is_shown_empty: bool = False

    def __post_init__(self) -> None:
        def is_filled(column: Column) -> bool:
            cells = (_fill(column.template, row) for row in self._readable())
            return not self.rows or any(cell != _MISSING for cell in cells)

        self.columns = [column for column in self.columns if column.shown and is_filled(column)]

    def cells(self) -> list[list[str]]:
        return [[_fill(c.template, row) for c in self.columns] for row in self._readable()]

    def _readable(self) -> list[Row]:
        words = self.words or [{}] * len(self.rows)
        return [{**row, **more} for row, more in zip(self.rows, words, strict=True)]

    def to_text(self) -> str:
        body = self.cells()
        widths = [max((len(row[n]) for row in body), default=0) for n in range(len(self.columns))]
        headings = [
            textwrap.wrap(column.heading, max(width, _HEADING_WIDTH), break_long_words=False)
            for column, width in zip(self.columns, widths, strict=True)
        ]
        widths = [
            max([width, *map(len, lines)]) for width, lines in zip(widths, headings, strict=True)
        ]
        # Headings of fewer lines stand on the rule, like the last line of the others.
        from_below = list(zip_longest(*map(reversed, headings), fillvalue=""))
        grid: list[Sequence[str]] = [*from_below[::-1], ["-" * width for width in widths], *body]
        lines = [
            "  ".join(
                cell.ljust(width) if column.left else cell.rjust(width)
                for cell, width, column in zip(cells, widths, self.columns, strict=True)
            ).rstrip()
            for cells in grid
        ]
        return "\n".join([self.title, *(lines if self.rows else []), *self.notes])

    def to_csv(self, provenance: Mapping[str, str]) -> str:
        """Give every value at full precision, with the provenance repeated in each row."""
        rows = [{**row, **provenance} for row in self.rows]
        keys = list(dict.fromkeys(key for row in [*rows, provenance] for key in row))
        return to_csv([keys, *([row.get(key) for key in keys] for row in rows)])


def _fill(template: str, row: Mapping[str, Any]) -> str:
    try:
        filled = {key: value for key, value in row.items() if value is not None}
        return printable(" ".join(template.format_map(filled).splitlines()))
    except KeyError:
        return _MISSING
