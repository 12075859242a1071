"""`probe fetch`."""

from __future__ import annotations

from pathlib import Path

import click

from probe.cli.flags import command
from probe.options.commands import Options


@command
@click.argument("name", type=click.Choice(["radford", "gdtb", "word2vec"], case_sensitive=False))
@click.option(
    "--to",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the files. [default: the user's cache, where NAME finds them]",
)
def fetch(_: Options, name: str, to: Path | None) -> None:
    """Download the Radford weights, the GDTB corpus or word vectors, and check every file."""
    from probe.corpora import loading
    from probe.heads import vectors
    from probe.models import radford

    release = {"radford": radford.RELEASE, "gdtb": loading.release(), "word2vec": vectors.SAMPLE}[
        name
    ]
    folder = to or (name == "radford" and radford.find()) or release.cached
    click.echo(release.credit, err=True)
    release.fetch(folder)
    click.echo(f"{name}: {len(release.blob_ids)} files in {folder}, all with the right checksum.")
