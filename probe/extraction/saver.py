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
from probe.extraction.store import Store, text_key

_SAVE_SECONDS = 5
_FILE_BYTES = 8 << 20
_N_THREADS = 8  # A GPU finishes states faster than one thread can write them.


class Saver:
    """Leaving the block saves what is finished, also after Ctrl-C, and waits for the disk."""

    def __init__(self, data: Sequence[bytes], store_of_pool: Callable[[str], Store]) -> None:
        self._data, self._store_of_pool = data, store_of_pool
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
        n_bytes = sum(item.states["final"].nbytes for item in self._unsaved)
        if n_bytes > _FILE_BYTES or time.monotonic() - self._saved_at > _SAVE_SECONDS:
            self._flush()
        self._wait(4 * _N_THREADS)

    def _flush(self) -> None:
        batch, self._unsaved, self._saved_at = self._unsaved, [], time.monotonic()
        keys = [text_key(self._data[index]) for item in batch for index in item.indices]
        for pool in batch[0].states if batch else ():
            arrays = [item.states[pool] for item in batch]
            states = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
            n_files = max(1, states.nbytes // _FILE_BYTES)
            store, n = self._store_of_pool(pool), math.ceil(len(keys) / n_files)
            for start in range(0, len(keys), n):
                rows = slice(start, start + n)
                self._writes.append(self._threads.submit(store.add, keys[rows], states[rows]))

    def _wait(self, most_pending: int) -> None:
        """Raise the error of any write that has failed."""
        while self._writes and (self._writes[0].done() or len(self._writes) > most_pending):
            self._writes.popleft().result()
