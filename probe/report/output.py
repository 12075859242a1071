"""Writing the tables and figures of whatever a study has stored."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from probe.report import evidence_tables, steering, supervised, thesis
from probe.report.table import Table
from probe.runs import evidence
from probe.runs.folder import Setting, StudyFolder
from probe.runs.probing import stored_probes
from probe.runs.steering import KIND as STEERING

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
    if effects := folder.load(STEERING).get(setting):
        yield steering.table(effects)
    for kind in ("semder", "compare"):
        yield from supervised.tables(
            kind, folder.load(kind).get(setting, []), folder.corpus["edition"]
        )


def stored_figures(folder: StudyFolder, setting: Setting) -> Iterator[tuple[str, Figure]]:
    from probe.report import evidence_plots, weight_plots  # Matplotlib takes a second to import.

    title = caption(folder, setting)
    yield from weight_plots.figures(stored_probes(folder).get(setting, []), title)
    yield from evidence_plots.figures(folder.load(evidence.KIND).get(setting, []), title)
    if compared := folder.load("compare").get(setting):
        yield "comparison", supervised.figure(compared, title)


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


def write_figures(folder: StudyFolder, *settings: Setting) -> list[Path]:
    """Draw everything stored for the given settings, or else for all."""
    from probe.report import style

    written = []
    for setting in settings or folder.settings():
        for name, figure in stored_figures(folder, setting):
            written.append(folder.path / setting.slug / "figures" / f"{name}.png")
            style.save(figure, written[-1])
    return written
