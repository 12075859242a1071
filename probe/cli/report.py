"""`probe plot` and `probe report`: what a run folder has stored, drawn and written up."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from probe.cli import calling, options
from probe.cli.parsing import Command
from probe.errors import ProbeError

if TYPE_CHECKING:
    from probe.study.study import Study

_stored_study = options.together(options.corpus, options.model, options.run, options.as_json)


@click.command(cls=Command)
@_stored_study
def plot(**flags: Any) -> None:
    """Draw every stored result as PNG and PDF, and print the paths of the PNG files."""
    from probe.report.views import names
    from probe.study.reporting import draw_figures

    paths = list(map(str, draw_figures(study := _study(flags))))
    if flags["as_json"]:
        calling.print_json(names(study.folder) | {"figures": paths})
    else:
        click.echo("\n".join(paths))


@click.command(cls=Command)
@options.output("The page. [default: in the study's folder]")
@options.with_text
@options.device
@_stored_study
def report(output: Path | None, with_text: bool, **flags: Any) -> None:
    """Write one HTML page with every stored result, and print its path.

    Every table is also written as CSV, Markdown and LaTeX, and every figure as PNG and PDF.
    """
    from probe.report.views import names
    from probe.study.reporting import write_report

    path = write_report(study := _study(flags), output, with_text)
    if flags["as_json"]:
        calling.print_json(names(study.folder) | {"report": str(path)})
    else:
        click.echo(path)


def _study(flags: calling.Flags) -> Study:
    from probe.study.opening import current_study
    from probe.study.study import Computing

    if flags["corpus"] or flags["model"] or flags["layer"] is not None:
        needs_model = bool(flags["model"]) or flags["layer"] is not None
        return calling.study(flags, needs_model=needs_model, needs_results=True)
    if not (study := current_study(flags["run"], calling.taken(Computing, flags))):
        raise ProbeError(f"{flags['run']} has no results yet. Run `probe run` or `probe lasso`.")
    return study
