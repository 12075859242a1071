"""Writing the tables and figures of whatever a study has stored."""

from __future__ import annotations

from pathlib import Path

from probe.report import thesis
from probe.runs.folder import Setting, StudyFolder
from probe.runs.probing import stored_probes


def caption(folder: StudyFolder, setting: Setting) -> str:
    return f"{folder.title}; {setting}"


def provenance(folder: StudyFolder, setting: Setting) -> dict[str, str]:
    return {"model": folder.model["name"], "corpus": folder.corpus_title, "setting": str(setting)}


def write_probe_tables(folder: StudyFolder, setting: Setting) -> Path:
    """Write the tables of every stored probe of one setting, and return their folder."""
    results = stored_probes(folder).get(setting, [])
    for table in [*thesis.tables(results, folder.corpus["edition"]), thesis.weights(results)]:
        table.save(folder.path / setting.slug, provenance(folder, setting))
    return folder.path / setting.slug


def write_figures(folder: StudyFolder) -> list[Path]:
    from probe.report import style, weight_plots  # Matplotlib takes a second to import.

    written = []
    for setting, results in stored_probes(folder).items():
        for name, figure in weight_plots.figures(results, caption(folder, setting)):
            written.append(folder.path / setting.slug / "figures" / f"{name}.png")
            style.save(figure, written[-1])
    return written
