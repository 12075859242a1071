"""The step with all but its products in Triton kernels, which read and write each value once."""

from __future__ import annotations

import triton
import triton.language as tl
from torch import Tensor

from probe.extraction.stepper import Slots, Stepper

_BLOCK = 1024
_OPTIONS = {"enable_fp_fusion": True}  # Triton warns that its default is changing.


@triton.jit
def _tanh(x):  # type: ignore[no-untyped-def]
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _look_up(out, table, index, stride, n: tl.constexpr, block: tl.constexpr, scale: tl.constexpr):  # type: ignore[no-untyped-def]
    """Copy the start of each indexed row of `table` to `out`, or `scale` what is there by it."""
    row = tl.program_id(0).to(tl.int64)
    units = tl.program_id(1) * block + tl.arange(0, block)
    values = tl.load(table + tl.load(index + row) * stride + units, units < n)
    if scale:
        values *= tl.load(out + row * n + units, units < n).to(tl.float32)
    tl.store(out + row * n + units, values, units < n)


@triton.jit
def _gates(  # type: ignore[no-untyped-def]
    products,
    table,
    states,
    pooled,
    symbol,
    source,
    target,
    n: tl.constexpr,
    block: tl.constexpr,
    pool: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64)
    units = tl.program_id(1) * block + tl.arange(0, block)
    live = units < n
    gh = products + row * 4 * n + units
    gx = table + tl.load(symbol + row) * 4 * n + units
    i = tl.sigmoid(tl.load(gx, live) + tl.load(gh, live).to(tl.float32))
    f = tl.sigmoid(tl.load(gx + n, live) + tl.load(gh + n, live).to(tl.float32))
    o = tl.sigmoid(tl.load(gx + 2 * n, live) + tl.load(gh + 2 * n, live).to(tl.float32))
    u = _tanh(tl.load(gx + 3 * n, live) + tl.load(gh + 3 * n, live).to(tl.float32))
    before, after = tl.load(source + row) * 2 * n + units, tl.load(target + row) * 2 * n + units
    cell = f * tl.load(states + before + n, live) + i * u
    hidden = o * _tanh(cell)
    tl.store(states + after, hidden, live)
    tl.store(states + after + n, cell, live)
    if pool == "mean":
        tl.store(pooled + after, tl.load(pooled + before, live) + hidden, live)
        tl.store(pooled + after + n, tl.load(pooled + before + n, live) + cell, live)
    if pool == "max":
        tl.store(pooled + after, tl.maximum(tl.load(pooled + before, live), hidden), live)
        tl.store(pooled + after + n, tl.maximum(tl.load(pooled + before + n, live), cell), live)


class FusedStepper(Stepper):
    """For one layer."""

    def __call__(self, slots: Slots, work: Tensor) -> None:
        symbol, source, target = work
        n, states = self.n_neurons, slots.states
        grid = (len(symbol), triton.cdiv(n, _BLOCK))
        rows = states.new_empty(len(symbol), n, dtype=self.dtype)
        _look_up[grid](rows, states, source, 2 * n, n, _BLOCK, False, **_OPTIONS)
        if self.times_wmh:
            rows = self.times_wmh(rows)
            _look_up[grid](rows, self.mx, symbol, n, n, _BLOCK, True, **_OPTIONS)
        # Rows cannot race: a slot that one row writes is read by no other in the same step.
        products, pooled = self.times_wh(rows), slots.pooled
        _gates[grid](
            products,
            self.gx,
            states,
            pooled,
            symbol,
            source,
            target,
            n,
            _BLOCK,
            slots.pool,
            **_OPTIONS,
        )
