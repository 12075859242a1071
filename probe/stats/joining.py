"""Joining several systems' scores, with weights that each fold finds on its validation part."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import softmax

from probe.heads.head import FoldScores
from probe.tasks.parts import VALIDATION
from probe.tasks.task import Task

_WEIGHTS = 0, 1, 2, 4, 8


def joined(systems: Sequence[FoldScores], task: Task) -> FoldScores:
    """Give a weighted sum in standard deviations, which is zero midway between the classes."""
    validation, test = [], []
    for n, fold in enumerate(task.folds):
        y = fold.take(VALIDATION)[1]
        known = np.column_stack([system.validation[n] for system in systems]).astype(np.float64)
        weights = mixture(known, y)
        scores = known @ weights
        middle, scale = (scores[y].mean() + scores[~y].mean()) / 2, scores.std() + 1e-9
        validation.append((scores - middle) / scale)
        unseen = np.column_stack([system.test[n] for system in systems]) @ weights
        test.append((unseen - middle) / scale)
    return FoldScores(validation, test)


def mixture(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Weigh the columns of (n_rows, n_systems): average many mixtures, each by its likelihood.

    A penalised regression would spread weight from a decisive system to useless ones, and one
    without a penalty would follow noise. This stays near equal weights until the rows show better.
    """
    spreads = scores.std(axis=0)
    scales = np.where(spreads > 1e-9, spreads, np.inf)  # A constant score gets no weight.
    standardised = (scores - scores.mean(axis=0)) / scales
    candidates = np.array(list(product(_WEIGHTS, repeat=len(scales)))[1:], dtype=float)
    candidates /= candidates.sum(axis=1, keepdims=True)
    variances = (candidates @ (standardised.T @ standardised / len(y)) * candidates).sum(axis=1)
    covariances = candidates @ ((y - y.mean()) @ standardised) / len(y)
    r = covariances / (y.std() * np.sqrt(np.maximum(variances, 1e-12)))
    log_likelihoods = -len(y) / 2 * np.log1p(-(np.clip(r, 0, 1 - 1e-9) ** 2))
    return softmax(log_likelihoods) @ candidates / scales
