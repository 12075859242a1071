"""Choosing C on the validation part. The test part never comes here."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from probe.lasso.solver import Fit, Solver, equal_class_weights, log_losses
from probe.lasso.submatrix import Submatrix

GRID = range(-8, 1)  # powers of two: OpenAI's
MAX_EXTENSION = 6  # further powers of two at either end
_STEP = math.sqrt(2)  # between the values of C that `select_by_loss` tries
_LARGEST_C = 4.0  # On standardised features, a weaker penalty only fits separable classes harder.
_PATIENCE = 2  # steps without a lower loss
_SMOOTH_PATH = 64  # active neurons. With so many, a loss that has begun to rise goes on rising.
_CACHED_VALUES = 1 << 24  # A pass over more has to wait for memory.

Examples = tuple[Submatrix, np.ndarray]  # states and boolean labels
Criterion = Callable[[np.ndarray, np.ndarray], float]  # of scores and labels; higher is better


class Selection(NamedTuple):
    fit: Fit
    validation_scores: np.ndarray  # from a fit that did not train on them
    note: str = ""  # says so if the grid had to be extended


def select_on_grid(solver: Solver, validation: Examples, criterion: Criterion) -> Selection:
    """Take the C whose figure on validation is best, and of equals the smallest."""
    states, y = validation
    fits: dict[int, Fit] = {}
    figures: dict[int, float] = {}

    def add(power: int) -> None:
        fits[power] = solver.fit(2.0**power)
        figures[power] = criterion(fits[power].on(states), y)

    def choose() -> int:
        return max(sorted(figures), key=figures.__getitem__)

    for power in GRID:
        add(power)
    for top in range(GRID[-1], GRID[-1] + MAX_EXTENSION):
        # Features on a small scale may have no active neuron yet. The best then lies further on.
        if choose() != top and fits[top].coef.any():
            break
        add(top + 1)
    for bottom in range(GRID[0], GRID[0] - MAX_EXTENSION, -1):
        if choose() != bottom or not fits[bottom].coef.any():
            break
        add(bottom - 1)

    chosen, note = choose(), ""
    if len(fits) > len(GRID):
        note = f"the grid of C was extended to 2^{min(fits)}..2^{max(fits)}"
        note += ", and C is still at its end" if chosen in (min(fits), max(fits)) else ""
    return Selection(fits[chosen], fits[chosen].on(states), note)


def select_as_liblinear(train: Examples, validation: Examples, criterion: Criterion) -> Selection:
    """Take the best C of the fixed grid, and of equals the smallest. The intercept is penalised.

    liblinear does that by giving the intercept a column of ones, and so does this.
    """
    states, y = train
    with_ones = np.column_stack([states.X[states.rows], np.ones(len(y), states.X.dtype)])
    solver = Solver(with_ones, y, intercept=False)
    selections = []
    for power in GRID:
        fit = solver.fit(2.0**power)
        fit = replace(fit, coef=fit.coef[:-1], intercept=float(fit.coef[-1]))
        selections.append(Selection(fit, fit.on(validation[0])))
    return max(selections, key=lambda s: criterion(s.validation_scores, validation[1]))


def select_by_loss(
    states: Submatrix,
    y: np.ndarray,
    is_validation: np.ndarray,
    *,
    refits: bool,
    standardise: bool = True,
) -> Selection:
    """Raise C while the loss on validation falls. If it `refits`, then fit on validation too.

    The classes count equally. The path starts where the first neuron is active: a probe without
    any could not rank, and would have an interval of no width.
    """
    row_weights = np.zeros(len(y))
    row_weights[~is_validation] = equal_class_weights(y[~is_validation])
    lookahead = 4 if len(y) * states.X.shape[1] > _CACHED_VALUES else 1
    solver = Solver(
        states, y, standardise=standardise, row_weights=row_weights, tol=1e-2, lookahead=lookahead
    )
    held_out, labels = np.flatnonzero(is_validation), y[is_validation]
    class_weights = equal_class_weights(labels)

    def loss(margins: np.ndarray) -> float:
        return float(log_losses(margins[held_out], labels) @ class_weights)

    tried: list[tuple[float, Selection]] = []
    C, best = min(solver.least_C, _LARGEST_C), 0
    while not tried or (C < _LARGEST_C and len(tried) - best <= _PATIENCE):
        C *= _STEP
        # The last fit has the most neurons, and mostly only shows that the loss goes on rising.
        if len(tried) - best == _PATIENCE and loss(solver.glance(C)) > tried[-1][0]:
            break
        fit = solver.fit(C)
        tried.append((loss(solver.margins), Selection(fit, solver.margins[held_out])))
        best = int(np.argmin([mean_loss for mean_loss, _ in tried]))
        if best < len(tried) - 1 and len(tried[best][1].fit.neurons) >= _SMOOTH_PATH:
            break
    chosen = tried[best][1]
    if not refits:
        return chosen
    solver.return_to(chosen.fit)
    solver.set_row_weights(equal_class_weights(y))
    # Noise in the gradient grows with the root of the number of rows, and so must the penalty.
    fit = solver.fit(chosen.fit.C * math.sqrt(1 - is_validation.mean()))
    while not fit.coef.any() and fit.C < _LARGEST_C:
        fit = solver.fit(fit.C * _STEP)
    if not fit.coef.any():  # Rounding alone would then rank one fold above another.
        fit = replace(fit, intercept=0.0)
    return chosen._replace(fit=fit)
