"""Probes on a few neurons, chosen within one fold, beside as many rotated directions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from probe.lasso.selection import select_by_loss
from probe.stats.standardised import StandardisedFold, rough_solver
from probe.tasks.metrics import balanced_accuracy

FEW = 8
KEPT_BY_LEAST_K = 0.9
_LIGHT_C = 1.0  # It only keeps the weights finite.


class Point(NamedTuple):
    """A probe on some of the columns."""

    neurons: np.ndarray
    validation: float  # its balanced accuracy there
    test_scores: np.ndarray
    C: float


def forward_selection(X: np.ndarray, y: np.ndarray, k: int) -> np.ndarray:
    """Order `k` standardised columns, each the one that most lowers the least-squares error.

    Unlike the order of a lasso path, this passes over near-copies of what is already chosen.
    """
    covariance = (X.T @ (y - y.mean()).astype(X.dtype)).astype(np.float64)
    variance = np.einsum("ij,ij->j", X, X, dtype=np.float64)
    basis, chosen = np.zeros((k, X.shape[1])), []
    is_free = np.ones(X.shape[1], dtype=bool)
    for step in range(k):
        is_new = variance > 1e-4 * len(X)  # What is left of a mere copy is rounding.
        gain = np.where(is_new, covariance**2 / np.maximum(variance, 1e-12), 0)
        best = int(np.where(is_free, gain, -1).argmax())
        chosen.append(best)
        is_free[best] = False
        if is_new[best]:
            root = np.sqrt(variance[best])
            basis[step] = (X.T @ X[:, best].copy() - basis[:step].T @ basis[:step, best]) / root
            covariance -= basis[step] * covariance[best] / root
            variance -= basis[step] ** 2
    return np.array(chosen)


def fit_on(fold: StandardisedFold, neurons: np.ndarray, C: float | None = None) -> Point:
    """Fit on some neurons alone. Many would overfit, so validation chooses their C."""
    few = fold.restricted(neurons)
    if C or len(neurons) <= FEW:
        fit = rough_solver(*few.train).fit(C or _LIGHT_C)
    else:
        X, y = map(np.concatenate, zip(few.train, few.validation, strict=True))
        fit = select_by_loss(X, y, np.arange(len(y)) >= len(few.train[1]), refits=False).fit
    on_validation = balanced_accuracy(fit.scores(few.validation[0]), few.validation[1])
    return Point(neurons, on_validation, fit.scores(few.test[0]), fit.C)


def curve(fold: StandardisedFold, ks: Sequence[int]) -> list[Point]:
    """Fit on the first k neurons that forward selection takes, for each k."""
    order = forward_selection(*fold.train, max(ks))
    return [fit_on(fold, order[:k]) for k in ks]


def refitted(final: StandardisedFold, points: Sequence[Point]) -> list[Point]:
    """Choose and fit again with validation in train. What was measured on it stays."""
    order = forward_selection(*final.train, len(points[-1].neurons))
    return [
        fit_on(final, order[: len(point.neurons)], point.C)._replace(validation=point.validation)
        for point in points
    ]


def sizes_of_few(n_neurons: int) -> list[int]:
    return powers_of_two(min(FEW, max(1, n_neurons // 4)))


def choose_few(points: Sequence[Point]) -> int:
    """Find the first point that does nearly as well on validation as the best of them."""
    figures = [point.validation for point in points]
    return first_enough(figures, max(figures)) or 0


def first_enough(accuracies: Sequence[float], reference: float) -> int | None:
    """Find the first accuracy that keeps nearly all that `reference` has above chance."""
    needed = 0.5 + KEPT_BY_LEAST_K * (reference - 0.5)
    enough = (n for n, accuracy in enumerate(accuracies) if accuracy >= needed)
    return next(enough, None) if reference > 0.5 else None


def powers_of_two(limit: int) -> list[int]:
    return [2**power for power in range(limit.bit_length())]
