"""`train_model`: from text files to a saved mLSTM."""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from probe.corpora.decoding import read_documents
from probe.devices import choose_device
from probe.errors import ProbeError, check_choice, error_at
from probe.files import expanded
from probe.models.alphabets import BYTES
from probe.models.checkpoint import RECURRENT_POOLS
from probe.models.formats import native
from probe.models.training import Recipe, Trainer, bits_per_byte

log = logging.getLogger(__name__)

_Path = str | PathLike[str]
_HELD_OUT_SHARE = 0.02


def train_model(
    texts: _Path | Sequence[_Path],
    output: _Path,
    *,
    held_out: _Path | None = None,
    pool: str = "mean",
    half: bool = False,
    device: str = "auto",
    keep_every: int | None = None,
    **recipe: Any,
) -> dict[str, float]:
    """Train a byte-level mLSTM, save it, and return its recipe and held-out bits per byte.

    Progress is saved every minute beside `output`. Call it again to resume.

    Args:
        texts: Plain text files, or folders of them.
        output: The model's file, which must not exist.
        held_out: Text to measure on. By default, the last 2% of `texts`.
        pool: The model's default read-out.
        half: Store the weights in float16.
        device: As for `load_model`.
        keep_every: Also keep the model at the start and every so many steps, as `NAME-stepN`.
        **recipe: `n_neurons`, `n_steps`, `batch_size`, `window`, `learning_rate` and `seed`.
    """
    check_choice("pool", pool, RECURRENT_POOLS)
    if keep_every is not None and (not isinstance(keep_every, int) or keep_every < 1):
        raise ProbeError(f"keep_every is {keep_every!r}. Give a whole number from 1.")
    for name in recipe:
        check_choice("option", name, [field.name for field in fields(Recipe)])
    path = expanded(output)
    if path.exists():
        raise error_at(path, None, "the file exists. Remove it, or choose another --output.")
    data = _read([texts] if isinstance(texts, str | PathLike) else texts)
    if held_out:
        unseen = _read([held_out])
    else:
        cut = len(data) - max(2, int(len(data) * _HELD_OUT_SHARE))
        data, unseen = data[:cut], data[cut:]

    chosen = Recipe(**recipe)
    trainer = Trainer(data, chosen, choose_device(device))
    checkpoint = path.with_name(f"{path.name}.checkpoint")
    if checkpoint.exists():
        trainer.resume(checkpoint)
        log.info("Resuming at step %d from %s.", trainer.step, checkpoint)

    def save(target: Path) -> dict[str, float]:
        dtype = torch.float16 if half else torch.float32
        model = trainer.model.to(dtype).to(torch.float32)  # Measure what is stored.
        summary = asdict(chosen) | {
            "held_out_bits_per_byte": round(bits_per_byte(model, unseen), 4)
        }
        if target != path:
            summary["step"] = trainer.step
        native.save(model, target, {"pool": pool, "training": json.dumps(summary)}, dtype)
        return summary

    def keep_if_due() -> None:
        if keep_every and trainer.step % keep_every == 0 and trainer.step < chosen.n_steps:
            n_digits = len(str(chosen.n_steps))
            save(path.with_stem(f"{path.stem}-step{trainer.step:0{n_digits}}"))

    keep_if_due()
    torch.set_flush_denormal(True)  # Decaying gradients otherwise take the processor's slow path.
    try:
        with tqdm(
            desc="Training", total=chosen.n_steps, initial=trainer.step, mininterval=1
        ) as bar:
            for bits in trainer.run(checkpoint):
                bar.set_postfix_str(f"{bits:.3f} bits/byte", refresh=False)
                bar.update()
                keep_if_due()
    finally:
        torch.set_flush_denormal(False)

    summary = save(path)
    checkpoint.unlink(missing_ok=True)
    return summary


def _read(paths: Sequence[_Path]) -> bytes:
    documents = read_documents([expanded(path) for path in paths])
    return b"".join(BYTES.pack(text) for document in documents.values() for text in document)
