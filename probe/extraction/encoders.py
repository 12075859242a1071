"""Running an `Encoder`, which does its own arithmetic, and pooling what it gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from probe.corpora.excerpts import Excerpt
from probe.corpora.spans import Span
from probe.errors import ProbeError
from probe.extraction.engine import Finished, Passage
from probe.models.checkpoint import POOLS, Checkpoint
from probe.models.encoder import Encoder
from probe.models.transformer import HuggingFace

_BATCH_BYTES = 40_000  # of text for a user's Encoder, whose every state is in memory at once
_SORTED_BYTES = 1 << 20  # of text for Hugging Face: enough to find many with equally many tokens


class _Chosen(NamedTuple):
    """What is pooled of one text."""

    n_places: int
    by_passage: list[np.ndarray | None]  # None for the whole text


class EncoderRunner:
    states, pools = ("hidden",), POOLS

    def __init__(self, encoder: Encoder, device: torch.device, precision: str) -> None:
        if precision not in ("auto", "fp32"):
            raise ProbeError(f"{encoder.name} runs only in fp32. Drop --precision.")
        self._encoder, self._device = encoder, device

    @cached_property
    def network(self) -> Encoder:
        if isinstance(self._encoder, HuggingFace):  # A user's own chooses its device.
            self._encoder.to(self._device)
        return self._encoder

    def start(self, passages: Sequence[Passage] = ()) -> str:
        return "fp32"

    def passage(self, excerpt: Excerpt) -> Passage:
        return Passage(excerpt.text.encode(errors="replace"), excerpt.ranges)

    def flop(self, texts: Sequence[str]) -> float | None:
        return self._encoder.flop(texts) if isinstance(self._encoder, HuggingFace) else None

    def unknown_share(self, texts: Sequence[str]) -> float:
        return self._encoder.unknown_share(texts) if isinstance(self._encoder, HuggingFace) else 0

    def run(
        self,
        passages: Sequence[Passage],
        pools: Sequence[str],
        batch_size: int | None,
        layers: Sequence[Checkpoint],
    ) -> Iterator[Finished]:
        """Read each text once, for all of its passages and all `layers` of this model.

        The longest texts go first, so that a refusal comes early.
        """
        by_data: dict[bytes, list[int]] = {}
        for index, passage in enumerate(passages):
            by_data.setdefault(passage.data, []).append(index)
        for batch, by_layer in self._read(list(by_data), batch_size, layers):
            indices = [index for data in batch for index in by_data[data]]
            ranges = [[passages[index].ranges for index in by_data[data]] for data in batch]
            chosen = list(map(self._choose, map(bytes.decode, batch), ranges))
            bags = {n: self._bags(chosen, n) for n in {states.shape[1] for states in by_layer}}
            progress = sum(len(passages[index].data) for index in indices) / len(layers)
            for layer, states in enumerate(by_layer):
                pooled = _pooled(states, bags[states.shape[1]], pools).cpu().numpy()
                if not np.isfinite(pooled).all():
                    raise ProbeError(f"{layers[layer].name} gave NaN or infinity. Check the model.")
                by_pool = dict(zip(pools, pooled[:, :, None], strict=True))
                yield Finished(np.array(indices), by_pool, progress, layer)

    def _read(
        self, data: Sequence[bytes], batch_size: int | None, layers: Sequence[Checkpoint]
    ) -> Iterator[tuple[list[bytes], list[Tensor]]]:
        """Yield texts with equally many states, and by layer (n_texts, n_states, width)."""
        network = self.network
        if not isinstance(network, HuggingFace):
            for batch in _batches(data, batch_size, _BATCH_BYTES):
                arrays = read_checked(network, [item.decode() for item in batch])
                for n_states in dict.fromkeys(map(len, arrays)):
                    alike = [n for n, states in enumerate(arrays) if len(states) == n_states]
                    states = torch.from_numpy(np.array([arrays[n] for n in alike]))
                    yield [batch[n] for n in alike], [states]
            return
        wanted = [c.network.layer for c in layers if isinstance(c.network, HuggingFace)]
        for batch in _batches(data, batch_size, _SORTED_BYTES):
            for numbers, by_layer in network.read_layers([item.decode() for item in batch], wanted):
                yield [batch[number] for number in numbers], by_layer

    def _choose(self, text: str, passages: Sequence[Sequence[Span]]) -> _Chosen:
        """Find the places of a text that overlap each passage's ranges."""
        if not any(passages):
            return _Chosen(0, [None] * len(passages))
        encoder = self._encoder
        if isinstance(encoder, HuggingFace):
            places = encoder.places(text)
        else:
            places = _places(encoder, text)
        starts, ends = np.array(places).T

        def within(ranges: Sequence[Span]) -> np.ndarray:
            overlaps = np.any([(starts < end) & (start < ends) for start, end in ranges], axis=0)
            if overlaps.any():
                return np.flatnonzero(overlaps)
            # Of a span that the tokeniser drops whole, the position before it is all that is left.
            return np.argmax(np.where(ends <= ranges[-1][1], ends, -1), keepdims=True)

        return _Chosen(len(places), [within(ranges) if ranges else None for ranges in passages])

    def _bags(self, texts: Sequence[_Chosen], n_states: int) -> list[np.ndarray]:
        """Give the states of each passage, numbered through the whole batch."""
        bags = []
        for number, (n_places, passages) in enumerate(texts):
            every = np.arange(n_states) + number * n_states
            of_place = every[line_up(self._encoder, n_places, n_states)] if n_places else every
            bags += [every if bag is None else np.unique(of_place[bag]) for bag in passages]
        return [bag[::-1] for bag in bags] if self._encoder.direction == "backward" else bags


def read_checked(encoder: Encoder, texts: Sequence[str]) -> list[np.ndarray]:
    """Call `read`, and hold it to its contract."""
    with torch.no_grad():
        arrays = [
            np.array(s.detach().float().cpu().numpy() if torch.is_tensor(s) else s, np.float32)
            for s in encoder.read(texts)
        ]
    who = f"{type(encoder).__name__}.read"
    if len(arrays) != len(texts):
        raise ProbeError(f"{who} gave {len(arrays)} arrays for {len(texts)} texts. Give one each.")
    for text, states in zip(texts, arrays, strict=True):
        if states.shape[1:] != (encoder.n_neurons,) or not len(states):
            raise ProbeError(
                f"{who} gave the shape {states.shape} for {text[:40]!r}. "
                f"Give (n_positions, {encoder.n_neurons}), with at least one position."
            )
        if not np.isfinite(states).all():
            raise ProbeError(f"{who} gave NaN or infinity for {text[:40]!r}. Check the model.")
    return arrays


def line_up(encoder: Encoder, n_places: int, n_states: int) -> np.ndarray:
    """Give the number of the state that stands for each place in a text."""
    if n_places == n_states:
        return np.arange(n_places)
    if isinstance(encoder, HuggingFace) and encoder.downsampling_rate:
        return encoder.downsampled(np.arange(n_places), n_states)
    raise ProbeError(
        f"{encoder.name} gives {n_states} states for {n_places} places in the text, so "
        "they cannot be lined up. Choose another --layer, or write the Encoder's `ends`."
    )


def _places(encoder: Encoder, text: str) -> list[Span]:
    """Let each position cover the characters since the last one that ended earlier."""
    places = [(0, 0)]
    for end in encoder.ends(text):
        places.append(places[-1] if end == places[-1][1] else (places[-1][1], end))
    return places[1:] or places


def _pooled(states: Tensor, bags: Sequence[np.ndarray], pools: Sequence[str]) -> Tensor:
    """Give (n_pools, n_bags, width) on the states' own device, so that only those are copied."""
    table = states.flatten(0, 1)
    members = torch.from_numpy(np.concatenate(bags)).to(table.device)
    sizes = torch.tensor(list(map(len, bags)))
    ends = sizes.cumsum(0)
    starts = (ends - sizes).to(table.device)

    def pooled(pool: str) -> Tensor:
        if pool in ("mean", "max"):
            return torch.nn.functional.embedding_bag(members, table, starts, mode=pool)
        return table[members[starts if pool == "first" else ends - 1]]

    return torch.stack(list(map(pooled, pools)))


def _batches(
    data: Sequence[bytes], most_texts: int | None, most_bytes: int
) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    n_bytes = 0
    for item in sorted(data, key=len, reverse=True):
        if len(batch) == most_texts or n_bytes >= most_bytes:
            yield batch
            batch, n_bytes = [], 0
        batch.append(item)
        n_bytes += len(item)
    if batch:
        yield batch
