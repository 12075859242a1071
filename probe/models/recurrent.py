"""The equations of the mLSTM and the LSTM, and what the two have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from probe.errors import ProbeError
from probe.models.alphabets import BYTES, Alphabet, Characters

N_BYTES = 256


class Recurrent(ABC):
    """A gated network that reads one symbol at a time.

    The gates' order is input, forget, output, candidate. A state holds every layer, side by side.
    The neurons are its last `n_neurons` columns.
    """

    alphabet: Alphabet
    embedding: Tensor  # (n_symbols, n_embedding)
    wh: Tensor  # (n_neurons, 4 n_neurons), into the first layer's gates
    wy: Tensor  # (n_neurons, n_symbols); all zero if the checkpoint has no output layer
    by: Tensor  # (n_symbols,)

    @property
    def direction(self) -> str:
        return "backward" if self.alphabet.is_backward else "forward"

    @abstractmethod
    def advance(self, symbol: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        """Read one symbol per row, and return the output gate and the next cell state."""

    @property
    @abstractmethod
    def start(self) -> Tensor:
        """Give the hidden and cell states before any symbol: (2, n_layers * n_neurons)."""

    @property
    @abstractmethod
    def flop_per_symbol(self) -> int: ...

    @abstractmethod
    def tensors(self) -> dict[str, Tensor]: ...

    @abstractmethod
    def to(self, target: torch.dtype | torch.device) -> Self: ...

    @property
    def n_neurons(self) -> int:
        return len(self.wy)

    @property
    def predicts(self) -> bool:
        return bool(self.wy.any())

    def step(self, symbol: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        """Read one symbol per row, and return the next hidden and cell states."""
        output, cell = self.advance(symbol, hidden, cell)
        return output * cell.tanh(), cell

    def neurons(self, state: Tensor) -> Tensor:
        return state[..., -self.n_neurons :]

    def logits(self, hidden: Tensor) -> Tensor:
        """Score each possible next symbol."""
        return self.neurons(hidden) @ self.wy + self.by

    def read(self, data: bytes) -> tuple[Tensor, Tensor]:
        """Return the hidden and cell states after every symbol, each (n_symbols, n_neurons)."""
        hidden, cell = self.start
        hiddens, cells = [], []
        for symbol in torch.from_numpy(self.alphabet.unpack(data)):
            hidden, cell = self.step(symbol, hidden, cell)
            hiddens.append(hidden)
            cells.append(cell)
        return self.neurons(torch.stack(hiddens)), self.neurons(torch.stack(cells))


def update_cell(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Return the output gate and the next cell state."""
    i, f, o, u = gates.chunk(4, dim=-1)
    return o.sigmoid(), f.sigmoid() * cell + i.sigmoid() * u.tanh()


def from_torch_order(gates: Tensor) -> Tensor:
    """Turn torch's blocks along axis 0 (input, forget, candidate, output) into ours."""
    i, f, u, o = gates.chunk(4)
    return torch.cat([i, f, o, u])


# The byte-level multiplicative LSTM (Krause et al. 2016), as Radford et al. (2017) used it.
#
# This file is the reference. Extraction and training rearrange the same arithmetic for speed,
# and are tested against it.


def weight_norm(direction: Tensor, gain: Tensor) -> Tensor:
    """Scale each column to the length `gain`. The floor is TensorFlow's."""
    return direction * (gain * direction.square().sum(0).clamp(min=1e-12).rsqrt())


def shapes(n_embedding: int, n_neurons: int) -> dict[str, tuple[int, ...]]:
    """Give the shape of each weight. Matrices are laid out (in, out)."""
    return {
        "embedding": (N_BYTES, n_embedding),
        "wmx": (n_embedding, n_neurons),
        "wmh": (n_neurons, n_neurons),
        "wx": (n_embedding, 4 * n_neurons),
        "wh": (n_neurons, 4 * n_neurons),
        "b": (4 * n_neurons,),
        "wy": (n_neurons, N_BYTES),
        "by": (N_BYTES,),
    }


@dataclass(frozen=True, eq=False)
class MLSTM(Recurrent):
    """Weights with any normalisation folded in."""

    embedding: Tensor
    wmx: Tensor
    wmh: Tensor
    wx: Tensor
    wh: Tensor
    b: Tensor
    wy: Tensor
    by: Tensor
    alphabet = BYTES

    def __post_init__(self) -> None:
        for name, shape in shapes(self.embedding.shape[-1], self.n_neurons).items():
            if (actual := tuple(getattr(self, name).shape)) != shape:
                raise ProbeError(f"weight {name} has shape {actual}, and the rest imply {shape}")

    def advance(self, symbol: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        x = self.embedding[symbol]
        m = (x @ self.wmx) * (hidden @ self.wmh)
        return update_cell(x @ self.wx + m @ self.wh + self.b, cell)

    def byte_tables(self) -> tuple[Tensor, Tensor]:
        """Precompute both input projections for every byte: (256, H) and (256, 4H)."""
        return self.embedding @ self.wmx, self.embedding @ self.wx + self.b

    @property
    def n_neurons(self) -> int:
        return self.wmh.shape[-1]

    @property
    def start(self) -> Tensor:
        return self.b.new_zeros(2, self.n_neurons)

    @property
    def flop_per_symbol(self) -> int:
        return 10 * self.n_neurons**2

    def tensors(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to(self, target: torch.dtype | torch.device) -> MLSTM:
        return MLSTM(**{name: tensor.to(target) for name, tensor in self.tensors().items()})


# The plain LSTM of Flair's and Stanza's character models.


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
