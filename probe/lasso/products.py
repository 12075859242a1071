"""Several vectors times some rows of a matrix, in one pass at the speed of memory.

BLAS would need a copy of the rows, and takes five passes' time for two vectors.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from probe.compiling import compiled

N_ROWS, N_COLUMNS = 8, 16  # of a tile, which stays in registers for all vectors
_ROWS_PER_SUM = 256  # Longer sums are kept in float64.
_FETCHED_AHEAD = 128  # columns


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
        fetch_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        fetch = cgutils.get_or_insert_function(build.module, fetch_type, "llvm.prefetch.p0")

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
                coming = at(start, build.add(j, index(_FETCHED_AHEAD)), ir.IntType(8))
                build.call(fetch, [coming, int32(0), int32(3), int32(1)])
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
