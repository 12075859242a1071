"""`probe model info` and `verify`."""

from __future__ import annotations

from dataclasses import replace

import click

from probe.cli.flags import command, print_json
from probe.cli.train import train
from probe.errors import ProbeError
from probe.options.commands import Options


@command
def info(options: Options) -> None:
    """Give a model's format, sizes and fingerprint, and its bits per byte on a sample."""
    from probe.models.summary import summarise
    from probe.study.named_model import model_alone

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


model = click.Group("model", [info, verify, train], help="Inspect, verify or train a model.")
