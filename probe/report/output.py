"""Writing the tables and figures of whatever a study has stored."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from probe.report import evidence_tables, thesis
from probe.report.table import Table
from probe.runs import evidence
from probe.runs.folder import Setting, StudyFolder
from probe.runs.probing import stored_probes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def caption(folder: StudyFolder, setting: Setting) -> str:
    return f"{folder.title}; {setting}"


def stored_tables(folder: StudyFolder, setting: Setting) -> Iterator[Table]:
    if probes := stored_probes(folder).get(setting):
        yield from thesis.tables(probes, folder.corpus["edition"])
        yield thesis.weights(probes)
    results, transfers = (
        folder.load(k).get(setting, []) for k in (evidence.KIND, evidence.TRANSFER_KIND)
    )
    yield from evidence_tables.tables(results, transfers, folder.model["n_neurons"])


def stored_figures(folder: StudyFolder) -> Iterator[tuple[Setting, str, Figure]]:
    from probe.report import evidence_plots, weight_plots  # Matplotlib takes a second to import.

    for setting, probes in stored_probes(folder).items():
        for name, figure in weight_plots.figures(probes, caption(folder, setting)):
            yield setting, name, figure
    for setting, results in folder.load(evidence.KIND).items():
        for name, figure in evidence_plots.figures(results, caption(folder, setting)):
            yield setting, name, figure


def write_tables(folder: StudyFolder, setting: Setting) -> Path:
    """Write the tables of everything stored for one setting, and return their folder."""
    provenance = {
        "model": folder.model["name"],
        "corpus": folder.corpus_title,
        "setting": str(setting),
    }
    for table in stored_tables(folder, setting):
        table.save(folder.path / setting.slug, provenance)
    return folder.path / setting.slug


def write_figures(folder: StudyFolder) -> list[Path]:
    from probe.report import style

    written = []
    for setting, name, figure in stored_figures(folder):
        written.append(folder.path / setting.slug / "figures" / f"{name}.png")
        style.save(figure, written[-1])
    return written
