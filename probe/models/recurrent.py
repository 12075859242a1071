"""What the mLSTM and the LSTM have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Self

import torch
from torch import Tensor

from probe.models.alphabets import Alphabet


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
