"""The solver's compiled loops. They release the GIL, so fits can run in threads.

They allocate nothing and call no NumPy routine, which keeps their compilation short.
"""

from __future__ import annotations

import numpy as np
from numba import njit

_compile = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@_compile
def add_moments(
    X: np.ndarray, rows: np.ndarray, origin: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    """Add up each column's distances from `origin` in some rows, and their squares."""
    for i in rows:
        row = X[i]
        for j in range(len(row)):
            distance = row[j] - origin[j]
            sums[j] += distance
            squares[j] += distance * distance


@_compile
def standardise_rows(
    X: np.ndarray, rows: np.ndarray, means: np.ndarray, factors: np.ndarray, states: np.ndarray
) -> None:
    """Write `rows`, centred and scaled, into `states`."""
    for k in range(len(rows)):
        row, state = X[rows[k]], states[k]
        for j in range(len(row)):
            state[j] = (row[j] - means[j]) * factors[j]


@_compile
def standardise_columns(
    X: np.ndarray, columns: np.ndarray, means: np.ndarray, factors: np.ndarray, features: np.ndarray
) -> None:
    """Write `columns`, centred and scaled, as the rows of `features`."""
    for start in range(0, len(X), 16):  # in strips that stay in the cache
        for k in range(len(columns)):
            j = columns[k]
            for i in range(start, min(start + 16, len(X))):
                features[k, i] = (X[i, j] - means[j]) * factors[k]


@_compile
def weigh_rows(
    features: np.ndarray,
    chosen: np.ndarray,
    shares: np.ndarray,
    roots: np.ndarray,
    rows: np.ndarray,
    means: np.ndarray,
) -> None:
    """Add the `shares`-weighted means of chosen rows to `means`; centre and scale into `rows`."""
    for k in range(len(chosen)):
        feature, row, mean = features[chosen[k]], rows[k], means[k]
        for i in range(len(row)):
            mean += feature[i] * shares[i]
        for i in range(len(row)):
            row[i] = (feature[i] - mean) * roots[i]
        means[k] = mean


@_compile
def add_rows(
    features: np.ndarray, chosen: np.ndarray, factors: np.ndarray, total: np.ndarray
) -> None:
    """Add `factors @ features[chosen]` to `total`, without copying the rows."""
    for k in range(len(chosen)):
        feature, factor = features[chosen[k]], factors[k]
        if factor != 0:
            for i in range(len(total)):
                total[i] += factor * feature[i]


@_compile
def sweep(
    gram: np.ndarray,
    slope: np.ndarray,
    w: np.ndarray,
    penalty: np.ndarray,
    tolerance: float,
    n_sweeps: int,
) -> bool:
    """Run coordinate descent in place.

    Return True as soon as optimality holds to within `tolerance` times each penalty.
    """
    for _ in range(n_sweeps):
        for j in range(len(w)):
            row = gram[j]
            pull = w[j] * row[j] - slope[j]
            new = (pull - min(max(pull, -penalty[j]), penalty[j])) / row[j]
            if new != w[j]:
                change, w[j] = gram.dtype.type(new - w[j]), new
                for k in range(len(row)):
                    slope[k] += change * row[k]
        is_solved = True
        for j in range(len(w)):
            share = slope[j] / penalty[j]
            excess = abs(share) - 1 if w[j] == 0 else abs(share + (1 if w[j] > 0 else -1))
            is_solved &= excess <= tolerance
        if is_solved:
            return True
    return False
