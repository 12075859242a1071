"""Weights in `.npy` files."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from probe.errors import error_at


def open_array(path: Path, remedy: str) -> np.ndarray:
    """Map the file, which reads only its header and never unpickles."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy lets several kinds of error out of a damaged header.
        raise error_at(path, None, f"truncated or not a NumPy array ({error}). {remedy}") from None
    if array.dtype.kind != "f" or not array.size or not array.ndim:
        raise error_at(path, None, f"not an array of floating-point weights. {remedy}")
    return array


def read_array(path: Path, remedy: str) -> Tensor:
    array = np.array(open_array(path, remedy), dtype=np.float32)
    if not np.isfinite(array).all():
        raise error_at(path, None, f"it holds NaN or infinity. {remedy}")
    return torch.from_numpy(array)
