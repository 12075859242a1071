"""Random rotations. A linear probe loses nothing by one; only the meaning of the axes is lost."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.stats import ortho_group

from probe.stats.standardised import StandardisedFold, root_mean_square

_N_ROUNDS = 2  # One round would give every direction almost the same share of a neuron.


def rotated(fold: StandardisedFold, seed: int, *, fast: bool) -> StandardisedFold:
    """Turn the standardised states, and standardise them again.

    A `fast` rotation needs no matrix. The dense one is what the strict protocol is defined by.
    """
    if fast:
        turned = fold.transformed(lambda X: signs_and_cosines(X, seed))
    else:
        turned = fold.transformed(lambda X: X @ _dense_rotation(fold.n_neurons, seed))
    scale = np.maximum(root_mean_square(turned.train[0]), 1e-6).astype(np.float32)
    for X, _ in (turned.train, turned.validation, turned.test):
        np.divide(X, scale, out=X)
    return turned


def signs_and_cosines(X: np.ndarray, seed: int) -> np.ndarray:
    """Flip random columns and take the orthonormal cosine transform, in a few rounds."""
    turned = X.copy()
    for signs in np.random.default_rng(seed).choice([-1, 1], (_N_ROUNDS, X.shape[1])):
        turned *= signs.astype(X.dtype)
        turned = fft.dct(turned, norm="ortho", overwrite_x=True)
    return turned


@lru_cache(maxsize=8)
def _dense_rotation(size: int, seed: int) -> np.ndarray:
    matrix = ortho_group.rvs(size, random_state=seed) if size > 1 else np.ones((1, 1))
    return matrix.astype(np.float32)
