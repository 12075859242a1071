"""What a user needs to see that a checkpoint was loaded rightly."""

from __future__ import annotations

import logging
from typing import Any

from probe.models import radford
from probe.models.alphabets import SAMPLE_TEXTS
from probe.models.checkpoint import Checkpoint
from probe.models.loading import RADFORD_FINGERPRINT
from probe.models.reading import score_openings
from probe.models.recurrent import Recurrent
from probe.models.transformer import HuggingFace

log = logging.getLogger(__name__)

_MOST_BITS = 6


def check_on_sample(checkpoint: Checkpoint) -> float | None:
    """Give the bits per byte on some English, if the model predicts, and warn if they are many."""
    network = checkpoint.network
    bits = None
    if isinstance(network, HuggingFace):
        bits = network.bits_per_byte(SAMPLE_TEXTS)
    elif isinstance(network, Recurrent) and network.predicts:
        alphabet = network.alphabet
        texts = [alphabet.frame(text).removeprefix(alphabet.start) for text in SAMPLE_TEXTS]
        bits = score_openings(network, texts)[0]
    if bits is not None and bits > _MOST_BITS:
        log.warning(
            "%s needs %.1f bits per byte on a sample, where a model of English needs 1 to 3. "
            "It is of another language, untrained, or wrongly loaded.",
            checkpoint.name,
            bits,
        )
    return bits


def summarise(checkpoint: Checkpoint) -> dict[str, Any]:
    network = checkpoint.network
    bits = check_on_sample(checkpoint)
    facts: dict[str, Any] = {
        "name": checkpoint.name,
        "format": checkpoint.format,
        "fingerprint": checkpoint.fingerprint,
        "n_neurons": network.n_neurons,
    }
    if isinstance(network, Recurrent):
        facts |= {
            "n_layers": network.start.shape[1] // network.n_neurons,
            "n_symbols": len(network.embedding),
            "n_embedding": network.embedding.shape[1],
            "n_parameters": sum(tensor.numel() for tensor in network.tensors().values()),
            "direction": network.direction,
        }
    elif isinstance(network, HuggingFace):
        facts |= {"n_layers": network.n_layers, "n_parameters": network.n_parameters}
        facts["layer"] = f"{network.layer} ({network.describe(network.layer)})"
    facts["read_out"] = str(checkpoint.read_out)
    facts["sample_bits_per_byte"] = None if bits is None else round(bits, 3)
    if checkpoint.fingerprint == RADFORD_FINGERPRINT:
        facts["sentiment_neuron"] = radford.SENTIMENT_NEURON
    held_out = checkpoint.training.get("held_out_bits_per_byte")
    if held_out:
        facts["held_out_bits_per_byte"] = held_out
    return facts
