"""A study's results on disk, in one folder for each setting.

SETTING/KIND/TASK.json               one result
SETTING/KIND/predictions/TASK.json   its examples and their scores
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypeVar

from probe import __version__
from probe.code_digest import library_versions
from probe.errors import error_at
from probe.files import DamagedFileError, read_json, write_json
from probe.options.setting import Setting
from probe.results.folder import StudyFolder, relocated
from probe.results.migrate import VERSION, Plain, migrate
from probe.results.predictions import Predictions
from probe.results.record import KINDS, Result, converter, file_stem
from probe.tasks.task import TaskName

log = logging.getLogger(__name__)

Kind = TypeVar("Kind", bound=Result)


@dataclass(frozen=True)
class ResultStore:
    """The results of one study under one setting. A read-only study stores nothing."""

    study: StudyFolder
    setting: Setting

    @property
    def path(self) -> Path:
        return self.study.path / self.setting.slug

    def save(self, result: Result, predictions: Predictions | None = None) -> None:
        if not self.study.is_writable:
            return
        if predictions:  # first, so that a result is never there without them
            content = {"version": VERSION} | vars(predictions)
            write_json(self._predictions_path(result), content, indent=None)
        content = {
            "version": VERSION,
            "probe": __version__,
            "libraries": library_versions(with_hub=self.study.model.source.startswith("hf:")),
            "model": self.study.model.name,
            "corpus": self.study.corpus.title,
            "setting": asdict(self.setting),
            "result": converter.unstructure(result),
        }
        write_json(self.path / result.KIND / f"{result.file_stem}.json", content)

    def find(self, kind: type[Kind], task: TaskName) -> Kind | None:
        """Give a task's stored result, whichever release computed it."""
        stored = read_stored(self.study, self.path / kind.KIND / f"{file_stem(task)}.json")
        return _restore(kind, stored) if stored else None

    def records(self) -> list[Result]:
        records: list[Result] = []
        for kind, stored in self._stored():
            if kind.name not in KINDS:
                raise error_at(kind, None, "this release lacks that kind of result. Upgrade probe.")
            records.append(_restore(KINDS[kind.name], stored).up_to_date())
        return records

    def tasks_by_kind(self) -> dict[str, list[TaskName]]:
        """List what is stored, without the libraries that it takes to restore it."""
        by_kind: dict[str, list[TaskName]] = {}
        for kind, stored in self._stored():
            task = TaskName(stored["result"]["sense"], stored["result"]["split"])
            by_kind.setdefault(kind.name, []).append(task)
        return by_kind

    def predictions(self, result: Result) -> Predictions | None:
        stored = read_stored(self.study, self._predictions_path(result))
        return converter.structure(stored, Predictions) if stored else None

    def _stored(self) -> Iterator[tuple[Path, Plain]]:
        """Yield each readable result, with the folder of its kind."""
        for path in sorted(self.path.glob("*/[!.]*.json")):
            if stored := read_stored(self.study, path):
                yield path.parent, stored

    def _predictions_path(self, result: Result) -> Path:
        return self.path / result.KIND / "predictions" / f"{result.file_stem}.json"


def stores(study: StudyFolder) -> list[ResultStore]:
    """List the settings that have results, each protocol's plainest first."""
    settings = dict.fromkeys(Setting(**stored["setting"]) for stored in _everything(study))
    moved = (replace(s, test_corpus=relocated(s.test_corpus, study.run)) for s in settings)
    in_order = sorted(moved, key=lambda setting: (setting.protocol, len(setting.departures)))
    return [ResultStore(study, setting) for setting in in_order]


def versions(study: StudyFolder) -> list[str]:
    """Name the releases that computed the stored results."""
    used = ({"probe": s["probe"]} | s.get("libraries", {}) for s in _everything(study))
    return sorted({", ".join(map(" ".join, releases.items())) for releases in used})


def read_stored(study: StudyFolder, path: Path, newest: int = VERSION) -> Plain | None:
    try:
        return read_json(path, newest)
    except FileNotFoundError:
        return None
    except DamagedFileError as error:
        if path not in study.damaged:
            log.warning("%s It is left out until its command is repeated.", error)
        study.damaged.add(path)
        return None


def _everything(study: StudyFolder) -> Iterator[Plain]:
    paths = sorted(study.path.glob("*/*/[!.]*.json"))
    return filter(None, (read_stored(study, path) for path in paths))


def _restore(kind: type[Kind], stored: Plain) -> Kind:
    return converter.structure(migrate(kind.KIND, stored["version"], stored["result"]), kind)
