"""`probe model train`."""

from __future__ import annotations

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from probe.cli import options

log = logging.getLogger(__name__)
_COUNT = click.IntRange(min=1)
_HELD_OUT_SHARE = 0.02


@click.command()
@click.argument("texts", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--output", "-o", required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--held-out",
    type=click.Path(path_type=Path),
    help="Text to measure on. [default: the last 2% of TEXTS]",
)
@click.option("--neurons", "n_neurons", type=click.IntRange(1, 16384), default=512)
@click.option("--steps", "n_steps", type=_COUNT, default=3000)
@click.option("--batch-size", type=_COUNT, default=64)
@click.option("--window", type=_COUNT, default=128, help="Bytes that a gradient reaches back.")
@click.option("--learning-rate", type=click.FloatRange(0, min_open=True), default=0.01)
@click.option(
    "--pool",
    type=click.Choice(["final", "mean", "max"]),
    default="mean",
    help="The model's default read-out.",
)
@click.option("--half", is_flag=True, help="Store the weights in float16.")
@options.seed
@options.device
@options.as_json
def train(
    texts: tuple[Path, ...],
    output: Path,
    held_out: Path | None,
    pool: str,
    half: bool,
    device: str,
    as_json: bool,
    **recipe_fields: Any,
) -> None:
    """Train a byte-level mLSTM on plain text files or folders.

    Progress is saved every minute in OUTPUT.checkpoint. Repeat the command to resume.
    """
    import torch
    from tqdm import tqdm

    from probe.corpora.raw import read_documents
    from probe.devices import choose_device
    from probe.errors import error_at
    from probe.models.alphabets import BYTES
    from probe.models.formats import native
    from probe.models.training import Recipe, Trainer, bits_per_byte

    def read(*paths: Path) -> bytes:
        return b"".join(BYTES.pack(text) for doc in read_documents(paths).values() for text in doc)

    if output.exists():
        raise error_at(output, None, "the file exists. Remove it, or choose another --output.")
    data = read(*texts)
    if held_out:
        unseen = read(held_out)
    else:
        cut = len(data) - max(2, int(len(data) * _HELD_OUT_SHARE))
        data, unseen = data[:cut], data[cut:]

    torch.set_flush_denormal(True)  # Decaying gradients otherwise take the processor's slow path.
    recipe, where = Recipe(**recipe_fields), choose_device(device)
    trainer = Trainer(data, recipe, where)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    if checkpoint.exists():
        trainer.resume(checkpoint)
        log.info("Resuming at step %d from %s.", trainer.step, checkpoint)
    with tqdm(desc="Training", total=recipe.n_steps, initial=trainer.step, mininterval=1) as bar:
        for bits in trainer.run(checkpoint):
            bar.set_postfix_str(f"{bits:.3f} bits/byte", refresh=False)
            bar.update()

    dtype = torch.float16 if half else torch.float32
    model = trainer.model.to(dtype).to(torch.float32)  # Measure what is stored.
    summary = asdict(recipe) | {"held_out_bits_per_byte": round(bits_per_byte(model, unseen), 4)}
    native.save(model, output, {"pool": pool, "training": json.dumps(summary)}, dtype)
    checkpoint.unlink(missing_ok=True)
    sentence = f"Wrote {output}: {summary['held_out_bits_per_byte']} bits per byte held out."
    click.echo(json.dumps({"model": str(output)} | summary) if as_json else sentence)
