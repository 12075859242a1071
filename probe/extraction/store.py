"""States on disk, found by content: model, precision, pool and text.

The store is a set of small files that never change. Each appears whole or not at all, and carries
a checksum. So any number of processes can add to it without locks, on any shared file system.

A file is safetensors, with `keys` (n, 16), the BLAKE2b digests of the preprocessed texts and of any
span, and `hidden` and any `cell` (n, n_neurons) in float32. Its name ends in the CRC-32 of its
folder's name and its content.
"""

from __future__ import annotations

import json
import logging
import time
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from probe.extraction.passages import KEY_BYTES
from probe.files import write_bytes
from probe.models.checkpoint import STATES

log = logging.getLogger(__name__)

VERSION = 1
NAME_LENGTH = 24  # of a model's fingerprint, in the name of its folder
_ABANDONED_AFTER = 3600  # seconds; no living process takes this long over one file


class Store:
    """One model's states for one precision and pool. Both hidden and cell are kept."""

    def __init__(self, root: Path, fingerprint: str, precision: str, pool: str) -> None:
        self._name = f"v{VERSION}/{fingerprint[:NAME_LENGTH]}/{precision}-{pool}"
        self.folder = root / self._name

    def add(self, keys: Sequence[bytes], states: np.ndarray) -> None:
        """Store `states` (n, 2, n_neurons), hidden before cell, or (n, 1, n_neurons) of hidden."""
        arrays = {
            name: np.ascontiguousarray(state, "<f4")
            for name, state in zip(STATES, states.swapaxes(0, 1), strict=False)
        }
        arrays["keys"] = np.frombuffer(b"".join(keys), dtype=np.uint8).reshape(-1, KEY_BYTES)
        parts: list[bytes | memoryview] = [
            _header(arrays),
            *(array.data for array in arrays.values()),
        ]
        name = f"{time.time_ns():x}{uuid.uuid4().hex[:8]}-{self._checksum(*parts)}.safetensors"
        write_bytes(self.folder / name, *parts)

    def shards(self) -> Iterator[tuple[list[bytes], dict[str, np.ndarray]]]:
        """Yield the keys and states of each sound file, oldest first. Remove damaged ones."""
        for path in sorted(self.folder.glob("[!.]*.safetensors")):
            try:
                content = path.read_bytes()
            except FileNotFoundError:  # Another process found it damaged.
                continue
            if not path.stem.endswith(f"-{self._checksum(content)}"):
                log.warning("%s is damaged. Its states will be computed again.", path)
                path.unlink(missing_ok=True)
                continue
            arrays = safetensors.numpy.load(content)
            yield [key.tobytes() for key in arrays.pop("keys")], arrays

    def remove_abandoned(self) -> None:
        """Remove what killed processes left half written."""
        for path in self.folder.glob(".*.partial"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _ABANDONED_AFTER:
                    path.unlink()

    def _checksum(self, *parts: bytes | memoryview) -> str:
        # The folder's name is included, so a file moved here from another model is refused.
        checksum = zlib.crc32(self._name.encode())
        for part in parts:
            checksum = zlib.crc32(part, checksum)
        return f"{checksum:08x}"


def _header(arrays: dict[str, np.ndarray]) -> bytes:
    """Describe arrays as safetensors does. Its own writer copies them, and lags behind a GPU."""
    entries, start = {}, 0
    for name, array in arrays.items():
        offsets = [start, start := start + array.nbytes]
        dtype = "U8" if array.dtype == np.uint8 else "F32"
        entries[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
    text = json.dumps(entries).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text
