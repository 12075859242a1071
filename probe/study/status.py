"""What a run folder holds. No corpus or model is loaded, and nothing is written."""

from __future__ import annotations

import logging
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from probe.errors import ProbeError
from probe.files import DamagedFileError
from probe.options.setting import Setting
from probe.report import commands
from probe.report.table import Column
from probe.results.folder import StudyFolder
from probe.results.results import Results
from probe.results.rows import Rows
from probe.results.storage import ResultStore, stores, task_order
from probe.terminal import printable, wrapped

log = logging.getLogger(__name__)


class _Summary(NamedTuple):
    commands: Callable[[Results], Iterable[list[str]]]
    table: str  # that has the main figure
    template: str  # for each of a task's rows there
    fallback: str = "no figure"

    def figure(self, of_task: Rows) -> str:
        column = Column("", self.template, fallback=self.fallback)
        return "; ".join(dict.fromkeys(map(column.fill, of_task.of(self.table))))


_ACCURACY = "{accuracy:.1%} accuracy"
_BY_KIND = {
    "lasso": _Summary(commands.lasso, "table-5.2", _ACCURACY + ", active neurons: {n_neurons:,}"),
    "replication": _Summary(commands.replication, "seeds", "{accuracy:.1%}"),
    "evidence": _Summary(
        commands.evidence, "evidence-verdicts", "{verdict}, " + _ACCURACY, "{verdict}"
    ),
    "transfer": _Summary(commands.transfer, "evidence-transfer", _ACCURACY + " on {tested_on}"),
    "explain": _Summary(commands.explain, "explain", "neuron {neuron}"),
    "ablate": _Summary(
        commands.ablate, "ablate", "{share_lost:z.1%} lost without {neurons}", "no preference"
    ),
    "steering": _Summary(commands.steering, "steering", "connectives {ratio:.2f} times as likely"),
    "semder": _Summary(commands.semder, "semder-table-2", "{system} F1 {f1:.3f}"),
    "compare": _Summary(commands.compare, "compare-table-2", "{system} F1 {f1:.3f}"),
    "classify": _Summary(commands.classify, "classify", "{system} macro-F1 {macro_f1:.3f}"),
    "sweep": _Summary(
        commands.sweep, "sweep-best", "{model} AUC {auc:.3f}", "{model} macro-F1 {macro_f1:.3f}"
    ),
}


@dataclass(frozen=True)
class StoredKind:
    kind: str
    setting: Setting
    tasks: list[str]
    figures: list[str]  # the main one of each task
    commands: list[str]
    why_no_command: str


@dataclass(frozen=True)
class StudyStatus:
    model: str
    corpus: str
    folder: str
    current: bool
    extracted: list[str]  # splits
    results: list[StoredKind]


def status(run: Path) -> list[StudyStatus]:
    folders, current = studies(run), StudyFolder.current(run, is_needed=False)
    return [
        StudyStatus(
            model=folder.model.name,
            corpus=folder.corpus.name,
            folder=str(folder.path),
            current=current is not None and current.path == folder.path,
            extracted=folder.extracted(),
            results=[_stored(store, kind) for store in stores(folder) for kind in store.kinds()],
        )
        for folder in folders
    ]


def studies(run: Path) -> list[StudyFolder]:
    records, folders = sorted(run.glob("*/study.json")), []
    if not records:
        raise ProbeError(
            f"{run} holds no study. Start one with `probe run`, or name another --run."
        )
    for record in records:
        try:
            folders.append(StudyFolder.read(record.parent))
        except DamagedFileError as error:
            log.warning("%s Name its --corpus and --model again; the results are kept.", error)
    return folders


def describe(study: StudyStatus) -> str:
    current = " (current)" if study.current else ""
    lines = [
        wrapped(f"{study.model} on {study.corpus}{current}: {study.folder}"),
        f"Extracted splits: {', '.join(study.extracted) or 'none'}.",
    ]
    if not study.results:
        lines.append("No results.")
    for stored in study.results:
        lines += ["", wrapped(f"{stored.kind}: {stored.setting}", "  ")]
        for task, figure in zip(stored.tasks, stored.figures, strict=True):
            lines.append(wrapped(": ".join(filter(None, [task, figure])), "    "))
        lines += [f"    {printable(command)}" for command in stored.commands]
        if stored.why_no_command:
            lines.append(wrapped(stored.why_no_command, "    "))
    return "\n".join(lines)


def _stored(store: ResultStore, kind: str) -> StoredKind:
    stored, summary = store.rows(kind), _BY_KIND.get(kind)
    by_task = sorted(stored.by_task(), key=lambda rows: task_order(rows[0].task))
    lines, why_no_command = [], commands.why_not_repeatable(store)
    if summary and stored and not why_no_command:
        for words in summary.commands(Results(store, stored)):
            lines.append(shlex.join(["probe", *commands.with_study(words, store.folder)]))
    tasks = [", ".join(filter(None, rows[0].task)) for rows in by_task]  # A neuron has no sense.
    figures = [summary.figure(rows) if summary else "" for rows in by_task]
    return StoredKind(kind, store.setting, tasks, figures, lines, why_no_command)
