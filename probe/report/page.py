"""The report: one self-contained page with everything that a study has stored."""

from __future__ import annotations

import base64
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from probe.errors import ProbeError
from probe.extraction.tracing import Gauge
from probe.report import output, provenance
from probe.report.findings import findings
from probe.report.table import Table
from probe.report.templating import write_page
from probe.report.traces import Captioned, captioned
from probe.runs.folder import KINDS, Setting, StudyFolder
from probe.runs.inspection import extremes
from probe.runs.probing import stored_probes
from probe.runs.study import Study

log = logging.getLogger(__name__)

_N_NEURONS, _N_EXAMPLES = 2, 2  # for each task; from each end


class Image(NamedTuple):
    name: str
    data: str  # a PNG file, in base 64
    width: int  # on the page, where its text is then about the size of the page's

    @property
    def is_of_one_sense(self) -> bool:
        return self.name.startswith("weights-")

    @classmethod
    def read(cls, path: Path) -> Image:
        content = path.read_bytes()
        n_pixels = int.from_bytes(content[16:20])  # The header starts with the width.
        return cls(path.stem, base64.b64encode(content).decode(), n_pixels * 2 // 3)


class Block(NamedTuple):
    """One kind of result under one setting."""

    setting: Setting
    tables: list[Table]
    images: list[Image]


class TopNeurons(NamedTuple):
    setting: Setting
    by_task: dict[str, list[tuple[str, Captioned]]]


def write_report(
    folder: StudyFolder, open_study: Callable[[], Study], path: Path | None, with_text: bool
) -> Path:
    """Write every table and figure, and then the page. Only its heat maps need the study opened."""
    if not (settings := folder.settings()):
        raise ProbeError(f"{folder.run} has no results for {folder.title}. Run `probe run` first.")
    for setting in settings:
        output.write_tables(folder, setting)
    neurons, why_none = [], "The heat maps are left out, since they would quote the corpus."
    if with_text:
        try:
            neurons, why_none = list(_top_neurons(folder, open_study)), ""
        except (ProbeError, OSError) as error:
            why_none = f"The heat maps are left out. {error}"
            log.warning("%s", why_none)
    # The two have different names, so that a page meant for sharing never gains text.
    path = path or folder.path / ("report.html" if with_text else "report-no-text.html")
    write_page(
        path,
        "report.html",
        title=folder.title,
        findings={setting: findings(folder, setting) for setting in settings},
        blocks={kind: list(_blocks(folder, settings, kind, with_text)) for kind in KINDS},
        neurons=neurons,
        why_none=why_none,
        facts=provenance.facts(folder),
        commands=provenance.commands(folder),
    )
    return path


def _blocks(
    folder: StudyFolder, settings: Sequence[Setting], kind: str, with_text: bool
) -> Iterator[Block]:
    for setting in settings:
        tables = [
            table
            for table in output.stored_tables(folder, setting, kind)
            if table.name != "weights" and (with_text or not table.quotes_corpus)
        ]
        images = list(map(Image.read, output.write_figures(folder, setting, kind)))
        if tables:
            yield Block(setting, tables, images)


def _top_neurons(folder: StudyFolder, open_study: Callable[[], Study]) -> Iterator[TopNeurons]:
    """Show each read-out once, under its plainest setting."""
    probes, shown = stored_probes(folder), set()
    study = open_study() if probes else None
    for setting in folder.settings():
        if not study or setting not in probes or (setting.state, setting.pool) in shown:
            continue
        shown.add((setting.state, setting.pool))
        checkpoint = study.require_model().extractor.checkpoint
        results = [r for r in probes[setting] if r.split != "all"] or probes[setting]
        tops = [(r, n) for r in results for n in range(min(_N_NEURONS, r.n_neurons))]
        wanted = [(Gauge.of_neuron(checkpoint, r.neurons[n]), r.split) for r, n in tops]
        found = extremes(study, wanted, setting, _N_EXAMPLES) if wanted else []
        by_task: dict[str, list[tuple[str, Captioned]]] = {}
        for (result, n), (gauge, _), examples in zip(tops, wanted, found, strict=True):
            by_task.setdefault(f"{result.sense}, {result.split}", []).append(
                (f"{gauge.label}, weight {result.weights[n]:+.2f}", captioned(examples))
            )
        yield TopNeurons(setting, by_task)
