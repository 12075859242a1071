"""Taking weights out of other people's checkpoints and `.npy` files."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from probe.errors import ProbeError, error_at
from probe.models.formats.pickles import StandIn
from probe.models.recurrent import Layer, from_torch_order

_DEEPEST = 12
_MODULE_PARTS = ("_parameters", "_modules")


class Weights:
    """The tensors of nested dictionaries and pickled modules, by dotted path.

    The fingerprint is of the values taken, before any arithmetic, so it is the same everywhere.
    """

    def __init__(self, content: Any) -> None:
        self._tensors: dict[str, Tensor] = {}
        self._digest = hashlib.sha256()
        self._collect(content, (), set())

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def prefix_of(self, *endings: str) -> str | None:
        """Find what stands before one of `endings` in a tensor's name."""
        prefixes = (
            name.removesuffix(ending)
            for name in self._tensors
            for ending in endings
            if name.endswith(ending)
        )
        return min(prefixes, key=len, default=None)

    def take(self, name: str) -> Tensor:
        if name not in self._tensors:
            raise ProbeError(f"it has no weight {name}")
        tensor = self._tensors[name].float().contiguous()
        if not tensor.numel() or not tensor.isfinite().all():
            raise ProbeError(f"weight {name} is empty, or holds NaN or infinity")
        self._digest.update(tensor.numpy().data)
        return tensor

    def output_layer(self, name: str, n_inputs: int, n_symbols: int) -> tuple[Tensor, Tensor]:
        """Take a linear layer as (in, out) and its bias, or zeros if there is none."""
        if f"{name}.weight" not in self:
            return torch.zeros(n_inputs, n_symbols), torch.zeros(n_symbols)
        return self.take(f"{name}.weight").T, self.take(f"{name}.bias")

    def lstm_layers(self, pattern: str) -> tuple[Layer, ...]:
        """Take the layers of a `torch.nn.LSTM`, whose names follow `pattern`."""
        layers: list[Layer] = []
        while pattern.format(name="weight_hh", layer=len(layers)) in self:
            names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
            wx, wh, *biases = (self.take(pattern.format(name=n, layer=len(layers))) for n in names)
            if len(wh) != 4 * wh.shape[1]:
                raise ProbeError("it is no LSTM, and a GRU is not supported")
            wx, wh, b = map(from_torch_order, (wx, wh, biases[0] + biases[1]))
            layers.append(Layer(wx.T, wh.T, b, torch.zeros(2, wh.shape[1])))
        return tuple(layers)

    def fingerprint(self, *facts: object) -> str:
        digest = self._digest.copy()
        digest.update(ascii(facts).encode())
        return digest.hexdigest()

    def _collect(self, node: Any, path: tuple[str, ...], seen: set[int]) -> None:
        if isinstance(node, Tensor):
            self._tensors[".".join(path)] = node
        elif len(path) > _DEEPEST or id(node) in seen:  # A pickle can refer to itself.
            return
        elif isinstance(node, Mapping):
            seen.add(id(node))
            for key, child in node.items():
                self._collect(child, (*path, str(key)), seen)
        elif isinstance(node, StandIn):
            seen.add(id(node))
            if isinstance(node.state, Mapping):
                children = [node.state.get(part) for part in _MODULE_PARTS]
            else:  # A parameter of an old release leads its arguments, or else its state.
                children = list(node.arguments[:1])
                if isinstance(node.state, tuple):
                    children += node.state[:1]
            for child in children:
                self._collect(child, path, seen)


def open_array(path: Path, remedy: str) -> np.ndarray:
    """Map the file, which reads only its header and never unpickles."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy lets several kinds of error out of a damaged header.
        raise error_at(path, None, f"truncated or not a NumPy array ({error}). {remedy}") from None
    if array.dtype.kind != "f" or not array.size or not array.ndim:
        raise error_at(path, None, f"not an array of floating-point weights. {remedy}")
    return array


def read_array(path: Path, remedy: str) -> Tensor:
    array = np.array(open_array(path, remedy), dtype=np.float32)
    if not np.isfinite(array).all():
        raise error_at(path, None, f"it holds NaN or infinity. {remedy}")
    return torch.from_numpy(array)
