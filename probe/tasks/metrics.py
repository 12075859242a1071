"""Figures for scores against two classes. A score above zero says yes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Metric:
    name: str
    compute: Callable[[np.ndarray, np.ndarray], float]  # from scores and boolean labels


def accuracy(scores: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean((scores > 0) == y))


def majority(y: np.ndarray) -> float:
    """Give the accuracy of always answering with the commoner label."""
    return float(max(y.mean(), 1 - y.mean()))


def balanced_accuracy(scores: np.ndarray, y: np.ndarray) -> float:
    """Give the mean of the two recalls. With equal classes it is `accuracy`, to the last bit."""
    right = (scores > 0) == y
    n_positive, n_negative = int(y.sum()), int((~y).sum())
    hits = int(right[y].sum()) * n_negative + int(right[~y].sum()) * n_positive
    return hits / (2 * n_positive * n_negative)


def f1(scores: np.ndarray, y: np.ndarray) -> float:
    yes = scores > 0
    return float(2 * (yes & y).sum() / (yes.sum() + y.sum()))


def pairs_won(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Count, for each example, those of the other class that it is ranked rightly against.

    A tie counts half.
    """
    order = np.argsort(scores)
    in_order, is_positive = scores[order], y[order]
    level = np.cumsum(np.append(False, in_order[1:] != in_order[:-1]))  # Ties share one.
    n_positive, n_negative = np.bincount(level, is_positive), np.bincount(level, ~is_positive)
    negatives_below = n_negative.cumsum() - n_negative / 2
    positives_above = n_positive.sum() - n_positive.cumsum() + n_positive / 2
    won = np.empty(len(y))
    won[order] = np.where(is_positive, negatives_below[level], positives_above[level])
    return won


def auc(scores: np.ndarray, y: np.ndarray) -> float:
    return float(pairs_won(scores, y)[y].mean() / (~y).sum())


ACCURACY = Metric("accuracy", accuracy)
BALANCED_ACCURACY = Metric("accuracy", balanced_accuracy)
F1 = Metric("f1", f1)
AUC = Metric("auc", auc)
