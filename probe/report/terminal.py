"""Results as a terminal shows them: sentences and heat maps first, and then the tables."""

from __future__ import annotations

import click

from probe.report import views
from probe.report.traces import print_traces
from probe.results.bundle import Results


def print_results(results: Results) -> None:
    print_opening(results)
    blocks = [table.to_text() for table in views.tables(results) if not table.is_for_files_only]
    if results.skipped:
        blocks.append("\n".join(["Not probed", *map(str, results.skipped)]))
    click.echo("\n\n".join(blocks))


def print_opening(results: Results) -> None:
    """Print what the results are of, and what needs no table."""
    click.echo(f"{results.caption}\n")
    for paragraph in (text for view in views.present(results) for text in view.opening(results)):
        click.echo(f"{paragraph}\n")
    for view in views.present(results):
        for maps in view.heat_maps(results):
            print_traces(maps.title, maps.sections)
            click.echo()
