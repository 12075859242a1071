"""The byte-level multiplicative LSTM (Krause et al. 2016), as Radford et al. (2017) used it.

This file is the reference. Extraction and training rearrange the same arithmetic for speed,
and are tested against it.
"""

from __future__ import annotations

import html
from dataclasses import dataclass, fields

import torch
from torch import Tensor

from probe.errors import ProbeError

N_BYTES = 256
# Plain English for quick checks of a model. Two share a prefix, as relations do.
SAMPLE_TEXTS = (
    "The council met twice in March. It could not agree on the budget, because the two parties "
    "read the forecast in opposite ways; meanwhile, the schools waited, and costs rose by 4.5%.",
    "The council met twice in March, but not in April.",
    "I loved this kettle at first! Then the lid broke, so I sent it back. Naïve of me, really.",
)


def to_bytes(text: str) -> bytes:
    """Apply OpenAI's preprocessing. An empty text becomes three bytes."""
    body = html.unescape(text).replace("\n", " ").strip()
    return f"\n {body} ".encode(errors="replace")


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
class MLSTM:
    """Weights with any normalisation folded in. Gate order: input, forget, output, candidate."""

    embedding: Tensor
    wmx: Tensor
    wmh: Tensor
    wx: Tensor
    wh: Tensor
    b: Tensor
    wy: Tensor
    by: Tensor

    def __post_init__(self) -> None:
        for name, shape in shapes(self.embedding.shape[-1], self.n_neurons).items():
            if (found := tuple(getattr(self, name).shape)) != shape:
                raise ProbeError(f"weight {name} has shape {found}, and the rest imply {shape}")

    def step(self, byte: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        """Read one byte per row, and return the next hidden and cell states."""
        x = self.embedding[byte]
        m = (x @ self.wmx) * (hidden @ self.wmh)
        i, f, o, u = (x @ self.wx + m @ self.wh + self.b).chunk(4, dim=-1)
        cell = f.sigmoid() * cell + i.sigmoid() * u.tanh()
        return o.sigmoid() * cell.tanh(), cell

    def logits(self, hidden: Tensor) -> Tensor:
        """Score each of the 256 possible next bytes."""
        return hidden @ self.wy + self.by

    def read(self, data: bytes) -> tuple[Tensor, Tensor]:
        """Return the hidden and cell states after every byte, each (n_bytes, n_neurons)."""
        hidden = cell = self.b.new_zeros(self.n_neurons)
        hiddens, cells = [], []
        for byte in torch.tensor(list(data)):
            hidden, cell = self.step(byte, hidden, cell)
            hiddens.append(hidden)
            cells.append(cell)
        return torch.stack(hiddens), torch.stack(cells)

    def byte_tables(self) -> tuple[Tensor, Tensor]:
        """Precompute both input projections for every byte: (256, H) and (256, 4H)."""
        return self.embedding @ self.wmx, self.embedding @ self.wx + self.b

    @property
    def n_neurons(self) -> int:
        return self.wmh.shape[-1]

    def tensors(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to(self, target: torch.dtype | torch.device) -> MLSTM:
        return MLSTM(**{name: tensor.to(target) for name, tensor in self.tensors().items()})
