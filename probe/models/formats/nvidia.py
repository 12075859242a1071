"""The mLSTM as NVIDIA/sentiment-discovery stores it, alone or inside a classifier."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from probe.errors import ProbeError
from probe.models.formats.weights import Weights
from probe.models.recurrent import MLSTM, N_BYTES, from_torch_order

FORMAT = "nvidia"
_MARKS = ("rnn.rnns.0.w_mhh", "rnn.rnns.0.w_mhh_v")


def recognises(weights: Weights) -> bool:
    return weights.prefix_of(*_MARKS) is not None


def read(weights: Weights, _: Any) -> tuple[MLSTM, str]:
    core = weights.prefix_of(*_MARKS) or ""
    if f"{core}rnn.rnns.1.b_ih" in weights:
        raise ProbeError("it has several mLSTM layers, and only one is supported")

    def take(name: str) -> Tensor:
        key = f"{core}rnn.rnns.0.{name}"
        if f"{key}_v" not in weights:
            return weights.take(key)
        direction, gain = weights.take(f"{key}_v"), weights.take(f"{key}_g")
        return direction * (gain.view(-1, 1) / direction.norm(dim=1, keepdim=True))

    embedding = weights.take(f"{core}encoder.weight")
    wmh = take("w_mhh").T
    decoder = f"{core.removesuffix('encoder.')}decoder"
    wy, by = weights.output_layer(decoder, len(wmh), len(embedding))
    first = 1 if len(embedding) == N_BYTES + 1 else 0  # Symbol 0 is then padding.
    network = MLSTM(
        embedding=embedding[first:],
        wmx=take("w_mih").T,
        wmh=wmh,
        wx=from_torch_order(take("w_ih")).T,
        wh=from_torch_order(take("w_hh")).T,
        b=from_torch_order(take("b_ih") + take("b_hh")),
        wy=wy[:, first:],
        by=by[first:],
    )
    return network, weights.fingerprint(FORMAT)
