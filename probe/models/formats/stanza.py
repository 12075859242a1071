"""Stanza's character language models, alone or inside a trainer's checkpoint."""

from __future__ import annotations

from dataclasses import astuple
from typing import Any

import torch

from probe.models.alphabets import Characters
from probe.models.formats.weights import Weights
from probe.models.recurrent import LSTM

FORMAT = "stanza"
_MARK = "state_dict.charlstm_h_init"


def recognises(weights: Weights) -> bool:
    return _MARK in weights or f"model.{_MARK}" in weights


def read(weights: Weights, content: Any) -> tuple[LSTM, str]:
    root, saved = "state_dict", content
    if _MARK not in weights:
        root, saved = "model.state_dict", content["model"]
    table = tuple(map(str, saved["vocab"]["_id2unit"]))
    alphabet = Characters(
        table,
        unknown=table.index("<UNK>"),
        is_backward=not saved["is_forward_lm"],
        is_lower_case=bool(saved["vocab"].get("lower")),
    )
    has_cells = f"{root}.charlstm.lstm.cells.0.weight_hh" in weights  # with recurrent dropout
    pattern = "cells.{layer}.{name}" if has_cells else "{name}_l{layer}"
    starts = torch.cat([weights.take(f"{root}.charlstm_{state}_init") for state in "hc"], dim=1)
    layers = tuple(
        layer._replace(start=start)
        for layer, start in zip(
            weights.lstm_layers(f"{root}.charlstm.lstm.{pattern}"), starts, strict=True
        )
    )
    embedding = weights.take(f"{root}.char_emb.weight")
    wy, by = weights.output_layer(f"{root}.decoder", len(layers[0].wh), len(embedding))
    return LSTM(alphabet, embedding, layers, wy, by), weights.fingerprint(FORMAT, astuple(alphabet))
