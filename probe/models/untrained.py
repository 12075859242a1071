"""A model's twin with random weights, which shows what the architecture gives without training."""

from __future__ import annotations

import hashlib
from dataclasses import replace

from probe.models.checkpoint import Checkpoint
from probe.models.encoder import Encoder
from probe.models.formats.native import fingerprint
from probe.models.lstm import LSTM
from probe.models.training import fold, initial_parameters


def untrained_twin(checkpoint: Checkpoint) -> Checkpoint | None:
    """Return None for an `Encoder` that offers no twin."""
    network, twin = checkpoint.network, replace(checkpoint, name="random-weights", training={})
    if isinstance(network, Encoder):
        if (drawn := network.untrained()) is None:
            return None
        return replace(twin, network=drawn, fingerprint=_derived(checkpoint, drawn.fingerprint))
    if isinstance(network, LSTM):
        lstm = network.untrained()
        return replace(
            twin, network=lstm, fingerprint=_derived(checkpoint, fingerprint(lstm.tensors()))
        )
    parameters = initial_parameters(network.embedding.shape[1], network.n_neurons, seed=0)
    return replace(twin, network=fold(parameters), fingerprint=fingerprint(parameters))


def _derived(checkpoint: Checkpoint, own: str) -> str:
    """Keep the twin's states apart from the model's, even if a user gave both one fingerprint."""
    return hashlib.sha256(f"untrained {checkpoint.fingerprint} {own}".encode()).hexdigest()
