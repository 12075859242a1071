"""Results as a terminal shows them: sentences and heat maps first, and then the tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import click

from probe.report import views
from probe.report.table import Table
from probe.report.traces import print_traces
from probe.results.results import Results
from probe.terminal import wrapped

_THE_REST = "--full prints every table and column."


def print_results(results: Results, *, is_full: bool) -> None:
    present = views.present(results)
    headlines = [text for view in present for text in view.headline(results)]
    _print([*map(wrapped, headlines), wrapped(results.caption)])
    _print([text for view in present for text in view.opening(results)])
    for maps in (maps for view in present for maps in view.heat_maps(results)):
        if is_full or not maps.is_detail:
            print_traces(maps.title, maps.sections)
            click.echo()
    tables = [
        table for table in views.tables(results) if table.rows and not table.is_for_files_only
    ]
    shown = tables if is_full else [table.brief() for table in tables if not table.is_detail]
    _print([table.to_text() for table in _with_each_note_once(shown)])
    if results.skipped:
        _print(["\n".join(["Not probed", *(wrapped(str(skip)) for skip in results.skipped)])])
    if not is_full:
        click.echo(_THE_REST)


def _with_each_note_once(tables: Sequence[Table]) -> Iterator[Table]:
    said: set[str] = set()
    for table in tables:
        yield replace(table, notes=[note for note in table.notes if note not in said])
        said.update(table.notes)


def _print(blocks: list[str]) -> None:
    for block in blocks:
        click.echo(f"{block}\n")
