"""The step on a CPU, with its gates in one compiled loop.

Besides making one pass over memory in place of ten, this leaves torch's threads asleep. Awake,
they fight NumPy's for the cores, and NumPy's BLAS is the fastest on some processors.
"""

from __future__ import annotations

import math

import numpy as np
import torch
from numba import njit
from numpy import float32 as f32
from torch import Tensor

from probe.compiling import compiled
from probe.extraction.stepper import Slots, Stepper

_compile = compiled(nogil=True, error_model="numpy", fastmath={"contract"})
_LN2_HEAD = 0.693359375  # Few bits, so that its multiples are exact.
_LN2_TAIL = math.log(2) - _LN2_HEAD
_TAYLOR = tuple(f32(1 / math.factorial(k)) for k in range(7, -1, -1))


@njit(inline="always")
def _exp(x: f32) -> f32:
    """Give exp of x <= 0 to within rounding. Unlike the C library's, this vectorises."""
    x = max(x, f32(-40))
    n = np.floor(x * f32(1 / math.log(2)) + f32(0.5))
    r = x - n * f32(_LN2_HEAD) - n * f32(_LN2_TAIL)
    a, b, c, d, e, f, g, h = _TAYLOR
    series = ((((((a * r + b) * r + c) * r + d) * r + e) * r + f) * r + g) * r + h
    return series * np.int32(f32(n + f32(127)) * f32(1 << 23)).view(f32)  # 2^n, from its bits


@njit(inline="always")
def _sigmoid(x: f32) -> f32:
    # Taken from the small side. 1 / (1 + e) rounds twice, and a forget gate compounds that.
    e = _exp(-abs(x))
    small = e / (f32(1) + e)
    return f32(1) - small if x > 0 else small


@njit(inline="always")
def _tanh(x: f32) -> f32:
    e = _exp(f32(-2) * abs(x))
    size = f32(1) - (e + e) / (f32(1) + e)
    return size if x > 0 else -size


@_compile
def _gates(products: np.ndarray, table: np.ndarray, work: np.ndarray, states: np.ndarray) -> None:
    n = states.shape[2]
    gates = np.empty(4 * n, dtype=f32)
    i, f, o, u = gates[:n], gates[n : 2 * n], gates[2 * n : 3 * n], gates[3 * n :]
    for row in range(len(products)):
        gh, gx = products[row], table[work[0, row]]
        old_cell, after = states[work[1, row], 1], states[work[2, row]]
        uh, ux, hidden, cell = gh[3 * n :], gx[3 * n :], after[0], after[1]
        for k in range(3 * n):
            gates[k] = _sigmoid(gh[k] + gx[k])
        for k in range(n):  # into `u`, since `cell` may be `old_cell`, which stops vectorisation
            u[k] = f[k] * old_cell[k] + i[k] * _tanh(uh[k] + ux[k])
        for k in range(n):
            cell[k], hidden[k] = u[k], o[k] * _tanh(u[k])


@_compile
def _pool(pooled: np.ndarray, states: np.ndarray, work: np.ndarray, is_sum: bool) -> None:
    for row in range(work.shape[1]):
        before, after = pooled[work[1, row]].ravel(), pooled[work[2, row]].ravel()
        state = states[work[2, row]].ravel()
        if work[1, row] != work[2, row]:
            for k in range(len(state)):
                after[k] = before[k]
        for k in range(len(state)):  # A loop between overlapping arrays would not vectorise.
            after[k] = after[k] + state[k] if is_sum else max(after[k], state[k])


class CompiledStepper(Stepper):
    """For one layer in float32."""

    def __call__(self, slots: Slots, work: Tensor) -> None:
        states, rows = slots.states.numpy(), work.numpy().copy()
        m = torch.from_numpy(states[rows[1], 0])
        if self.times_wmh:
            m = self.times_wmh(m)
            np.multiply(m.numpy(), self.mx.numpy()[rows[0]], out=m.numpy())
        _gates(self.times_wh(m).numpy(), self.gx.numpy(), rows, states)
        if slots.pooled is not None:
            _pool(slots.pooled.numpy(), states, rows, slots.pool == "mean")
