"""How a sweep scores its cells: one sense by AUC, or a choice among classes by macro-F1."""

from __future__ import annotations

from typing import Any

import numpy as np

from probe.heads.fold_scores import FoldScores
from probe.stats.intervals import DocumentBootstrap
from probe.stats.testing import evaluate, lead, paired
from probe.study.multi_class import MultiClassProblem
from probe.tasks.metrics import auc
from probe.tasks.parts import VALIDATION
from probe.tasks.task import Task

Fields = dict[str, Any]  # of a record


class OfOneSense:
    """An outcome is the test rows' scores. All figures come from the same resamples."""

    def __init__(self, task: Task, seed: int) -> None:
        self._task, self._bootstrap = task, DocumentBootstrap.of(task, seed)

    def validation(self, fit: FoldScores) -> list[float]:
        """A fold's figure owes nothing to that fold's test part."""
        labels = (fold.take(VALIDATION)[1] for fold in self._task.folds)
        return list(map(auc, fit.validation, labels))

    def outcome(self, fit: FoldScores) -> np.ndarray:
        return fit.on_test

    def figures(self, outcome: np.ndarray) -> Fields:
        return evaluate(self._bootstrap, outcome)._asdict()

    def lead(self, first: np.ndarray, second: np.ndarray, n_tasks: int, either_way: bool) -> Fields:
        test = lead(self._bootstrap, first, second, n_tasks, either_way=either_way)
        return {"auc": test.difference, "p": test.p, "p_corrected": test.p_corrected}


class OfClasses:
    """An outcome is the test rows' classes."""

    def __init__(self, problem: MultiClassProblem) -> None:
        self._scorer = problem.scorer
        self.validation, self.outcome = problem.validation, problem.choices

    def figures(self, outcome: np.ndarray) -> Fields:
        scores = self._scorer.scores(outcome)
        return {"accuracy": scores.accuracy, "auc": None, "macro_f1": scores.macro_f1}

    def lead(self, first: np.ndarray, second: np.ndarray, n_tasks: int, either_way: bool) -> Fields:
        resampled = self._scorer.macro_f1s(first), self._scorer.macro_f1s(second)
        test = paired(self._scorer.bootstrap, *resampled, n_tasks, either_way=either_way)
        return {
            "auc": None,
            "macro_f1": test.difference,
            "p": test.p,
            "p_corrected": test.p_corrected,
        }


Judge = OfOneSense | OfClasses
