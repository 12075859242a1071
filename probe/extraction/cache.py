"""Extraction that computes only what the store lacks, and saves as it goes."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from probe import processes
from probe.corpora.excerpts import Excerpt
from probe.errors import ProbeError
from probe.extraction.encoders import EncoderRunner
from probe.extraction.extractor import Extractor
from probe.extraction.passages import Passage
from probe.extraction.saver import Saver
from probe.extraction.store import Store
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
        passages = list(own_share(passages)) if shares_work else passages
        computed: set[bytes] = set()
        seconds = 0.0
        for cache, pass_layers, pass_pools in self._passes(layers, pools):
            if missing := cache.missing(passages, pass_pools, pass_layers):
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
        passages, model = self.extractor.prepare(texts.values()), self.extractor.checkpoint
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
                        if rows := unread.pop(key, None):
                            result[rows] = state
                            used.add(precision)

        fill(self)
        if missing := [p for p in dict.fromkeys(passages) if p.key in unread]:
            with (
                nullcontext(self._root) if is_writable(self._root) else TemporaryDirectory() as root
            ):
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
        with Saver(passages, lambda n, pool: self._store(layers[n], precision, pool)) as saver:
            for finished in self.extractor.stream(passages, pools, self._batch_size, layers):
                saver.add(finished)
        return time.monotonic() - started


def own_share(passages: Sequence[Passage]) -> Sequence[Passage]:
    """Under `torchrun`, take this process's run of the sorted texts: an equal share of bytes."""
    rank, n_ranks = processes.place()
    if n_ranks == 1 or not passages:
        return passages
    ends = np.cumsum([len(passage.data) for passage in passages])
    start, stop = np.searchsorted(ends * n_ranks, ends[-1] * np.array([rank, rank + 1]), "right")
    return passages[start:stop]


def _with_final(pools: Sequence[str]) -> list[str]:
    """The final states cost nothing more, so they are always stored."""
    return list(dict.fromkeys(["final", *pools]))
