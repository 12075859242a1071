"""`probe corpus stats`, `export` and `mine`."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from probe.cli import calling, options
from probe.cli.parsing import Group
from probe.errors import ProbeError

if TYPE_CHECKING:
    from probe.corpora.relation import Corpus, Relation

log = logging.getLogger(__name__)

_output = options.output("A .jsonl, .csv or .tsv file. [default: JSON Lines on standard output]")


@click.group(cls=Group)
def corpus() -> None:
    """Look at a corpus, or make one from raw text."""


@corpus.command()
@options.corpus
@options.run
@options.as_json
def stats(**flags: Any) -> None:
    """Count relations by type and sense, and account for every row."""
    from probe.corpora.stats import statistics
    from probe.report.corpus_summary import describe

    figures = statistics(_load(flags))
    if flags["as_json"]:
        calling.print_json(figures)
    else:
        click.echo(describe(figures))


@corpus.command()
@options.corpus
@options.run
@options.split
@_output
def export(**flags: Any) -> None:
    """Write the relations, with exactly the text that the model reads."""
    from probe.tasks.senses import require_split, split_rows

    loaded = _load(flags)
    relations: Sequence[Relation] = loaded.relations
    if flags["split"]:
        require_split(loaded, flags["split"])
        relations = [loaded[row] for row in split_rows(loaded, flags["split"])]
    _write(relations, flags["output"])


@corpus.command()
@click.argument("texts", nargs=-1, required=True, type=click.Path(path_type=Path))
@_output
@click.option("--limit", type=click.IntRange(min=1), help="The most relations per sense and type.")
@options.seed
def mine(texts: tuple[Path, ...], output: Path | None, limit: int | None, seed: int) -> None:
    """Make relations from raw English text files or folders.

    The labels come from connectives, not from annotators. Half the relations keep their
    connective, as Explicit. The rest lose it, as a stand-in for Implicit.
    """
    from probe.corpora import mining
    from probe.corpora.raw import read_documents

    relations = mining.mine(read_documents(texts), limit, seed)
    if not relations:
        raise ProbeError(
            "No unambiguous English connective joins two clauses here. Give more text."
        )
    _write(relations, output)
    log.info("Their labels come from connectives, not from annotators.")


def _load(flags: calling.Flags) -> Corpus:
    from probe.study.inputs import corpus_alone

    return corpus_alone(flags["run"], calling.corpus_request(flags))


def _write(relations: Sequence[Relation], output: Path | None) -> None:
    from probe.corpora.export import to_json_lines, write_relations

    if output:
        write_relations(relations, output)
    else:
        click.echo(to_json_lines(relations).encode(errors="replace"), nl=False)
    log.info("Wrote %s relations.", f"{len(relations):,}")
