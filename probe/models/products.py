"""Back ends for `rows @ weight` with a fixed weight, which is nearly all of an mLSTM's work.

Their speeds differ by a factor of two from one processor to the next, so `fastest` measures.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import torch
from torch import Tensor

Product = Callable[[Tensor], Tensor]
Backend = Callable[[Tensor], Product]

_TRIAL_COLUMNS = 4096  # At 4096 units this is past any cache, as the whole weight is.
_STRASSEN_FROM = 2048  # Below this width its extra additions cost more than the product it saves.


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


def strassen(weight: Tensor) -> Product:
    """Use one level of Strassen's method on oneDNN: seven half-size products in place of eight.

    The sums of the weight's quarters are formed once, at 1.75 times its memory.
    """
    (b11, b12), (b21, b22) = (half.chunk(2, dim=1) for half in weight.chunk(2))
    p1, p2, p3, p4 = onednn(b11 + b22), onednn(b11), onednn(b12 - b22), onednn(b21 - b11)
    p5, p6, p7 = onednn(b22), onednn(b11 + b12), onednn(b21 + b22)

    def product(rows: Tensor) -> Tensor:
        n_rows = len(rows)
        if n_rows % 2:
            rows = torch.cat([rows, rows[-1:]])
        (a11, a12), (a21, a22) = (half.chunk(2, dim=1) for half in rows.chunk(2))
        m1, m2, m3 = p1(a11 + a22), p2(a21 + a22), p3(a11.contiguous())
        m4, m5 = p4(a22.contiguous()), p5(a11 + a12)
        result = rows.new_empty(len(rows), 2 * m1.shape[1])
        (c11, c12), (c21, c22) = (half.chunk(2, dim=1) for half in result.chunk(2))
        torch.add(p7(a12 - a22).add_(m4).sub_(m5), m1, out=c11)
        torch.add(m3, m5, out=c12)
        torch.add(m2, m4, out=c21)
        torch.add(p6(a21 - a11).add_(m3).sub_(m2), m1, out=c22)
        return result[:n_rows]

    return product


def fastest(weight: Tensor, n_rows: int, *, packs_often: bool = False) -> Backend:
    """Time the back ends that work here. Any that fails, or disagrees with `plain`, is dropped.

    `packs_often` says that the weight keeps changing, as it does in training.
    """
    if weight.device.type != "cpu":
        return plain
    candidates = [plain, onednn, numpy]
    if len(weight) >= _STRASSEN_FROM and len(weight) % 2 == 0 and not packs_often:
        candidates.append(strassen)
    trial = weight[:, :_TRIAL_COLUMNS]
    rows = torch.randn(n_rows, len(weight), generator=torch.Generator().manual_seed(0)).to(trial)
    expected = rows.float() @ trial.float()
    times = {backend: _seconds(backend, trial, rows, expected) for backend in candidates}
    # NumPy's threads contend with torch's between products, so it has to win clearly.
    times[numpy] *= 1.2
    return min(times, key=times.__getitem__)


def _seconds(backend: Backend, weight: Tensor, rows: Tensor, expected: Tensor) -> float:
    try:
        product = backend(weight)
        error = (product(rows) - expected).norm()
    except (AttributeError, RuntimeError, TypeError):
        return math.inf
    if not error <= 100 * torch.finfo(weight.dtype).eps * expected.norm():
        return math.inf
    times = []
    for _ in range(5):
        start = time.perf_counter()
        product(rows).tanh_()  # As in a real step, torch's own threads run next.
        times.append(time.perf_counter() - start)
    return sorted(times)[1]
