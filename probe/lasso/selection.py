"""Choosing C on the validation part, under either protocol. The test part never comes here."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from probe.lasso.solver import Fit, Solver

GRID = range(-8, 1)  # powers of two: OpenAI's
MAX_EXTENSION = 6  # further powers of two at either end

Examples = tuple[np.ndarray, np.ndarray]  # states and boolean labels
Metric = Callable[[np.ndarray, np.ndarray], float]  # of scores and boolean labels


class Selection(NamedTuple):
    fit: Fit
    accuracies: dict[int, float]  # on validation, by power of two
    note: str  # "" unless the grid had to be extended


def accuracy(scores: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean((scores > 0) == y))


def select(
    train: Examples, validation: Examples, protocol: str, metric: Metric = accuracy
) -> Selection:
    """Fit the grid on train, and pick by `metric` on validation.

    `strict` standardises on train, and takes the smallest C within one standard error of the
    best. Other protocols take unscaled features and the best C, ties going to the smaller.
    """
    solver = Solver(*train, standardise=protocol == "strict")
    fits: dict[int, Fit] = {}
    accuracies: dict[int, float] = {}

    def add(power: int) -> None:
        fits[power] = solver.fit(2.0**power)
        accuracies[power] = metric(fits[power].scores(validation[0]), validation[1])

    def choose(slack_in_errors: float) -> int:
        best = max(accuracies.values())
        slack = slack_in_errors * math.sqrt(best * (1 - best) / len(validation[1]))
        return min(power for power, value in accuracies.items() if value >= best - slack)

    for power in GRID:
        add(power)
    # Features on a small scale may have no active neuron yet; then too the best lies further on.
    while (top := max(fits)) < GRID[-1] + MAX_EXTENSION and (
        choose(0) == top or not fits[top].coef.any()
    ):
        add(top + 1)
    slack = 1.0 if protocol == "strict" else 0.0
    while (bottom := min(fits)) > GRID[0] - MAX_EXTENSION and (
        choose(slack) == bottom and fits[bottom].coef.any()
    ):
        add(bottom - 1)

    chosen, note = choose(slack), ""
    if len(fits) > len(GRID):
        note = f"the grid of C was extended to 2^{min(fits)}..2^{max(fits)}"
        note += ", and C is still at its end" if chosen in (min(fits), max(fits)) else ""
    return Selection(fits[chosen], dict(sorted(accuracies.items())), note)
