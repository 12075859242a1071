"""`probe corpus stats`, `export` and `mine`."""

from __future__ import annotations

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from probe.cli.flags import Group, command, print_json
from probe.errors import ProbeError
from probe.options.commands import Options
from probe.terminal import printable

if TYPE_CHECKING:
    from probe.corpora.relation import Relation

log = logging.getLogger(__name__)


@command
def stats(options: Options) -> None:
    """Count relations by type and sense, and account for every row."""
    from probe.corpora.stats import statistics
    from probe.report.corpus_summary import describe
    from probe.study.named_corpus import corpus_alone

    figures = statistics(corpus_alone(options))
    if options.where:  # The published counts are those of all rows.
        figures.pop("published", None)
    if options.as_json:
        print_json(figures)
    else:
        click.echo(describe(figures))


@command
def export(options: Options) -> None:
    """Write the relations, with exactly the text that the model reads.

    --output is a .jsonl, .csv or .tsv file. Without it, JSON Lines go to standard output.
    """
    from probe.study.named_corpus import corpus_alone
    from probe.tasks.senses import require_split, split_rows

    loaded = corpus_alone(options)
    relations: Sequence[Relation] = loaded.relations
    if options.split:
        require_split(loaded, options.split)
        relations = [loaded[row] for row in split_rows(loaded, options.split)]
    _write(relations, options.output)


@command
@click.argument("texts", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--limit", type=click.IntRange(min=1), help="The most relations per sense and type.")
def mine(options: Options, texts: tuple[Path, ...], limit: int | None) -> None:
    """Make relations from raw English text files or folders, and write them as `export` does.

    The labels come from connectives, not from annotators. Half the relations keep their
    connective, as Explicit. The rest lose it, as a stand-in for Implicit.
    """
    from probe.corpora import connectives
    from probe.corpora.decoding import read_documents

    relations = connectives.mine(read_documents(texts), limit, options.seed)
    if not relations:
        raise ProbeError(
            "No unambiguous English connective joins two clauses here. Give more text."
        )
    _write(relations, options.output)
    log.info("Their labels come from connectives, not from annotators.")


corpus = Group("corpus", [stats, export, mine], help="Look at a corpus, or make one from raw text.")


def _write(relations: Sequence[Relation], output: Path | None) -> None:
    from probe.corpora.export import to_json_lines, write_relations

    if output:
        write_relations(relations, output)
    else:
        lines = to_json_lines(relations)
        if sys.stdout.isatty():  # JSON escapes only the controls of ASCII.
            lines = "\n".join(map(printable, lines.split("\n")))
        click.echo(lines.encode(errors="replace"), nl=False)
    log.info("Wrote %s relations.", f"{len(relations):,}")
