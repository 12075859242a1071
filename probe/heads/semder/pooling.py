"""Equations 2 to 5: the average, maximum and minimum of each argument's embeddings."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from probe.compiling import compiled

_compile = compiled(nogil=True, error_model="numpy")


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
        table, shape = L.detach().numpy(), (len(bounds) - 1, 3 * L.shape[1])
        pooled, winners = np.zeros(shape, table.dtype), np.zeros(shape, np.int32)
        ctx.arrays, ctx.shape = (words.numpy(), bounds.numpy(), winners), L.shape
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
            word, row, is_first = np.int32(words[at]), table[words[at]], at == bounds[n]
            share = table.dtype.type(1 / (bounds[n + 1] - bounds[n]))
            for k in range(d):
                mean[k] += share * row[k]
            for k in range(d):
                wins = is_first | (row[k] > high[k])
                high[k], highest[k] = row[k] if wins else high[k], word if wins else highest[k]
            for k in range(d):
                wins = is_first | (row[k] < low[k])
                low[k], lowest[k] = row[k] if wins else low[k], word if wins else lowest[k]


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
        slope, share = slopes[n], slopes.dtype.type(1 / (bounds[n + 1] - bounds[n]))
        for at in range(bounds[n], bounds[n + 1]):
            row = gradient[words[at]]
            for k in range(d):
                row[k] += share * slope[k]
        for k in range(d):
            gradient[winners[n, d + k], k] += slope[d + k]
            gradient[winners[n, 2 * d + k], k] += slope[2 * d + k]
