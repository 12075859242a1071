"""What the networks have in common."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from probe.heads.neural.tokens import PAD, START, UNKNOWN

DROPOUT = 0.5
_WORD_DROPOUT = 0.2


class Network(nn.Module):
    """Maps a `Batch` to logits, (n, n_classes)."""

    def __init__(self, embeddings: Tensor, n_classes: int) -> None:
        """`embeddings` is (n_words, width). The row of PAD is zero."""
        super().__init__()
        self.n_classes = n_classes
        self.embedding = nn.Embedding.from_pretrained(embeddings, freeze=False, padding_idx=PAD)
        self.dropout = nn.Dropout(DROPOUT)

    def embed(self, words: Tensor) -> Tensor:
        """In training, hide some words. On a few thousand pairs they would be learned by heart."""
        if self.training:
            is_hidden = torch.rand(words.shape, device=words.device) < _WORD_DROPOUT
            words = words.masked_fill(is_hidden & (words > START), UNKNOWN)
        return self.embedding(words)


def output_layer(n_inputs: int, n_outputs: int) -> nn.Linear:
    layer = nn.Linear(n_inputs, n_outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
