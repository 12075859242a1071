"""A model with its provenance, and the choice of which vector stands for a text."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from probe.errors import ProbeError, check_choice

if TYPE_CHECKING:
    from probe.models.encoder import Encoder
    from probe.models.recurrent import Recurrent

STATES = ("hidden", "cell")
RECURRENT_POOLS = ("final", "mean", "max")  # Such a model has read nothing at its first state.
POOLS = (*RECURRENT_POOLS, "first")
MLP, ALL_LAYERS, ALL_MLPS = "mlp", "all", "all-mlp"

Layer = int | str  # a number, or such as "mlp3" for the activations inside the third MLP


@dataclass(frozen=True)
class ReadOut:
    state: str = "hidden"
    pool: str = "final"

    def __post_init__(self) -> None:
        check_choice("state", self.state, STATES)
        check_choice("pool", self.pool, POOLS)

    def __str__(self) -> str:
        return f"{self.pool} {self.state} state"

    def override(self, state: str | None, pool: str | None) -> ReadOut:
        return ReadOut(state or self.state, pool or self.pool)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    name: str
    format: str
    network: Recurrent | Encoder
    fingerprint: str  # of the stored values, so that it is the same on every machine
    read_out: ReadOut = field(default_factory=ReadOut)
    training: dict[str, Any] = field(default_factory=dict)


def choose_layer(layer: Layer | None, layers: range, model: str) -> int:
    """Take the last layer by default. A negative number counts from the top."""
    if layer is None:
        return layers[-1]
    if isinstance(layer, str) or (layer not in layers and not -len(layers) <= layer < 0):
        has = f"layers {layers[0]} to {layers[-1]}" if len(layers) > 1 else "only layer 1"
        raise ProbeError(f"{model} has {has}, and no layer {layer}. Change or drop --layer.")
    return layers[layer] if layer < 0 else layer
