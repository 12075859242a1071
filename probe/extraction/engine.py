"""Running texts through a stepper in bounded memory, and pooling all or part of each."""

from __future__ import annotations

import hashlib
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from probe.corpora.spans import Span
from probe.devices import device_failure
from probe.errors import ProbeError, first_line
from probe.extraction.schedule import Schedule, plan
from probe.extraction.stepper import Slots, Stepper
from probe.models.reading import walk
from probe.models.recurrent import Recurrent

log = logging.getLogger(__name__)

KEY_BYTES = 16
_WALKED_TOGETHER = 256


class Passage(NamedTuple):
    """What a model is handed for one row of states."""

    data: bytes  # all that is read
    # What is pooled: a recurrent model's symbols, or an encoder's characters. Empty means all.
    ranges: tuple[Span, ...] = ()

    @property
    def key(self) -> bytes:
        """Name its states in the store."""
        salt = hashlib.sha256(repr(self.ranges).encode()).digest() if self.ranges else b""
        return hashlib.blake2b(self.data, digest_size=KEY_BYTES, key=salt).digest()


class Limits(NamedTuple):
    rows: int  # in a step
    slot_bytes: int  # of state at one time
    text_bytes: int  # in one schedule
    round_flop: float  # between hand-overs of finished texts: about a second's work, or less


LIMITS = {
    "cpu": Limits(rows=512, slot_bytes=256 << 20, text_bytes=2 << 20, round_flop=1e11),
    "cuda": Limits(rows=4096, slot_bytes=4 << 30, text_bytes=16 << 20, round_flop=5e13),
}


class Finished(NamedTuple):
    """The texts that one round of steps completed. There may be none."""

    indices: np.ndarray  # (n,) positions in the input
    states: dict[str, np.ndarray]  # by pool: (n, 2, n_neurons), hidden before any cell
    progress: float  # the round's share of the work, in input bytes
    layer: int = 0  # its place among those that are read in one pass


@dataclass(eq=False)
class Engine:
    stepper: Stepper
    limits: Limits
    is_loose: bool = False  # It failed its check, and runs only because its precision was demanded.
    plainer: Callable[[], Stepper] | None = None  # of the same precision, should this one fail

    def run(self, texts: Sequence[bytes], pool: str) -> Iterator[Finished]:
        """Yield every text's final and pooled states once, in no particular order."""
        # Sorted, so that texts with a common prefix fall into one schedule.
        remaining = np.array(sorted(range(len(texts)), key=texts.__getitem__), dtype=int)
        lengths = np.array([len(text) for text in texts], dtype=int)
        is_done = np.zeros(len(texts), dtype=bool)
        device = self.stepper.device
        per_text = 2 * Slots.bytes_per_slot(self.stepper.start, pool)
        while len(remaining):
            chunk = remaining[: self._chunk_size(lengths[remaining], per_text)]
            schedule = plan([texts[n] for n in chunk], self.limits.rows, self.stepper.symbol_dtype)
            try:
                with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
                    for finished in self._run_chunk(schedule, lengths[chunk], pool):
                        is_done[chunk[finished.indices]] = True
                        yield finished._replace(indices=chunk[finished.indices])
            except torch.OutOfMemoryError:
                self._shrink(schedule.width, len(chunk), per_text)
            except (ProbeError, MemoryError):
                raise
            except Exception as failure:  # Compilers and drivers fail in countless ways.
                self._fall_back(failure)
            remaining = remaining[~is_done[remaining]]

    def _chunk_size(self, lengths: np.ndarray, per_text: int) -> int:
        """Take an equal share of what is left, so that the last schedule is no sliver."""
        by_slots = max(1, self.limits.slot_bytes // per_text)  # A text needs its end, and a fork.
        by_bytes = max(1, int(np.searchsorted(np.cumsum(lengths), self.limits.text_bytes)))
        n_chunks = math.ceil(len(lengths) / min(by_slots, by_bytes))
        return math.ceil(len(lengths) / n_chunks)

    def _shrink(self, n_rows: int, n_texts: int, per_text: int) -> None:
        """Halve what was used, which may be far less than the limits allowed."""
        if n_texts == 1:
            raise ProbeError("The device is out of memory. Free some, or use --device cpu.")
        rows = max(n_rows // 2, 1)
        slot_bytes = n_texts // 2 * per_text
        self.limits = self.limits._replace(rows=rows, slot_bytes=slot_bytes)
        log.warning("Out of memory. Going on with at most %d rows a step.", rows)

    def _fall_back(self, failure: Exception) -> None:
        plainer = self.plainer
        self.plainer = None  # It is tried only once.
        if plainer:
            with suppress(Exception):  # After some faults, a GPU takes no more work.
                self.stepper = plainer()
                log.warning("Going on without the fused gates: %s", first_line(failure))
                return
        raise device_failure(self.stepper.device, failure) from failure

    def _run_chunk(self, schedule: Schedule, n_bytes: np.ndarray, pool: str) -> Iterator[Finished]:
        bytes_per_row = n_bytes.sum() / schedule.bounds[-1]
        lengths = n_bytes // self.stepper.symbol_dtype.itemsize
        for indices, on_device, n_rows in self.launch(schedule, lengths, pool):
            states = {name: tensor.cpu().numpy() for name, tensor in on_device.items()}
            if not all(np.isfinite(array).all() for array in states.values()):
                raise ProbeError(
                    f"The states overflowed in {self.stepper.precision}. "
                    "Use --precision fp32; if that fails too, the weights are at fault."
                )
            yield Finished(indices, states, n_rows * bytes_per_row)

    def launch(
        self, schedule: Schedule, lengths: np.ndarray, pool: str
    ) -> Iterator[tuple[np.ndarray, dict[str, Tensor], int]]:
        """Queue the steps a round at a time; yield the finished texts, states and row count.

        Everything goes to the device first, and no value is read back, so the host waits only
        for a round's finished states.
        """
        device, n_neurons = self.stepper.device, self.stepper.n_neurons
        slots = Slots.allocate(schedule.n_slots + 1, self.stepper.start, pool)
        work = schedule.work(device)
        bounds = schedule.bounds.tolist()
        rows_per_round = max(1, int(self.limits.round_flop / self.stepper.flop_per_row))
        rounds = list(schedule.rounds(rows_per_round))
        ends = np.stack([schedule.slots, lengths])
        on_device = [torch.from_numpy(ends[:, indices]).to(device) for _, indices in rounds]
        for (steps, indices), finishing in zip(rounds, on_device, strict=True):
            for t in steps:
                self.stepper(slots, work[:, bounds[t] : bounds[t + 1]])
            states = slots.read(finishing[0], finishing[1], n_neurons)
            yield indices, states, bounds[steps.stop] - bounds[steps.start]


# Pooling a recurrent model's states over part of a text.


def from_prefixes(engine: Engine, passages: Sequence[Passage], pool: str) -> Iterator[Finished]:
    """Give `final` and `mean`. A span's sum is that of one prefix less that of a shorter one.

    The schedule reads a text once, however many of its prefixes are asked for.
    """
    size = engine.stepper.symbol_dtype.itemsize
    ranges = [_ranges(passage, size) for passage in passages]
    uses: dict[bytes, list[tuple[int, int]]] = defaultdict(list)  # passages, and a sign for each
    for index, (passage, spans) in enumerate(zip(passages, ranges, strict=True)):
        stretches = spans if pool == "mean" else [(0, spans[-1][1])]
        for start, end in stretches:
            if start:
                uses[passage.data[: start * size]].append((index, -1))
            uses[passage.data[: end * size]].append((index, 1))
    prefixes = list(uses)
    n_missing = Counter(index for users in uses.values() for index, _ in users)
    share = sum(len(passage.data) for passage in passages) / sum(map(len, prefixes))

    partial: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
    for finished in engine.run(prefixes, pool):
        done = []
        for row, prefix in enumerate(prefixes[number] for number in finished.indices):
            for index, sign in uses[prefix]:
                pooled = partial[index]
                length = len(prefix) // size
                if length == ranges[index][-1][1]:
                    pooled["final"] = finished.states["final"][row]
                if pool == "mean":
                    weight = sign * length / sum(end - start for start, end in ranges[index])
                    term = weight * finished.states["mean"][row].astype(np.float64)
                    pooled["mean"] = pooled.get("mean", 0) + term
                n_missing[index] -= 1
                if not n_missing[index]:
                    done.append(index)
        rows = [partial.pop(index) for index in done]
        states = {
            name: np.array([row[name] for row in rows], np.float32).reshape(-1, *of_all.shape[1:])
            for name, of_all in finished.states.items()
        }
        yield Finished(np.array(done, dtype=int), states, finished.progress * share)


def by_walking(network: Recurrent, passages: Sequence[Passage]) -> Iterator[Finished]:
    """Give `final` and `max`. A maximum does not follow from prefixes, so each step is watched."""
    size = network.alphabet.dtype.itemsize
    device = network.by.device
    order = sorted(range(len(passages)), key=lambda index: -len(passages[index].data))
    for first in range(0, len(order), _WALKED_TOGETHER):
        indices = order[first : first + _WALKED_TOGETHER]
        data = [passages[index].data for index in indices]
        is_pooled = torch.zeros(len(data), len(data[0]) // size, dtype=torch.bool)
        for row, index in enumerate(indices):
            for start, end in _ranges(passages[index], size):
                is_pooled[row, start:end] = True
        is_pooled = is_pooled.to(device)
        final, most = torch.full((2, len(data), 2, network.n_neurons), -torch.inf, device=device)
        for t, step in enumerate(walk(network, data)):
            inside = is_pooled[step.rows, t]
            rows = step.rows[inside]
            states = network.neurons(step.after).transpose(0, 1)[inside]
            final[rows] = states
            most[rows] = torch.maximum(most[rows], states)
        pooled = {"final": final.cpu().numpy(), "max": most.cpu().numpy()}
        yield Finished(np.array(indices), pooled, sum(map(len, data)))


def _ranges(passage: Passage, symbol_size: int) -> tuple[Span, ...]:
    return passage.ranges or ((0, len(passage.data) // symbol_size),)
