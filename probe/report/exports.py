"""The files of a study's tables, predictions and figures. Only those that change are written."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from tqdm import tqdm

from probe.files import digest, write_if_changed
from probe.heat_maps import Trace
from probe.report import markup, methods, style, views
from probe.report.traces import draw_heat_maps
from probe.report.views import Drawing, HeatMaps, View
from probe.results.cache import package_digest
from probe.results.results import Results
from probe.results.storage import PREDICTION_COLUMNS, ResultStore
from probe.spreadsheets import to_csv

_CAPTION_END = " Results for "
_FIGURE_FILES = ".png", ".pdf", ".tex", ".txt"  # The caption goes last, since it marks the others.


def publish(store: ResultStore, figures_of: str = "") -> None:
    """Bring the tables beside the results up to date, and the figures of one kind."""
    if not store.folder.is_writable:
        return
    with store.folder.locked():  # Another command may be adding results too.
        results = Results.stored(store)
        write_tables(results, store.path)
        remove_stale_figures(results, store.path)
    if figures_of:
        write_figures(results, figures_of)


def write_tables(results: Results, target: Path, with_text: bool = True) -> None:
    """Write each table as CSV, Markdown and LaTeX, and remove those that no longer stand."""
    folder, files = results.folder, dict[str, str]()
    names = {"model": folder.model.name, "corpus": folder.corpus.title}  # unless a row has its own
    tables = [table for view in views.present(results) for table in view.named_tables(results)]
    for table in [*tables, views.archive(results)]:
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
    paragraphs = [text for view in views.present(results) for text in view.methods(results)]
    if paragraphs:
        files |= methods.forms(results, paragraphs)
    lines = list(results.store.prediction_lines())
    if lines:
        files["predictions.csv"] = to_csv([("sense", "split", *PREDICTION_COLUMNS), *lines])
    for name, content in files.items():
        write_if_changed(target / name, content.encode(errors="replace"))


class Drawn(NamedTuple):
    path: Path  # of the PNG file
    caption: str


def write_figures(results: Results, kind: str = "") -> list[Path]:
    """Draw the results of one kind, or of all, and return the paths of the PNG files."""
    chosen = [view for view in views.present(results) if kind in ("", view.kind)]
    paths, target = [], results.store.path
    for view in chosen:
        drawn = [
            *draw_view(view, results, target),
            *draw_maps(view.heat_maps(results), results, target),
        ]
        paths += [file.path for file in drawn]
    return paths


def draw_view(view: View, results: Results, target: Path, with_pdf: bool = True) -> list[Drawn]:
    drawings = tqdm(list(view.figures(results)), f"Drawing {view.section}", delay=2, leave=False)
    return [_draw(drawing, results, target, with_pdf) for drawing in drawings]


def draw_maps(
    every: Iterable[HeatMaps], results: Results, target: Path, with_pdf: bool = True
) -> list[Drawn]:
    return [_draw(_as_drawing(maps), results, target, with_pdf) for maps in every]


def remove_stale_figures(results: Results, target: Path) -> None:
    """Remove each figure that would not be drawn as it is. `probe plot` draws it again."""
    folder, standing = target / "figures", set()
    if not folder.is_dir():
        return
    for view in views.present(results):
        for drawing in [*view.figures(results), *map(_as_drawing, view.heat_maps(results))]:
            caption = folder / f"{drawing.name}.txt"
            is_drawn = style.is_saved(
                folder / f"{drawing.name}.png", _stamp(drawing), with_pdf=False
            )
            if is_drawn and _text_of(caption).startswith(drawing.caption + _CAPTION_END):
                standing.add(drawing.name)
    remove_figures(folder, standing)


def remove_figures(folder: Path, standing: Collection[str] = ()) -> None:
    """A figure is known by its caption, so that a user's own files there are left alone."""
    for caption in folder.glob("*.txt"):
        if caption.stem not in standing and _CAPTION_END in _text_of(caption):
            for suffix in _FIGURE_FILES:
                caption.with_suffix(suffix).unlink(missing_ok=True)


def _text_of(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def _as_drawing(maps: HeatMaps) -> Drawing:
    return Drawing(f"heat-{maps.name}", f"{maps.title}.", maps.sections, draw_heat_maps)


def _stamp(drawing: Drawing) -> str:
    inputs = list(map(_content, drawing.panels)), package_digest(), matplotlib.__version__
    return digest(repr(inputs))


def _draw(drawing: Drawing, results: Results, target: Path, with_pdf: bool) -> Drawn:
    """Write a figure, with its caption beside it as plain text and LaTeX."""
    name, caption, panels, draw = drawing
    stamp, path = _stamp(drawing), target / "figures" / f"{name}.png"
    if not style.is_saved(path, stamp, with_pdf=with_pdf):
        style.save(draw(panels), path, stamp, with_pdf=with_pdf)
    whole = f"{caption}{_CAPTION_END}{results.caption}."
    write_if_changed(path.with_name(f"{name}.txt"), f"{whole}\n".encode(errors="replace"))
    if with_pdf:
        is_wide = style.width_in_inches(path) > style.COLUMN + 0.1
        latex = markup.latex_figure(name, whole, is_wide=is_wide)
        write_if_changed(path.with_name(f"{name}.tex"), latex.encode(errors="replace"))
    return Drawn(path, caption)


def _content(panel: Any) -> object:
    """The `repr` of a long array leaves most of it out."""
    match panel:
        case (str() as caption, Trace() as trace):
            return caption, trace.pieces, trace.values.tolist()
    return panel
