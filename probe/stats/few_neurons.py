"""Probes on a few neurons, chosen within one fold, beside as many rotated directions."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from probe.lasso.selection import select_by_loss
from probe.lasso.solver import Fit
from probe.lasso.submatrix import Submatrix
from probe.parallel import spread
from probe.stats.forward_selection import forward_selection
from probe.stats.standardised import rough_solver
from probe.tasks.metrics import balanced_accuracy
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.task import Fold

FEW = 8
KEPT_BY_LEAST_K = 0.9
_LIGHT_C = 1.0  # It only keeps the weights finite.


class Point(NamedTuple):
    """A probe on some of the columns."""

    neurons: np.ndarray
    test_scores: np.ndarray
    validation: float = math.nan  # its balanced accuracy there, before any refit
    C: float = _LIGHT_C


def curves(
    X: np.ndarray, folds: Sequence[Fold], ks: Sequence[int], *, refits: bool, validates: bool
) -> list[list[Point]]:
    """Fit on the first k neurons that are chosen, for each k. The folds differ only in labels.

    If it `refits`, they are chosen and fitted again with validation in train. A few neurons then
    need no first fit, unless it `validates` them.
    """
    seen = [fold.keep(np.lexsort((fold.rows, fold.part))) for fold in folds]
    n_train, n_seen = np.searchsorted(seen[0].part, [VALIDATION, TEST]).tolist()
    first_ks = [k for k in ks if k > FEW or validates or not refits]
    sizes = [n_train] * bool(first_ks) + [n_seen] * refits
    states = Submatrix(X, seen[0].rows[: sizes[-1]])
    labels = np.array([fold.y[: sizes[-1]] for fold in seen])
    orders = forward_selection(states, labels, sizes, max(ks))

    def curve(fold: Fold, on_train: np.ndarray, on_seen: np.ndarray) -> list[Point]:
        first = _Columns(X, fold, on_train).fit_on_train(first_ks) if first_ks else {}
        return _Columns(X, fold, on_seen).refit(ks, first) if refits else list(first.values())

    return spread(curve, folds, orders[0], orders[-1])


def curves_in_order(
    X: np.ndarray, folds: Sequence[Fold], ks: Sequence[int], order: np.ndarray, *, refits: bool
) -> list[list[Point]]:
    """Do likewise for neurons in a given order, in any folds. Their numbers are not kept."""
    few, lines = X.take(order[: max(ks)], axis=1), []
    for fold in folds:
        columns = _Columns(few, fold, np.arange(max(ks)))
        first = columns.fit_on_train([k for k in ks if k > FEW or not refits])
        lines.append(columns.refit(ks, first) if refits else list(first.values()))
    return lines


class _Columns:
    """A fold's rows of some neurons, copied so that many fits find them in the cache."""

    def __init__(self, X: np.ndarray, fold: Fold, neurons: np.ndarray) -> None:
        is_narrow = np.array_equal(neurons, np.arange(X.shape[1]))
        self._X, self._neurons = (
            X[fold.rows] if is_narrow else X[np.ix_(fold.rows, neurons)],
            neurons,
        )
        self._fold, states = fold, Submatrix(self._X)
        self._train, self._seen = map(states.take, (fold.part == TRAIN, fold.part != TEST))

    def fit_on_train(self, ks: Sequence[int]) -> dict[int, Point]:
        """Many neurons would overfit, so validation chooses their C."""
        y, part, points = self._fold.y, self._fold.part, {}
        for k in ks:
            if k <= FEW:
                solver = rough_solver(self._train.only(np.arange(k)), y[part == TRAIN])
                fit = solver.fit(_LIGHT_C, at_once=True)
            else:
                seen = self._seen.only(np.arange(k)), y[part != TEST]
                fit = select_by_loss(*seen, part[part != TEST] == VALIDATION, refits=False).fit
            scores = self._scores(fit, k)
            on_validation = balanced_accuracy(scores[part == VALIDATION], y[part == VALIDATION])
            points[k] = Point(self._neurons[:k], scores[part == TEST], on_validation, fit.C)
        return points

    def refit(self, ks: Sequence[int], first: Mapping[int, Point]) -> list[Point]:
        y, part, points = self._fold.y, self._fold.part, []
        for k in ks:
            C, validation = (
                (first[k].C, first[k].validation) if k in first else (_LIGHT_C, math.nan)
            )
            fit = rough_solver(self._seen.only(np.arange(k)), y[part != TEST]).fit(C, at_once=True)
            points.append(Point(self._neurons[:k], self._scores(fit, k)[part == TEST], validation))
        return points

    def _scores(self, fit: Fit, k: int) -> np.ndarray:
        return self._X[:, :k] @ fit.coef[:k].astype(self._X.dtype) + np.float64(fit.intercept)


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
