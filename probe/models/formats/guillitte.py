"""The mLSTM as guillitte/pytorch-sentiment-neuron stores it, with the weight norm folded in."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from probe.errors import ProbeError, error_at
from probe.models.formats.weights import Weights, read_array
from probe.models.recurrent import MLSTM

FORMAT = "guillitte"
_ARRAYS = {
    "embedding": "embd",
    "wmx": "wmx",
    "wmh": "wmh",
    "wx": "wx",
    "wh": "wh",
    "b": "b0",
    "wy": "w",
    "by": "b",
}
_REMEDY = "Copy it again."


def recognises(weights: Weights) -> bool:
    return "rnn.layer_0.wmh.weight" in weights


def read(weights: Weights, _: Any) -> tuple[MLSTM, str]:
    if "rnn.layer_1.wmh.weight" in weights:
        raise ProbeError("it has several mLSTM layers, and only one is supported")
    network = MLSTM(
        embedding=weights.take("embed.weight"),
        **{
            name: weights.take(f"rnn.layer_0.{name}.weight").T
            for name in ("wmx", "wmh", "wx", "wh")
        },
        b=weights.take("rnn.layer_0.wh.bias"),
        wy=weights.take("rnn.h2o.weight").T,
        by=weights.take("rnn.h2o.bias"),
    )
    return network, weights.fingerprint(FORMAT)


def find_folder(path: Path) -> Path | None:
    """Accept the folder of arrays, or the repository above it."""
    marks = ("embd.npy", "wmh.npy")
    folders = (path, path / "weights")
    return next((f for f in folders if any((f / name).is_file() for name in marks)), None)


def read_folder(folder: Path) -> tuple[MLSTM, str]:
    paths = {name: folder / f"{stem}.npy" for name, stem in _ARRAYS.items()}
    missing = [path.name for path in paths.values() if not path.is_file()]
    if missing:
        raise error_at(folder, None, f"{', '.join(missing)} missing. Copy the folder again.")
    weights = Weights({name: read_array(path, _REMEDY) for name, path in paths.items()})
    try:
        network = MLSTM(**{name: weights.take(name) for name in paths})
    except ProbeError as error:
        raise error_at(folder, None, f"{error}. {_REMEDY}") from None
    return network, weights.fingerprint(FORMAT, "arrays")
