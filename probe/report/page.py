"""The report: one self-contained page with everything that a study has stored."""

from __future__ import annotations

import base64
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from probe.options.setting import Setting
from probe.report import exports, views
from probe.report.commands import why_not_repeatable, with_study
from probe.report.markup import write_page
from probe.report.style import width_in_inches
from probe.report.table import Table
from probe.report.views import HeatMaps
from probe.results.results import Results
from probe.results.storage import versions

NeuronsByTask = Mapping[str, Sequence[tuple[str, str, HeatMaps]]]  # a heading, a paragraph, maps


def facts(every: Sequence[Results]) -> dict[str, str]:
    folder = every[0].folder
    model, corpus = folder.model, folder.corpus
    origin = "" if model.source else ", an Encoder given in Python"
    of_model = {
        "Model": f"{model.name}, {model.n_neurons:,} neurons{origin}",
        "Model fingerprint": model.fingerprint,
    }
    return (of_model if folder.has_model else {}) | {
        "Corpus": ", ".join(filter(None, [corpus.title, corpus.edition])),
        "Corpus fingerprint": corpus.fingerprint,
        "Settings": "; ".join(str(results.setting) for results in every),
        "Computed with": "; ".join(versions(folder)),
    }


def commands(every: Sequence[Results]) -> list[str]:
    """List commands that give every stored result again, in an empty run folder."""
    return [
        shlex.join(["probe", *with_study(words, results.folder)])
        for view in views.VIEWS
        for results in every
        if results.of(view.main_table) and not why_not_repeatable(results.store)
        for words in view.commands(results)
    ]


class Image(NamedTuple):
    name: str
    caption: str
    data: str  # a PNG file, in base 64
    width: int  # on the page, where its text is then about the size of the page's

    @property
    def is_of_one_sense(self) -> bool:
        return self.name.startswith("weights-")

    @classmethod
    def read(cls, drawn: exports.Drawn) -> Image:
        data = base64.b64encode(drawn.path.read_bytes()).decode()
        return cls(drawn.path.stem, drawn.caption, data, round(140 * width_in_inches(drawn.path)))


class Block(NamedTuple):
    """One kind of result under one setting."""

    setting: Setting
    tables: list[Table]
    images: list[Image]
    heat_maps: list[HeatMaps]
    findings: list[str]


class Section(NamedTuple):
    heading: str
    blocks: list[Block]


def write_report(
    path: Path,
    every: Sequence[Results],
    files: Path | None,
    neurons: Mapping[Setting, NeuronsByTask],
    why_no_neurons: str,
    with_text: bool,
    with_pdf: bool = True,
) -> None:
    """Write the tables and figures, beside the results or under `files`, and then the page."""

    def place(results: Results) -> Path:
        return files / results.setting.slug if files else results.store.path

    for results in every:
        # Files beside the page may be shared with it. Those in the run folder are not.
        exports.write_tables(results, place(results), with_text or not files)
        exports.remove_stale_figures(results, place(results))
    sections: dict[str, Section] = {}
    for view in views.VIEWS:
        for results in (results for results in every if view in views.present(results)):
            tables = [
                table
                for table in view.filled_tables(results)
                if table.rows
                and not table.is_for_files_only
                and (with_text or not table.quotes_corpus)
            ]
            drawn = exports.draw_view(view, results, place(results), with_pdf)
            images = list(map(Image.read, drawn))
            maps = [m for m in view.heat_maps(results) if with_text or not m.quotes_corpus]
            exports.draw_maps(maps, results, place(results), with_pdf)
            block = Block(results.setting, tables, images, maps, list(view.findings(results)))
            sections.setdefault(view.section, Section(view.heading, [])).blocks.append(block)
    answers = sections.pop("answer", Section("", [])).blocks
    findings: dict[Setting, list[str]] = {results.setting: [] for results in every}
    for block in (block for section in sections.values() for block in section.blocks):
        findings[block.setting] += block.findings
    folder = every[0].folder
    write_page(
        path,
        "report.html",
        title=folder.title if folder.has_model else f"Results on {folder.title}",
        answers=answers,
        findings=findings,
        sections=sections,
        neurons=neurons,
        why_none=why_no_neurons,
        facts=facts(every),
        commands=commands(every),
    )
