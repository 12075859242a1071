"""Running an `Encoder`, which does its own arithmetic, and pooling what it gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch

from probe.errors import ProbeError
from probe.extraction.engine import Finished
from probe.models.encoder import Encoder
from probe.models.formats.huggingface import HuggingFace

_BATCH_BYTES = 40_000  # of text: some seconds' work, whose every state is in memory at once


class EncoderRunner:
    states = ("hidden",)

    def __init__(self, encoder: Encoder, device: torch.device, precision: str) -> None:
        if precision not in ("auto", "fp32"):
            raise ProbeError(f"{encoder.name} runs only in fp32. Drop --precision.")
        self._encoder, self._device = encoder, device

    @cached_property
    def network(self) -> Encoder:
        if isinstance(self._encoder, HuggingFace):  # A user's own chooses its device.
            self._encoder.to(self._device)
        return self._encoder

    def start(self) -> str:
        return "fp32"

    def pack(self, text: str) -> bytes:
        return text.encode(errors="replace")

    def flop(self, texts: Sequence[str]) -> float | None:
        return self._encoder.flop(texts) if isinstance(self._encoder, HuggingFace) else None

    def run(self, data: Sequence[bytes], pool: str, batch_size: int | None) -> Iterator[Finished]:
        """The longest texts go first, so that a refusal comes early."""
        for indices in _batches([len(item) for item in data], batch_size):
            rows = [
                {name: _pooled(states, name) for name in dict.fromkeys(["final", pool])}
                for states in read_checked(self.network, [data[n].decode() for n in indices])
            ]
            pooled = {name: np.stack([row[name] for row in rows])[:, None] for name in rows[0]}
            yield Finished(np.array(indices), pooled, sum(len(data[n]) for n in indices))


def read_checked(encoder: Encoder, texts: Sequence[str]) -> list[np.ndarray]:
    """Call `read`, and hold it to its contract."""
    with torch.no_grad():
        found = [
            np.array(s.detach().float().cpu().numpy() if torch.is_tensor(s) else s, np.float32)
            for s in encoder.read(texts)
        ]
    who = f"{type(encoder).__name__}.read"
    if len(found) != len(texts):
        raise ProbeError(f"{who} gave {len(found)} arrays for {len(texts)} texts. Give one each.")
    for text, states in zip(texts, found, strict=True):
        if states.shape[1:] != (encoder.n_neurons,) or not len(states):
            raise ProbeError(
                f"{who} gave the shape {states.shape} for {text[:40]!r}. "
                f"Give (n_positions, {encoder.n_neurons}), with at least one position."
            )
        if not np.isfinite(states).all():
            raise ProbeError(f"{who} gave NaN or infinity for {text[:40]!r}. Check the model.")
    return found


def _pooled(states: np.ndarray, pool: str) -> np.ndarray:
    if pool == "mean":
        return states.mean(axis=0, dtype=np.float64).astype(np.float32)
    return states.max(axis=0) if pool == "max" else states[-1]


def _batches(lengths: Sequence[int], most_texts: int | None) -> Iterator[list[int]]:
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        if batch and (len(batch) == most_texts or len(batch) * lengths[batch[0]] >= _BATCH_BYTES):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
