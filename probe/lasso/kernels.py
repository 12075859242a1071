"""The solver's compiled loops. They release the GIL, so fits can run in threads."""

from __future__ import annotations

import numpy as np
from numba import njit

_compile = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
_MEMORY = 5  # sweeps behind each extrapolation


@_compile
def weighted_rows(
    features: np.ndarray, chosen: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Centre the chosen rows on their weighted means, and scale by the root of the weights."""
    rows = np.empty((len(chosen), features.shape[1]), dtype=features.dtype)
    means = np.zeros(len(chosen), dtype=features.dtype)
    shares, roots = (weights / weights.sum()).astype(features.dtype), np.sqrt(weights)
    for k in range(len(chosen)):
        feature, row, mean = features[chosen[k]], rows[k], means[k]
        for i in range(len(row)):
            mean += feature[i] * shares[i]
        for i in range(len(row)):
            row[i] = (feature[i] - mean) * roots[i]
        means[k] = mean
    return rows, means


@_compile
def combine_rows(features: np.ndarray, chosen: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Compute `factors @ features[chosen]` in float64, without copying the rows."""
    total = np.zeros(features.shape[1])
    for k in range(len(chosen)):
        feature, factor = features[chosen[k]], factors[k]
        if factor != 0:
            for i in range(len(total)):
                total[i] += factor * feature[i]
    return total


@_compile
def descend(
    gram: np.ndarray,
    gradient: np.ndarray,
    start: np.ndarray,
    penalty: np.ndarray,
    tolerance: float,
    max_sweeps: int,
) -> np.ndarray:
    """Minimise gradient.d + d.gram.d / 2 + penalty.|start + d|, and return start + d.

    This is coordinate descent with Anderson extrapolation (Bertrand and Massias 2021). It stops
    when no coordinate's optimality is violated by more than `tolerance` times its penalty.
    """
    w, slope = start.copy(), gradient.astype(gram.dtype)
    points, slopes = np.empty((_MEMORY + 1, len(w))), np.empty((_MEMORY + 1, len(w)))
    for sweep in range(max_sweeps):
        if _sweep(gram, slope, w, penalty) <= tolerance:
            break
        turn = sweep % (_MEMORY + 1)
        for j in range(len(w)):
            points[turn, j], slopes[turn, j] = w[j], slope[j]
        if turn == _MEMORY:
            _extrapolate(points, slopes, w, slope, penalty)
    return w


@_compile
def _sweep(gram: np.ndarray, slope: np.ndarray, w: np.ndarray, penalty: np.ndarray) -> float:
    worst = 0.0
    step = np.empty(1, dtype=gram.dtype)  # Rounds a step to the type that the loop below runs in.
    for j in range(len(w)):
        row = gram[j]
        pull = w[j] * row[j] - slope[j]
        new = np.sign(pull) * (abs(pull) - penalty[j]) / row[j] if abs(pull) > penalty[j] else 0.0
        if new != w[j]:
            worst = max(worst, abs(new - w[j]) * row[j] / penalty[j])
            step[0], w[j] = new - w[j], new
            change = step[0]
            for k in range(len(row)):
                slope[k] += change * row[k]
    return worst


@_compile
def _extrapolate(
    points: np.ndarray, slopes: np.ndarray, w: np.ndarray, slope: np.ndarray, penalty: np.ndarray
) -> None:
    """Move to the mix of recent points whose steps best cancel, if that lowers the objective."""
    moves = points[1:] - points[:-1]
    overlaps = moves @ moves.T
    for k in range(_MEMORY):
        overlaps[k, k] = overlaps[k, k] * (1 + 1e-10) + 1e-100
    mix = np.linalg.solve(overlaps, np.ones(_MEMORY))
    mix /= mix.sum()
    point, point_slope = mix @ points[1:], mix @ slopes[1:]  # The slope is linear in the point.
    gain = 0.0
    for j in range(len(w)):
        gain -= (point[j] - w[j]) * (point_slope[j] + slope[j]) / 2
        gain -= penalty[j] * (abs(point[j]) - abs(w[j]))
    if gain > 0:
        for j in range(len(w)):
            w[j], slope[j] = point[j], point_slope[j]
