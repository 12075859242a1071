"""Random rotations. A linear probe loses nothing by one; only the meaning of the axes is lost."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.stats import ortho_group

from probe.lasso.submatrix import Submatrix
from probe.tasks.parts import TRAIN
from probe.tasks.task import Fold

_N_ROUNDS = 2  # One round would give every direction almost the same share of a neuron.
_CACHED_VALUES = 1 << 17  # A block of so many stays in the cache through every round.
_ROWS_PER_PRODUCT = 1024


class Rotation(NamedTuple):
    size: int
    seed: int
    is_fast: bool  # Signs and cosine transforms. The strict protocol is defined by a dense one.

    def matrix(self) -> np.ndarray:
        """Give the dense matrix, or else the signs that precede each cosine transform."""
        return (_signs if self.is_fast else _dense)(self.size, self.seed)

    def turn(self, block: np.ndarray) -> np.ndarray:
        if not self.is_fast:
            return block @ self.matrix()
        for signs in self.matrix():
            block = fft.dct(block * signs, norm="ortho", overwrite_x=True)
        return block


def rotated(X: np.ndarray, fold: Fold, rotation: Rotation) -> np.ndarray:
    """Turn a fold's rows, standardised by its train part. Other rows of the result are zero."""
    scaling = Submatrix(X, np.sort(fold.take(TRAIN)[0])).scaling
    means, factors = scaling.means.astype(X.dtype), scaling.factors.astype(X.dtype)
    turned, rows = np.zeros(X.shape, np.float32), np.sort(fold.rows)
    n_rows = max(16, _CACHED_VALUES // X.shape[1]) if rotation.is_fast else _ROWS_PER_PRODUCT
    for start in range(0, len(rows), n_rows):
        block = X[chosen := rows[start : start + n_rows]]
        block -= means
        block *= factors
        turned[chosen] = rotation.turn(block.astype(np.float32, copy=False))
    return turned


@lru_cache(maxsize=64)
def _signs(size: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).choice([-1, 1], (_N_ROUNDS, size)).astype(np.float32)


@lru_cache(maxsize=8)
def _dense(size: int, seed: int) -> np.ndarray:
    matrix = ortho_group.rvs(size, random_state=seed) if size > 1 else np.ones((1, 1))
    return matrix.astype(np.float32)
