"""OpenAI's release: fifteen unnamed arrays, `0.npy` to `14.npy`."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor

from probe.downloads import blob_id
from probe.errors import ProbeError, error_at
from probe.models.checkpoint import Checkpoint
from probe.models.formats.weights import open_array, read_array
from probe.models.recurrent import MLSTM, N_BYTES, weight_norm

FILES = tuple(f"{number}.npy" for number in range(15))
_REMEDY = "Copy it again, or run `probe fetch radford`."


def find_folder(path: Path) -> Path | None:
    """Accept the folder of arrays, or OpenAI's repository above it."""
    folders = (path, path / "model")
    return next((f for f in folders if any((f / name).is_file() for name in FILES)), None)


def fingerprint(blob_ids: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(blob_ids).encode()).hexdigest()


def load(folder: Path, name: str) -> Checkpoint:
    missing = [file for file in FILES if not (folder / file).is_file()]
    if missing:
        raise error_at(
            folder,
            None,
            f"{', '.join(missing)} missing from the 15 files of an OpenAI checkpoint. "
            "Copy them here, or run `probe fetch radford`.",
        )
    paths = [folder / file for file in FILES]
    _check_shapes(paths)

    def read(number: int) -> Tensor:
        return read_array(paths[number], _REMEDY)

    # Files 2 to 5 are the four gates' shares of one matrix, whose gains are file 10.
    gates = zip((2, 3, 4, 5), read(10).chunk(4), strict=True)
    network = MLSTM(
        embedding=read(0),
        wx=weight_norm(read(1), read(9)),
        wh=torch.cat([weight_norm(read(number), gain) for number, gain in gates], dim=1),
        wmx=weight_norm(read(6), read(11)),
        wmh=weight_norm(read(7), read(12)),
        b=read(8),
        wy=read(13),
        by=read(14),
    )
    return Checkpoint(name, "openai", network, fingerprint(map(blob_id, paths)))


def _check_shapes(paths: list[Path]) -> None:
    shapes = [open_array(path, _REMEDY).shape for path in paths]
    # Each size is put to a vote, so that the file named is the odd one out.
    width = sorted(shapes[number][0] for number in (2, 7, 11))[1]
    n_embedding = sorted([shapes[0][-1], shapes[1][0], shapes[6][0]])[1]
    expected: list[tuple[int, ...]] = [(N_BYTES, n_embedding), (n_embedding, 4 * width)]
    expected += [(width, width)] * 4  # files 2 to 5
    expected += [(n_embedding, width), (width, width)]
    expected += [(4 * width,)] * 3  # files 8 to 10
    expected += [(width,), (width,), (width, N_BYTES), (N_BYTES,)]
    for path, shape, wanted in zip(paths, shapes, expected, strict=True):
        if shape != wanted:
            raise ProbeError(f"{path}: its shape is {shape}; the others imply {wanted}. {_REMEDY}")
