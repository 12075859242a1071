"""The report: one self-contained page with everything that a study has stored."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from probe.report import exports, provenance, views
from probe.report.table import Table
from probe.report.templating import write_page
from probe.report.traces import Captioned, captioned
from probe.results.bundle import Results
from probe.results.examples import TopNeuron
from probe.results.setting import Setting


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


class Section(NamedTuple):
    heading: str
    blocks: list[Block]


def write_report(
    path: Path,
    every: Sequence[Results],
    files: Path | None,
    neurons: Mapping[Setting, Sequence[TopNeuron]],
    why_no_neurons: str,
    with_text: bool,
) -> None:
    """Write the tables and figures, beside the results or under `files`, and then the page."""

    def place(results: Results) -> Path:
        return files / results.setting.slug if files else results.shelf.path

    for results in every:
        exports.write_tables(results.shelf, place(results))
    sections: dict[str, Section] = {}
    for view in views.VIEWS:
        for results in (results for results in every if results.of(view.kind)):
            tables = [
                table
                for table in view.tables(results)
                if not table.is_for_files_only and (with_text or not table.quotes_corpus)
            ]
            figures = exports.write_figures(results, view.kind, place(results))
            block = Block(results.setting, tables, list(map(Image.read, figures)))
            sections.setdefault(view.section, Section(view.heading, [])).blocks.append(block)
    study = every[0].study
    write_page(
        path,
        "report.html",
        title=study.title if study.has_model else f"Results on {study.title}",
        findings={results.setting: views.findings(results) for results in every},
        sections=sections,
        neurons={setting: _by_task(found) for setting, found in neurons.items()},
        why_none=why_no_neurons,
        facts=provenance.facts(every),
        commands=provenance.commands(every),
    )


def _by_task(neurons: Sequence[TopNeuron]) -> dict[str, list[tuple[str, Captioned]]]:
    by_task: dict[str, list[tuple[str, Captioned]]] = {}
    for neuron in neurons:
        heading = f"{neuron.label}, weight {neuron.weight:+.2f}"
        by_task.setdefault(neuron.task, []).append((heading, captioned(neuron.extremes)))
    return by_task
