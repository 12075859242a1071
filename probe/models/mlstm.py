"""The byte-level multiplicative LSTM (Krause et al. 2016), as Radford et al. (2017) used it.

This file is the reference. Extraction and training rearrange the same arithmetic for speed,
and are tested against it.
"""

from __future__ import annotations

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from probe.errors import ProbeError
from probe.models.alphabets import BYTES
from probe.models.recurrent import Recurrent, update_cell

N_BYTES = 256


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
