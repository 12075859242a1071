"""Pooling a recurrent model's states over part of a text."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from probe.corpora.spans import Span
from probe.extraction.engine import Engine, Finished
from probe.extraction.passages import Passage
from probe.models.reading import walk
from probe.models.recurrent import Recurrent

_WALKED_TOGETHER = 256


def from_prefixes(engine: Engine, passages: Sequence[Passage], pool: str) -> Iterator[Finished]:
    """Give `final` and `mean`. A span's sum is that of one prefix less that of a shorter one.

    The schedule reads a text once, however many of its prefixes are asked for.
    """
    size = engine.stepper.symbol_dtype.itemsize
    ranges = [_ranges(passage, size) for passage in passages]
    uses: dict[bytes, list[tuple[int, int]]] = defaultdict(list)  # passages, and a sign for each
    for index, (passage, spans) in enumerate(zip(passages, ranges, strict=True)):
        for start, end in spans if pool == "mean" else [(0, spans[-1][1])]:
            for cut, sign in ((start, -1), (end, 1)) if start else ((end, 1),):
                uses[passage.data[: cut * size]].append((index, sign))
    prefixes = list(uses)
    n_missing = Counter(index for users in uses.values() for index, _ in users)
    share = sum(len(passage.data) for passage in passages) / sum(map(len, prefixes))

    partial: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
    for finished in engine.run(prefixes, pool):
        done = []
        for row, prefix in enumerate(prefixes[number] for number in finished.indices):
            for index, sign in uses[prefix]:
                pooled, length = partial[index], len(prefix) // size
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
    size, device = network.alphabet.dtype.itemsize, network.by.device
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
            rows, states = step.rows[inside], network.neurons(step.after).transpose(0, 1)[inside]
            final[rows], most[rows] = states, torch.maximum(most[rows], states)
        pooled = {"final": final.cpu().numpy(), "max": most.cpu().numpy()}
        yield Finished(np.array(indices), pooled, sum(map(len, data)))


def _ranges(passage: Passage, symbol_size: int) -> tuple[Span, ...]:
    return passage.ranges or ((0, len(passage.data) // symbol_size),)
