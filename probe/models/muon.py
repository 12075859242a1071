"""Muon (Jordan et al. 2024): momentum whose steps are made nearly orthogonal.

`torch.optim.Muon` always iterates in bfloat16, which most CPUs only emulate. This is float32.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.7750, 2.0315)  # the authors' coefficients


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value of a wide matrix towards 1 by Newton-Schulz iteration."""
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = orthogonalise(matrix.grad.lerp(momentum, _MOMENTUM))
            # Scaled to the size of an Adam step, so that one learning rate serves both.
            matrix.sub_(direction, alpha=group["lr"] * 0.2 * math.sqrt(matrix.shape[1]))
