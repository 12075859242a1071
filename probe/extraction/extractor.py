"""A checkpoint on a device: texts in, finished states out, with progress shown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from tqdm import tqdm

from probe.corpora.relation import MAX_TEXT_LENGTH
from probe.devices import choose_device
from probe.errors import ProbeError, check_choice
from probe.extraction.engine import LIMITS, Engine, Finished
from probe.extraction.selection import choose_engine
from probe.extraction.stepper import DTYPES
from probe.models.checkpoint import STATES, Checkpoint, ReadOut
from probe.models.mlstm import to_bytes


class Extractor:
    def __init__(
        self, checkpoint: Checkpoint, device: str = "auto", precision: str = "auto"
    ) -> None:
        check_choice("precision", precision, ["auto", *DTYPES])
        self.checkpoint = checkpoint
        self.device = choose_device(device)
        self.precision = precision

    @cached_property
    def engine(self) -> Engine:
        """Start on first use: a command that finds its states stored never pays for it."""
        return choose_engine(self.checkpoint.network, self.device, self.precision)

    def encode(
        self, texts: Iterable[str], read_out: ReadOut, batch_size: int | None = None
    ) -> np.ndarray:
        data, state = prepare(texts), STATES.index(read_out.state)
        result = np.empty((len(data), self.checkpoint.network.n_neurons), dtype=np.float32)
        for finished in self.stream(data, read_out.pool, batch_size):
            result[finished.indices] = finished.states[read_out.pool][:, state]
        return result

    def stream(
        self, data: Sequence[bytes], pool: str, batch_size: int | None
    ) -> Iterator[Finished]:
        if batch_size is not None and batch_size < 1:
            raise ProbeError(f"batch_size is {batch_size}. It must be at least 1.")
        limits = LIMITS[self.device.type]
        self.engine.limits = limits._replace(rows=batch_size or limits.rows)
        with tqdm(
            desc=f"Extracting on {self.device}",
            total=sum(map(len, data)),
            unit="B",
            unit_scale=True,
            delay=2,
            mininterval=1,
            smoothing=0.05,
        ) as bar:
            for finished in self.engine.run(data, pool):
                bar.update(min(finished.progress, bar.total - bar.n))
                yield finished


def prepare(texts: Iterable[str]) -> list[bytes]:
    """Check the texts, and turn them into the bytes that the model reads."""
    if isinstance(texts, str | bytes) or getattr(texts, "ndim", 1) != 1:
        raise ProbeError("Give a list or a column of texts, as in encode([text]).")
    data = []
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise ProbeError(f"Row {row} is {text!r:.40}, not text. Remove it, or give a string.")
        if len(text) > MAX_TEXT_LENGTH:
            raise ProbeError(f"Row {row} has over {MAX_TEXT_LENGTH:,} characters. Shorten it.")
        data.append(to_bytes(text))
    return data
