"""Training an mLSTM language model by truncated backpropagation, with resumable checkpoints.

The state is carried from window to window, and the weights are normalised. Muon trains the two
recurrent matrices and Adam the rest. Forget gates start with time constants from 1 to 256 bytes.
The learning rate is flat for 30% of the steps and then falls to zero.

A checkpoint holds the unfolded parameters, the optimisers' moments and the carried state. Its
metadata are `format`, `version`, `run` and `step`.
"""

from __future__ import annotations

import hashlib
import json
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, embedding

from probe.devices import full_float32
from probe.errors import ProbeError, error_at
from probe.files import check_version, write_bytes
from probe.models import products
from probe.models.formats.native import read_tensors
from probe.models.products import Backend
from probe.models.recurrent import MLSTM, N_BYTES, shapes, weight_norm

_CHECKPOINT_VERSION = 1
_NORMALISED = ("wmx", "wmh", "wx", "wh")
_RECURRENT = ("wmh", "wh")
_LONGEST_TIME_CONSTANT = 256  # bytes: about the length of a relation
_MEAN_CONTEXT = 1024  # bytes between resets, so that the model also knows the zero state


_MOMENTUM = 0.9  # Muon's
_QUINTIC = (3.4445, -4.7750, 2.0315)  # the coefficients of Muon's authors


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a training run, apart from its text."""

    n_neurons: int = 512
    n_embedding: int = 64
    n_steps: int = 3000
    batch_size: int = 64
    window: int = 128
    learning_rate: float = 1e-2
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if name == "learning_rate":
                if not (isinstance(value, Real) and float(value) > 0):
                    raise ProbeError(f"{name} is {value!r}. Give a number above 0.")
                continue
            least = 0 if name in ("seed", "n_steps") else 1
            if not (isinstance(value, Integral) and int(value) >= least):
                raise ProbeError(f"{name} is {value!r}. Give a whole number from {least}.")


def initial_parameters(n_embedding: int, n_neurons: int, seed: int) -> dict[str, Tensor]:
    """Draw untrained weights, with the gains of weight normalisation under `<name>_gain`."""
    generator = torch.Generator().manual_seed(seed)
    parameters = {
        name: torch.randn(shape, generator=generator) / math.sqrt(shape[0])
        for name, shape in shapes(n_embedding, n_neurons).items()
    }
    parameters["embedding"] *= math.sqrt(N_BYTES)
    parameters["by"].zero_()
    # Forget gates start with time constants of every scale, after Tallec and Ollivier (2018).
    log_time = torch.rand(n_neurons, generator=generator) ** 2 * math.log(_LONGEST_TIME_CONSTANT)
    parameters["b"] = torch.cat([-log_time / 2, log_time, torch.zeros(2 * n_neurons)])
    gains = {f"{name}_gain": torch.ones(parameters[name].shape[1]) for name in _NORMALISED}
    return parameters | gains


def fold(parameters: dict[str, Tensor]) -> MLSTM:
    """Apply weight normalisation, and return the plain model."""
    weights = {name: value for name, value in parameters.items() if not name.endswith("_gain")}
    for name in _NORMALISED:
        weights[name] = weight_norm(weights[name], parameters[f"{name}_gain"])
    return MLSTM(**weights)


@torch.no_grad()
@full_float32()
def bits_per_byte(model: MLSTM, data: bytes, n_rows: int = 64, window: int = 128) -> float:
    """Measure how well the model predicts `data`, read as up to `n_rows` unbroken stretches."""
    n_rows = max(1, min(n_rows, len(data) // _MEAN_CONTEXT))
    stream = _as_tensor(data).to(model.b.device)
    rows = stream[: len(stream) // n_rows * n_rows].view(n_rows, -1).T.long()
    hidden = cell = model.b.new_zeros(n_rows, model.n_neurons)
    nats = 0.0
    for start in range(0, len(rows) - 1, window):
        piece = rows[start : start + window + 1]
        hiddens, cell = unroll(model, piece[:-1], hidden, cell, products.plain)
        hidden = hiddens[-1]
        nats += float(_loss(model, hiddens, piece[1:])) * piece[1:].numel()
    return nats / rows[1:].numel() / math.log(2)


class Trainer:
    """One training run. Stopping, and resuming from `save`, changes only the rounding."""

    def __init__(self, data: bytes, recipe: Recipe, device: torch.device) -> None:
        if len(data) <= recipe.batch_size * recipe.window:
            raise ProbeError(
                f"The training text has {len(data):,} bytes, and one batch reads "
                f"{recipe.batch_size * recipe.window:,}. Give more text, or lower --batch-size."
            )
        self.recipe = recipe
        self.step = 0
        self._identity = json.dumps(asdict(recipe) | {"text": hashlib.sha256(data).hexdigest()})
        self._stream = _as_tensor(data).to(device)
        initial = initial_parameters(recipe.n_embedding, recipe.n_neurons, recipe.seed)
        self._parameters = {name: p.to(device).requires_grad_() for name, p in initial.items()}
        others = [p for name, p in self._parameters.items() if name not in _RECURRENT]
        self._optimisers = [
            _Muon([self._parameters[name] for name in _RECURRENT]),
            torch.optim.Adam(others, betas=(0.9, 0.99)),
        ]
        self._state = torch.zeros(2, recipe.batch_size, recipe.n_neurons, device=device)
        self._backend = products.fastest(self.model.wh, recipe.batch_size)

    @property
    def model(self) -> MLSTM:
        return fold({name: p.detach().clone() for name, p in self._parameters.items()})

    def run(self, checkpoint: Path, save_every: float = 60) -> Iterator[float]:
        """Train to the end, saving every `save_every` seconds. Yield each batch's bits per byte."""
        saved_at = time.monotonic()
        while self.step < self.recipe.n_steps:
            loss = self._advance()
            if not math.isfinite(loss):
                raise ProbeError(f"Training diverged at step {self.step}. Lower --learning-rate.")
            if time.monotonic() - saved_at >= save_every:
                self.save(checkpoint)
                saved_at = time.monotonic()
            yield loss / math.log(2)

    @full_float32()
    def _advance(self) -> float:
        recipe, device = self.recipe, self._stream.device
        # Each row reads on from its own place in the text, and wraps round at the end.
        starts = torch.arange(recipe.batch_size) * (len(self._stream) // recipe.batch_size)
        places = starts + self.step * recipe.window + torch.arange(recipe.window + 1)[:, None]
        window = self._stream[places.to(device) % len(self._stream)].long()
        draws = np.random.default_rng([recipe.seed, self.step]).random((recipe.batch_size, 1))
        is_carried = torch.tensor(draws > recipe.window / _MEAN_CONTEXT).to(device)
        hidden, cell = self._state * is_carried  # The other rows start again from zero.

        model = fold(self._parameters)
        hiddens, cell = unroll(model, window[:-1], hidden, cell, self._backend)
        loss = _loss(model, hiddens, window[1:])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._parameters.values(), 1.0)
        done = self.step / recipe.n_steps
        rate = recipe.learning_rate * min((self.step + 1) / 20, 1, (1 - done) / 0.7)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        self._state = torch.stack([hiddens[-1].detach(), cell])
        self.step += 1
        return loss.item()

    def save(self, path: Path) -> None:
        tensors = {"state": self._state} | {n: p.detach() for n, p in self._parameters.items()}
        for number, optimiser in enumerate(self._optimisers):
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{key}": value for key, value in moments.items()}
        metadata = {
            "format": "probe-training",
            "version": str(_CHECKPOINT_VERSION),
            "run": self._identity,
            "step": str(self.step),
        }
        write_bytes(path, safetensors.torch.save(tensors, metadata))

    def resume(self, path: Path) -> None:
        tensors, metadata = read_tensors(path)
        check_version(path, metadata.get("version"), _CHECKPOINT_VERSION)
        if metadata.get("run") != self._identity:
            raise error_at(
                path,
                None,
                f"this checkpoint is of another text or recipe: {metadata.get('run')}. "
                "Repeat that command, or choose another --output.",
            )
        self.step = int(metadata["step"])
        self._state.copy_(tensors["state"])
        for name, parameter in self._parameters.items():
            parameter.detach().copy_(tensors[name])
        for number, optimiser in enumerate(self._optimisers):
            state: dict[int, dict[str, Tensor]] = {}
            for name, value in tensors.items():
                if name.startswith(f"{number}/"):
                    _, index, key = name.split("/")
                    state.setdefault(int(index), {})[key] = value
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


def _as_tensor(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def _loss(model: MLSTM, hiddens: Tensor, targets: Tensor) -> Tensor:
    return cross_entropy(model.logits(hiddens).flatten(0, 1), targets.flatten())


# The mLSTM over a window of bytes, with its gradient written out.
#
# Autograd would form each weight's gradient once per byte. Here it is one large product per window.


def unroll(
    model: MLSTM, window: Tensor, hidden: Tensor, cell: Tensor, backend: Backend
) -> tuple[Tensor, Tensor]:
    """Read `window` (n_steps, n_rows); return every hidden state and the last cell state.

    Backpropagation is truncated: no gradient reaches the starting state or leaves the last cell.
    """
    inputs = [embedding(window, table) for table in model.byte_tables()]
    hiddens, cell = _Unroll.apply(*inputs, model.wmh, model.wh, hidden, cell, backend)
    return hiddens, cell


class _Unroll(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        mx: Tensor,
        gx: Tensor,
        wmh: Tensor,
        wh: Tensor,
        hidden: Tensor,
        cell: Tensor,
        backend: Backend,
    ) -> tuple[Tensor, Tensor]:
        n_steps, n_rows, n_neurons = mx.shape
        times_wmh, times_wh = backend(wmh), backend(wh)
        hiddens, cells = mx.new_empty(2, n_steps + 1, n_rows, n_neurons)
        hiddens[0], cells[0] = hidden, cell
        mh, gates = torch.empty_like(mx), torch.empty_like(gx)
        for t in range(n_steps):
            mh[t] = times_wmh(hiddens[t])
            torch.add(gx[t], times_wh(mx[t] * mh[t]), out=gates[t])
            i, f, o = gates[t, :, : 3 * n_neurons].sigmoid_().chunk(3, dim=1)
            u = gates[t, :, 3 * n_neurons :].tanh_()
            torch.addcmul(f * cells[t], i, u, out=cells[t + 1])
            torch.mul(o, cells[t + 1].tanh(), out=hiddens[t + 1])
        ctx.save_for_backward(mx, mh, gates, hiddens, cells, wmh, wh)
        ctx.backend = backend
        last_cell = cells[-1].clone()
        ctx.mark_non_differentiable(last_cell)
        return hiddens[1:].clone(), last_cell

    @staticmethod
    def backward(ctx: Any, d_hiddens: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        mx, mh, gates, hiddens, cells, wmh, wh = ctx.saved_tensors
        through_wmh, through_wh = ctx.backend(wmh.T), ctx.backend(wh.T)
        sigmoid_slope, tanh_slope = torch.ops.aten.sigmoid_backward, torch.ops.aten.tanh_backward
        d_mx, d_mh, d_gates = torch.empty_like(mx), torch.empty_like(mx), torch.empty_like(gates)
        d_hidden = d_cell = torch.zeros_like(cells[0])
        for t in reversed(range(len(mx))):
            i, f, o, u = gates[t].chunk(4, dim=1)
            squashed = cells[t + 1].tanh()
            d_hidden = d_hidden + d_hiddens[t]
            d_cell = d_cell + tanh_slope(d_hidden * o, squashed)
            d_i = sigmoid_slope(d_cell * u, i)
            d_f = sigmoid_slope(d_cell * cells[t], f)
            d_o = sigmoid_slope(d_hidden * squashed, o)
            d_u = tanh_slope(d_cell * i, u)
            d_m = through_wh(torch.cat([d_i, d_f, d_o, d_u], dim=1, out=d_gates[t]))
            torch.mul(d_m, mh[t], out=d_mx[t])
            d_hidden = through_wmh(torch.mul(d_m, mx[t], out=d_mh[t]))
            d_cell = d_cell * f
        d_wmh = hiddens[:-1].flatten(0, 1).T @ d_mh.flatten(0, 1)
        d_wh = (mx * mh).flatten(0, 1).T @ d_gates.flatten(0, 1)
        return d_mx, d_gates, d_wmh, d_wh, None, None, None


# Muon (Jordan et al. 2024): momentum whose steps are made nearly orthogonal.
#
# `torch.optim.Muon` always iterates in bfloat16, which most CPUs only emulate. This is float32.


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value of a wide matrix towards 1 by Newton-Schulz iteration."""
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class _Muon(torch.optim.Optimizer):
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
