"""The answer: is each sense there, beyond the surface, in how few neurons?"""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probe.analyses.evidence.record import EvidenceResult
from probe.analyses.evidence.sentences import findings, in_short, shown
from probe.analyses.evidence.tables import count_columns
from probe.options.commands import ROWS, spell
from probe.report import style
from probe.report.table import SENSE_AND_SPLIT, Column, Row, Table, flat, pick, with_interval
from probe.report.view import Drawing, HeatMaps, View, noun_for
from probe.results.bundle import Results
from probe.slugs import slug
from probe.stats.curves import LONGEST_CURVE
from probe.stats.intervals import Estimate
from probe.terminal import printable, wrapped

_Records = Sequence[EvidenceResult]
_BAR_LENGTH, _MOST_IN_SENTENCES = 16, 3
_QUESTIONS = (
    Column("Is it there?", "{is_there}", left=True),
    Column("Beyond the surface?", "{beyond_surface}", left=True),
    Column("In how few neurons?", "{how_few}", left=True),
)
_SURFACE = "what n-grams, single cues, counts and shape tell without a model"
_CAPTION = (
    "For each sense: how well a probe reads it from the model, how much that adds to "
    "the surface, and how many neurons keep 75% of it. Lines are 95% intervals. "
    "A filled point is significant after correction for the number of tasks."
)


def table(results: Results) -> Table:
    columns = [
        *SENSE_AND_SPLIT,
        with_interval("Balanced accuracy", "accuracy", ".0%"),
        *_QUESTIONS,
    ]
    has_surface = any("conditional" in record.controls for record in shown(results))
    notes = [f"Chance is 50%. The surface is {_SURFACE}." if has_surface else "Chance is 50%."]
    if any(record.neurons_needed for record in shown(results)):
        notes.append("The neurons that a sense needs keep 75% of the probe's AUC above chance.")
    rows = list(map(_row, shown(results)))
    if len(rows) < len(results.of(EvidenceResult)):
        notes.append("The split `all` mixes the other two, and is left to the evidence's tables.")
    return Table("answer", "The answer", rows, columns, notes, is_for_files_only=True)


def as_text(results: Results) -> str:
    """Of a few tasks, give sentences and their figures. Of more, a table of the answers."""
    answer, records = table(results), shown(results)
    is_few = sum(not record.is_reference for record in records) <= _MOST_IN_SENTENCES
    columns = [Column(noun_for(records).capitalize(), "{sense}", left=True), SENSE_AND_SPLIT[1]]
    if is_few:
        columns += [
            with_interval("Balanced accuracy", "accuracy", ".0%"),
            Column("AUC", "{auc:.3f}"),
            Column("The surface's AUC", "{surface:.3f}"),
            with_interval("Added to the surface", "auc_added", "+z.3f"),
            Column("Corrected p", "{p_added:.2g}"),
        ]
    else:
        columns += [Column("50%".ljust(_BAR_LENGTH - 4) + "100%", "{bar}", True)]
        columns += [Column("Accuracy", "{accuracy:.0%}"), *_QUESTIONS]
    chart = Table("", "", answer.rows, columns, answer.notes, words=list(map(_words, records)))
    lines = (wrapped(finding, "- ") for finding in findings(results, of_each_task=is_few))
    return "\n".join([*lines, "", chart.brief().to_text(), *_hint(results)])


def heat_maps(results: Results) -> Iterator[HeatMaps]:
    for r in shown(results):
        if r.heat_maps and r.best and r.verdict == "localized":
            title = f"Neuron {r.best.neuron}, the best one for an {r.sense}"
            sections = [
                (f"Its {state} state", snippet.as_trace()) for state, snippet in r.heat_maps.items()
            ]
            yield HeatMaps(slug(r.sense), title, sections, quotes_corpus=False)


def draw(records: _Records) -> Figure:
    figure = Figure(figsize=(style.PAGE, 1.1 + 0.19 * len(records)), layout="constrained")
    there, beyond, few = figure.subplots(1, 3, sharey=True)
    for place, r in enumerate(records):
        assert r.presence
        colour = style.GREEN if r.is_reference else style.BLUE
        style.point(there, place, r.presence.accuracy, colour, is_filled=bool(r.is_there))
        if added := _added(r):
            style.point(beyond, place, added, colour, is_filled=bool(r.is_beyond_surface))
        _draw_counts(few, place, r, colour)
    names = [f"Control: {r.sense}" if r.is_reference else str(r.task) for r in records]
    there.set_yticks(range(len(records)), list(map(style.literal, names)))
    if not any(map(_added, records)):
        beyond.set_xticks([])
        beyond.text(
            0.5, 0.5, "not tested", ha="center", va="center", size=8, transform=beyond.transAxes
        )
    there.set_ylim(len(records) - 0.5, -0.5)
    style.label(there, "Is it there?", "Balanced accuracy", "")
    style.label(beyond, "Beyond the surface?", "AUC added to the surface", "")
    style.label(few, "In how few neurons?", "Number needed", "")
    for ax, nothing in ((there, 0.5), (beyond, 0)):
        ax.axvline(nothing, color=style.GREY, linewidth=0.6, linestyle="--")
    style.in_percent(there.xaxis)
    few.set_xscale("log", base=2)
    few.set_xlim(0.7, 2.8 * LONGEST_CURVE)
    few.set_xticks([1, 4, 16, 64, 256, 2 * LONGEST_CURVE], ["1", "4", "16", "64", "256", "  more"])
    few.minorticks_off()
    few.plot([], [], "o", color=style.BLUE, label="neurons (filled: they beat the directions)")
    few.plot([], [], "x", color=style.ORANGE, label="arbitrary directions")
    figure.legend(loc="outside lower right", ncols=2, frameon=False, fontsize=style.SMALLEST)
    return figure


def _draw_counts(ax: Axes, place: int, r: EvidenceResult, colour: str) -> None:
    def on_axis(count: float) -> float:
        return 2 * LONGEST_CURVE if math.isinf(count) else count

    if r.neurons_needed and r.directions_needed:
        needed = Estimate(*map(on_axis, vars(r.neurons_needed).values()))
        style.point(ax, place, needed, colour, is_filled=bool(r.beats_directions))
        ax.plot(on_axis(r.directions_needed.value), place, "x", color=style.ORANGE)


def figures(results: Results) -> Iterator[Drawing]:
    if fitted := [record for record in shown(results) if record.presence]:
        yield Drawing("answer", _CAPTION, fitted, draw)


def _hint(results: Results) -> list[str]:
    """Give the command that explains the first neurons found, where there is one."""
    localized = next((r for r in shown(results) if r.verdict == "localized"), None)
    if (
        not localized
        or results.study.model.features
        or results.setting.test_name
        or localized.is_of_earlier_release
        or localized.arg_width
    ):
        return []
    split = None if localized.is_reference else localized.split
    run = None if (folder := results.study.run) == Path(ROWS["run"].default) else folder
    setting, corpus = results.setting, results.study.corpus
    plain = {"protocol": None, "seed": setting.seed or None}
    if setting.parts == corpus.usual_parts:
        plain["parts"] = None
    if setting.inter_sentential == corpus.tells_of_inner_relations:
        plain["inter_sentential"] = None
    words = spell("explain", setting, sense=localized.sense, split=split, run=run, **plain)
    command = shlex.join(["probe", *words])
    return [f"To look inside what was found:\n  {printable(command)}"]


def _row(r: EvidenceResult) -> Row:
    added, short = r.controls.get("conditional"), in_short(r)
    return (
        pick(r, "sense", "split")
        | flat("accuracy", r.presence.accuracy if r.presence else None)
        | {"is_there": short["is_there"], "beyond_surface": short["beyond_surface"]}
        | flat("auc_added", _added(r))
        | {"p_added": added and added.p_corrected, "how_few": short["how_few"]}
        | count_columns(r)
        | {"best_neuron": r.best and r.name_of(r.best.neuron)}
        | (
            {"confirmed": " ".join(str(r.name_of(n)) for n in r.confirmed)}
            if r.confirmation
            else {}
        )
    )


def _added(r: EvidenceResult) -> Estimate | None:
    return r.controls["conditional"].auc_lead if "conditional" in r.controls else None


def _words(r: EvidenceResult) -> Row:
    if not r.presence:
        return {}
    bar = "#" * round(2 * (r.presence.accuracy.value - 0.5) * _BAR_LENGTH)
    surface = r.controls.get("conditional")
    figures = {
        "auc": r.presence.auc.value,
        "surface": surface and surface.auc and surface.auc.value,
    }
    return figures | {"bar": (bar or "|").ljust(_BAR_LENGTH)}


VIEW = View(
    kind=EvidenceResult,
    section="answer",
    heading="The answer",
    tables=lambda results: [table(results)],
    figures=figures,
    heat_maps=heat_maps,
    findings=findings,
    opening=lambda results: [as_text(results)],
    as_json=lambda results: {"answer": table(results).rows, "sentences": list(findings(results))},
)
