"""Probes on a few neurons, chosen within one fold, beside as many rotated directions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from probe.lasso.selection import select_by_loss
from probe.lasso.solver import moments
from probe.stats.standardised import StandardisedFold, rough_solver
from probe.tasks.metrics import balanced_accuracy

FEW = 8
KEPT_BY_LEAST_K = 0.9
_LIGHT_C = 1.0  # It only keeps the weights finite.

Chooser = Callable[[np.ndarray, np.ndarray, int], np.ndarray]  # k columns, from rows and labels


class Point(NamedTuple):
    """A probe on some of the columns."""

    neurons: np.ndarray
    test_scores: np.ndarray
    validation: float = math.nan  # its balanced accuracy there, before any refit
    C: float = _LIGHT_C


def forward_selection(X: np.ndarray, y: np.ndarray, k: int) -> np.ndarray:
    """Order `k` columns, each the one that most lowers the least-squares error.

    Unlike the order of a lasso path, this passes over near-copies of what is already chosen.
    """
    means, scales = moments(X)
    covariance = ((y - y.mean()).astype(X.dtype) @ X).astype(np.float64)
    variance = len(X) * scales**2
    least_variance = 1e-4 * variance  # What is left of a mere copy is rounding.
    basis = np.zeros((k, X.shape[1]))
    chosen: list[int] = []
    for step in range(k):
        is_new = variance > least_variance
        gain = np.where(is_new, covariance**2 / np.maximum(variance, 1e-12), 0)
        gain[chosen] = -1
        chosen.append(best := int(gain.argmax()))
        if not is_new[best] or step == k - 1:
            continue
        products, root = (X[:, best] - means[best]).astype(X.dtype) @ X, np.sqrt(variance[best])
        basis[step] = (products - basis[:step, best] @ basis[:step]) / root
        covariance -= basis[step] * covariance[best] / root
        variance -= basis[step] ** 2
    return np.array(chosen)


def curve(
    fold: StandardisedFold,
    ks: Sequence[int],
    choose: Chooser = forward_selection,
    *,
    refits: bool = False,
    validates: bool = False,
) -> list[Point]:
    """Fit on the first k neurons that are chosen, for each k.

    If it `refits`, they are chosen and fitted again with validation in train. A few neurons then
    need no first fit, unless it `validates` them.
    """
    first_ks = [k for k in ks if k > FEW or validates or not refits]
    order = choose(*fold.train, max(first_ks)) if first_ks else np.empty(0)
    first = {k: _fit_on_train(fold, order[:k]) for k in first_ks}
    if not refits:
        return list(first.values())
    order = choose(*fold.seen, max(ks))
    return [_refit(fold, order[:k], first.get(k)) for k in ks]


def in_order(neurons: np.ndarray) -> Chooser:
    return lambda X, y, k: neurons[:k]


def _fit_on_train(fold: StandardisedFold, neurons: np.ndarray) -> Point:
    """Many neurons would overfit, so validation chooses their C."""
    few = fold.restricted(neurons)
    if len(neurons) <= FEW:
        fit = rough_solver(*few.train, standardise=True).fit(_LIGHT_C, at_once=True)
    else:
        is_validation = np.arange(few.n_seen) >= len(few.train_groups)
        fit = select_by_loss(*few.seen, is_validation, refits=False).fit
    on_validation = balanced_accuracy(fit.scores(few.validation[0]), few.validation[1])
    return Point(neurons, fit.scores(few.test[0]), on_validation, fit.C)


def _refit(fold: StandardisedFold, neurons: np.ndarray, first: Point | None) -> Point:
    few = fold.restricted(neurons)
    C = first.C if first else _LIGHT_C
    fit = rough_solver(*few.seen, standardise=True).fit(C, at_once=True)
    return Point(neurons, fit.scores(few.test[0]), first.validation if first else math.nan)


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
