"""The files of a study's tables, predictions and figures. Only those that change are written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from tqdm import tqdm

from probe.code_digest import code_digest
from probe.files import write_if_changed
from probe.report import markup, methods, style, views
from probe.report.heat_figure import draw_heat_maps
from probe.report.view import Drawing, HeatMaps, View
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
    names = {"model": study.model.name, "corpus": study.corpus.title}  # unless a row has its own
    for table in (table for view in views.present(results) for table in view.named_tables(results)):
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
    if paragraphs := [text for view in views.present(results) for text in view.methods(results)]:
        files |= methods.forms(results, paragraphs)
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
    paths, target = [], results.store.path
    for view in chosen:
        drawn = [
            *draw_view(view, results, target),
            *draw_maps(view.heat_maps(results), results, target),
        ]
        paths += [file.path for file in drawn]
    return paths


def draw_view(view: View, results: Results, target: Path) -> list[Drawn]:
    drawings = tqdm(list(view.figures(results)), f"Drawing {view.section}", delay=2, leave=False)
    return [_draw(drawing, view.figures, results, target) for drawing in drawings]


def draw_maps(every: Iterable[HeatMaps], results: Results, target: Path) -> list[Drawn]:
    drawings = (
        Drawing(f"heat-{maps.name}", f"{maps.title}.", maps.sections, draw_heat_maps)
        for maps in every
    )
    return [_draw(drawing, draw_heat_maps, results, target) for drawing in drawings]


def _draw(drawing: Drawing, code: object, results: Results, target: Path) -> Drawn:
    """Write a figure as PNG and PDF, with its caption beside it as plain text and LaTeX."""
    name, caption, records, draw = drawing
    inputs = list(map(_content, records)), code_digest(code), matplotlib.__version__
    stamp, path = digest(repr(inputs)), target / "figures" / f"{name}.png"
    if not style.is_saved(path, stamp):
        style.save(draw(records), path, stamp)
    whole = f"{caption} Results for {results.caption}."
    is_wide = style.width_in_inches(path) > style.COLUMN + 0.1
    for suffix, text in (
        (".txt", f"{whole}\n"),
        (".tex", markup.latex_figure(name, whole, is_wide=is_wide)),
    ):
        write_if_changed(path.with_name(name + suffix), text.encode(errors="replace"))
    return Drawn(path, caption)


def _content(record: Any) -> object:
    if isinstance(record, tuple):  # a caption and its trace
        return record[0], record[1].pieces, record[1].values.tolist()
    return vars(record)
