"""`probe model train`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from probe.cli.flags import command, print_json
from probe.models.checkpoint import RECURRENT_POOLS
from probe.options.commands import Options

_COUNT = click.IntRange(min=1)


@command
@click.argument("texts", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--output",
    "-o",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The model's file, such as mine.safetensors.",
)
@click.option(
    "--held-out",
    type=click.Path(path_type=Path),
    help="Text to measure on. [default: the last 2% of TEXTS]",
)
@click.option(
    "--neurons",
    "n_neurons",
    type=click.IntRange(1, 16384),
    default=512,
    help="The number of units.",
)
@click.option("--steps", "n_steps", type=_COUNT, default=3000, help="How many batches to train on.")
@click.option(
    "--batch-size", type=_COUNT, default=64, help="How many streams of text are read at once."
)
@click.option("--window", type=_COUNT, default=128, help="How many bytes a gradient reaches back.")
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, min_open=True),
    default=0.01,
    help="The rate before it decays.",
)
@click.option(
    "--pool",
    type=click.Choice(RECURRENT_POOLS),
    default="mean",
    help="The model's default read-out.",
)
@click.option("--keep-every", type=_COUNT, help="Also keep the model every so many steps.")
@click.option("--half", is_flag=True, help="Store the weights in float16.")
def train(options: Options, texts: tuple[Path, ...], output: Path, **recipe: Any) -> None:
    """Train a byte-level mLSTM on plain text files or folders.

    Progress is saved every minute in OUTPUT.checkpoint. Repeat the command to resume.
    """
    from probe.models.pretraining import train_model

    summary = train_model(texts, output, seed=options.seed, device=options.device, **recipe)
    if options.as_json:
        print_json({"model": str(output)} | summary)
    else:
        click.echo(f"Wrote {output}: {summary['held_out_bits_per_byte']} bits per byte held out.")
