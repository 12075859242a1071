"""Running an `Encoder`, which does its own arithmetic, and pooling what it gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from probe.errors import ProbeError
from probe.extraction.engine import Finished
from probe.models.encoder import Encoder

_BATCH_BYTES = 40_000  # of text: some seconds' work, whose every state is in memory at once


def run_encoder(
    encoder: Encoder, data: Sequence[bytes], pool: str, batch_size: int | None
) -> Iterator[Finished]:
    """Yield every text's states once. The longest go first, so that a refusal comes early."""
    for indices in _batches([len(item) for item in data], batch_size):
        rows = [
            {name: _pooled(states, name) for name in dict.fromkeys(["final", pool])}
            for states in read_checked(encoder, [data[index].decode() for index in indices])
        ]
        pooled = {name: np.stack([row[name] for row in rows])[:, None] for name in rows[0]}
        yield Finished(np.array(indices), pooled, sum(len(data[index]) for index in indices))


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
