"""Minimum description length, as the online code of Voita and Titov (2020)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from probe.lasso.selection import GRID, Examples
from probe.lasso.solver import Fit, Solver, log_losses
from probe.stats.standardised import StandardisedFold

_FIRST_BLOCK = 32


@dataclass(frozen=True)
class Compression:
    ratio: float  # what the train labels cost by their frequencies alone, over `bits`; 1 is none
    bits: float  # what they cost with the states


def compress(fold: StandardisedFold) -> Compression:
    y, bits = fold.train[1], online_code_bits(fold)
    return Compression(len(y) * float(stats.entropy([y.sum(), (~y).sum()], base=2)) / bits, bits)


def online_code_bits(fold: StandardisedFold) -> float:
    """Count the bits that send the train labels, each block coded by a probe of all before it.

    Blocks double, and documents are sent one after another in a fixed order.
    """
    rng = np.random.default_rng(0)
    document = np.unique(fold.train_groups, return_inverse=True)[1]
    order = np.lexsort((rng.random(len(document)), rng.permutation(document.max() + 1)[document]))
    y = fold.train[1][order]
    sent = min(_FIRST_BLOCK, len(y))
    bits = float(sent)  # With no probe yet, a label costs one bit.
    while sent < len(y):
        block = slice(sent, 2 * sent)
        if y[:sent].all() or not y[:sent].any():
            bits += len(y[block])
        else:
            fit = _best_coder(fold.of_train(order[:sent]), fold.validation)
            bits += _code_length(fit, fold.of_train(order[block]))
        sent *= 2
    return bits


def _best_coder(train: Examples, validation: Examples) -> Fit:
    """Raise C until the validation labels cost more. The C of best accuracy is too timid here."""
    solver = Solver(*train, standardise=True, tol=1e-2)
    best = solver.fit(2.0 ** GRID[0])
    for power in GRID[1:]:
        fit = solver.fit(2.0**power)
        if _code_length(fit, validation) > _code_length(best, validation) + 1e-6:
            break
        best = fit
    return best


def _code_length(fit: Fit, examples: Examples) -> float:
    states, y = examples
    return float(log_losses(fit.on(states), y).sum()) / math.log(2)
