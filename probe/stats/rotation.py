"""Random rotations. A linear probe loses nothing by one; only the meaning of the axes is lost."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.stats import ortho_group

from probe.stats.standardised import StandardisedFold

_N_ROUNDS = 2  # One round would give every direction almost the same share of a neuron.
_CACHED_VALUES = 1 << 17  # A block of so many stays in the cache through every round.


def rotated(fold: StandardisedFold, seed: int, *, fast: bool) -> StandardisedFold:
    """Turn the standardised states. The directions keep the variances that this gives them.

    A `fast` rotation needs no matrix. The dense one is what the strict protocol is defined by.
    """
    X = signs_and_cosines(fold.X, seed) if fast else fold.X @ _dense_rotation(fold.n_neurons, seed)
    return replace(fold, X=X)


def signs_and_cosines(X: np.ndarray, seed: int) -> np.ndarray:
    """Flip random columns and take the orthonormal cosine transform, in a few rounds."""
    rounds = np.random.default_rng(seed).choice([-1, 1], (_N_ROUNDS, X.shape[1])).astype(X.dtype)
    turned, n_rows = np.empty_like(X), max(16, _CACHED_VALUES // X.shape[1])
    for start in range(0, len(X), n_rows):
        block = X[start : start + n_rows]
        for signs in rounds:
            block = fft.dct(block * signs, norm="ortho", overwrite_x=True)
        turned[start : start + n_rows] = block
    return turned


@lru_cache(maxsize=8)
def _dense_rotation(size: int, seed: int) -> np.ndarray:
    matrix = ortho_group.rvs(size, random_state=seed) if size > 1 else np.ones((1, 1))
    return matrix.astype(np.float32)
