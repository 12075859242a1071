"""The thesis's CNN and seq2seq, on pairs of word lists."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from probe.heads.materials import Pair

MAX_WORDS, MAX_TOKENS = 10_000, 60  # in the vocabulary; in one argument
PAD, UNKNOWN, START = 0, 1, 2
N_SYMBOLS = 3

Encoded = tuple[list[int], list[int]]

DROPOUT = 0.5
_WORD_DROPOUT = 0.2

KERNELS, N_FILTERS = (1, 2, 3), 64  # The filters are for each kernel and each argument.

UNITS = 64  # of the decoder, of the encoder's two directions together, and of the attention
WIDTH = 64  # of the attention vector
_SATURATED = 1e4


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._rows = {word: row for row, word in enumerate(words, N_SYMBOLS)}

    @classmethod
    def of(cls, pairs: Sequence[Pair], allowed: Container[str] | None = None) -> Vocabulary:
        """Take the commonest words. Unless some are `allowed`, a word must occur twice.

        The unknown symbol then has rare words to learn from.
        """
        counts = Counter(word for pair in pairs for argument in pair for word in argument)
        if allowed is None:
            kept = [word for word, count in counts.most_common() if count > 1]
        else:
            kept = [word for word, _ in counts.most_common() if word in allowed]
        return cls(kept[:MAX_WORDS])

    def __len__(self) -> int:
        return N_SYMBOLS + len(self.words)

    def encode(self, pair: Pair) -> Encoded:
        """Arg2 opens with the start symbol. Neither argument is ever empty."""
        arg1, arg2 = ([self._rows.get(word, UNKNOWN) for word in words] for words in pair)
        return arg1[:MAX_TOKENS] or [UNKNOWN], [START, *arg2][:MAX_TOKENS]


class Batch(NamedTuple):
    """Pairs of word lists as padded tensors."""

    arg1: Tensor  # (n, longest), with PAD after each argument's end
    arg2: Tensor

    @classmethod
    def of(cls, pairs: Sequence[Encoded], device: torch.device) -> Batch:
        def padded(arguments: Sequence[list[int]]) -> Tensor:
            longest = max(map(len, arguments))
            rows = [tokens + [PAD] * (longest - len(tokens)) for tokens in arguments]
            return torch.tensor(rows, device=device)

        return cls(*map(padded, zip(*pairs, strict=True)))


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


# Chapter 3's CNN: one layer of small kernels, and the maximum of each over the words.
#
# The thesis says only that the network is shallow, with small kernels and separate arguments, so
# the sizes are ours: 64 filters each of 1, 2 and 3 words, for each argument. `cnn-joined` reads
# both as one text, with twice the filters, and so has as many parameters.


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


# Chapter 4's model: an encoder reads Arg1, and a decoder reads Arg2 while attending to it.
#
# The network is that of the author's public code. A BiLSTM of 32 units each way reads Arg1, and its
# final states start an LSTM of 64. At each word that attends over Arg1 (additive,
# weight-normalised), and makes an attention vector of 64, which is also part of the next input.
# `seq2seq` classifies the last such vector. `seq2seq-sequence` takes each step's largest feature,
# pads those to 60 numbers, and passes them through two ReLU layers of 60.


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
        keys = 2 * self.keys(memory)
        scorer = 2 * self.gain * normalize(self.direction, dim=0)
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
        is_padding = (words == PAD)[:, :, None]
        half = UNITS // 2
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
