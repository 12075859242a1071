"""The step with its gates in one Triton kernel, which reads and writes each value once."""

from __future__ import annotations

import triton
import triton.language as tl
from torch import Tensor

from probe.extraction.stepper import Slots, Stepper

_BLOCK = 1024


@triton.jit
def _tanh(x):  # type: ignore[no-untyped-def]
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _gates(products, table, states, symbol, source, target, n: tl.constexpr, block: tl.constexpr):  # type: ignore[no-untyped-def]
    row = tl.program_id(0).to(tl.int64)
    units = tl.program_id(1) * block + tl.arange(0, block)
    live = units < n
    gh = products + row * 4 * n + units
    gx = table + tl.load(symbol + row) * 4 * n + units
    i = tl.sigmoid(tl.load(gx, live) + tl.load(gh, live).to(tl.float32))
    f = tl.sigmoid(tl.load(gx + n, live) + tl.load(gh + n, live).to(tl.float32))
    o = tl.sigmoid(tl.load(gx + 2 * n, live) + tl.load(gh + 2 * n, live).to(tl.float32))
    u = _tanh(tl.load(gx + 3 * n, live) + tl.load(gh + 3 * n, live).to(tl.float32))
    cell = f * tl.load(states + tl.load(source + row) * 2 * n + n + units, live) + i * u
    out = states + tl.load(target + row) * 2 * n + units
    tl.store(out, o * _tanh(cell), live)
    tl.store(out + n, cell, live)


class FusedStepper(Stepper):
    def __call__(self, slots: Slots, work: Tensor) -> None:
        symbol, source, target = work
        products = self.recurrent(symbol, slots.states[:, 0].index_select(0, source))
        # Rows cannot race: a slot that one row writes is read by no other in the same step.
        grid = (len(symbol), triton.cdiv(self.n_neurons, _BLOCK))
        _gates[grid](
            products, self.gx, slots.states, symbol, source, target, self.n_neurons, _BLOCK
        )
        if slots.pooled is not None:
            slots.accumulate(source, target, slots.states.index_select(0, target))
