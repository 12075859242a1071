"""Our own checkpoint format: one safetensors file with the weights of `MLSTM` by name.

The tensors are `embedding`, `wmx`, `wmh`, `wx`, `wh`, `b`, `wy` and `by`. Matrices are (in, out),
with the gates in the order i, f, o, u. The metadata are `format`, `version`, `pool` and `training`.
"""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from probe.errors import error_at
from probe.files import check_version, write_bytes
from probe.models.checkpoint import Checkpoint, ReadOut
from probe.models.recurrent import MLSTM

FORMAT = "probe-mlstm"
VERSION = 1


def save(model: MLSTM, path: Path, metadata: dict[str, str], dtype: torch.dtype) -> None:
    tensors = {name: value.to("cpu", dtype).contiguous() for name, value in model.tensors().items()}
    header = metadata | {"format": FORMAT, "version": str(VERSION)}
    write_bytes(path, safetensors.torch.save(tensors, header))


def load(path: Path, name: str) -> Checkpoint:
    tensors, metadata = read_tensors(path)
    if metadata.get("format") != FORMAT:
        raise error_at(
            path, None, "this safetensors file is not a model. Name one from `probe model train`."
        )
    check_version(path, metadata.get("version"), VERSION)
    try:
        network = MLSTM(**tensors).to(torch.float32)
        read_out = ReadOut(pool=metadata.get("pool", "final"))
        training = json.loads(metadata.get("training", "{}"))
    except (TypeError, ValueError, IndexError) as error:
        raise error_at(path, None, f"{error}. Restore the file from a copy.") from None
    for key, tensor in network.tensors().items():
        if not tensor.isfinite().all():
            raise error_at(
                path, None, f"{key} holds NaN or infinity. Restore or retrain the model."
            )
    return Checkpoint(
        name, "safetensors", network, fingerprint(network.tensors()), read_out, training
    )


def fingerprint(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors.values():
        digest.update(tensor.numpy().data)
    return digest.hexdigest()


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise error_at(
            path, None, f"not a whole safetensors file ({error}). Restore it from a copy."
        ) from None
