"""A model with random weights, which shows what its architecture gives without training."""

from __future__ import annotations

import hashlib
from dataclasses import replace

from probe.models.checkpoint import Checkpoint
from probe.models.encoder import Encoder
from probe.models.formats.native import fingerprint
from probe.models.recurrent import LSTM
from probe.models.training import fold, initial_parameters


def with_random_weights(checkpoint: Checkpoint) -> Checkpoint | None:
    """Return None for an `Encoder` that offers none."""
    network = checkpoint.network
    copy = replace(checkpoint, name="random-weights", training={})
    if isinstance(network, Encoder):
        drawn = network.untrained()
        if drawn is None:
            return None
        return replace(copy, network=drawn, fingerprint=_derived(checkpoint, drawn.fingerprint))
    if isinstance(network, LSTM):
        lstm = network.untrained()
        return replace(
            copy, network=lstm, fingerprint=_derived(checkpoint, fingerprint(lstm.tensors()))
        )
    parameters = initial_parameters(network.embedding.shape[1], network.n_neurons, seed=0)
    return replace(copy, network=fold(parameters), fingerprint=fingerprint(parameters))


def _derived(checkpoint: Checkpoint, digest: str) -> str:
    """Keep the copy's states apart from the model's, even if a user gave both one fingerprint."""
    return hashlib.sha256(f"untrained {checkpoint.fingerprint} {digest}".encode()).hexdigest()
