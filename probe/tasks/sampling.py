"""Sampling the examples of a hold-out: train, validation and test."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from probe.tasks.parts import HELD_OUT_PERCENT, TEST, TRAIN, VALIDATION
from probe.tasks.task import Fold


def hold_out(
    classes: Sequence[np.ndarray],
    rng: np.random.Generator,
    parts: np.ndarray | None = None,
    balance: bool = True,
) -> Fold:
    """Draw from the rows of each class.

    With `parts`, the part of every row, classes are balanced inside each part. Without,
    they are balanced and then divided 70/15/15 at random, as in the thesis.
    """
    shuffled = [rng.permutation(rows) for rows in classes]
    if parts is None:
        if balance:
            shuffled = _equal_sizes(shuffled)
        by_class = [_divide(rows) for rows in shuffled]
        by_part = [list(part) for part in zip(*by_class, strict=True)]
    else:
        by_part = [[rows[parts[rows] == p] for rows in shuffled] for p in (TRAIN, VALIDATION, TEST)]
        if balance:
            by_part = [_equal_sizes(part) for part in by_part]
    return Fold(
        rows=np.concatenate([rows for part in by_part for rows in part]),
        y=np.concatenate([labels(part) for part in by_part]),
        part=np.repeat([TRAIN, VALIDATION, TEST], [sum(map(len, part)) for part in by_part]),
    )


def labels(classes: Sequence[np.ndarray]) -> np.ndarray:
    """Label the rows of one class after another."""
    numbers = np.repeat(np.arange(len(classes)), [len(rows) for rows in classes])
    return numbers == 0 if len(classes) == 2 else numbers


def _equal_sizes(classes: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [rows[: min(map(len, classes))] for rows in classes]


def _divide(rows: np.ndarray) -> list[np.ndarray]:
    n_held_out = len(rows) * HELD_OUT_PERCENT // 100
    return np.split(rows, [len(rows) - 2 * n_held_out, len(rows) - n_held_out])
