"""Flair's character language models."""

from __future__ import annotations

from dataclasses import astuple
from typing import Any

from probe.models.alphabets import Characters
from probe.models.formats.weights import Weights
from probe.models.recurrent import LSTM

FORMAT = "flair"


def recognises(weights: Weights) -> bool:
    return "state_dict.rnn.weight_hh_l0" in weights


def read(weights: Weights, content: Any) -> tuple[LSTM, str]:
    layers = weights.lstm_layers("state_dict.rnn.{name}_l{layer}")
    alphabet = Characters(
        tuple(item.decode(errors="replace") for item in content["dictionary"].state["idx2item"]),
        unknown=0,
        start=str(content.get("document_delimiter", "\n")),
        is_backward=not content["is_forward_lm"],
    )
    embedding = weights.take("state_dict.encoder.weight")
    n_neurons = len(layers[0].wh)
    if "state_dict.proj.weight" in weights:  # Two linear layers in a row are one.
        projection, offset = weights.output_layer("state_dict.proj", n_neurons, 0)
        wy, by = weights.output_layer("state_dict.decoder", len(offset), len(embedding))
        wy, by = projection @ wy, offset @ wy + by
    else:
        wy, by = weights.output_layer("state_dict.decoder", n_neurons, len(embedding))
    return LSTM(alphabet, embedding, layers, wy, by), weights.fingerprint(FORMAT, astuple(alphabet))
