"""Planning which symbols are read together, so that none is read twice and no row is padding.

The texts form a radix tree. Each edge, a *segment*, owns one slot of state: its first symbol reads
its parent's slot, and the rest read its own. A text's state is what is left in the slot of the
segment where it ends. Each step advances a batch of segments by one symbol, whatever their depths.

Segments with the longest way to go start first, and the batch is only as wide as it takes to finish
together with the longest text.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from probe.models.alphabets import BYTES

START = 0  # the slot that holds the starting state, and is never written
_ROW_MULTIPLE = 12  # Matrix kernels work in tiles.


@dataclass(frozen=True, eq=False)
class Schedule:
    symbols: np.ndarray  # (n_rows,) segment after segment
    segments: np.ndarray  # (3, n_slots) the parent, length and first step of each
    bounds: np.ndarray  # (n_steps + 1,) where each step's rows start in `work`
    slots: np.ndarray  # (n_texts,) where each text's state ends up
    ready: np.ndarray  # (n_texts,) the number of steps after which it is there
    width: int  # the most rows in a step

    @property
    def n_slots(self) -> int:
        return self.segments.shape[1]

    def work(self, device: torch.device) -> Tensor:
        """Give (3, n_rows): the symbol, source slot and target slot of each row, step after step.

        It is spelled out on the device, which would otherwise wait for it.
        """
        symbols = torch.from_numpy(self.symbols).to(device).long()
        parents, lengths, starts = torch.from_numpy(self.segments).to(device)
        targets = torch.repeat_interleave(lengths, output_size=len(symbols))
        depths = torch.arange(len(symbols), device=device) - (lengths.cumsum(0) - lengths)[targets]
        sources = torch.where(depths == 0, parents[targets], targets)
        order = (starts[targets] + depths).int().argsort(stable=True)
        return torch.stack([column[order] for column in (symbols, sources, targets)])

    def rounds(self, n_rows: int) -> Iterator[tuple[range, np.ndarray]]:
        """Cut the steps into runs of about `n_rows` rows, each with the texts that it finishes."""
        cuts = np.searchsorted(self.bounds, np.arange(n_rows, self.bounds[-1], n_rows))
        start = 0
        for stop in np.unique(np.append(cuts, len(self.bounds) - 1)).tolist():
            yield range(start, stop), np.flatnonzero((start < self.ready) & (self.ready <= stop))
            start = stop


def plan(texts: Sequence[bytes], max_rows: int, dtype: np.dtype = BYTES.dtype) -> Schedule:
    """Schedule non-empty `texts`, whose symbols are of `dtype`, at most `max_rows` rows a step."""
    parents, segments, slots = _radix_tree(texts, dtype.itemsize)
    lengths = np.array([len(segment) for segment in segments]) // dtype.itemsize
    # The longest text sets the least number of steps. A narrow step streams the whole weight for
    # a few rows, so the other texts are spread along it, and leave it no tail to finish alone.
    even = lengths.sum() * dtype.itemsize / max(map(len, texts))
    width = min(max_rows, _ROW_MULTIPLE * math.ceil(even / _ROW_MULTIPLE))
    starts = np.array(_start_steps(parents, lengths.tolist(), width))

    ends = starts + lengths
    widths = np.cumsum(np.bincount(starts, minlength=ends.max() + 1) - np.bincount(ends))[:-1]
    return Schedule(
        symbols=np.frombuffer(b"".join(segments), dtype).astype(np.int32),
        segments=np.array([parents, lengths, starts]),
        bounds=np.append(0, np.cumsum(widths)),
        slots=np.array(slots),
        ready=ends[slots],
        width=width,
    )


def _radix_tree(
    texts: Sequence[bytes], symbol_size: int
) -> tuple[list[int], list[bytes], list[int]]:
    """Return each segment's parent and bytes, and the segment where each text ends."""
    parents, depths, owners = [START], [0], [b""]
    ends = [START] * len(texts)
    path, previous = [START], b""
    for index in sorted(range(len(texts)), key=texts.__getitem__):
        text = texts[index]
        shared = _shared_length(previous, text) // symbol_size * symbol_size
        while depths[path[-1]] > shared:
            below = path.pop()
        for depth in (shared, len(text)):  # First the fork, if it is new; then the text's own end.
            if depth > depths[path[-1]]:
                if depth == shared:
                    parents[below] = len(parents)
                parents.append(path[-1])
                depths.append(depth)
                owners.append(text)
                path.append(len(parents) - 1)
        ends[index] = path[-1]
        previous = text
    segments = [text[depths[p] : end] for text, p, end in zip(owners, parents, depths, strict=True)]
    return parents, segments, ends


def _shared_length(a: bytes, b: bytes) -> int:
    n = min(len(a), len(b))
    difference = int.from_bytes(a[:n]) ^ int.from_bytes(b[:n])
    return n - (difference.bit_length() + 7) // 8


def _start_steps(parents: list[int], lengths: list[int], width: int) -> list[int]:
    """Fill `width` lanes, always starting the segment with the longest way still to go."""
    children: list[list[int]] = [[] for _ in parents]
    for segment, parent in enumerate(parents[1:], 1):
        children[parent].append(segment)
    top_down = [START]
    for segment in top_down:
        top_down.extend(children[segment])
    to_go = lengths.copy()
    for segment in reversed(top_down):
        to_go[segment] += max((to_go[child] for child in children[segment]), default=0)

    starts = [0] * len(parents)
    waiting: list[tuple[int, int]] = []
    running = [(0, START)]  # (the step at which it ends, segment)
    while running:
        now = running[0][0]
        while running and running[0][0] == now:
            for child in children[heapq.heappop(running)[1]]:
                heapq.heappush(waiting, (-to_go[child], child))
        while waiting and len(running) < width:
            _, segment = heapq.heappop(waiting)
            starts[segment] = now
            heapq.heappush(running, (now + lengths[segment], segment))
    return starts
