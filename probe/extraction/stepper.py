"""One step of the mLSTM over rows that a schedule names. Nothing here waits for the device."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from probe.models.mlstm import MLSTM
from probe.models.products import Backend

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True, eq=False)
class Slots:
    """The states of a schedule. Along axis 1, hidden comes before cell."""

    states: Tensor  # (n_slots, 2, n_neurons) float32
    pooled: Tensor | None  # the same shape: a running sum or maximum
    pool: str

    @classmethod
    def allocate(cls, n_slots: int, n_neurons: int, pool: str, device: torch.device) -> Slots:
        states = torch.zeros(n_slots, 2, n_neurons, device=device)
        if pool == "mean":  # A float32 sum drifts over a long text.
            return cls(states, torch.zeros_like(states, dtype=torch.float64), pool)
        return cls(states, torch.full_like(states, -torch.inf) if pool == "max" else None, pool)

    @staticmethod
    def bytes_per_slot(n_neurons: int, pool: str) -> int:
        return 2 * n_neurons * {"final": 4, "max": 8, "mean": 12}[pool]

    def accumulate(self, source: Tensor, target: Tensor, states: Tensor) -> None:
        if self.pooled is not None:
            before = self.pooled.index_select(0, source)
            after = before.add_(states) if self.pool == "mean" else before.clamp_(min=states)
            self.pooled.index_copy_(0, target, after)

    def read(self, slots: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        """Return (n, 2, n_neurons) for the final states, and for the pool if there is one."""
        result = {"final": self.states.index_select(0, slots)}
        if self.pooled is not None:
            pooled = self.pooled.index_select(0, slots)
            result[self.pool] = (
                pooled / lengths[:, None, None] if self.pool == "mean" else pooled
            ).float()
        return result


class Stepper:
    """`MLSTM.step`, with the input projections looked up and the products in `precision`.

    The states and the gates' arithmetic are float32 at every precision.
    """

    def __init__(
        self, model: MLSTM, device: torch.device, precision: str, backend: Backend
    ) -> None:
        self.device, self.precision, self.n_neurons = device, precision, model.n_neurons
        self.dtype = DTYPES[precision]
        self.mx, self.gx = (table.to(device) for table in model.byte_tables())
        self.times_wmh = backend(model.wmh.to(device, self.dtype))
        self.times_wh = backend(model.wh.to(device, self.dtype))

    def __call__(self, slots: Slots, work: Tensor) -> None:
        """Advance each column of `work`: a byte, the slot to read and the slot to write."""
        byte, source, target = work
        states = slots.states.index_select(0, source)
        hidden, cell = states.unbind(1)
        mh = self.times_wmh(hidden.to(self.dtype).contiguous())
        m = self.mx.index_select(0, byte).mul_(mh)
        gates = self.gx.index_select(0, byte).add_(self.times_wh(m.to(self.dtype)))
        i, f, o = gates[:, : 3 * self.n_neurons].sigmoid_().chunk(3, dim=1)
        cell.mul_(f).addcmul_(i, gates[:, 3 * self.n_neurons :].tanh_())
        torch.mul(o, cell.tanh(), out=hidden)
        slots.states.index_copy_(0, target, states)
        slots.accumulate(source, target, states)
