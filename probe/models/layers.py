"""Several layers of one model, loaded once."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import NamedTuple

from probe.errors import ProbeError
from probe.models.checkpoint import ALL_LAYERS, ALL_MLPS, MLP, Checkpoint, Layer
from probe.models.loading import at_layer, count_layers
from probe.models.transformer import HuggingFace

log = logging.getLogger(__name__)


class ModelLayer(NamedTuple):
    layer: Layer
    description: str
    depth: float  # from 0 at the input to 1 at the top
    checkpoint: Checkpoint


def choose_layers(top: Checkpoint, asked: Sequence[Layer]) -> list[ModelLayer]:
    """Give those of the `asked` layers that a model has: by default, its last.

    A model with a single layer gives that one, so that it can stand beside deeper models.
    """
    network = top.network
    offered: list[Layer] = list(range(1, count_layers(top) + 1))
    if isinstance(network, HuggingFace):
        offered = list(network.widths)
    blocks = [layer for layer in offered if isinstance(layer, int)]
    mlps = [layer for layer in offered if isinstance(layer, str)]
    meanings: dict[Layer, Sequence[Layer]] = {ALL_LAYERS: blocks, ALL_MLPS: mlps}
    meanings |= {layer: [layer] for layer in offered}
    meanings |= {-n: [layer] for n, layer in enumerate(reversed(blocks), 1)}

    chosen = {layer for name in asked or [-1] for layer in meanings.get(name, ())}
    if lacking := [str(name) for name in asked if not meanings.get(name)]:
        fault = f"{top.name} has no layer {' or '.join(lacking)}."
        if not chosen and len(offered) > 1:
            raise ProbeError(f"{fault} It has {blocks[0]} to {blocks[-1]}. Change --layer.")
        log.warning("%s It is read at %s.", fault, "the others" if chosen else "its only layer")

    def described(layer: Layer) -> ModelLayer:
        depth = layer / blocks[-1] if isinstance(layer, int) else int(layer[len(MLP) :]) / len(mlps)
        words = network.describe(layer) if isinstance(network, HuggingFace) else "recurrent"
        return ModelLayer(layer, words, depth, top if layer == blocks[-1] else at_layer(top, layer))

    return [described(layer) for layer in offered if layer in chosen or not chosen]
