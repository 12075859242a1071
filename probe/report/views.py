"""How each kind of result is shown: the tables, figures and sentences that read its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from probe.corpora.labels import pdtb_sense
from probe.errors import error_at
from probe.heat_maps import Trace
from probe.report.table import SENSE_AND_SPLIT, Column, Table
from probe.results.folder import StudyFolder
from probe.results.results import Results
from probe.tasks.task import TaskName


class Drawing(NamedTuple):
    """A figure that is drawn only if its rows have changed."""

    name: str
    caption: str  # It stands beside the figure, as a paper has it, and is never drawn in.
    panels: Sequence[Any]  # usually the rows of each
    draw: Callable[[Any], Figure]  # from the panels


class HeatMaps(NamedTuple):
    """Captioned texts on one colour scale."""

    name: str  # of its files
    title: str
    sections: Sequence[tuple[str, Trace]]
    quotes_corpus: bool = True
    is_detail: bool = False  # A terminal shows it only with --full.


def _nothing(_: Results) -> list[Any]:
    return []


@dataclass(frozen=True, kw_only=True)
class View:
    """Each function is called only with results that have some row of the `main_table`."""

    kind: str  # the folder that its rows are stored in
    main_table: str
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
        sense = SENSE_AND_SPLIT[0]
        named = sense._replace(heading=noun_for(results.rows.tasks).capitalize())
        return [
            replace(table, columns=[named if each == sense else each for each in table.columns])
            for table in self.tables(results)
        ]

    def filled_tables(self, results: Results) -> list[Table]:
        return [table for table in self.named_tables(results) if table.rows or table.is_shown_empty]


VIEWS: list[View] = []  # in the order of the page. `analyses` puts its own first.


def present(results: Results) -> list[View]:
    for kind in results.store.kinds():
        if all(view.kind != kind for view in VIEWS):
            fault = "this release lacks that kind of result. Upgrade probe."
            raise error_at(results.store.path / kind, None, fault)
    return [view for view in VIEWS if results.of(view.main_table)]


def archive(results: Results) -> Table:
    columns = [Column(name.capitalize(), f"{{{name}}}") for name in ("kind", "figure", "value")]
    title = "What an earlier release stored, and this one does not measure"
    rows = results.of("archive")
    return Table("archive", title, rows, [*SENSE_AND_SPLIT, *columns], is_for_files_only=True)


def tables(results: Results) -> list[Table]:
    filled = [table for view in present(results) for table in view.filled_tables(results)]
    return [*filled, archive(results)] if results.of("archive") else filled


def findings(results: Results) -> list[str]:
    return [sentence for view in present(results) for sentence in view.findings(results)]


def as_json(results: Results) -> dict[str, Any]:
    content: dict[str, Any] = {"setting": asdict(results.setting)}
    for view in present(results):
        content |= view.as_json(results)
    return content | {"skipped": list(map(asdict, results.skipped))}


def names(folder: StudyFolder) -> dict[str, str]:
    """Give what opens every JSON answer."""
    caveat = {"caveat": folder.corpus.caveat} if folder.corpus.caveat else {}
    return {"model": folder.model.name, "corpus": folder.corpus.name} | caveat


def noun_for(tasks: Iterable[TaskName]) -> str:
    return "sense" if any(pdtb_sense(task.sense) for task in tasks) else "label"


def name_task(task: TaskName) -> str:
    """Give what can open a sentence, such as "Implicit TEMPORAL" or "The label 'happy'"."""
    if not pdtb_sense(task.sense):
        where = "" if task.split == "all" else f" in {task.split} relations"
        return f"The label '{task.sense}'{where}"
    return task.sense if task.split == "all" else f"{task.split.capitalize()} {task.sense}"


def name_tasks(tasks: Iterable[TaskName]) -> str:
    """Give, for example, "COMPARISON (all, explicit) and TEMPORAL (all)", or "'happy'"."""
    splits_by_sense: dict[str, list[str]] = {}
    for sense, split in tasks:
        splits_by_sense.setdefault(sense, []).append(split)
    named = []
    for sense, splits in splits_by_sense.items():
        is_plain_label = splits == ["all"] and not pdtb_sense(sense)
        named.append(f"'{sense}'" if is_plain_label else f"{sense} ({', '.join(splits)})")
    return listed(named)


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last
