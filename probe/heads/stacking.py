"""Joining the scores of several heads, to ask whether one adds anything to the others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from probe.heads.head import Fitted
from probe.tasks.parts import TEST, VALIDATION
from probe.tasks.task import Task


def stacked_scores(heads: Sequence[Sequence[Fitted]], task: Task) -> np.ndarray:
    """Score the test rows by a logistic regression on the heads' scores, fitted on validation.

    Each of `heads` has one fit for each fold.
    """
    scores = []
    for fold, fitted in zip(task.folds, zip(*heads, strict=True), strict=True):
        unseen = np.column_stack([own.validation_scores(fold) for own in fitted])
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, class_weight="balanced"))
        model.fit(unseen, fold.take(VALIDATION)[1])
        rows = fold.take(TEST)[0]
        scores.append(model.decision_function(np.column_stack([f.scores(rows) for f in fitted])))
    return np.concatenate(scores)
