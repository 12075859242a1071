"""Chapter 4's model: an encoder reads Arg1, and a decoder reads Arg2 while attending to it.

The network is that of the author's public code. A BiLSTM of 32 units each way reads Arg1, and its
final states start an LSTM of 64. At each word that attends over Arg1 (additive, weight-normalised),
and makes an attention vector of 64, which is also part of the next input. `seq2seq` classifies the
last such vector. `seq2seq-sequence` takes each step's largest feature, pads those to 60 numbers,
and passes them through two ReLU layers of 60.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from probe.heads.neural.network import Network, output_layer
from probe.heads.neural.tokens import MAX_TOKENS, PAD, Batch

UNITS = 64  # of the decoder, of the encoder's two directions together, and of the attention
WIDTH = 64  # of the attention vector
_SATURATED = 1e4


class Decoded(NamedTuple):
    vectors: Tensor  # (n, len_arg2, WIDTH) the attention vector of each step
    weights: Tensor  # (n, len_arg2, len_arg1) how much each step attends to each word


class EncoderDecoder(Network):
    def __init__(self, embeddings: Tensor, n_classes: int) -> None:
        super().__init__(embeddings, n_classes)
        width = embeddings.shape[1]
        self.encoder = nn.LSTM(width + 1, UNITS // 2, batch_first=True, bidirectional=True)
        self.decoder = nn.LSTMCell(width + WIDTH, UNITS)
        self.keys = nn.Linear(UNITS, UNITS, bias=False)
        self.query = nn.Linear(UNITS, UNITS)
        self.direction = nn.Parameter(torch.randn(UNITS))
        self.gain = nn.Parameter(torch.tensor(UNITS**-0.5))
        self.combine = nn.Linear(2 * UNITS, WIDTH, bias=False)
        for name, bias in self.named_parameters():
            if ".bias_hh" in name:  # The forget gates start open, as TensorFlow's do.
                nn.init.ones_(bias.chunk(4)[1])
        self.hold_over_padding()

    def hold_over_padding(self) -> None:
        """Let the encoder's last input, which marks padding, shut the input and forget nothing.

        Saturated gates have no gradient, so this lasts. Packed sequences are slower on a CPU.
        """
        for weight in (self.encoder.weight_ih_l0, self.encoder.weight_ih_l0_reverse):
            input_gate, forget_gate, *_ = weight[:, -1].chunk(4)  # type: ignore[index]
            nn.init.constant_(input_gate, -_SATURATED)
            nn.init.constant_(forget_gate, _SATURATED)

    def decode(self, batch: Batch) -> Decoded:
        """Attend additively, with a weight-normalised score. Each step feeds the next."""
        memory, state = self._encode(batch.arg1)
        keys, scorer = 2 * self.keys(memory), 2 * self.gain * normalize(self.direction, dim=0)
        barred = memory.new_zeros(batch.arg1.shape).masked_fill(batch.arg1 == PAD, -torch.inf)
        vectors, weights = [memory.new_zeros(len(memory), WIDTH)], []
        for word in self.embed(batch.arg2).unbind(1):
            state = self.decoder(torch.cat([word, vectors[-1]], dim=1), state)
            output = self.dropout(state[0])
            # tanh(x) is 2 sigmoid(2x) - 1, which is faster, and the softmax ignores the - 1.
            scores = keys.add(self.query(output)[:, None], alpha=2).sigmoid_() @ scorer
            weights.append((scores + barred).softmax(dim=1))
            context = (weights[-1][:, None] @ memory)[:, 0]
            vectors.append(self.combine(torch.cat([output, context], dim=1)))
        return Decoded(torch.stack(vectors[1:], dim=1), torch.stack(weights, dim=1))

    def _encode(self, words: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Give a vector for each word, and the two directions' final states side by side."""
        is_padding, half = (words == PAD)[:, :, None], UNITS // 2
        memory, (_, cell) = self.encoder(torch.cat([self.embed(words), is_padding], dim=2))
        hidden = torch.cat([_at_last_word(memory, words)[:, :half], memory[:, 0, half:]], dim=1)
        return self.dropout(memory), (hidden, torch.cat([*cell], dim=1))


def _at_last_word(steps: Tensor, words: Tensor) -> Tensor:
    last = (words != PAD).sum(dim=1) - 1
    return steps[torch.arange(len(last), device=last.device), last]


class LastState(EncoderDecoder):
    """Classifies the attention vector of Arg2's last word. The thesis found this one better."""

    def __init__(self, embeddings: Tensor, n_classes: int) -> None:
        super().__init__(embeddings, n_classes)
        self.output = output_layer(WIDTH, n_classes)

    def forward(self, batch: Batch) -> Tensor:
        return self.output(_at_last_word(self.decode(batch).vectors, batch.arg2))


class WholeSequence(EncoderDecoder):
    """Classifies every step's largest feature. The maximum is not over time, as one might think."""

    def __init__(self, embeddings: Tensor, n_classes: int) -> None:
        super().__init__(embeddings, n_classes)
        self.hidden = nn.ModuleList(output_layer(MAX_TOKENS, MAX_TOKENS) for _ in range(2))
        self.output = output_layer(MAX_TOKENS, n_classes)

    def forward(self, batch: Batch) -> Tensor:
        peaks = self.decode(batch).vectors.amax(dim=2).masked_fill(batch.arg2 == PAD, 0)
        features = pad(peaks, (0, MAX_TOKENS - peaks.shape[1]))
        for layer in self.hidden:
            features = self.dropout(layer(features).relu())
        return self.output(features)
