"""`probe model info`, `verify` and `train`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from probe.cli.flags import Group, command, print_json
from probe.errors import ProbeError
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


@command
def info(options: Options) -> None:
    """Give a model's format, sizes and fingerprint, and its bits per byte on a sample."""
    from probe.models.summary import summarise
    from probe.study.sources import model_alone

    facts = summarise(model_alone(replace(options, device="cpu")).checkpoint)
    if options.as_json:
        print_json(facts)
    else:
        for key, value in facts.items():
            shown = "none: it does not predict what comes next" if value is None else value
            click.echo(f"{key.replace('_', ' '):24}{shown}")


@command
@click.option("--model", default="radford", metavar="PATH", help="The folder of the 15 files.")
def verify(options: Options, model: str) -> None:
    """Check a copy of the Radford weights: checksums, and the values that others published."""
    from probe.extraction.known_answers import verify_copy
    from probe.report.table import Column, Table

    report = verify_copy(model, options.device)
    if options.as_json:
        print_json(report)
    else:
        columns = [
            Column("Text", "{text!r:.40}", left=True),
            Column("Neuron", "{neuron}"),
            Column("Published", "{published:.5f}"),
            Column("Computed", "{computed:.5f}"),
            Column("Agrees", "{agrees}"),
        ]
        click.echo(
            f"Checksums in {report['folder']}: {15 - len(report['wrong_files'])} of 15 right."
        )
        if report["values"]:
            title = "Final cell states; where no neuron is named, the sum over all"
            click.echo(Table("", title, report["values"], columns).to_text())
    if report["wrong_files"]:
        raise ProbeError(
            f"{report['folder']}: {', '.join(report['wrong_files'])} missing or not OpenAI's. "
            f"Run `probe fetch radford --to {report['folder']}`."
        )
    if not report["ok"]:
        raise ProbeError(
            "The files are OpenAI's, but the values differ, so the fault is in probe or in this "
            "machine's arithmetic. Try --device cpu, and please report it."
        )
    click.echo("The files are OpenAI's, and give the published values.", err=options.as_json)


model = Group("model", [info, verify, train], help="Inspect, verify or train a model.")
