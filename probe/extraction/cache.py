"""Extraction that computes only what the store lacks, and saves as it goes."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from probe.errors import ProbeError
from probe.extraction.extractor import Extractor
from probe.extraction.saver import Saver
from probe.extraction.store import Store, text_key
from probe.files import is_writable
from probe.models.checkpoint import Checkpoint, ReadOut


class Extracted(NamedTuple):
    n_texts: int  # distinct ones
    n_computed: int
    n_bytes: int  # of those computed
    seconds: float  # spent computing and saving them


class StateCache:
    def __init__(self, root: Path, extractor: Extractor, batch_size: int | None = None) -> None:
        self._root, self.extractor, self._batch_size = root, extractor, batch_size
        # `auto` takes whatever it could have made anywhere, so a CPU finds a GPU's states.
        accepted = {"auto": ("fp32", "fp16"), "fp16": ("fp16", "fp16-loose")}
        self._accepted = accepted.get(extractor.precision, (extractor.precision,))

    def for_model(self, checkpoint: Checkpoint) -> StateCache:
        """Use the same store, device and precision for another model."""
        extractor = Extractor(checkpoint, str(self.extractor.device), self.extractor.precision)
        return StateCache(self._root, extractor, self._batch_size)

    def at_precision(self, precision: str) -> StateCache:
        if precision == self.extractor.precision:
            return self
        extractor = Extractor(self.extractor.checkpoint, str(self.extractor.device), precision)
        return StateCache(self._root, extractor, self._batch_size)

    def extract(self, texts: Iterable[str], pool: str) -> Extracted:
        """Make sure that the final and pooled states of this process's share are stored."""
        data = own_share(sorted(set(self.extractor.prepare(texts))))
        stored = set.intersection(*map(self._stored_keys, {"final", pool}))
        missing = [item for item in data if text_key(item) not in stored]
        seconds = self._compute(missing, pool) if missing else 0.0
        return Extracted(len(data), len(missing), sum(map(len, missing)), seconds)

    def states(
        self, texts: Mapping[int, str], n_rows: int, read_out: ReadOut
    ) -> tuple[np.ndarray, str]:
        """Return a matrix with each text's state in its row, and the precision of the states.

        Missing states are computed, and kept unless the store is read-only. Other rows are zero.
        """
        data = self.extractor.prepare(texts.values())
        unread: dict[bytes, list[int]] = {}
        for row, item in zip(texts, data, strict=True):
            unread.setdefault(text_key(item), []).append(row)
        result = np.zeros((n_rows, self.extractor.checkpoint.network.n_neurons), dtype=np.float32)
        used = set()

        def fill(cache: StateCache) -> None:
            for precision in self._accepted:
                for keys, states in cache._store(precision, read_out.pool).shards():
                    for key, state in zip(keys, states[read_out.state], strict=True):
                        if rows := unread.pop(key, None):
                            result[rows] = state
                            used.add(precision)

        fill(self)
        if missing := [item for item in dict.fromkeys(data) if text_key(item) in unread]:
            with (
                nullcontext(self._root) if is_writable(self._root) else TemporaryDirectory() as root
            ):
                cache = StateCache(Path(root), self.extractor, self._batch_size)
                cache._compute(missing, read_out.pool)
                fill(cache)
        if unread:
            raise ProbeError(f"{self._root} lost states while in use. Check the disk, and repeat.")
        return result, "+".join(sorted(used))

    def _store(self, precision: str, pool: str) -> Store:
        return Store(self._root, self.extractor.checkpoint.fingerprint, precision, pool)

    def _stored_keys(self, pool: str) -> set[bytes]:
        stores = [self._store(precision, pool) for precision in self._accepted]
        return {key for store in stores for keys, _ in store.shards() for key in keys}

    def _compute(self, data: Sequence[bytes], pool: str) -> float:
        """Return the seconds that it took, without the engine's start."""
        store_of_pool = partial(self._store, self.extractor.runner.start())
        for name in {"final", pool}:
            store_of_pool(name).sweep()
        started = time.monotonic()
        with Saver(data, store_of_pool) as saver:
            for finished in self.extractor.stream(data, pool, self._batch_size):
                saver.add(finished)
        return time.monotonic() - started


def own_share(data: Sequence[bytes]) -> Sequence[bytes]:
    """Under `torchrun`, take this process's run of the sorted texts: an equal share of bytes."""
    if "RANK" not in os.environ or not data:
        return data
    rank, n_ranks = int(os.environ["RANK"]), int(os.environ.get("WORLD_SIZE", "1"))
    ends = np.cumsum([len(item) for item in data])
    start, stop = np.searchsorted(ends * n_ranks, ends[-1] * np.array([rank, rank + 1]), "right")
    return data[start:stop]
