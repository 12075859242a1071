"""Back ends for `rows @ weight` with a fixed weight, which is nearly all of an mLSTM's work.

Their speeds differ by a factor of two from one processor to the next, so `fastest` measures.
"""

from __future__ import annotations

import math
import time
import timeit
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

Product = Callable[[Tensor], Tensor]
Backend = Callable[[Tensor], Product]

_LEAST_WIDTH = 128  # A narrower product takes microseconds, and timing it would measure only noise.
_TURN_SECONDS = 0.2  # Long enough for the last library's idle threads to stop spinning.

_winners: dict[object, Backend] = {}  # Another model of the same size is not timed again.


def plain(weight: Tensor) -> Product:
    """Use `torch.matmul`, which works on every device."""
    weight = weight.contiguous()
    return lambda rows: rows @ weight


def onednn(weight: Tensor) -> Product:
    """Use oneDNN, with the weight packed once. These torch operators are private."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.T.contiguous(), 128)
    return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, packed, None, "none", [], "")


def numpy(weight: Tensor) -> Product:
    """Use NumPy's BLAS: OpenBLAS, or Accelerate on a Mac."""
    matrix = weight.contiguous().numpy()
    return lambda rows: torch.from_numpy(rows.numpy() @ matrix)


def by_rows(few: Backend, limit: int, many: Backend) -> Backend:
    """Use one back end up to `limit` rows, and another above."""

    def backend(weight: Tensor) -> Product:
        for_many, for_few = many(weight), few(weight)
        return lambda rows: for_few(rows) if len(rows) <= limit else for_many(rows)

    return backend


def fastest(
    weight: Tensor, n_rows: int, candidates: Sequence[Backend] = (plain, onednn)
) -> Backend:
    """Time the back ends that work here. Any that fails, or gives a wrong answer, is dropped.

    Offer NumPy only if no torch operation runs between products: their threads would contend.
    """
    if weight.device.type != "cpu" or len(weight) < _LEAST_WIDTH:
        return plain
    rows = torch.randn(n_rows, len(weight), generator=torch.Generator().manual_seed(0)).to(weight)
    expected = rows.float() @ weight.float()
    tolerance = 100 * torch.finfo(weight.dtype).eps * expected.norm()
    calls: dict[Backend, Callable[[], Tensor]] = {}
    for backend in candidates:
        with suppress(AttributeError, RuntimeError, TypeError):
            call = partial(backend(weight), rows)
            if (call() - expected).norm() <= tolerance:
                calls[backend] = call
    if len(calls) < 2:
        return next(iter(calls), plain)
    contest = weight.shape, weight.dtype, n_rows, tuple(calls), torch.get_num_threads()
    if contest not in _winners:
        _winners[contest] = _quickest(calls)
    return _winners[contest]


def _quickest(calls: Mapping[Backend, Callable[[], Tensor]]) -> Backend:
    """Time them in turns, so that a moment's load on the machine does not decide."""
    times = dict.fromkeys(calls, math.inf)
    for _ in range(2):
        for backend, timed in calls.items():
            end = time.monotonic() + _TURN_SECONDS
            while time.monotonic() < end:
                times[backend] = min(times[backend], *timeit.repeat(timed, number=1, repeat=2))
    return min(times, key=times.__getitem__)


@cache
def is_onednn_faster(width: int) -> bool:
    weight = torch.randn(width, width, generator=torch.Generator().manual_seed(0))
    return fastest(weight, n_rows=256) is onednn


class LinearByOneDNN(TorchFunctionMode):
    """Sends the linear layers of someone else's model to oneDNN. No weight is copied for it."""

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear and len(args) == 3:
            rows, weight, bias = args
        elif func is torch.addmm and not kwargs and args[0].ndim == 1:  # as GPT-2 has them
            bias, rows, weight = args[0], args[1], args[2].T
        else:
            return func(*args, **(kwargs or {}))
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
