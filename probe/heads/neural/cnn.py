"""Chapter 3's CNN: one layer of small kernels, and the maximum of each over the words.

The thesis says only that the network is shallow, with small kernels and separate arguments, so the
sizes are ours: 64 filters each of 1, 2 and 3 words, for each argument. `cnn-joined` reads both as
one text, with twice the filters, and so has as many parameters.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from probe.heads.neural.network import Network, output_layer
from probe.heads.neural.tokens import PAD, Batch

KERNELS, N_FILTERS = (1, 2, 3), 64  # The filters are for each kernel and each argument.


class Convolution(nn.Module):
    def __init__(self, width: int, n_filters: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv1d(width, n_filters, kernel) for kernel in KERNELS)

    def forward(self, vectors: Tensor, is_word: Tensor) -> Tensor:
        """Pool over the windows that start at a word. Past the last word, they see zeros."""
        channels = vectors.transpose(1, 2)
        layers = zip(self.layers, KERNELS, strict=True)
        maps = torch.cat([layer(pad(channels, (0, kernel - 1))) for layer, kernel in layers], dim=1)
        return maps.masked_fill(~is_word[:, None], 0).max(dim=2).values.relu()


class Apart(Network):
    """Each argument has its own filters and its own pool, as the thesis recommends."""

    def __init__(self, embeddings: Tensor, n_classes: int) -> None:
        super().__init__(embeddings, n_classes)
        self.first = Convolution(embeddings.shape[1], N_FILTERS)
        self.second = Convolution(embeddings.shape[1], N_FILTERS)
        self.output = output_layer(2 * len(KERNELS) * N_FILTERS, n_classes)

    def forward(self, batch: Batch) -> Tensor:
        first = self.first(self.embed(batch.arg1), batch.arg1 != PAD)
        second = self.second(self.embed(batch.arg2), batch.arg2 != PAD)
        return self.output(self.dropout(torch.cat([first, second], dim=1)))


class Joined(Network):
    """One pool over both arguments, with as many parameters as `Apart`."""

    def __init__(self, embeddings: Tensor, n_classes: int) -> None:
        super().__init__(embeddings, n_classes)
        self.both = Convolution(embeddings.shape[1], 2 * N_FILTERS)
        self.output = output_layer(2 * len(KERNELS) * N_FILTERS, n_classes)

    def forward(self, batch: Batch) -> Tensor:
        words = torch.cat(batch, dim=1)
        words = words.gather(1, (words == PAD).byte().argsort(dim=1, stable=True))  # padding last
        return self.output(self.dropout(self.both(self.embed(words), words != PAD)))
