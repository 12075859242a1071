"""The field's usual evaluation: standard parts, every example, and one choice among all classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from probe.lasso.selection import Selection, select_by_loss
from probe.lasso.submatrix import Submatrix
from probe.tasks.metrics import Metric
from probe.tasks.parts import TEST, TRAIN, UNUSED, VALIDATION
from probe.tasks.protocol import Sampling
from probe.tasks.protocols.crossfit import N_FOLDS, fold_of_each_row
from probe.tasks.protocols.paper import Paper
from probe.tasks.task import Fold, Grouping


class MultiClass(Paper):
    name = "multi-class"
    left_out_types = ()
    standardises = equal_classes = separates_texts = True

    def judged_by(self, metric: Metric) -> MultiClass:
        rules = type(self)()
        rules.metric = metric
        return rules

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        """Keep every row that has a part. Even two classes are numbered."""
        assert grouping.parts is not None
        rows = np.concatenate(classes)
        numbers = np.repeat(np.arange(len(classes)), list(map(len, classes)))
        fold = Fold(rows, numbers, grouping.parts[rows])
        fold = fold.keep(np.lexsort((fold.rows, fold.part)))
        return [fold.keep(fold.part != UNUSED)]

    def fit_probe(self, states: Submatrix, y: np.ndarray, is_validation: np.ndarray) -> Selection:
        return select_by_loss(states, y, is_validation, refits=self.cross_fits)

    def _least_sizes(self) -> dict[int, int]:
        return {}  # A rare class may be missing from a part.


class MultiClassCrossfit(MultiClass):
    """The same choice in the folds of `crossfit`. A class may be missing from a fold."""

    name, cross_fits = "crossfit", True

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        fold_of, folds = fold_of_each_row(grouping, sampling), []
        for tested in range(N_FOLDS):
            roles = fold_of == UNUSED, fold_of == tested, fold_of == (tested + 1) % N_FOLDS
            parts = np.select(roles, [UNUSED, TEST, VALIDATION], TRAIN)
            folds += super().divide(classes, replace(grouping, parts=parts), sampling)
        return folds
