"""`probe fetch`."""

from __future__ import annotations

from pathlib import Path

import click

from probe.cli import options
from probe.cli.parsing import Command


@click.command(cls=Command)
@click.argument("name", type=options.choice("radford", "gdtb", "word2vec"))
@click.option(
    "--to",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the files. [default: the user's cache, where NAME finds them]",
)
def fetch(name: str, to: Path | None) -> None:
    """Download the Radford weights, the GDTB corpus or word vectors, and check every file."""
    from probe.corpora import gdtb
    from probe.heads import vectors
    from probe.models import radford

    release = {"radford": radford.RELEASE, "gdtb": gdtb.release(), "word2vec": vectors.SAMPLE}[name]
    folder = to or (name == "radford" and radford.find()) or release.cached
    click.echo(release.credit, err=True)
    release.fetch(folder)
    click.echo(f"{name}: {len(release.blob_ids)} files in {folder}, all with the right checksum.")
