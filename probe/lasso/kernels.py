"""The solver's compiled loops. They release the GIL, so fits can run in threads.

They allocate nothing and call no NumPy routine, which keeps their compilation short.
"""

from __future__ import annotations

import math

import numpy as np

from probe.compiling import compiled

_compile = compiled(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@_compile
def add_moments(
    X: np.ndarray, rows: np.ndarray, origin: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    """Add up each column's distances from `origin`, which is the first row, and their squares."""
    for k in range(0, len(rows), 4):  # Past the end, the first row stands in and adds nothing.
        a = X[rows[k]]
        b = X[rows[k + 1 if k + 1 < len(rows) else 0]]
        c = X[rows[k + 2 if k + 2 < len(rows) else 0]]
        d = X[rows[k + 3 if k + 3 < len(rows) else 0]]
        for j in range(len(origin)):
            p, q, r, s = a[j] - origin[j], b[j] - origin[j], c[j] - origin[j], d[j] - origin[j]
            sums[j] += p + q + r + s
            squares[j] += p * p + q * q + r * r + s * s


@_compile
def gather_columns(
    X: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    means: np.ndarray,
    factors: np.ndarray,
    features: np.ndarray,
) -> None:
    """Write `columns`, centred and scaled, as the rows of `features`."""
    for start in range(0, len(rows), 16):  # in strips that stay in the cache
        strip = rows[start : start + 16]
        for k in range(len(columns)):
            j, mean, factor, feature = columns[k], means[k], factors[k], features[k, start:]
            for i in range(len(strip)):
                feature[i] = (X[np.uintp(strip[i]), np.uintp(j)] - mean) * factor


@_compile
def measure(
    features: np.ndarray,
    y: np.ndarray,
    row_weights: np.ndarray,
    probabilities: np.ndarray,
    residuals: np.ndarray,
    curvature: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Write the loss's derivatives by row and its `gradient`, and return that of the intercept."""
    b_gradient = 0.0
    for i in range(len(residuals)):
        p = probabilities[i]
        residuals[i] = residual = row_weights[i] * (p - y[i])
        curvature[i] = row_weights[i] * max(p * (1 - p), 1e-12)
        b_gradient += residual
    for k in range(len(gradient)):
        feature, total = features[k], residuals.dtype.type(0)
        for i in range(len(residuals)):
            total += feature[i] * residuals[i]
        gradient[k] = total
    return b_gradient


@_compile
def drift(curvature: np.ndarray, earlier: np.ndarray) -> float:
    change = total = 0.0
    for i in range(len(curvature)):
        change += abs(curvature[i] - earlier[i])
        total += curvature[i]
    return change / total


@_compile
def try_shift(
    margins: np.ndarray,
    probabilities: np.ndarray,
    y: np.ndarray,
    row_weights: np.ndarray,
    shift: np.ndarray,
    shifted: np.ndarray,
) -> tuple[float, float]:
    """Write the `shifted` probabilities. Give the loss's linear change, and a bound on the rest.

    The bound needs no logarithm, and unlike a difference of two losses it is not lost to rounding.
    """
    for i in range(len(shift)):
        shifted[i] = 1 / (1 + math.exp(-(margins[i] + shift[i])))
    linear = rest = 0.0
    for i in range(len(shift)):
        p, q = probabilities[i], shifted[i]
        steepest = 0.25 if (p > 0.5) != (q > 0.5) else max(p * (1 - p), q * (1 - q))
        linear += row_weights[i] * (p - y[i]) * shift[i]
        rest += row_weights[i] * min(steepest * shift[i] ** 2 / 2, (q - p) * shift[i])
    return linear, rest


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
