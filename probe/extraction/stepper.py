"""One step of a network over rows that a schedule names. Nothing here waits for the device."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from probe.models.products import Backend, Product
from probe.models.recurrent import LSTM, MLSTM, Recurrent

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True, eq=False)
class Slots:
    """The states of a schedule. Along axis 1, hidden comes before cell."""

    states: Tensor  # (n_slots, 2, width) float32
    pooled: Tensor | None  # the same shape: a running sum or maximum
    pool: str

    @classmethod
    def allocate(cls, n_slots: int, start: Tensor, pool: str) -> Slots:
        states = start.repeat(n_slots, 1, 1)
        if pool == "mean":  # A float32 sum drifts over a long text.
            return cls(states, torch.zeros_like(states, dtype=torch.float64), pool)
        return cls(states, torch.full_like(states, -torch.inf) if pool == "max" else None, pool)

    @staticmethod
    def bytes_per_slot(start: Tensor, pool: str) -> int:
        return start.numel() * {"final": 4, "max": 8, "mean": 12}[pool]

    def accumulate(self, source: Tensor, target: Tensor, states: Tensor) -> None:
        if self.pooled is not None:
            before = self.pooled.index_select(0, source)
            after = before.add_(states) if self.pool == "mean" else before.clamp_(min=states)
            self.pooled.index_copy_(0, target, after)

    def read(self, slots: Tensor, lengths: Tensor, n_neurons: int) -> dict[str, Tensor]:
        """Return (n, 2, n_neurons) for the final states, and for the pool if there is one."""
        result = {"final": self.states[..., -n_neurons:].index_select(0, slots)}
        if self.pooled is not None:
            pooled = self.pooled[..., -n_neurons:].index_select(0, slots)
            if self.pool == "mean":
                pooled = pooled / lengths[:, None, None]
            result[self.pool] = pooled.float()
        return result


class Stepper:
    """`Recurrent.step`, with the input projections looked up and the products in `precision`.

    The states and the gates' arithmetic are float32 at every precision.
    """

    def __init__(
        self, network: Recurrent, device: torch.device, precision: str, backend: Backend
    ) -> None:
        self.device = device
        self.precision = precision
        self.dtype = DTYPES[precision]
        self.n_neurons = network.n_neurons
        self.start = network.start.to(device)
        self.flop_per_row = network.flop_per_symbol
        self.symbol_dtype = network.alphabet.dtype

        def times(weight: Tensor) -> Product:
            return backend(weight.to(device, self.dtype))

        self.times_wmh: Product | None = None
        self._upper: list[tuple[Product, Tensor]] = []
        if isinstance(network, MLSTM):
            self.mx, self.gx = (table.to(device) for table in network.byte_tables())
            self.times_wmh, self.times_wh = times(network.wmh), times(network.wh)
        elif isinstance(network, LSTM):
            first, *upper = network.layers
            self.gx = (network.embedding @ first.wx + first.b).to(device)
            self.times_wh = times(first.wh)
            self._upper = [(times(torch.cat([u.wx, u.wh])), u.b.to(device)) for u in upper]

    def __call__(self, slots: Slots, work: Tensor) -> None:
        """Advance each column of `work`: a symbol, the slot to read and the slot to write."""
        symbol, source, target = work
        states = slots.states.index_select(0, source)
        n = self.n_neurons
        rows = states[:, 0, :n].to(self.dtype).contiguous()
        if self.times_wmh:
            rows = self.mx.index_select(0, symbol).mul_(self.times_wmh(rows)).to(self.dtype)
        _apply_gates(self.gx.index_select(0, symbol).add_(self.times_wh(rows)), states[..., :n])
        for layer, (times, bias) in enumerate(self._upper, 1):
            # The new state of the layer below lies just before this layer's old one.
            inputs = states[:, 0, (layer - 1) * n : (layer + 1) * n].to(self.dtype).contiguous()
            _apply_gates(bias + times(inputs), states[..., layer * n : (layer + 1) * n])
        slots.states.index_copy_(0, target, states)
        slots.accumulate(source, target, states)


def _apply_gates(gates: Tensor, states: Tensor) -> None:
    hidden, cell = states.unbind(1)
    n = hidden.shape[1]
    i, f, o = gates[:, : 3 * n].sigmoid_().chunk(3, dim=1)
    cell.mul_(f).addcmul_(i, gates[:, 3 * n :].tanh_())
    torch.mul(o, cell.tanh(), out=hidden)
