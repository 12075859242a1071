"""The files of a study's tables, predictions and figures. Only those that change are written."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
from tqdm import tqdm

from probe.code_digest import code_digest
from probe.files import write_if_changed
from probe.report import markup, style, views
from probe.report.view import View
from probe.results.bundle import Results
from probe.results.predictions import COLUMNS
from probe.results.record import Result
from probe.results.storage import ResultStore
from probe.slugs import digest
from probe.spreadsheets import to_csv


def publish(store: ResultStore, figures_of: type[Result] | None = None) -> None:
    """Bring the tables beside the results up to date, and the figures of one kind."""
    if not store.study.is_writable:
        return
    with store.study.locked():  # Another command may be adding results too.
        write_tables(results := Results.stored(store), store.path)
    if figures_of:
        write_figures(results, figures_of)


def write_tables(results: Results, target: Path, with_text: bool = True) -> None:
    """Write each table as CSV, Markdown and LaTeX, and remove those that no longer stand."""
    study, files = results.study, dict[str, str]()
    names = {"model": study.model.name, "corpus": study.corpus.title}
    for table in (table for view in views.present(results) for table in view.tables(results)):
        forms = {
            f"{table.name}.csv": table.to_csv(names | {"setting": str(results.setting)}),
            f"{table.name}.md": markup.to_markdown(table, results.caption),
            f"{table.name}.tex": markup.to_latex(table, results.caption),
        }
        if (table.rows or table.is_shown_empty) and (with_text or not table.quotes_corpus):
            files |= forms
            continue
        for name in forms:
            (target / name).unlink(missing_ok=True)
    if lines := list(prediction_lines(results.store, results.records)):
        files["predictions.csv"] = to_csv([("sense", "split", *COLUMNS), *lines])
    for name, content in files.items():
        write_if_changed(target / name, content.encode(errors="replace"))


def prediction_lines(store: ResultStore, records: Sequence[Result]) -> Iterator[tuple[object, ...]]:
    """Yield the task and `COLUMNS`. A probe that several kinds of result share comes once."""
    seen = set()
    for record in records:
        if record.has_predictions and (predictions := store.predictions(record)):
            for system in predictions.scores:
                if (record.task, system) not in seen:
                    seen.add((record.task, system))
                    yield from ((*record.task, *line) for line in predictions.lines(system))


class Drawn(NamedTuple):
    path: Path  # of the PNG file
    caption: str


def write_figures(results: Results, kind: type[Result] = Result) -> list[Path]:
    """Draw results of a `kind`, and return the paths of the PNG files."""
    chosen = [view for view in views.present(results) if issubclass(view.kind, kind)]
    return [file.path for view in chosen for file in draw_view(view, results, results.store.path)]


def draw_view(view: View, results: Results, target: Path) -> Iterator[Drawn]:
    """Write each figure as PNG and PDF, with its caption beside it as plain text and LaTeX."""
    drawings = tqdm(list(view.figures(results)), f"Drawing {view.section}", delay=2, leave=False)
    for name, caption, records, draw in drawings:
        inputs = list(map(vars, records)), code_digest(view.figures), matplotlib.__version__
        stamp, path = digest(repr(inputs)), target / "figures" / f"{name}.png"
        if not style.is_saved(path, stamp):
            style.save(draw(records), path, stamp)
        whole = f"{caption} Results for {results.caption}."
        for suffix, text in ((".txt", f"{whole}\n"), (".tex", markup.latex_figure(name, whole))):
            write_if_changed(path.with_name(name + suffix), text.encode(errors="replace"))
        yield Drawn(path, caption)
