"""SeMDER's equations, numbered as in the paper. Without a memory, this is SCNN.

Arguments are held as runs in flat arrays, so there is no padding to leak into a pool or a softmax.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from probe.compiling import compiled
from probe.heads.materials import Pair
from probe.heads.vectors import Vectors

_compile = compiled(nogil=True, error_model="numpy")

SIGMA = 0.01
LAMBDA_L, LAMBDA_R, LAMBDA_M = 1e-5, 1e-4, 1e-4


@dataclass(frozen=True, eq=False)
class Batch:
    words: Tensor  # (n_tokens,) rows of L: Arg1, then Arg2, of one example after another
    starts: Tensor  # (2 n + 1,) where each argument starts in `words`
    memory: Tensor  # (m, d2) the vectors of this batch's words
    cells: Tensor  # (n_cells,) rows of `memory`: each example's distinct words
    bounds: Tensor  # (n + 1,) where each example's cells start
    memory_words: list[str]

    @classmethod
    def of(
        cls, pairs: Sequence[Pair], vocabulary: Mapping[str, int], memory: Vectors, like: Tensor
    ) -> Batch:
        """Words outside the vocabulary are left out of the pools, and likewise for the memory."""
        arguments = [
            [vocabulary[w] for w in words if w in vocabulary] for pair in pairs for words in pair
        ]
        known = sorted({word for first, second in pairs for word in first + second} & memory.keys())
        row_of = {word: row for row, word in enumerate(known)}
        cells = [
            sorted({row_of[w] for w in first + second if w in row_of}) for first, second in pairs
        ]

        def indices(values: Sequence[int] | np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.long, device=like.device)

        return cls(
            words=indices([word for argument in arguments for word in argument]),
            starts=indices(np.cumsum([0, *map(len, arguments)])),
            memory=torch.tensor(np.array([memory[word] for word in known])).to(like),
            cells=indices([cell for example in cells for cell in example]),
            bounds=indices(np.cumsum([0, *map(len, cells)])),
            memory_words=known,
        )

    @cached_property
    def examples(self) -> Tensor:
        """Give the example of each cell."""
        return torch.repeat_interleave(self.bounds.diff())

    @cached_property
    def by_word(self) -> tuple[Tensor, Tensor, Tensor]:
        """Regroup the cells by word: their order, their examples, and where each word starts."""
        cells, order = self.cells.sort(stable=True)
        rows = torch.arange(len(self.memory) + 1, device=cells.device)
        return order, self.examples[order], torch.searchsorted(cells, rows)


class Network(nn.Module):
    def __init__(
        self, embeddings: Tensor, d2: int, d_a: int, generator: torch.Generator, n_classes: int = 2
    ) -> None:
        """`embeddings` is (n_words, d1). `d2` is the memory's width, or 0 for SCNN."""
        super().__init__()

        def normal(*shape: int) -> nn.Parameter:
            return nn.Parameter(SIGMA * torch.randn(shape, generator=generator))

        d_p = 6 * embeddings.shape[1]
        if not d2:  # Without a memory there is nothing to attend to.
            d_a = 0
        self.L = nn.Parameter(embeddings.clone())
        self.W_rp = normal(n_classes, d_p)
        self.W_rk = normal(n_classes, d2)
        self.b_r = normal(n_classes)
        self.W_p, self.W_m = normal(d_a, d_p), normal(d_a, d2)
        self.W_s, self.b_a = normal(d_a, d_a), normal(d_a)

    def surface(self, batch: Batch) -> Tensor:
        """Equations 1 to 6. An argument with no known word pools to zeros."""
        c = pool(self.L, batch.words, batch.starts)
        squashed = c.tanh_().view(-1, 2 * c.shape[1])
        return squashed * (squashed * squashed).sum(dim=1, keepdim=True).clamp(min=1e-24).rsqrt()

    def attention(self, batch: Batch, p: Tensor) -> Tensor:
        """Equations 7 to 11: a weight for each of `batch.cells`."""
        p_a = (p @ self.W_p.T + self.b_a).tanh()
        M_a = (batch.memory @ self.W_m.T + self.b_a).tanh()
        s = _Scores.apply(p_a @ self.W_s, M_a, batch)
        example = batch.examples
        largest = s.new_zeros(len(p)).scatter_reduce(
            0, example, s.detach(), "amax", include_self=False
        )
        exp = (s - largest[example]).exp()
        return exp / s.new_zeros(len(p)).index_add(0, example, exp).index_select(0, example)

    def forward(self, batch: Batch) -> Tensor:
        """Equations 12 and 13, before the softmax."""
        p = self.surface(batch)
        logits = p @ self.W_rp.T + self.b_r
        if self.W_rk.numel() and len(batch.cells):
            # W_rk is linear, so it goes first: the sum is then over a few numbers, not 300.
            votes = batch.memory @ self.W_rk.T
            alpha = self.attention(batch, p)
            logits = logits + _weighted_sums(votes, batch.cells, batch.bounds, alpha)
        return logits

    def regulariser(self) -> Tensor:
        """Equation 16."""
        groups = [
            (LAMBDA_L, [self.L]),
            (LAMBDA_R, [self.W_rp, self.W_rk, self.b_r]),
            (LAMBDA_M, [self.W_p, self.W_m, self.W_s, self.b_a]),
        ]
        return torch.stack(
            [w / 2 * theta.square().sum() for w, group in groups for theta in group]
        ).sum()


def _weighted_sums(table: Tensor, rows: Tensor, bounds: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(rows, table, bounds[:-1], mode="sum", per_sample_weights=weights)


class _Scores(torch.autograd.Function):
    """Each example's query times each of its own cells, without a copy of a vector per cell."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, batch: Batch) -> Tensor:
        ctx.save_for_backward(queries, keys)
        ctx.batch = batch
        with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
            zeros = keys.new_zeros(len(batch.cells))
            shape = len(queries), len(keys)
            pattern = torch.sparse_csr_tensor(batch.bounds, batch.cells, zeros, shape)
            return torch.sparse.sampled_addmm(pattern, queries, keys.T).values().clone()

    @staticmethod
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor, Tensor, None]:
        queries, keys = ctx.saved_tensors
        batch = ctx.batch
        order, examples, bounds = batch.by_word
        by_key = _weighted_sums(queries, examples, bounds, slopes[order])
        return _weighted_sums(keys, batch.cells, batch.bounds, slopes), by_key, None


# Equations 2 to 5: the average, maximum and minimum of each argument's embeddings.


def pool(L: Tensor, words: Tensor, bounds: Tensor) -> Tensor:
    """Return (n_arguments, 3 d1). An argument with no words gives zeros."""
    # On a CPU, torch's maximum over bags is not vectorised, and took half of the training time.
    return _CompiledPool.apply(L, words, bounds) if L.is_cpu else plain_pool(L, words, bounds)


def plain_pool(L: Tensor, words: Tensor, bounds: Tensor) -> Tensor:
    average = embedding_bag(words, L, bounds[:-1], mode="mean")
    maximum = embedding_bag(words, L, bounds[:-1], mode="max")
    minimum = -embedding_bag(words, -L, bounds[:-1], mode="max")
    return torch.cat([average, maximum, minimum], dim=1)


class _CompiledPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, L: Tensor, words: Tensor, bounds: Tensor) -> Tensor:
        table = L.detach().numpy()
        shape = len(bounds) - 1, 3 * L.shape[1]
        pooled, winners = np.zeros(shape, table.dtype), np.zeros(shape, np.int32)
        ctx.arrays = words.numpy(), bounds.numpy(), winners
        ctx.shape = L.shape
        _forward(table, *ctx.arrays, pooled)
        return torch.from_numpy(pooled)

    @staticmethod
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor, None, None]:
        gradient = slopes.new_zeros(ctx.shape)
        _backward(slopes.contiguous().numpy(), *ctx.arrays, gradient.numpy())
        return gradient, None, None


@_compile
def _forward(
    table: np.ndarray,
    words: np.ndarray,
    bounds: np.ndarray,
    winners: np.ndarray,
    pooled: np.ndarray,
) -> None:
    d = table.shape[1]
    for n in range(len(pooled)):
        mean, high, low = pooled[n, :d], pooled[n, d : 2 * d], pooled[n, 2 * d :]
        highest, lowest = winners[n, d : 2 * d], winners[n, 2 * d :]
        for at in range(bounds[n], bounds[n + 1]):
            word = np.int32(words[at])
            row = table[words[at]]
            is_first = at == bounds[n]
            share = table.dtype.type(1 / (bounds[n + 1] - bounds[n]))
            for k in range(d):
                mean[k] += share * row[k]
            for k in range(d):
                wins = is_first | (row[k] > high[k])
                high[k], highest[k] = (row[k] if wins else high[k]), (word if wins else highest[k])
            for k in range(d):
                wins = is_first | (row[k] < low[k])
                low[k], lowest[k] = (row[k] if wins else low[k]), (word if wins else lowest[k])


@_compile
def _backward(
    slopes: np.ndarray,
    words: np.ndarray,
    bounds: np.ndarray,
    winners: np.ndarray,
    gradient: np.ndarray,
) -> None:
    d = gradient.shape[1]
    for n in range(len(slopes)):
        if bounds[n] == bounds[n + 1]:
            continue
        slope = slopes[n]
        share = slopes.dtype.type(1 / (bounds[n + 1] - bounds[n]))
        for at in range(bounds[n], bounds[n + 1]):
            row = gradient[words[at]]
            for k in range(d):
                row[k] += share * slope[k]
        for k in range(d):
            gradient[winners[n, d + k], k] += slope[d + k]
            gradient[winners[n, 2 * d + k], k] += slope[2 * d + k]
