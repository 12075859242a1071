"""Pairs of word lists as padded tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from probe.heads.words import Pair

MAX_WORDS, MAX_TOKENS = 10_000, 60  # in the vocabulary; in one argument
PAD, UNKNOWN, START = 0, 1, 2
N_SYMBOLS = 3

Encoded = tuple[list[int], list[int]]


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
        common = counts.most_common()
        kept = [w for w, n in common if (n > 1 if allowed is None else w in allowed)]
        return cls(kept[:MAX_WORDS])

    def __len__(self) -> int:
        return N_SYMBOLS + len(self.words)

    def encode(self, pair: Pair) -> Encoded:
        """Arg2 opens with the start symbol. Neither argument is ever empty."""
        arg1, arg2 = ([self._rows.get(word, UNKNOWN) for word in words] for words in pair)
        return arg1[:MAX_TOKENS] or [UNKNOWN], [START, *arg2][:MAX_TOKENS]


class Batch(NamedTuple):
    arg1: Tensor  # (n, longest), with PAD after each argument's end
    arg2: Tensor

    @classmethod
    def of(cls, pairs: Sequence[Encoded], device: torch.device) -> Batch:
        def padded(arguments: Sequence[list[int]]) -> Tensor:
            longest = max(map(len, arguments))
            rows = [tokens + [PAD] * (longest - len(tokens)) for tokens in arguments]
            return torch.tensor(rows, device=device)

        return cls(*map(padded, zip(*pairs, strict=True)))
