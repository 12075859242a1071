"""A matrix back end for few rows: the weight is packed once, and streamed while it is used.

A BLAS copies the whole weight into panels on every call, and only then multiplies. At 4096 units
that costs as much as 25 rows, at every step of the longest text. Here the panels are kept, and
the next is fetched from memory during the arithmetic on this one.
"""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from probe.compiling import compiled
from probe.models.products import Product

# A tile of the result fills twelve of AVX2's sixteen registers.
_TILE_ROWS, _TILE_COLUMNS = 6, 16
_UNROLL = 4
_DEPTH = 1024  # of a panel: 64 kB, so that it and the next stay in the second-level cache


def panels(weight: Tensor) -> Product:
    """Multiply with our own kernel."""
    n_in, n_out = weight.shape
    depth = math.gcd(n_in, _DEPTH)
    if depth % _UNROLL or n_out % _TILE_COLUMNS:
        raise RuntimeError(f"a weight of {n_in} x {n_out} does not divide into panels")
    shaped = weight.reshape(n_in // depth, depth, n_out // _TILE_COLUMNS, _TILE_COLUMNS)
    packed = shaped.permute(0, 2, 1, 3).contiguous().numpy()
    n_threads = torch.get_num_threads()
    cuts = np.linspace(0, packed.shape[1], n_threads + 1).astype(int).tolist()

    def product(rows: Tensor) -> Tensor:
        padded = np.zeros((-(-len(rows) // _TILE_ROWS) * _TILE_ROWS, n_in), dtype=np.float32)
        padded[: len(rows)] = rows.numpy()
        strips = padded.reshape(-1, _TILE_ROWS, n_in // depth, depth).transpose(2, 0, 3, 1).copy()
        result = np.zeros((len(padded), n_out), dtype=np.float32)
        with ThreadPoolExecutor(n_threads) as pool:
            shares = pairwise(cuts[1:])
            others = [pool.submit(_multiply, strips, packed, result, *share) for share in shares]
            _multiply(strips, packed, result, *cuts[:2])
            for other in others:
                other.result()
        return torch.from_numpy(result[: len(rows)])

    return product


@compiled(nogil=True)
def _multiply(
    strips: np.ndarray, packed: np.ndarray, result: np.ndarray, first: int, stop: int
) -> None:
    n_strips, depth = strips.shape[1], packed.shape[2]
    line = 4 * _TILE_COLUMNS  # bytes of a panel for each step in depth
    pace = -(-line // n_strips)  # The strips share the fetching of the next panel.
    for block in range(len(packed)):
        for panel in range(first, stop):
            for strip in range(n_strips):
                out = result[strip * _TILE_ROWS :, panel * _TILE_COLUMNS :]
                ahead = depth * (line + strip * pace)
                _add_tile(strips[block, strip], packed[block, panel], out, ahead, pace)


@intrinsic
def _add_tile(typing_context: Any, strip: Any, panel: Any, out: Any, ahead: Any, pace: Any) -> Any:
    """Add `strip @ panel` to the corner of `out`, prefetching from `ahead` bytes past `panel`.

    This is LLVM by hand, since no loop that Numba compiles keeps a tile in registers.
    """

    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> None:
        arrays = zip(signature.args[:3], arguments[:3], strict=True)
        a, b, c = (context.make_array(kind)(context, build, value) for kind, value in arrays)
        depth, row_bytes = build.extract_value(b.shape, 0), build.extract_value(c.strides, 0)
        int32, vector = ir.IntType(32), ir.VectorType(ir.FloatType(), _TILE_COLUMNS)
        fma_type = ir.FunctionType(vector, [vector] * 3)
        fma = cgutils.get_or_insert_function(build.module, fma_type, "llvm.fmuladd.v16f32")
        fetch_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        fetch = cgutils.get_or_insert_function(build.module, fetch_type, "llvm.prefetch.p0")

        def at(array: Any, n_bytes: Any, kind: Any) -> Any:
            start = build.bitcast(array.data, cgutils.voidptr_t)
            return build.bitcast(build.gep(start, [n_bytes]), kind.as_pointer())

        def times(value: Any, factor: int) -> Any:
            return build.mul(value, value.type(factor))

        def add_step(k: Any) -> None:
            weights = build.load(at(b, times(k, 4 * _TILE_COLUMNS), vector), align=4)
            for row, total in enumerate(sums):
                place = build.add(times(k, 4 * _TILE_ROWS), k.type(4 * row))
                value = build.load(at(a, place, ir.FloatType()))
                one = build.insert_element(vector(None), value, int32(0))
                repeated = build.shuffle_vector(one, one, ir.VectorType(int32, _TILE_COLUMNS)(None))
                build.store(build.call(fma, [repeated, weights, build.load(total)]), total)

        sums = [cgutils.alloca_once_value(build, vector(None)) for _ in range(_TILE_ROWS)]
        with cgutils.for_range(build, build.udiv(depth, depth.type(_UNROLL))) as loop:
            k = times(loop.index, _UNROLL)
            coming = at(b, build.add(arguments[3], build.mul(k, arguments[4])), ir.IntType(8))
            build.call(fetch, [coming, int32(0), int32(2), int32(1)])
            for offset in range(_UNROLL):
                add_step(build.add(k, k.type(offset)))
        for row, total in enumerate(sums):
            target = at(c, times(row_bytes, row), vector)
            build.store(build.fadd(build.load(target, align=4), build.load(total)), target, align=4)

    return types.void(strip, panel, out, types.intp, types.intp), generate
