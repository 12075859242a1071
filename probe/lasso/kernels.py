"""The solver's compiled loops. They release the GIL, so fits can run in threads.

They allocate nothing and call no NumPy routine, which keeps their compilation short.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from probe.compiling import compiled

_compile = compiled(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})

N_ROWS, N_COLUMNS = 8, 16  # of a tile, which stays in registers for all vectors
_ROWS_PER_SUM = 256  # Longer sums are kept in float64.
_FETCHED_AHEAD = 256  # columns
_VALUES_PER_STRIP = 2048  # of a sum, which then stays in the first-level cache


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


def _prefetch(build: Any, address: Any) -> None:
    """Ask for a line of memory that will soon be read."""
    int32 = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
    fetch = cgutils.get_or_insert_function(build.module, kind, "llvm.prefetch.p0")
    build.call(fetch, [build.bitcast(address, cgutils.voidptr_t), int32(0), int32(2), int32(1)])


@intrinsic
def _prefetch_entry(_: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[0])(context, build, arguments[0])
        _prefetch(build, build.gep(array.data, [arguments[1]]))

    return types.void(row, types.intp), generate


@_compile
def gather_columns(
    X: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    means: np.ndarray,
    factors: np.ndarray,
    tile: np.ndarray,
    features: np.ndarray,
) -> None:
    """Write `columns`, centred and scaled, as the rows of `features`.

    They pass through a `tile` of a few rows, so that memory is both read and written in order.
    """
    for start in range(0, len(rows), len(tile)):
        strip = rows[start : start + len(tile)]
        for i in range(len(strip)):
            row, line, coming = X[strip[i]], tile[i], X[rows[min(start + i + 2, len(rows) - 1)]]
            for k in range(len(columns)):
                _prefetch_entry(coming, columns[k])
                line[k] = row[np.uintp(columns[k])]
        for k in range(len(columns)):
            mean, factor, feature = means[k], factors[k], features[k, start:]
            for i in range(len(strip)):
                feature[i] = (tile[i, k] - mean) * factor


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
    for start in range(0, len(total), _VALUES_PER_STRIP):
        strip = total[start : start + _VALUES_PER_STRIP]
        for k in range(len(chosen)):
            feature, factor = features[chosen[k], start:], factors[k]
            if factor != 0:
                for i in range(len(strip)):
                    strip[i] += factor * feature[i]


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


# Several vectors times some rows of a matrix, in one pass at the speed of memory.
#
# BLAS would need a copy of the rows, and takes five passes' time for two vectors.


@compiled(nogil=True)
def add_products(
    X: np.ndarray,
    rows: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    recent: np.ndarray,
    products: np.ndarray,
) -> None:
    """Add `weights` (n_rows, n_vectors) times the centred `rows` to `products`.

    The rows fill whole tiles. `recent` is zeros in the type of `means` and `weights`.
    """
    n_vectors, width = products.shape
    for first in range(0, len(rows), N_ROWS):
        _add_tiles(X, rows[first:], means, weights[first:], recent, width // N_COLUMNS)
        for j in range(width - width % N_COLUMNS, width):
            for i in range(first, first + N_ROWS):
                for k in range(n_vectors):
                    recent[k, j] += weights[i, k] * (X[rows[i], j] - means[j])
        if (first + N_ROWS) % _ROWS_PER_SUM == 0 or first + N_ROWS == len(rows):
            for k in range(n_vectors):
                for j in range(width):
                    products[k, j] += recent[k, j]
                    recent[k, j] = 0


@intrinsic
def _add_tiles(_: Any, X: Any, rows: Any, means: Any, weights: Any, recent: Any, n: Any) -> Any:
    """Do that for the first few rows, and `n` tiles along them.

    This is LLVM by hand, since no loop that Numba compiles keeps a tile in registers.
    """

    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> None:
        pairs = zip(signature.args[:5], arguments[:5], strict=True)
        X, rows, means, weights, recent = (
            context.make_array(kind)(context, build, value) for kind, value in pairs
        )
        stored, summed = (
            ir.VectorType(context.get_value_type(signature.args[n].dtype), N_COLUMNS)
            for n in (0, 2)
        )
        int32, index = ir.IntType(32), context.get_value_type(types.intp)

        def row_of(array: Any, number: Any) -> Any:
            return build.gep(array.data, [build.mul(number, build.extract_value(array.shape, 1))])

        def at(start: Any, offset: Any, kind: Any) -> Any:
            return build.bitcast(build.gep(start, [offset]), kind.as_pointer())

        def broadcast(value: Any) -> Any:
            one = build.insert_element(summed(None), value, int32(0))
            return build.shuffle_vector(one, one, ir.VectorType(int32, N_COLUMNS)(None))

        starts = [row_of(X, build.load(build.gep(rows.data, [index(i)]))) for i in range(N_ROWS)]
        factors = [row_of(weights, index(i)) for i in range(N_ROWS)]
        with cgutils.for_range(build, arguments[5]) as tiles:
            j = build.mul(tiles.index, index(N_COLUMNS))
            mean, tile = build.load(at(means.data, j, summed), align=4), []
            for start in starts:
                _prefetch(build, build.gep(start, [build.add(j, index(_FETCHED_AHEAD))]))
                values = build.load(at(start, j, stored), align=4)
                tile.append(
                    build.fsub(values if stored == summed else build.fpext(values, summed), mean)
                )
            with cgutils.for_range(build, build.extract_value(weights.shape, 1)) as vectors:
                target = at(row_of(recent, vectors.index), j, summed)
                total = build.load(target, align=4)
                for values, of_row in zip(tile, factors, strict=True):
                    weight = broadcast(build.load(build.gep(of_row, [vectors.index])))
                    term = build.fmul(weight, values, flags=["contract"])
                    total = build.fadd(total, term, flags=["contract"])
                build.store(total, target, align=4)

    return types.void(X, rows, means, weights, recent, types.intp), generate
