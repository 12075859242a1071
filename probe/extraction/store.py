"""States on disk, found by content. Extraction computes only what the store lacks.

The store is a set of small files that never change. Each appears whole or not at all, and carries
a checksum. So any number of processes can add to it without locks, on any shared file system.

A file is safetensors, with `keys` (n, 16), the BLAKE2b digests of the preprocessed texts and of any
span, and `hidden` and any `cell` (n, n_neurons) in float32. Its name ends in the CRC-32 of its
folder's name and its content.
"""

from __future__ import annotations

import json
import logging
import math
import time
import uuid
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import numpy as np
import safetensors
import safetensors.numpy

from probe import processes
from probe.corpora.excerpts import Excerpt
from probe.errors import ProbeError
from probe.extraction.encoders import EncoderRunner
from probe.extraction.engine import KEY_BYTES, Finished, Passage
from probe.extraction.extractor import Extractor
from probe.files import is_writable, write_bytes
from probe.models.checkpoint import STATES, Checkpoint, ReadOut

log = logging.getLogger(__name__)

VERSION = 1
NAME_LENGTH = 24  # of a model's fingerprint, in the name of its folder
_ABANDONED_AFTER = 3600  # seconds; no living process takes this long over one file

_SAVE_SECONDS = 5
_FILE_BYTES = 8 << 20
_N_THREADS = 8  # A GPU finishes states faster than one thread can write them.


class Extracted(NamedTuple):
    n_texts: int  # distinct ones
    n_computed: int
    n_bytes: int  # of those computed
    seconds: float  # spent computing and saving them


class StateCache:
    """An extractor with its store. It computes only what is lacking, and saves as it goes."""

    def __init__(self, root: Path, extractor: Extractor, batch_size: int | None = None) -> None:
        self._root, self.extractor, self._batch_size = root, extractor, batch_size
        # `auto` takes whatever it could have made anywhere, so a CPU finds a GPU's states.
        asked = extractor.precision
        self._accepted = ("fp32", "fp16") if asked == "auto" else (asked, f"{asked}-loose")

    def for_model(self, checkpoint: Checkpoint) -> StateCache:
        """Use the same store, device and precision for another model."""
        extractor = Extractor(checkpoint, str(self.extractor.device), self.extractor.precision)
        return StateCache(self._root, extractor, self._batch_size)

    def at_precision(self, precision: str) -> StateCache:
        if precision == self.extractor.precision:
            return self
        extractor = Extractor(self.extractor.checkpoint, str(self.extractor.device), precision)
        return StateCache(self._root, extractor, self._batch_size)

    def extract(
        self,
        texts: Iterable[str | Excerpt],
        *pools: str,
        layers: Sequence[Checkpoint] = (),
        shares_work: bool = True,
    ) -> Extracted:
        """Make sure that the final and pooled states are stored, for other `layers` if given.

        Under `torchrun`, a process that `shares_work` takes only its own share of the texts.
        """
        passages = sorted(set(self.extractor.prepare(texts)))
        if shares_work:
            passages = list(own_share(passages))
        computed: set[bytes] = set()
        seconds = 0.0
        for cache, pass_layers, pass_pools in self._passes(layers, pools):
            missing = cache.missing(passages, pass_pools, pass_layers)
            if missing:
                seconds += cache._compute(missing, pass_pools, pass_layers)
                computed.update(passage.data for passage in missing)
        n_texts = len({passage.data for passage in passages})
        return Extracted(n_texts, len(computed), sum(map(len, computed)), seconds)

    def missing(
        self, passages: Sequence[Passage], pools: Sequence[str], layers: Sequence[Checkpoint]
    ) -> list[Passage]:
        """List the passages that any of the layers lacks under any of the pools."""
        stored = {passage.key for passage in passages}
        for layer, pool in product(layers, pools):
            stores = [self._store(layer, precision, pool) for precision in self._accepted]
            stored &= {key for store in stores for keys, _ in store.shards() for key in keys}
        return [passage for passage in passages if passage.key not in stored]

    def states(
        self, texts: Mapping[int, str | Excerpt], n_rows: int, read_out: ReadOut
    ) -> tuple[np.ndarray, str]:
        """Return a matrix with each text's state in its row, and the precision of the states.

        Missing states are computed, and kept unless the store is read-only. Other rows are zero.
        """
        passages = self.extractor.prepare(texts.values())
        model = self.extractor.checkpoint
        unread: dict[bytes, list[int]] = {}
        n_sides = len(passages) // len(texts) if texts else 1
        for (row, side), passage in zip(product(texts, range(n_sides)), passages, strict=True):
            unread.setdefault(passage.key, []).append(row * n_sides + side)
        result = np.zeros((n_rows * n_sides, model.network.n_neurons), dtype=np.float32)
        used = set()

        def fill(cache: StateCache) -> None:
            for precision in self._accepted:
                for keys, states in cache._store(model, precision, read_out.pool).shards():
                    for key, state in zip(keys, states[read_out.state], strict=True):
                        if key in unread:
                            result[unread.pop(key)] = state
                            used.add(precision)

        fill(self)
        missing = [passage for passage in dict.fromkeys(passages) if passage.key in unread]
        if missing:
            folder = nullcontext(self._root) if is_writable(self._root) else TemporaryDirectory()
            with folder as root:
                cache = StateCache(Path(root), self.extractor, self._batch_size)
                cache._compute(missing, _with_final([read_out.pool]), [model])
                fill(cache)
        if unread:
            raise ProbeError(f"{self._root} lost states while in use. Check the disk, and repeat.")
        return result.reshape(n_rows, -1), "+".join(sorted(used))

    def _passes(
        self, layers: Sequence[Checkpoint], pools: Sequence[str]
    ) -> Iterator[tuple[StateCache, Sequence[Checkpoint], list[str]]]:
        """An encoder gives every layer and pool at once. The engine gives one of each."""
        layers = layers or [self.extractor.checkpoint]
        if isinstance(self.extractor.runner, EncoderRunner):
            yield self, layers, _with_final(pools)
            return
        for layer in layers:
            cache = self if layer is self.extractor.checkpoint else self.for_model(layer)
            for pool in _with_final(pools)[1:] or ["final"]:
                yield cache, [layer], _with_final([pool])

    def _store(self, model: Checkpoint, precision: str, pool: str) -> Store:
        return Store(self._root, model.fingerprint, precision, pool)

    def _compute(
        self, passages: Sequence[Passage], pools: Sequence[str], layers: Sequence[Checkpoint]
    ) -> float:
        """Return the seconds that it took, without the engine's start."""
        precision = self.extractor.runner.start(passages)
        for layer, pool in product(layers, pools):
            self._store(layer, precision, pool).remove_abandoned()
        started = time.monotonic()
        with _Saver(passages, lambda n, pool: self._store(layers[n], precision, pool)) as saver:
            for finished in self.extractor.stream(passages, pools, self._batch_size, layers):
                saver.add(finished)
        return time.monotonic() - started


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


class _Saver:
    """Puts finished states into the store, beside the work that goes on.

    Leaving the block saves what is finished, also after Ctrl-C, and waits for the disk.
    """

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
        batch = self._unsaved
        self._unsaved = []
        self._saved_at = time.monotonic()
        for layer in {item.layer for item in batch}:
            self._write(layer, [item for item in batch if item.layer == layer])

    def _write(self, layer: int, batch: Sequence[Finished]) -> None:
        keys = [self._passages[index].key for item in batch for index in item.indices]
        for pool in batch[0].states:
            arrays = [item.states[pool] for item in batch]
            states = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
            n_files = max(1, states.nbytes // _FILE_BYTES)
            n_rows = math.ceil(len(keys) / n_files)
            store = self._store_of(layer, pool)
            for start in range(0, len(keys), n_rows):
                rows = slice(start, start + n_rows)
                self._writes.append(self._threads.submit(store.add, keys[rows], states[rows]))

    def _wait(self, most_pending: int) -> None:
        """Raise the error of any write that has failed."""
        while self._writes and (self._writes[0].done() or len(self._writes) > most_pending):
            self._writes.popleft().result()


def own_share(passages: Sequence[Passage]) -> Sequence[Passage]:
    """Under `torchrun`, take this process's run of the sorted texts: an equal share of bytes."""
    rank, n_ranks = processes.place()
    if n_ranks == 1 or not passages:
        return passages
    ends = np.cumsum([len(passage.data) for passage in passages])
    start, stop = np.searchsorted(ends * n_ranks, ends[-1] * np.array([rank, rank + 1]), "right")
    return passages[start:stop]


def _header(arrays: dict[str, np.ndarray]) -> bytes:
    """Describe arrays as safetensors does. Its own writer copies them, and lags behind a GPU."""
    entries, start = {}, 0
    for name, array in arrays.items():
        offsets = [start, start + array.nbytes]
        start += array.nbytes
        dtype = "U8" if array.dtype == np.uint8 else "F32"
        entries[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
    text = json.dumps(entries).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def _with_final(pools: Sequence[str]) -> list[str]:
    """The final states cost nothing more, so they are always stored."""
    return list(dict.fromkeys(["final", *pools]))
