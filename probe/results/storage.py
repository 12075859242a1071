"""A study's results on disk, in one folder for each setting.

SETTING/KIND/TASK.json               one result
SETTING/KIND/predictions/TASK.json   its examples and their scores
SETTING/NAME.json                    what follows from the results, such as `summary`
"""

from __future__ import annotations

import logging
import platform
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from probe import __version__
from probe.errors import error_at
from probe.files import DamagedFileError, read_json, source_digest, write_json
from probe.results.folder import StudyFolder
from probe.results.predictions import Predictions
from probe.results.record import KINDS, Plain, Result, TaskName, converter, file_stem
from probe.results.setting import Setting
from probe.results.slugs import digest
from probe.tasks.protocols import EVERY_PROTOCOL

log = logging.getLogger(__name__)

VERSION = 2
_LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn")
# The packages that decide a result, given the stored states.
_METHOD = ("corpora", "models", "lasso", "tasks", "heads", "evidence", "results", "study")

Kind = TypeVar("Kind", bound=Result)
Derived = TypeVar("Derived")


@dataclass(frozen=True)
class Shelf:
    """The results of one study under one setting. A read-only study stores nothing."""

    study: StudyFolder
    setting: Setting

    @property
    def path(self) -> Path:
        return self.study.path / self.setting.slug

    def save(
        self, result: Result, predictions: Predictions | None = None, inputs: object = None
    ) -> None:
        """Store a result. `inputs` is whatever else it depends on, besides the setting."""
        if not self.study.is_writable:
            return
        if predictions:  # first, so that a result is never there without them
            content = {"version": VERSION} | vars(predictions)
            write_json(self._predictions_path(result), content, indent=None)
        content = {
            "version": VERSION,
            "probe": __version__,
            "libraries": library_versions(),
            "stamp": _stamp(inputs),
            "model": self.study.model.name,
            "corpus": self.study.corpus.title,
            "setting": asdict(self.setting),
            "result": converter.unstructure(result),
        }
        write_json(self.path / result.KIND / f"{result.file_stem}.json", content)

    def find(self, kind: type[Kind], task: TaskName) -> Kind | None:
        """Give a task's stored result, whichever release computed it."""
        stored = _read(self.study, self.path / kind.KIND / f"{file_stem(task)}.json")
        return _restore(kind, stored) if stored else None

    def reusable(
        self, kind: type[Kind], task: TaskName, inputs: object = None, choices: object = None
    ) -> Kind | None:
        """Give it only if it is whole, and came from these inputs by today's method."""
        stored = _read(self.study, self.path / kind.KIND / f"{file_stem(task, choices)}.json")
        if not stored or stored.get("stamp") != _stamp(inputs):
            return None
        result = _restore(kind, stored)
        return result if self.predictions(result) or not result.has_predictions else None

    def records(self) -> list[Result]:
        found: list[Result] = []
        for path in sorted(self.path.glob("*/[!.]*.json")):
            if path.parent.name not in KINDS:
                raise error_at(path, None, "this release lacks that kind of result. Upgrade probe.")
            if stored := _read(self.study, path):
                found.append(_restore(KINDS[path.parent.name], stored))
        return found

    def predictions(self, result: Result) -> Predictions | None:
        stored = _read(self.study, self._predictions_path(result))
        return converter.structure(stored, Predictions) if stored else None

    def derived(
        self, name: str, kind: type[Derived], inputs: object, compute: Callable[[], Derived]
    ) -> Derived:
        """Give what was stored for these inputs, or else compute and store it."""
        path, stamp = self.path / f"{name}.json", _stamp(inputs)
        with suppress(FileNotFoundError, DamagedFileError):
            if (stored := read_json(path, VERSION))["stamp"] == stamp:
                return converter.structure(stored["content"], kind)
        value = compute()
        if self.study.is_writable:
            content = converter.unstructure(value, kind)
            write_json(path, {"version": VERSION, "stamp": stamp, "content": content}, indent=None)
        return value

    def _predictions_path(self, result: Result) -> Path:
        return self.path / result.KIND / "predictions" / f"{result.file_stem}.json"


def shelves(study: StudyFolder) -> list[Shelf]:
    """List the settings that have results, plainest first."""
    settings = dict.fromkeys(Setting(**stored["setting"]) for stored in _everything(study))
    for setting in settings:
        if setting.protocol not in EVERY_PROTOCOL:
            place = Shelf(study, setting).path
            raise error_at(place, None, "this release lacks that protocol. Upgrade probe.")
    return [Shelf(study, setting) for setting in sorted(settings, key=lambda own: own.rank)]


def versions(study: StudyFolder) -> list[str]:
    """Name the releases that computed the stored results."""
    found = ({"probe": s["probe"]} | s.get("libraries", {}) for s in _everything(study))
    return sorted({", ".join(map(" ".join, own.items())) for own in found})


def _everything(study: StudyFolder) -> Iterator[Plain]:
    paths = sorted(study.path.glob("*/*/[!.]*.json"))
    return filter(None, (_read(study, path) for path in paths))


def _read(study: StudyFolder, path: Path) -> Plain | None:
    try:
        return read_json(path, VERSION)
    except FileNotFoundError:
        return None
    except DamagedFileError as error:
        if path not in study.damaged:
            log.warning("%s It is left out until its command is repeated.", error)
        study.damaged.add(path)
        return None


def _restore(kind: type[Kind], stored: Plain) -> Kind:
    plain = kind.from_version_1(stored["result"]) if stored["version"] == 1 else stored["result"]
    return converter.structure(plain, kind)


def _stamp(inputs: object) -> str:
    """Identify the method by its source code, so that no change to it can be forgotten."""
    return digest(repr((source_digest(*_METHOD), library_versions(), inputs)))


@cache
def library_versions() -> dict[str, str]:
    return {"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
