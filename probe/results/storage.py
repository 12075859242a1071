"""A study's results on disk, in one folder for each setting.

SETTING/KIND/TASK.json               the rows that one command gave for one task
SETTING/KIND/predictions/TASK.json   its examples and their scores
"""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from probe import __version__
from probe.corpora.labels import PARTS, sense_order
from probe.corpora.relation import Corpus
from probe.files import DamagedFileError, digest, file_digest, read_json, unique_slug, write_json
from probe.heads.head import FoldScores
from probe.options.setting import Setting
from probe.results import paths
from probe.results.cache import library_versions
from probe.results.folder import NO_MODEL, StudyFolder
from probe.results.migrate import VERSION, guess_relative_paths, migrate
from probe.results.rows import Cells, Row, Rows
from probe.tasks.parts import TEST
from probe.tasks.task import Task, TaskName

log = logging.getLogger(__name__)

ORDER_FILE, ORDER_VERSION = "latest.json", 1
PREDICTION_COLUMNS = "system", "row", "doc", "part", "fold", "label", "score"
_INFINITE = {"infinite": True}  # JSON has no number for a count past the end of its curve.


@dataclass(frozen=True)
class Predictions:
    """One entry for each example, in the order of the corpus. A row drawn twice has two."""

    row: list[int]  # in the corpus, or for the test part in the test corpus if there is one
    doc: list[str]
    part: list[str]  # Cross-fitting tests every example.
    fold: list[int] | None  # that tested it, if the protocol cross-fits
    label: list[bool]
    scores: dict[str, list[float]]  # by system; above zero says yes

    @classmethod
    def of(cls, corpus: Corpus, task: Task, systems: Mapping[str, FoldScores]) -> Predictions:
        folds = task.folds
        has_every_part = all(fit.hold_out is not None for fit in systems.values())
        if not has_every_part:
            folds = tuple(fold.keep(fold.part == TEST) for fold in folds)
        order = np.argsort(np.concatenate([fold.rows for fold in folds]), kind="stable")

        def joined(by_fold: Sequence[Any]) -> np.ndarray:
            return np.concatenate(by_fold)[order]

        rows = joined([fold.rows for fold in folds])
        parts = joined([fold.part for fold in folds])
        numbers = joined([np.full(len(fold.rows), n) for n, fold in enumerate(folds)])
        in_whole = np.array([corpus.row_in_whole(row) for row in rows])
        return cls(
            row=np.where(parts == TEST, in_whole - task.first_test_row, in_whole).tolist(),
            doc=[corpus[row].doc for row in rows],
            part=[PARTS[part] for part in parts],
            fold=numbers.tolist() if task.is_cross_fitted else None,
            label=joined([fold.y for fold in folds]).tolist(),
            scores={
                name: joined([fit.hold_out] if has_every_part else fit.test).tolist()
                for name, fit in systems.items()
            },
        )

    def lines(self, system: str) -> Iterator[tuple[object, ...]]:
        """Yield one system's values of `PREDICTION_COLUMNS` for each example."""
        folds: Sequence[int | None] = self.fold or [None] * len(self.row)
        columns = self.row, self.doc, self.part, folds, self.label, self.scores[system]
        return zip([system] * len(self.row), *columns, strict=True)


@dataclass(frozen=True)
class ResultStore:
    """The results of one study under one setting. A read-only study stores nothing."""

    folder: StudyFolder
    setting: Setting

    @property
    def path(self) -> Path:
        return self.folder.path / self.setting.slug

    def save(
        self,
        kind: str,
        rows: Sequence[Row],
        predictions: Predictions | None = None,
        *,
        choices: object = None,
    ) -> None:
        """Replace one task's rows of a kind. Those with other `choices` are kept beside them."""
        if not self.folder.is_writable:
            return
        path = self._file(kind, rows[0].task, choices)
        if predictions:  # first, so that a result is never there without them
            content = {"version": VERSION} | vars(predictions)
            write_json(_predictions_of(path), content, indent=None)
        tables: dict[str, list[Cells]] = {}
        for row in rows:
            cells = {name: _INFINITE if cell == math.inf else cell for name, cell in row.items()}
            tables.setdefault(row.table, []).append(cells)
        files = paths.paths_in([self.setting.test_corpus, *map(_path_cells, rows)])
        content = {
            "version": VERSION,
            "probe": __version__,
            "libraries": library_versions(with_hub=self.folder.model.source.startswith("hf:")),
            "model": self.folder.model.name,
            "corpus": self.folder.corpus.title,
            "setting": asdict(self.setting),
            "relative_paths": paths.relative_paths(files, self.folder.run),
            "tables": tables,
        }
        write_json(path, content)

    def find(self, kind: str, task: TaskName, choices: object = None) -> Rows:
        """Give a task's stored rows of a kind, whichever release computed them."""
        return self._read(self._file(kind, task, choices))

    def kinds(self) -> list[str]:
        return list(dict.fromkeys(path.parent.name for path in self._files()))

    def rows(self, kind: str = "*") -> Rows:
        """Give what is stored, except rows that rest on a file which has changed since."""
        every = (row for path in self._files(kind) for row in self._read(path))
        return Rows(filter(_is_up_to_date, every))

    def changed_files(self, kind: str) -> list[str]:
        """Name the files for whose sake `rows` leaves something out."""
        every = (row for path in self._files(kind) for row in self._read(path))
        return sorted({row["source"] for row in every if not _is_up_to_date(row)})

    def prediction_lines(self) -> Iterator[tuple[Any, ...]]:
        """Yield a task and `PREDICTION_COLUMNS`. A probe that several kinds share comes once."""
        by_task: dict[TaskName, dict[str, Predictions]] = {}
        for path in self._files():
            stored = _read_stored(self.folder, _predictions_of(path))
            rows = self._read(path) if stored else ()
            if stored and rows:
                predictions = Predictions(*(stored[field.name] for field in fields(Predictions)))
                for system in predictions.scores:
                    by_task.setdefault(rows[0].task, {}).setdefault(system, predictions)
        for task in sorted(by_task, key=task_order):
            for system, predictions in by_task[task].items():
                yield from ((*task, *line) for line in predictions.lines(system))

    def _file(self, kind: str, task: TaskName, choices: object) -> Path:
        return self.path / kind / f"{file_stem(task, choices)}.json"

    def _files(self, kind: str = "*") -> list[Path]:
        return sorted(self.path.glob(f"{kind}/[!.]*.json"))

    def _read(self, path: Path) -> Rows:
        stored = _read_stored(self.folder, path)
        if not stored:
            return Rows()
        if stored["version"] < VERSION:
            rows = migrate(path.parent.name, stored["result"])
        else:
            rows = [
                Row(table, {name: math.inf if c == _INFINITE else c for name, c in cells.items()})
                for table, of_table in stored["tables"].items()
                for cells in of_table
            ]
        return Rows(
            Row(row.table, row.cells | _located(_path_cells(row), stored, self.folder))
            for row in rows
        )


def file_stem(task: TaskName, choices: object = None) -> str:
    suffix = "" if choices is None else f"_{digest(repr(choices), 8)}"
    return f"{unique_slug(task.sense)}_{task.split}{suffix}"


def stores(folder: StudyFolder) -> list[ResultStore]:
    """List the settings that have results, each protocol's plainest first."""
    settings = dict.fromkeys(_setting_of(stored, folder) for stored in _everything(folder))
    in_order = sorted(settings, key=lambda setting: (setting.protocol, len(setting.non_defaults)))
    return [ResultStore(folder, setting) for setting in in_order]


def sweeps(folder: StudyFolder) -> list[ResultStore]:
    folder = replace(folder, model=NO_MODEL)
    recorded = _read_stored(folder, folder.path / ORDER_FILE, ORDER_VERSION) or {"settings": []}
    places = {name: place for place, name in enumerate(recorded["settings"])}

    def age(store: ResultStore) -> tuple[int, int]:
        """Those whose order was not recorded go by their times of change."""
        return places.get(store.path.name, len(places)), -(store.path / "sweep").stat().st_mtime_ns

    return sorted((store for store in stores(folder) if "sweep" in store.kinds()), key=age)


def mark_latest_sweep(store: ResultStore) -> None:
    with store.folder.locked():
        order = dict.fromkeys(sweep.setting.slug for sweep in [store, *sweeps(store.folder)])
        content = {"version": ORDER_VERSION, "settings": list(order)}
        write_json(store.folder.path / ORDER_FILE, content)


def versions(folder: StudyFolder) -> list[str]:
    """Name the releases that computed the stored results."""
    used = ({"probe": s["probe"]} | s.get("libraries", {}) for s in _everything(folder))
    return sorted({", ".join(map(" ".join, releases.items())) for releases in used})


def task_order(task: TaskName) -> tuple[tuple[int, str], str]:
    """Sort as the thesis's tables do."""
    return sense_order(task.sense), task.split


def _setting_of(stored: Cells, folder: StudyFolder) -> Setting:
    setting = Setting(**stored["setting"])
    test_corpus = _located(setting.test_corpus, stored, folder)
    return replace(setting, where=tuple(setting.where), test_corpus=test_corpus)


def _path_cells(row: Row) -> Cells:
    return {name: row.cells[name] for name in paths.PATH_CELLS if name in row.cells}


def _located(content: Any, stored: Cells, folder: StudyFolder) -> Any:
    """Give some content of a stored result, with its files where they are today."""
    files = list(paths.paths_in(content))
    if not files:
        return content
    relative = stored.get("relative_paths") or guess_relative_paths(files, folder.run)
    for file in files:
        if paths.has_stayed(file, relative, folder.run) and Path(file) not in folder.reported:
            paths.say_it_stayed(file, folder.run)
            folder.reported.add(Path(file))
    return paths.with_paths(content, partial(paths.locate, relative=relative, run=folder.run))


def _is_up_to_date(row: Row) -> bool:
    """A file that is gone cannot contradict a row."""
    if not row.get("source_digest"):
        return True
    if file_digest(Path(row["source"])) in ("", row["source_digest"]):
        return True
    message = "%s has changed, so its rows of %s are out of date. Repeat their command."
    log.warning(message, row["source"], row.table)
    return False


def _predictions_of(result_file: Path) -> Path:
    return result_file.parent / "predictions" / result_file.name


def _read_stored(folder: StudyFolder, path: Path, newest: int = VERSION) -> Cells | None:
    try:
        return read_json(path, newest)
    except FileNotFoundError:
        return None
    except DamagedFileError as error:
        if path not in folder.reported:
            log.warning("%s It is left out until its command is repeated.", error)
        folder.reported.add(path)
        return None


def _everything(folder: StudyFolder) -> Iterator[Cells]:
    files = sorted(folder.path.glob("*/*/[!.]*.json"))
    return filter(None, (_read_stored(folder, file) for file in files))
