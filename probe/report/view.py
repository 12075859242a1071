"""What a kind of result must supply in order to be shown."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from probe.corpora.labels import pdtb_sense
from probe.heat_maps import Trace
from probe.options.commands import spell
from probe.report.table import SENSE_AND_SPLIT, Table
from probe.results.bundle import Results
from probe.results.record import Result


class Drawing(NamedTuple):
    """A figure that is drawn only if its records have changed."""

    name: str
    caption: str  # It stands beside the figure, as a paper has it, and is never drawn in.
    records: Sequence[Any]
    draw: Callable[[Any], Figure]  # from the records


class HeatMaps(NamedTuple):
    """Captioned texts on one colour scale."""

    name: str  # of its files
    title: str
    sections: Sequence[tuple[str, Trace]]
    quotes_corpus: bool = True


def _nothing(_: Results) -> list[Any]:
    return []


@dataclass(frozen=True)
class View:
    """Each function is called only with results among which there is one of this `kind`."""

    kind: type[Result]
    section: str  # of the page
    heading: str
    tables: Callable[[Results], Iterable[Table]]
    figures: Callable[[Results], Iterable[Drawing]] = _nothing
    findings: Callable[[Results], Iterable[str]] = _nothing  # in plain sentences
    commands: Callable[[Results], Iterable[list[str]]] = _nothing  # that repeat the results
    as_json: Callable[[Results], Mapping[str, Any]] = lambda _: {}
    heat_maps: Callable[[Results], Iterable[HeatMaps]] = _nothing
    opening: Callable[[Results], Iterable[str]] = _nothing  # what a terminal shows before the rest
    headline: Callable[[Results], Iterable[str]] = _nothing  # and what before even that
    methods: Callable[[Results], Iterable[str]] = _nothing  # paragraphs for a paper

    def named_tables(self, results: Results) -> list[Table]:
        """Give its tables, in which a user's own labels are not called senses."""
        sense, tables = SENSE_AND_SPLIT[0], list(self.tables(results))
        named = sense._replace(heading=noun_for(results.records).capitalize())
        return [replace(t, columns=[named if c == sense else c for c in t.columns]) for t in tables]

    def filled_tables(self, results: Results) -> list[Table]:
        return [table for table in self.named_tables(results) if table.rows or table.is_shown_empty]


def spell_tasks(
    command: str, results: Results, records: Sequence[Result], **values: Any
) -> list[str]:
    """Give the command that repeats some records: their senses, and their split if it is one."""
    senses, splits = dict.fromkeys(r.sense for r in records), by_split(records)
    split = records[0].split if len(splits) == 1 else None
    return spell(command, results.setting, split=split, senses=list(senses), **values)


def noun_for(records: Sequence[Result]) -> str:
    return "sense" if any(pdtb_sense(record.sense) for record in records) else "label"


def by_split(records: Sequence[Any]) -> dict[str, list[Any]]:
    splits = dict.fromkeys(record.split for record in records)
    return {split: [record for record in records if record.split == split] for split in splits}


def name_task(record: Result) -> str:
    """Give what can open a sentence, such as "Implicit TEMPORAL" or "The label 'happy'"."""
    if not pdtb_sense(record.sense):
        where = "" if record.split == "all" else f" in {record.split} relations"
        return f"The label '{record.sense}'{where}"
    return record.sense if record.split == "all" else f"{record.split.capitalize()} {record.sense}"


def name_tasks(records: Sequence[Result]) -> str:
    """Give, for example, "COMPARISON (all, explicit) and TEMPORAL (all)", or "'happy'"."""
    splits: dict[str, list[str]] = {}
    for record in records:
        splits.setdefault(record.sense, []).append(record.split)
    return listed(
        f"'{sense}'"
        if names == ["all"] and not pdtb_sense(sense)
        else f"{sense} ({', '.join(names)})"
        for sense, names in splits.items()
    )


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last
