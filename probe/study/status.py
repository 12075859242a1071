"""What a run folder holds."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from pathlib import Path

from probe.errors import ProbeError
from probe.files import DamagedFileError
from probe.options.setting import Setting
from probe.report.table import Column, Table
from probe.results.folder import StudyFolder
from probe.results.storage import stores, task_order

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredKind:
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
    results: list[StoredKind]


def describe(study: StudyStatus) -> str:
    title = (
        f"{study.model} on {study.corpus}{' (current)' if study.current else ''}: {study.folder}"
    )
    rows = [{"kind": r.kind, "n": len(r.tasks), "setting": r.setting} for r in study.results]
    columns = [
        Column("Kind", "{kind}", left=True),
        Column("Results", "{n}"),
        Column("Setting", "{setting}", left=True),
    ]
    notes = [f"Extracted splits: {', '.join(study.extracted) or 'none'}."]
    return Table("", title, rows, columns, notes if rows else ["No results.", *notes]).to_text()


def status(run: Path) -> list[StudyStatus]:
    """List the studies. No corpus or model is loaded, and nothing is written."""
    if not (paths := sorted(run.glob("*/study.json"))):
        raise ProbeError(
            f"{run} holds no study. Start one with `probe run`, or name another --run."
        )
    current, studies = StudyFolder.current(run, is_needed=False), []
    for path in paths:
        try:
            folder = StudyFolder.read(path.parent)
        except DamagedFileError as error:
            log.warning("%s Name its --corpus and --model again; the results are kept.", error)
            continue
        kinds = []
        for store in stores(folder):
            for kind in store.kinds():
                tasks = sorted(store.rows(kind).tasks, key=task_order)
                kinds.append(StoredKind(kind, store.setting, list(map(str, tasks))))
        is_current = current is not None and current.path == folder.path
        names = folder.model.name, folder.corpus.name, str(folder.path)
        studies.append(StudyStatus(*names, is_current, folder.extracted(), kinds))
    return studies
