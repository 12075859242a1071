"""A system is whatever scores a task's examples. Its fit is stored once, for every command."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from probe.heads.head import FoldScores
from probe.heads.lasso import FittedProbe, LassoHead, MeanProbe, mean_probe
from probe.lasso.selection import Selection
from probe.lasso.solver import Fit
from probe.parallel import parallel_map
from probe.results.cache import users_code_digest
from probe.study.study import Study
from probe.tasks.task import Task

Stored = TypeVar("Stored", bound=FoldScores)


class System(ABC, Generic[Stored]):
    name: str
    stored_as: type[Stored]

    def __init__(self, study: Study) -> None:
        self.study = study

    @abstractmethod
    def inputs(self) -> object:
        """Give what its scores depend on, besides the task and the code."""

    @abstractmethod
    def fitter(self, tasks: Sequence[Task]) -> Callable[[Task], Stored]:
        """Compute its features for some tasks, and give the function that fits one of them."""

    def why_not(self, task: Task) -> str:
        """Say what it lacks, if it cannot apply to a task."""
        return ""

    def reading_seconds(self, tasks: Sequence[Task]) -> float | None:
        """Estimate how long a model has to read for it, if that is known and not nothing."""
        return None

    @property
    def n_features(self) -> int | None:
        """Give its rough cost in time and memory, or None if only one fit may run at a time."""
        return self.study.n_neurons

    @property
    def bytes_per_fit(self) -> int | None:
        """Allow for one copy of the features in float32, such as a rotated one."""
        return self.n_features and 4 * self.n_features * len(self.study.dataset.corpus)

    def fit(self, task: Task) -> Stored:
        return self.fit_all([task])[task]

    def fit_all(self, tasks: Sequence[Task]) -> dict[Task, Stored]:
        """Give the scores by fold. Only what is not stored is fitted, the largest task first."""
        by_size = sorted(tasks, key=lambda task: -len(task.folds[0].rows))
        keys, n_bytes = {task: self.key(task) for task in by_size}, self.bytes_per_fit
        fits = self.study.cache.complete(self.stored_as, keys, self.fitter, self.name, n_bytes)
        return {task: fits[task] for task in tasks}

    def is_stored(self, task: Task, *, in_any_case: bool = False) -> bool:
        return bool(self.study.cache.find(self.stored_as, self.key(task), in_any_case=in_any_case))

    def key(self, task: Task) -> object:
        return self._identity, task.digest

    @cached_property
    def _identity(self) -> object:
        return self.name, self.inputs(), users_code_digest(type(self))


@dataclass(frozen=True, eq=False, kw_only=True)
class ProbeFit(FoldScores):
    """Of more than two classes, only the scores are kept."""

    precision: str  # of the states
    probes: list[Fit]  # by fold
    notes: list[str]
    mean: MeanProbe | None

    @property
    def n_active(self) -> list[int]:
        return [len(probe.neurons) for probe in self.probes]

    def on(self, X: np.ndarray) -> list[FittedProbe]:
        """Give each fold's probe, to score rows of `X` with."""
        return [
            FittedProbe(X, Selection(*one))
            for one in zip(self.probes, self.validation, strict=True)
        ]


class Probe(System[ProbeFit]):
    """The lasso on the study's states, at the setting's read-out."""

    name, stored_as = "lasso", ProbeFit

    def __init__(self, study: Study, rows: Sequence[int] | None = None) -> None:
        """The states are read for some `rows`, or else for the study's splits."""
        super().__init__(study)
        self._rows = rows

    @property
    def head(self) -> LassoHead:
        return LassoHead(self._states[0], self.study.protocol)

    def inputs(self) -> object:
        texts = self.study.dataset.excerpts_digest(self.study.setting.span)
        return model_inputs(self.study), texts, lasso_inputs(self.study)

    def fitter(self, tasks: Sequence[Task]) -> Callable[[Task], ProbeFit]:
        head, precision = self.head, self._states[1]

        def fit(task: Task) -> ProbeFit:
            fitted = parallel_map(head.fit, task.folds)
            probes = [probe for probe in fitted if isinstance(probe, FittedProbe)]
            return ProbeFit(
                **vars(FoldScores.of(fitted, task)),
                precision=precision,
                probes=[probe.selection.fit for probe in probes],
                notes=[probe.selection.note for probe in probes],
                mean=mean_probe(probes, task, head.protocol) if probes else None,
            )

        return fit

    @cached_property
    def _states(self) -> tuple[np.ndarray, str]:
        return self.study.states(self._rows)


def model_inputs(study: Study) -> object:
    """Identify how a text becomes a vector."""
    model, setting = study.folder.model, study.setting
    rows = setting.rows_digest if model.features else ""  # Equal texts may have other features.
    return model.fingerprint, rows, setting.state, setting.pool, setting.precision


def lasso_inputs(study: Study) -> object:
    """Identify how a probe is fitted and scored."""
    protocol = study.protocol
    return protocol.name, protocol.cross_fits, users_code_digest(type(protocol))


def example_rows(tasks: Sequence[Task]) -> list[int]:
    return sorted({row for task in tasks for fold in task.folds for row in fold.rows.tolist()})
