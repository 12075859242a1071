"""Putting finished states into the store, beside the work that goes on."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import numpy as np

from probe.extraction.engine import Finished
from probe.extraction.passages import Passage
from probe.extraction.store import Store

_SAVE_SECONDS = 5
_FILE_BYTES = 8 << 20
_N_THREADS = 8  # A GPU finishes states faster than one thread can write them.


class Saver:
    """Leaving the block saves what is finished, also after Ctrl-C, and waits for the disk."""

    def __init__(self, passages: Sequence[Passage], store_of: Callable[[int, str], Store]) -> None:
        """`store_of` takes the place of a layer, and a pool."""
        self._passages, self._store_of = passages, store_of
        self._unsaved: list[Finished] = []
        self._saved_at = time.monotonic()
        self._threads = ThreadPoolExecutor(_N_THREADS)
        self._writes: deque[Future[None]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._threads:
            self._flush()
            self._wait(0)

    def add(self, finished: Finished) -> None:
        if len(finished.indices):
            self._unsaved.append(finished)
        n_bytes = sum(item.states["final"].nbytes for item in self._unsaved if not item.layer)
        if n_bytes > _FILE_BYTES or time.monotonic() - self._saved_at > _SAVE_SECONDS:
            self._flush()
        self._wait(4 * _N_THREADS)

    def _flush(self) -> None:
        batch, self._unsaved, self._saved_at = self._unsaved, [], time.monotonic()
        for layer in {item.layer for item in batch}:
            self._write(layer, [item for item in batch if item.layer == layer])

    def _write(self, layer: int, batch: Sequence[Finished]) -> None:
        keys = [self._passages[index].key for item in batch for index in item.indices]
        for pool in batch[0].states:
            arrays = [item.states[pool] for item in batch]
            states = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
            n_files = max(1, states.nbytes // _FILE_BYTES)
            store, n = self._store_of(layer, pool), math.ceil(len(keys) / n_files)
            for start in range(0, len(keys), n):
                rows = slice(start, start + n)
                self._writes.append(self._threads.submit(store.add, keys[rows], states[rows]))

    def _wait(self, most_pending: int) -> None:
        """Raise the error of any write that has failed."""
        while self._writes and (self._writes[0].done() or len(self._writes) > most_pending):
            self._writes.popleft().result()
