"""Extraction that computes only what the store lacks, and saves as it goes."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from probe.errors import ProbeError
from probe.extraction.engine import Finished
from probe.extraction.extractor import Extractor
from probe.extraction.store import Store, text_key
from probe.models.checkpoint import Checkpoint, ReadOut

_SAVE_SECONDS = 5
_SAVE_BYTES = 32 << 20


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

    def extract(self, texts: Iterable[str], pool: str) -> Extracted:
        """Make sure that the final and pooled states of this process's share are stored."""
        return self._complete(own_share(sorted(set(self.extractor.prepare(texts)))), pool)

    def states(
        self, texts: Mapping[int, str], n_rows: int, read_out: ReadOut
    ) -> tuple[np.ndarray, str]:
        """Return a matrix with each text's state in its row, and the precision of the states.

        Missing states are computed. Rows that have no text are zero.
        """
        data = self.extractor.prepare(texts.values())
        distinct = list(dict.fromkeys(data))
        self._complete(distinct, read_out.pool)
        unread: dict[bytes, list[int]] = {}
        for row, item in zip(texts, data, strict=True):
            unread.setdefault(text_key(item), []).append(row)
        result = np.zeros((n_rows, self.extractor.checkpoint.network.n_neurons), dtype=np.float32)
        used = set()
        for precision in self._accepted:
            for keys, states in self._store(precision, read_out.pool).shards():
                for key, state in zip(keys, states[read_out.state], strict=True):
                    if rows := unread.pop(key, None):
                        result[rows] = state
                        used.add(precision)
        if unread:
            raise ProbeError(f"{self._root} lost states while in use. Check the disk, and repeat.")
        return result, "+".join(sorted(used))

    def _store(self, precision: str, pool: str) -> Store:
        return Store(self._root, self.extractor.checkpoint.fingerprint, precision, pool)

    def _stored_keys(self, pool: str) -> set[bytes]:
        stores = [self._store(precision, pool) for precision in self._accepted]
        for store in stores:
            store.sweep()
        return {key for store in stores for keys, _ in store.shards() for key in keys}

    def _complete(self, data: Sequence[bytes], pool: str) -> Extracted:
        stored = set.intersection(*map(self._stored_keys, {"final", pool}))
        missing = [item for item in data if text_key(item) not in stored]
        if not missing:
            return Extracted(len(data), 0, 0, 0.0)
        precision = self.extractor.start()
        unsaved: list[Finished] = []

        def save() -> None:
            batch = unsaved.copy()
            unsaved.clear()
            if keys := [text_key(missing[index]) for item in batch for index in item.indices]:
                for name in batch[0].states:
                    states = np.concatenate([item.states[name] for item in batch])
                    self._store(precision, name).add(keys, states)

        started = saved_at = time.monotonic()
        try:
            for finished in self.extractor.stream(missing, pool, self._batch_size):
                unsaved.append(finished)
                n_unsaved = sum(item.states["final"].nbytes for item in unsaved)
                if n_unsaved > _SAVE_BYTES or time.monotonic() - saved_at > _SAVE_SECONDS:
                    save()
                    saved_at = time.monotonic()
        finally:  # Ctrl-C too keeps what is finished.
            save()
        return Extracted(
            len(data), len(missing), sum(map(len, missing)), time.monotonic() - started
        )


def own_share(data: Sequence[bytes]) -> Sequence[bytes]:
    """Under `torchrun`, take this process's run of the sorted texts: an equal share of bytes."""
    if "RANK" not in os.environ or not data:
        return data
    rank, n_ranks = int(os.environ["RANK"]), int(os.environ.get("WORLD_SIZE", "1"))
    ends = np.cumsum([len(item) for item in data])
    start, stop = np.searchsorted(ends * n_ranks, ends[-1] * np.array([rank, rank + 1]), "right")
    return data[start:stop]
