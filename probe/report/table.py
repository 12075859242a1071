"""A table of results, and the forms that it can be written in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from probe.spreadsheets import to_csv


class Column(NamedTuple):
    heading: str
    template: str  # a format string over the keys of a row
    left: bool = False


def percent(key: str, digits: int = 1) -> str:
    return f"{{{key}:.{digits}%}}"


def flat(name: str, estimate: Mapping[str, float]) -> dict[str, Any]:
    return {
        name: estimate["value"],
        f"{name}_low": estimate["low"],
        f"{name}_high": estimate["high"],
    }


def with_interval(heading: str, key: str, form: str) -> Column:
    return Column(heading, f"{{{key}:{form}}} [{{{key}_low:{form}}}, {{{key}_high:{form}}}]")


SENSE_AND_SPLIT = (Column("Sense", "{sense}", left=True), Column("Split", "{split}", left=True))


@dataclass(frozen=True)
class Table:
    """`rows` hold the values at full precision, for CSV. `columns` say how a reader sees them."""

    name: str
    title: str
    rows: Sequence[Mapping[str, Any]]
    columns: Sequence[Column]
    notes: Sequence[str] = ()
    quotes_corpus: bool = False

    def cells(self) -> list[list[str]]:
        return [[_fill(column.template, row) for column in self.columns] for row in self.rows]

    def to_text(self) -> str:
        grid = [[column.heading for column in self.columns], *self.cells()]
        widths = [max(map(len, cells)) for cells in zip(*grid, strict=True)]
        grid.insert(1, ["-" * width for width in widths])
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
        return template.format_map({key: value for key, value in row.items() if value is not None})
    except KeyError:
        return "-"
