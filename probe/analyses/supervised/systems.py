"""A supervised head as a system, and the files that a user gives it."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from os import fspath
from pathlib import Path

import numpy as np

from probe.devices import choose_device
from probe.errors import ProbeError, check_choice
from probe.files import digest, expanded, file_digest, pinned, write_if_changed
from probe.heads.head import Details, Fitted, FoldScores, Head
from probe.heads.materials import Materials, warn_of_other_scripts
from probe.heads.supervised import HEADS, LASSO
from probe.heads.vectors import SAMPLE
from probe.options.commands import OPTIONS, Options
from probe.options.table import Resources
from probe.results.cache import users_code_digest
from probe.results.storage import file_stem
from probe.study.study import Study
from probe.study.systems import System, example_rows
from probe.tasks.classes import Chooser
from probe.tasks.parts import TEST, VALIDATION
from probe.tasks.task import Task

log = logging.getLogger(__name__)

_FILES = "memory", "embeddings", "lexicon", "clusters", "parses"


@dataclass(frozen=True, eq=False, kw_only=True)
class SupervisedFit(FoldScores):
    """Under cross-fitting, the details and the saved model are the first fold's."""

    details: Details
    files: dict[str, str]  # the saved model, if the head has a format for one


@dataclass(frozen=True, eq=False)
class Classes:
    """What a saved model needs in order to choose among several."""

    labels: list[str]
    chooser: Chooser


class Supervised(System[SupervisedFit]):
    stored_as, n_features = SupervisedFit, None  # The networks share torch's random state.

    def __init__(
        self,
        study: Study,
        name: str,
        materials: Callable[[], Materials],
        folder: Path,
        classes: Classes | None,
    ) -> None:
        super().__init__(study)
        self._kind, self.name = HEADS[name], HEADS[name].name
        self._materials, self._folder, self._classes = materials, folder, classes

    @cached_property
    def head(self) -> Head:
        return self._kind(self._materials())

    def inputs(self) -> object:
        corpus, protocol = self.study.dataset.corpus, self.study.protocol
        resources = resources_of(self.study.options)
        given = [(getattr(resources, n), _digests(resources, n)) for n in self._kind.options]
        texts = corpus.fingerprint, digest(ascii([relation.spans for relation in corpus]))
        rules = protocol.metric.name, protocol.equal_classes, protocol.cross_fits
        code = users_code_digest(self._kind)
        labels = self._classes and self._classes.labels
        return texts, given, rules, self.study.setting.seed, labels, code

    def key(self, task: Task) -> object:
        return super().key(task), task.name.sense  # which the saved model names

    def fitter(self, tasks: Sequence[Task]) -> Callable[[Task], SupervisedFit]:
        return self._fit

    def saved_model(self, task: Task) -> str:
        """Name the model's file beside the results. It is copied there, if trained elsewhere."""
        for file in self.fit(task).files:
            source = self.study.folder.run / file
            if self.study.folder.is_writable:
                write_if_changed(self._model_path(task), source.read_bytes())
            return self._model_path(task).name
        return ""

    def _fit(self, task: Task) -> SupervisedFit:
        validation, test, details, files = [], [], Details(), {}
        for fold in task.folds:
            fitted = self.head.fit(fold)
            validation.append(fitted.validation_scores(fold))
            if self.study.protocol.cross_fits:  # The probe learns from validation too.
                fitted = self.head.refit(fold.with_validation_in_train(), fitted)
            test.append(fitted.scores(fold.take(TEST)[0]))
            if fold is task.folds[0]:
                files = self._save(fitted, task, validation[0])
                if not self._classes:
                    fitted.add_details(details, fold)
        hold_out = None if task.is_cross_fitted else fitted.scores(fold.rows)
        return SupervisedFit(validation, test, hold_out, details=details, files=files)

    def _save(self, fitted: Fitted, task: Task, validation: np.ndarray) -> dict[str, str]:
        """`validation` has the first fold's scores from before it learned those rows."""
        folder, path, fold = self.study.folder, self._model_path(task), task.folds[0]
        labels, offsets = [task.name.sense], [0.0, 0.0]
        if self._classes:
            labels = self._classes.labels
            offsets = self._classes.chooser.best(validation, fold.take(VALIDATION)[1])[1].tolist()
        if folder.is_writable and fitted.save(path, labels, offsets):
            return {path.relative_to(folder.run).as_posix(): file_digest(path)}
        return {}

    def _model_path(self, task: Task) -> Path:
        suffix = "" if self.name == "SeMDER" else f"_{self.name.casefold()}"
        return self._folder / f"{file_stem(task.name)}{suffix}.safetensors"


def supervised_systems(
    study: Study,
    names: Sequence[str],
    tasks: Sequence[Task],
    kind: str,
    classes: Classes | None = None,
) -> dict[str, Supervised]:
    """Give those that are not the lasso. A fault in a user's file shows before any is trained."""

    @cache
    def materials() -> Materials:
        device, resources = choose_device(study.options.device), resources_of(study.options)
        how = resources, study.protocol, study.setting.seed, device
        return Materials(study.dataset.corpus, example_rows(tasks), *how)

    folder, names = study.store.path / kind, [name for name in names if name != LASSO]
    if names:
        warn_of_other_scripts(study.dataset.corpus)
    systems = {name: Supervised(study, name, materials, folder, classes) for name in names}
    for system in systems.values():
        if not all(map(system.is_stored, tasks)):
            assert system.head
    return systems


def choose_systems(asked: Sequence[str], options: Options) -> list[str]:
    """Put names in order, and refuse an option that none of those systems reads."""
    known, names = [LASSO, *HEADS], {str(name).strip().casefold() for name in asked}
    for name in names:
        check_choice("system", name, known)
    for option in (*_FILES, "attention_size"):
        readers = [name for name, head in HEADS.items() if option in head.options]
        if names.isdisjoint(readers) and getattr(options, option) != OPTIONS[option].default:
            fault = f"{OPTIONS[option].flag} is for {' or '.join(readers)}"
            raise ProbeError(f"{fault}. Add that --system, or drop it.")
    if "semder" in names and not options.memory:
        log.info("No --memory: training one on the train part. The paper's is like word2vec.")
    return [name for name in known if name in names]


def resources_of(options: Options) -> Resources:
    """Pin the paths, so that they hold from any folder."""
    resources = options.section(Resources)
    paths = {role: _sources(resources, role) for role in _FILES}
    firsts: dict = {role: paths[role][0] for role in paths if paths[role] and role != "parses"}
    return replace(resources, **firsts, parses=tuple(paths["parses"]))


def variant(resources: Resources, first_words: str) -> str:
    """Name the departures from the defaults, so that their results are kept apart."""
    size, words = resources.attention_size, [first_words]
    if size != OPTIONS["attention_size"].default:
        words.append(f"attention size {size}")
    words += [f"{role} {_identify(s)}" for role in _FILES for s in _sources(resources, role)]
    return ", ".join(filter(None, words))


def _sources(resources: Resources, role: str) -> list[str]:
    given = getattr(resources, role) if role in _FILES else None
    sources = given if isinstance(given, tuple) else [given]
    return [pinned(fspath(source), [SAMPLE.name]) for source in sources if source]


def _digests(resources: Resources, role: str) -> list[str]:
    """Hash a user's files whole. The downloaded vectors are checked when they are fetched."""
    return [file_digest(Path(source)) for source in _sources(resources, role)]


def _identify(source: str) -> str:
    """Tell files of one name apart, by their size and first megabyte."""
    if source == SAMPLE.name:
        return SAMPLE.name
    path = expanded(source)
    with path.open("rb") as file:
        mark = zlib.crc32(b"%d" % path.stat().st_size + file.read(1 << 20))
    return f"{path.name[:20]} {mark >> 16:04x}"
