"""States that another tool computed."""

from __future__ import annotations

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from probe.corpora.relation import Corpus
from probe.errors import ProbeError, error_at
from probe.lasso.path import check_matrix
from probe.models.checkpoint import Layer, choose_layer
from probe.models.formats import pickles

log = logging.getLogger(__name__)

_MOST_FILES_NAMED = 6


@dataclass(frozen=True, eq=False)
class Features:
    """One row per relation, in the order of `probe corpus export`."""

    name: str
    fingerprint: str
    matrix: np.ndarray

    @classmethod
    def load(cls, path: Path, corpus: Corpus, layer: Layer | None = None) -> Features:
        array, name, ledger = _read_array(path), path.stem, corpus.ledger
        if array.dtype in (np.uint16, np.int16, np.dtype("V2")) and _looks_like_bits(array):
            fault = "these look like the bits of 16-bit floats, such as bfloat16"
            raise error_at(path, None, f"{fault}. Save them as float32: tensor.float().numpy().")
        if array.ndim == 3:
            array, layer = _one_layer(path, array, layer, {len(corpus), ledger.n_rows})
            name += f" layer {layer}"
        elif layer is not None:
            raise error_at(
                path, None, "--layer has no effect on one matrix of --features. Drop it."
            )
        if array.ndim == 2 and len(array) == ledger.n_rows > len(corpus) and not ledger.n_merged:
            log.info("%s has rows for those that were skipped too, and they are left out.", path)
            array = array[ledger.kept_rows]
        try:
            matrix = check_matrix(array)
        except ProbeError as error:
            raise error_at(path, None, str(error)) from None
        if len(matrix) != len(corpus):
            raise error_at(
                path,
                None,
                f"{len(matrix):,} rows, and {corpus.name} has {len(corpus):,} relations. "
                "Give one row for each line of `probe corpus export`, in that order.",
            )
        if len(files := [Path(file).name for file in ledger.files]) > 1:
            more = ["..."] * (len(files) > _MOST_FILES_NAMED)
            order = ", ".join(files[:_MOST_FILES_NAMED] + more)
            log.warning("The rows of %s must follow these files, in this order: %s.", path, order)
        return cls(name, hashlib.sha256(matrix.data).hexdigest(), matrix)


def _read_array(path: Path) -> np.ndarray:
    content: Any
    try:
        if path.suffix.casefold() == ".safetensors":
            content = safetensors.torch.load_file(path)
        elif path.suffix.casefold() == ".npz":
            with np.load(path, allow_pickle=False) as arrays:
                content = dict(arrays)
        elif pickles.is_torch_file(path):
            content = pickles.load(path)
        else:  # It is copied, since a map is slow to pass over.
            content = np.array(np.lib.format.open_memmap(path, mode="r"))
    except (OSError, ProbeError):
        raise
    except Exception as error:  # Each library lets several kinds of error out of a damaged file.
        remedy = "Write it with numpy.save, or as .npz, .pt or .safetensors."
        raise error_at(path, None, f"not a numeric array ({error}). {remedy}") from None
    named = content if isinstance(content, dict) else {"": content}
    matrices = {key: value for key, value in named.items() if getattr(value, "ndim", 0) > 1}
    if len(matrices) != 1:
        held = (
            f"{len(matrices)} matrices ({', '.join(map(str, matrices)):.80})"
            if matrices
            else "no matrix"
        )
        raise error_at(path, None, f"it holds {held}. Save one, with one row per example.")
    (matrix,) = matrices.values()
    if torch.is_tensor(matrix):
        return (matrix if matrix.dtype == torch.float64 else matrix.float()).numpy()
    return matrix


def _looks_like_bits(array: np.ndarray) -> bool:
    """As whole numbers, the bits of any ordinary float lie far from zero."""
    bits = np.asarray(array).view(np.uint16) & 0x7FFF
    return array.dtype.kind == "V" or bool(bits.any() and np.mean(bits[bits > 0] < 1 << 13) < 0.01)


def _one_layer(
    path: Path, array: np.ndarray, layer: Layer | None, sizes: set[int]
) -> tuple[np.ndarray, int]:
    """The layers lie along whichever of the first two axes does not count the rows."""
    by_layer = array.swapaxes(0, 1) if len(array) in sizes else array
    if layer is None:
        remedy = f"Choose a --layer, from 0 to {len(by_layer) - 1}."
        raise error_at(path, None, f"the shape {array.shape} has three axes. {remedy}")
    number = choose_layer(layer, range(len(by_layer)), str(path))
    return by_layer[number], number
