"""`probe plot` and `probe report`: what a run folder has stored, drawn and written up."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from probe.cli import options
from probe.errors import ProbeError

if TYPE_CHECKING:
    from probe.runs.folder import StudyFolder

_stored_study = options.together(options.corpus, options.model, options.run, options.as_json)


@click.command()
@_stored_study
def plot(**flags: Any) -> None:
    """Draw every stored result as PNG and PDF, and print the paths of the PNG files."""
    from probe.report.output import write_figures
    from probe.runs.folder import KINDS

    folder = _folder(flags)
    paths = [
        str(path)
        for setting in folder.settings()
        for kind in KINDS
        for path in write_figures(folder, setting, kind)
    ]
    if not paths:
        raise ProbeError(f"{flags['run']} has no results to draw yet. Run `probe lasso` first.")
    if flags["as_json"]:
        options.print_json(options.names(folder) | {"figures": paths})
    else:
        click.echo("\n".join(paths))


@click.command()
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The page. [default: in the study's folder]",
)
@options.with_text
@options.device
@_stored_study
def report(output: Path | None, with_text: bool, **flags: Any) -> None:
    """Write one HTML page with every stored result, and print its path.

    Every table is also written as CSV, Markdown and LaTeX, and every figure as PNG and PDF.
    """
    from probe.report.page import write_report
    from probe.runs.opening import reopen_study

    folder = _folder(flags)
    path = write_report(folder, lambda: reopen_study(folder, flags["device"]), output, with_text)
    if flags["as_json"]:
        options.print_json(options.names(folder) | {"report": str(path)})
    else:
        click.echo(path)


def _folder(flags: options.Flags) -> StudyFolder:
    from probe.runs.folder import StudyFolder

    if flags["corpus"] or flags["model"] or flags["layer"] is not None:
        return options.open_study(flags | {"must_have_results": True}).folder
    if not (folder := StudyFolder.current(flags["run"])):
        raise ProbeError(f"{flags['run']} has no results yet. Run `probe run` or `probe lasso`.")
    return folder
