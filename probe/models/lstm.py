"""The plain LSTM of Flair's and Stanza's character models."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from probe.errors import ProbeError
from probe.models.alphabets import Characters
from probe.models.recurrent import Recurrent, update_cell


class Layer(NamedTuple):
    wx: Tensor  # (n_inputs, 4 n_neurons)
    wh: Tensor  # (n_neurons, 4 n_neurons)
    b: Tensor  # (4 n_neurons,)
    start: Tensor  # (2, n_neurons), hidden before cell


@dataclass(frozen=True, eq=False)
class LSTM(Recurrent):
    alphabet: Characters
    embedding: Tensor
    layers: tuple[Layer, ...]
    wy: Tensor
    by: Tensor

    def __post_init__(self) -> None:
        n, n_symbols = self.n_neurons, len(self.alphabet.table)
        n_inputs = self.embedding.shape[-1]
        expected = [(n_symbols, n_inputs), (n, n_symbols), (n_symbols,)]
        for width in [n_inputs] + [n] * (len(self.layers) - 1):
            expected += [(width, 4 * n), (n, 4 * n), (4 * n,), (2, n)]
        for (name, tensor), shape in zip(self.tensors().items(), expected, strict=True):
            if (actual := tuple(tensor.shape)) != shape:
                raise ProbeError(f"weight {name} has shape {actual}, and the rest imply {shape}")

    def advance(self, symbol: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        x, outputs, cells = self.embedding[symbol], [], []
        states = (state.chunk(len(self.layers), dim=-1) for state in (hidden, cell))
        for layer, h, c in zip(self.layers, *states, strict=True):
            output, new_cell = update_cell(x @ layer.wx + h @ layer.wh + layer.b, c)
            x = output * new_cell.tanh()
            outputs.append(output)
            cells.append(new_cell)
        return torch.cat(outputs, dim=-1), torch.cat(cells, dim=-1)

    @property
    def wh(self) -> Tensor:  # type: ignore[override]
        return self.layers[0].wh

    @property
    def start(self) -> Tensor:
        return torch.cat([layer.start for layer in self.layers], dim=1)

    @property
    def flop_per_symbol(self) -> int:
        return 8 * self.n_neurons**2 * (2 * len(self.layers) - 1)

    def tensors(self) -> dict[str, Tensor]:
        by_name = {"embedding": self.embedding, "wy": self.wy, "by": self.by}
        for number, layer in enumerate(self.layers, 1):
            by_name |= {f"{name}{number}": tensor for name, tensor in layer._asdict().items()}
        return by_name

    def to(self, target: torch.dtype | torch.device) -> LSTM:
        return self._with({name: tensor.to(target) for name, tensor in self.tensors().items()})

    def up_to(self, n_layers: int) -> LSTM:
        """Drop the layers above one. The output layer goes with them."""
        return replace(self, layers=self.layers[:n_layers], wy=torch.zeros_like(self.wy))

    def untrained(self) -> LSTM:
        """Draw the weights as `torch.nn.LSTM` and `torch.nn.Embedding` do."""
        generator, bound = torch.Generator().manual_seed(0), self.n_neurons**-0.5
        drawn = {name: torch.zeros(tensor.shape) for name, tensor in self.tensors().items()}
        drawn["embedding"].normal_(generator=generator)
        for name, tensor in drawn.items():
            if name.startswith(("w", "b")):
                tensor.uniform_(-bound, bound, generator=generator)
        return self._with(drawn)

    def _with(self, tensors: Mapping[str, Tensor]) -> LSTM:
        layers = tuple(
            Layer(*(tensors[f"{name}{number + 1}"] for name in Layer._fields))
            for number in range(len(self.layers))
        )
        return LSTM(self.alphabet, tensors["embedding"], layers, tensors["wy"], tensors["by"])
