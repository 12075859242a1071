"""`probe evidence`."""

from __future__ import annotations

import logging
from dataclasses import asdict
from typing import Any

import click

from probe.cli import options

log = logging.getLogger(__name__)


@click.command()
@options.tasks
@click.option(
    "--control",
    "controls",
    multiple=True,
    type=options.choice(
        "length", "ngrams", "random-weights", "arg2", "no-connective", "all", "none"
    ),
    help="Repeatable. [default: each that should take under five minutes]",
)
@options.study
@options.features
@options.as_json
def evidence(**flags: Any) -> None:
    """Test whether each sense is there, whether the model learned it, and in how few neurons."""
    from probe.report import evidence_tables, output
    from probe.runs.evidence import run_evidence

    study = options.open_study(flags)
    setting = options.setting(study, flags | {"protocol": "strict"})
    senses, splits = (
        study.senses(flags["senses"]),
        study.splits(flags["split"], extracted_only=True),
    )
    found = run_evidence(study, senses, splits, setting, flags["controls"], flags["jobs"])
    log.info(
        "Wrote the tables to %s. `probe plot` draws them.",
        output.write_tables(study.folder, setting),
    )
    tables = evidence_tables.tables(found.results, found.transfers, study.folder.model["n_neurons"])
    if flags["as_json"]:
        across = {
            t.name.removeprefix("evidence-"): t.rows
            for t in tables
            if t.name.endswith(("overlap", "disentanglement"))
        }
        options.print_json(
            options.names(study.folder) | {"setting": asdict(setting)} | asdict(found) | across
        )
    else:
        click.echo(
            "\n\n".join([output.caption(study.folder, setting), *(t.to_text() for t in tables)])
        )
