"""What a user needs to see that a checkpoint was loaded rightly."""

from __future__ import annotations

from typing import Any

from probe.models import radford
from probe.models.checkpoint import Checkpoint
from probe.models.loading import RADFORD_FINGERPRINT
from probe.models.mlstm import SAMPLE_TEXTS, to_bytes
from probe.models.training import bits_per_byte


def summarise(checkpoint: Checkpoint) -> dict[str, Any]:
    network = checkpoint.network
    sample = b"".join(map(to_bytes, SAMPLE_TEXTS))
    facts = {
        "name": checkpoint.name,
        "format": checkpoint.format,
        "fingerprint": checkpoint.fingerprint,
        "n_neurons": network.n_neurons,
        "n_embedding": network.embedding.shape[1],
        "n_parameters": sum(tensor.numel() for tensor in network.tensors().values()),
        "read_out": str(checkpoint.read_out),
        # A model of English gives 1 to 3, and a wrong load 8 or more.
        "sample_bits_per_byte": round(bits_per_byte(network, sample), 3),
    }
    if checkpoint.fingerprint == RADFORD_FINGERPRINT:
        facts["sentiment_neuron"] = radford.SENTIMENT_NEURON
    if held_out := checkpoint.training.get("held_out_bits_per_byte"):
        facts["held_out_bits_per_byte"] = held_out
    return facts
