"""What a run folder holds, for reading."""

from __future__ import annotations

from dataclasses import dataclass

from probe.report.table import Column, Table
from probe.results.setting import Setting


@dataclass(frozen=True)
class Held:
    kind: str
    setting: Setting
    tasks: list[str]


@dataclass(frozen=True)
class StudyStatus:
    model: str
    corpus: str
    folder: str
    current: bool
    extracted: list[str]  # splits
    results: list[Held]


def describe(study: StudyStatus) -> str:
    title = (
        f"{study.model} on {study.corpus}{' (current)' if study.current else ''}: {study.folder}"
    )
    rows = [
        {"kind": held.kind, "n": len(held.tasks), "setting": held.setting} for held in study.results
    ]
    columns = [
        Column("Kind", "{kind}", left=True),
        Column("Results", "{n}"),
        Column("Setting", "{setting}", left=True),
    ]
    notes = [f"Extracted splits: {', '.join(study.extracted) or 'none'}."]
    return Table("", title, rows, columns, notes if rows else ["No results.", *notes]).to_text()
