"""A hold-out of whole documents, with standardised features and a cautious C."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from probe.lasso.selection import Selection, select_on_grid
from probe.lasso.solver import Solver, equal_class_weights
from probe.lasso.submatrix import Submatrix
from probe.tasks.metrics import BALANCED_ACCURACY
from probe.tasks.parts import partition_groups
from probe.tasks.protocol import Protocol, Sampling, train_and_validation
from probe.tasks.sampling import hold_out
from probe.tasks.task import Fold, Grouping


class Strict(Protocol):
    name = "strict"
    metric = BALANCED_ACCURACY
    standardises = equal_classes = separates_texts = True
    n_evidence_draws = 5

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        parts = grouping.parts
        if parts is None:
            parts = partition_groups(grouping.documents, sampling.seed, sampling.draw)
            parts = grouping.without_strays(parts)
        return [hold_out(classes, sampling.rng, parts, sampling.balance)]

    def fit_probe(self, states: Submatrix, y: np.ndarray, is_validation: np.ndarray) -> Selection:
        train, validation = train_and_validation(states, y, is_validation)
        solver = Solver(*train, standardise=True, row_weights=equal_class_weights(train[1]))
        return select_on_grid(solver, validation, self.metric.compute, n_errors=1)
