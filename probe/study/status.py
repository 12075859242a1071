"""What a run folder holds."""

from __future__ import annotations

import logging
from pathlib import Path

from probe.errors import ProbeError
from probe.files import DamagedFileError
from probe.report import views  # noqa: F401  (It brings in every kind of result.)
from probe.report.status import Held, StudyStatus
from probe.results.folder import StudyFolder
from probe.results.storage import shelves

log = logging.getLogger(__name__)


def status(run: Path) -> list[StudyStatus]:
    """List the studies. No corpus or model is loaded, and nothing is written."""
    if not (paths := sorted(run.glob("*/study.json"))):
        raise ProbeError(
            f"{run} holds no study. Start one with `probe run`, or name another --run."
        )
    current, found = StudyFolder.current(run, is_needed=False), []
    for path in paths:
        try:
            folder = StudyFolder.read(path.parent)
        except DamagedFileError as error:
            log.warning("%s Name its --corpus and --model again; the results are kept.", error)
            continue
        held = []
        for shelf in shelves(folder):
            by_kind: dict[str, list[str]] = {}
            for record in sorted(shelf.records(), key=lambda own: own.order):
                by_kind.setdefault(record.KIND, []).append(str(record.task))
            held += [Held(kind, shelf.setting, tasks) for kind, tasks in by_kind.items()]
        is_current = current is not None and current.path == folder.path
        names = folder.model.name, folder.corpus.name, str(folder.path)
        found.append(StudyStatus(*names, is_current, folder.extracted(), held))
    return found
