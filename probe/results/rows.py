"""A result is the rows of its tables. They are stored as they are, and every output reads them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from probe.stats.intervals import Estimate
from probe.tasks.task import TaskName

Cells = dict[str, Any]  # by column

_CLAIMS = "above_chance", "p", "p_corrected", "p_size"  # columns, besides the ends of intervals


@dataclass(frozen=True)
class Row(Mapping[str, Any]):
    """One line of one table. It reads like a dictionary, and always has a sense and a split."""

    table: str  # the name of its CSV file, and the argument of `Run.table`
    cells: Cells

    @classmethod
    def of(cls, table: str, task: TaskName, /, **cells: Any) -> Row:
        return cls(table, task._asdict() | flat(**cells))

    def __getitem__(self, column: str) -> Any:
        return self.cells[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self.cells)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def task(self) -> TaskName:
        return TaskName(self["sense"], self["split"])

    def having(self, **cells: Any) -> Row:
        return Row(self.table, self.cells | flat(**cells))

    def pick(self, *columns: str) -> Cells:
        return {column: self.get(column) for column in columns}

    def estimate(self, column: str) -> Estimate:
        """Read a figure with its interval. One that has no interval is both of its ends."""
        value, low, high = self[column], self.get(f"{column}_low"), self.get(f"{column}_high")
        return Estimate(value, value if low is None else low, value if high is None else high)

    def without_claims(self) -> Row:
        """Empty its intervals and p-values, for a protocol under which they would mislead."""
        claims = [name for name in self if name in _CLAIMS or name.endswith(("_low", "_high"))]
        return self.having(**dict.fromkeys(claims))


class Rows(tuple[Row, ...]):
    """Rows of any tables, in order."""

    __slots__ = ()

    def of(self, table: str, **cells: Any) -> Rows:
        return Rows(row for row in self if row.table == table).where(**cells)

    def first(self, table: str, **cells: Any) -> Row | None:
        return next(iter(self.of(table, **cells)), None)

    def where(self, **cells: Any) -> Rows:
        return Rows(row for row in self if row.pick(*cells) == cells)

    def column(self, name: str) -> list[Any]:
        return [row[name] for row in self]

    def distinct(self, name: str) -> list[Any]:
        return list(dict.fromkeys(self.column(name)))

    def grouped(self, *columns: str) -> list[Rows]:
        """Divide the rows into those that agree in some columns."""
        groups: dict[tuple[Any, ...], list[Row]] = {}
        for row in self:
            groups.setdefault(tuple(row.get(column) for column in columns), []).append(row)
        return [Rows(group) for group in groups.values()]

    def by_task(self) -> list[Rows]:
        return self.grouped("sense", "split")

    @property
    def tasks(self) -> list[TaskName]:
        return list(dict.fromkeys(row.task for row in self))


def flat(**values: Any) -> Cells:
    """Make plain cells. An estimate takes three: `auc`, `auc_low` and `auc_high`."""
    cells: Cells = {}
    for name, value in values.items():
        if isinstance(value, Estimate):
            ends = {name: value.value, f"{name}_low": value.low, f"{name}_high": value.high}
            cells |= flat(**ends)
        elif isinstance(value, np.ndarray | np.generic):
            cells[name] = value.tolist()
        elif isinstance(value, tuple):
            cells[name] = list(value)
        else:
            cells[name] = value
    return cells
