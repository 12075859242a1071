"""Drawing and writing up what a study has stored."""

from __future__ import annotations

import logging
from pathlib import Path

from probe.analyses.neurons.explaining import top_neurons
from probe.analyses.neurons.explanation_view import by_task
from probe.errors import ProbeError
from probe.report import exports, page
from probe.results.results import Results
from probe.study.sources import Sources

log = logging.getLogger(__name__)


def draw_figures(sources: Sources) -> list[Path]:
    paths = []
    for results in _stored(sources):
        exports.remove_stale_figures(results, results.store.path)
        paths += exports.write_figures(results)
    return paths


def write_report(
    sources: Sources, path: Path | None, with_text: bool, with_pdf: bool = True
) -> Path:
    """Write every table and figure, and then the page. Only its heat maps need the model."""
    if path and path.is_dir():
        raise ProbeError(f"{path} is a folder. Name a file, such as report.html.")
    folder, every = sources.folder, _stored(sources)
    if not path and not folder.is_writable:
        raise ProbeError(f"{folder.run} is read-only. Name a place for the page with --output.")
    neurons, why_none = {}, "The heat maps are left out, since they would quote the corpus."
    if with_text:
        try:
            neurons = {
                setting: by_task(top) for setting, top in top_neurons(sources, every).items()
            }
            why_none = ""
        except (ProbeError, OSError) as error:
            why_none = f"The heat maps are left out. {error}"
            log.warning("%s", why_none)
    # The two have different names, so that a page meant for sharing never gains text.
    path = path or folder.path / ("report.html" if with_text else "report-no-text.html")
    files = None if folder.is_writable else path.with_name(f"{path.stem}-files")
    page.write_report(path, every, files, neurons, why_none, with_text, with_pdf)
    return path


def _stored(sources: Sources) -> list[Results]:
    """Give the results that stand, and remove the figures of any setting that has none left."""
    every = sources.results()
    standing = {results.store.path for results in every}
    for figures in sources.folder.path.glob("*/figures"):
        if figures.parent not in standing and sources.folder.is_writable:
            exports.remove_figures(figures)
    if not every:
        raise ProbeError(
            f"{sources.folder.run} has no results for {sources.folder.title}. "
            "Run `probe run` or `probe lasso` first."
        )
    sources.check_features_unchanged()
    return every
