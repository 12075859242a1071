"""A checkpoint on a device: texts in, finished states out, with progress shown."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import numpy as np
import torch
from tqdm import tqdm

from probe.corpora.excerpts import Excerpt
from probe.corpora.relation import MAX_TEXT_LENGTH
from probe.devices import choose_device, full_float32
from probe.errors import ProbeError, check_choice
from probe.extraction import engine
from probe.extraction.encoders import EncoderRunner
from probe.extraction.engine import LIMITS, Engine, Finished, Passage
from probe.extraction.selection import choose_engine, setups
from probe.extraction.stepper import DTYPES
from probe.models.alphabets import SAMPLE_TEXTS
from probe.models.checkpoint import RECURRENT_POOLS, STATES, Checkpoint, ReadOut
from probe.models.recurrent import Recurrent

# Nominal rates, for estimates only. A measured one would make a default depend on the load.
_FLOP_PER_SECOND = {"cpu": 1e11, "cuda": 2e13}
_N_LONG_TEXTS, _MOST_SYMBOLS_CHECKED = 4, 4096  # of the user's own, in the check of half precision


class Extractor:
    def __init__(
        self, checkpoint: Checkpoint, device: str = "auto", precision: str = "auto"
    ) -> None:
        check_choice("precision", precision, ["auto", *DTYPES])
        self.checkpoint = checkpoint
        self.device = choose_device(device)
        self.precision = precision
        self.runner = (
            EngineRunner(checkpoint.network, self.device, precision)
            if isinstance(checkpoint.network, Recurrent)
            else EncoderRunner(checkpoint.network, self.device, precision)
        )

    def read_out(self, state: str | None, pool: str | None) -> ReadOut:
        """Take from the model what the user left open."""
        chosen = self.checkpoint.read_out.override(state, pool)
        if chosen.state not in self.runner.states:
            raise ProbeError(f"{self.checkpoint.name} has no cell state. Use --state hidden.")
        if chosen.pool not in self.runner.pools:
            name = self.checkpoint.name
            raise ProbeError(f"{name} has read nothing at its first state. Use another --pool.")
        return chosen

    def prepare(self, texts: Iterable[str | Excerpt]) -> list[Passage]:
        """Check the texts, and turn them into what the model reads. A pair gives two passages."""
        return [self.runner.passage(side) for item in checked_texts(texts) for side in item.sides()]

    def seconds(self, texts: Iterable[str]) -> float | None:
        """Estimate how long reading takes, if the model's arithmetic is known."""
        flop = self.runner.flop(list(set(texts)))
        return None if flop is None else flop / _FLOP_PER_SECOND[self.device.type]

    def arithmetic(self) -> AbstractContextManager[None]:
        """Keep our own float32 exact. An `Encoder` computes under the settings that it chooses."""
        return full_float32() if isinstance(self.runner, EngineRunner) else nullcontext()

    def encode(
        self, texts: Iterable[str | Excerpt], read_out: ReadOut, batch_size: int | None = None
    ) -> np.ndarray:
        excerpts = list(checked_texts(texts))
        passages = self.prepare(excerpts)
        state = STATES.index(read_out.state)
        result = np.empty((len(passages), self.checkpoint.network.n_neurons), dtype=np.float32)
        for finished in self.stream(passages, [read_out.pool], batch_size, [self.checkpoint]):
            result[finished.indices] = finished.states[read_out.pool][:, state]
        return result.reshape(len(excerpts), -1) if excerpts else result

    def stream(
        self,
        passages: Sequence[Passage],
        pools: Sequence[str],
        batch_size: int | None,
        layers: Sequence[Checkpoint],
    ) -> Iterator[Finished]:
        if batch_size is not None and batch_size < 1:
            raise ProbeError(f"batch_size is {batch_size}. It must be at least 1.")
        work = self.runner.run(passages, pools, batch_size, layers)
        with (
            self.arithmetic(),
            tqdm(
                desc=f"Extracting on {self.device}",
                total=sum(len(passage.data) for passage in passages),
                unit="B",
                unit_scale=True,
                delay=2,
                mininterval=1,
                smoothing=0.05,
            ) as bar,
        ):
            for finished in work:
                bar.update(min(finished.progress, bar.total - bar.n))
                yield finished


class EngineRunner:
    """Runs a recurrent network. `EncoderRunner` has the same methods."""

    states, pools = STATES, RECURRENT_POOLS

    def __init__(self, network: Recurrent, device: torch.device, precision: str) -> None:
        self._network, self._device, self._precision = network, device, precision
        self._alphabet = network.alphabet
        self.unknown_share = network.alphabet.unknown_share
        self._engine: Engine | None = None
        self._long_texts: list[bytes] = []  # that the engine is checked on
        self._n_symbols_checked = max(map(len, SAMPLE_TEXTS))

    @property
    def engine(self) -> Engine:
        """Start on first use: a command that finds its states stored never pays for it."""
        if self._engine is None:
            self._engine = choose_engine(
                self._network, self._device, self._precision, self._long_texts
            )
        return self._engine

    @cached_property
    def network(self) -> Recurrent:
        """Give the plain network on the device, for work that does not go through the engine."""
        return self._network.to(self._device)

    def start(self, passages: Sequence[Passage] = ()) -> str:
        """Get ready to run the passages, and name the precision that the states will have."""
        size = self._alphabet.dtype.itemsize
        distinct = {passage.data for passage in passages}
        longest = heapq.nlargest(_N_LONG_TEXTS, distinct, lambda data: (len(data), data))
        longest = [data[: _MOST_SYMBOLS_CHECKED * size] for data in longest]
        n_symbols = len(longest[0]) // size if longest else 0
        may_round = setups(self._device, self._precision)[0].precision != "fp32"
        if self._engine is not None:
            may_round = self._engine.stepper.precision != "fp32"
        # By half as much again, so that texts of growing length cause few further checks.
        if may_round and n_symbols > 1.5 * self._n_symbols_checked:
            self._engine = None
            self._long_texts = longest
            self._n_symbols_checked = n_symbols
        return self.engine.stepper.precision + ("-loose" if self.engine.is_loose else "")

    def flop(self, texts: Sequence[str]) -> float | None:
        """Estimate the work of reading `texts`, or give None if it is unknown."""
        n_bytes = sum(len(self._alphabet.pack(text)) for text in texts)
        return n_bytes / self._alphabet.dtype.itemsize * self._network.flop_per_symbol

    def passage(self, excerpt: Excerpt) -> Passage:
        ranges = sorted(self._alphabet.locate(excerpt.text, span) for span in excerpt.ranges)
        return Passage(self._alphabet.pack(excerpt.text), tuple(ranges))

    def run(
        self,
        passages: Sequence[Passage],
        pools: Sequence[str],
        batch_size: int | None,
        layers: Sequence[Checkpoint],
    ) -> Iterator[Finished]:
        """Give the final states and the last of `pools`, for this network's own layer only."""
        self.start(passages)
        limits = LIMITS[self._device.type]
        pool = pools[-1]
        self.engine.limits = limits._replace(rows=batch_size or limits.rows)
        if not any(passage.ranges for passage in passages):
            return self.engine.run([passage.data for passage in passages], pool)
        if pool == "max":
            return engine.by_walking(self.network, passages)
        return engine.from_prefixes(self.engine, passages, pool)


def checked_texts(texts: Iterable[str | Excerpt]) -> Iterator[Excerpt]:
    """Check the texts. A plain one is pooled whole."""
    if isinstance(texts, str | bytes) or getattr(texts, "ndim", 1) != 1:
        raise ProbeError("Give a list or a column of texts, as in encode([text]).")
    for row, item in enumerate(texts):
        text = item.text if isinstance(item, Excerpt) else item
        if not isinstance(text, str):
            raise ProbeError(f"Row {row} is {text!r:.40}, not text. Remove it, or give a string.")
        if len(text) > MAX_TEXT_LENGTH:
            raise ProbeError(f"Row {row} has over {MAX_TEXT_LENGTH:,} characters. Shorten it.")
        yield item if isinstance(item, Excerpt) else Excerpt(text)
