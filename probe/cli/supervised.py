"""`probe semder` and `probe compare`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from probe.cli import calling, options
from probe.cli.parsing import Command

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_resources = options.together(
    click.option(
        "--memory",
        metavar="PATH|word2vec",
        help="word2vec or GloVe vectors for the memory. [default: trained on the train part]",
    ),
    click.option(
        "--embeddings",
        metavar="PATH|word2vec",
        help="Vectors to start the embeddings from. [default: likewise]",
    ),
    click.option(
        "--attention-size",
        type=click.IntRange(1, 4096),
        default=128,
        help="d_a; the paper tries 32, 64 and 128.",
    ),
    click.option("--lexicon", type=_FILE, help="Word polarities, for the SVM."),
    click.option("--clusters", type=_FILE, help="Brown clusters, for the SVM."),
    click.option(
        "--parses", type=_FILE, multiple=True, help="CoNLL's parses.json, for the SVM. Repeatable."
    ),
)


@click.command(cls=Command)
@options.tasks
@options.protocol("paper")
@_resources
@click.option(
    "--load", type=_FILE, help="A saved SeMDER, to label --pairs with instead of training."
)
@click.option("--pairs", type=_FILE, help="A table with the columns arg1 and arg2.")
@options.corpus
@options.test_corpus
@options.run
@options.device
@options.as_json
def semder(load: Path | None, pairs: Path | None, **flags: Any) -> None:
    """Train SeMDER, SCNN and an SVM under the protocol of Zhang, Xiong and Su (2016)."""
    from probe.study.supervised import run_semder, take_resources

    if load and pairs:
        _label(load, pairs, flags["memory"], flags["as_json"])
    elif load or pairs:
        raise click.UsageError("--load and --pairs go together.")
    else:
        study = calling.study(flags, needs_model=False)
        calling.show(run_semder(study, calling.options(flags), take_resources(flags)), flags)


@click.command(cls=Command)
@options.tasks
@options.protocol("thesis")
@_resources
@options.study
@options.test_corpus
@options.features
@options.as_json
def compare(**flags: Any) -> None:
    """Set the lasso probe beside SeMDER, SCNN and an SVM, on identical examples and parts."""
    from probe.study.supervised import run_comparison, take_resources

    study = calling.study(flags)
    calling.show(run_comparison(study, calling.options(flags), take_resources(flags)), flags)


def _label(model: Path, table: Path, memory: str | None, as_json: bool) -> None:
    from probe.heads.semder.labelling import label
    from probe.report.supervised import labelled

    sense, pairs = label(model, table, memory)
    if as_json:
        calling.print_json({"sense": sense, "results": list(map(asdict, pairs))})
    else:
        click.echo(labelled(sense, pairs).to_text())
