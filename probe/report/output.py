"""The tables and figures of whatever a study has stored, and their files."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from probe.files import write_bytes
from probe.report import evidence_tables, markup, steering, supervised, thesis
from probe.report.table import Table
from probe.runs.folder import KINDS, Setting, StudyFolder
from probe.runs.probing import stored_probes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def caption(folder: StudyFolder, setting: Setting) -> str:
    return f"{folder.title}; {setting}"


def stored_tables(folder: StudyFolder, setting: Setting, kind: str) -> list[Table]:
    edition = folder.corpus["edition"]
    if not (records := folder.load(kind).get(setting)):
        return []
    if kind == "lasso":
        probes = stored_probes(folder)[setting]
        return [*thesis.tables(probes, edition), thesis.weights(probes)]
    if kind == "evidence":
        transfers = folder.load("transfer").get(setting, [])
        return evidence_tables.tables(records, transfers, folder.model["n_neurons"])
    if kind == "steering":
        return [steering.table(records)]
    return supervised.tables(kind, records, edition)


def stored_figures(
    folder: StudyFolder, setting: Setting, kind: str
) -> Iterator[tuple[str, Figure]]:
    from probe.report import evidence_plots, probe_plots  # Matplotlib takes a second to import.

    title, records = f"{folder.title}\n{setting}", folder.load(kind).get(setting)
    if records and kind == "lasso":
        yield from probe_plots.figures(stored_probes(folder)[setting], title)
    elif records and kind == "evidence":
        yield from evidence_plots.figures(records, title)
    elif records and kind in ("semder", "compare"):
        yield "comparison" if kind == "compare" else kind, supervised.figure(records, title)


def write_tables(folder: StudyFolder, setting: Setting) -> Path:
    """Write every table of one setting as CSV, Markdown and LaTeX, and return their folder."""
    target, title = folder.path / setting.slug, caption(folder, setting)
    names = {
        "model": folder.model["name"],
        "corpus": folder.corpus_title,
        "setting": str(setting),
    }
    for table in (table for kind in KINDS for table in stored_tables(folder, setting, kind)):
        forms = {
            "csv": table.to_csv(names),
            "md": markup.to_markdown(table, title),
            "tex": markup.to_latex(table, title),
        }
        for suffix, content in forms.items():
            write_bytes(target / f"{table.name}.{suffix}", content.encode(errors="replace"))
    return target


def write_figures(folder: StudyFolder, setting: Setting, kind: str) -> list[Path]:
    """Draw one kind of result as PNG and PDF, and return the paths of the PNG files."""
    from probe.report import style

    written = []
    for name, figure in stored_figures(folder, setting, kind):
        written.append(folder.path / setting.slug / "figures" / f"{name}.png")
        style.save(figure, written[-1])
    return written
