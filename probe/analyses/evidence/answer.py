"""The answer in plain sentences: is each sense there, beyond the surface, in how few neurons?"""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Iterator, Sequence
from statistics import median_low

from matplotlib.figure import Figure

from probe.analyses.evidence.record import EvidenceResult
from probe.options.commands import spell
from probe.report import style
from probe.report.table import SENSE_AND_SPLIT, Column, Row, Table, flat, pick, with_interval
from probe.report.view import Drawing, HeatMaps, View, listed
from probe.results.bundle import Results
from probe.stats.intervals import Estimate
from probe.stats.verdict import MANY_NEEDED, REDUNDANT
from probe.terminal import printable

_Records = Sequence[EvidenceResult]
_BAR_LENGTH, _LINE_LENGTH = 25, 100
_THERE = {True: "yes", False: "no", None: "cannot tell"}
_BEYOND = {True: "yes", False: "not shown", None: "not tested"}
_QUESTIONS = (
    Column("Is it there?", "{is_there}", left=True),
    Column("Beyond the surface?", "{beyond_surface}", left=True),
    Column("In how few neurons?", "{how_few}", left=True),
)
_SURFACE = "character n-grams and length"
_CAPTION = (
    "For each sense: how well a probe reads it from the model, how much that adds to "
    f"{_SURFACE}, and how much of it a few neurons keep. Lines are 95% intervals over documents. "
    "A filled point is significant after correction for the number of tasks."
)


def shown(results: Results) -> list[EvidenceResult]:
    """List the tasks, without a split `all` that only mixes a sense's other two."""
    records = results.of(EvidenceResult)
    is_split = {r.sense for r in records if r.split != "all" and r.presence}
    kept = [r for r in records if r.split != "all" or r.sense not in is_split]
    controls = sorted((r for r in kept if r.is_reference), key=lambda r: -(r.accuracy or 0))
    return [r for r in kept if not r.is_reference] + controls


def findings(results: Results) -> Iterator[str]:
    records = shown(results)
    if len(senses := [r for r in records if not r.is_reference]) > 1:
        yield _overall(senses)
    yield from map(_sentences, records)
    controls = [r for r in records if r.is_reference and r.presence]
    if controls and not any(r.is_there for r in controls) and not all(r.is_there for r in senses):
        yield "No positive control was found either, so a sense that is not found may yet be there."


def table(results: Results) -> Table:
    columns = [
        *SENSE_AND_SPLIT,
        with_interval("Balanced accuracy", "accuracy", ".0%"),
        *_QUESTIONS,
    ]
    notes = [f"Chance is 50%. The surface is {_SURFACE}."]
    rows = list(map(_row, shown(results)))
    if len(rows) < len(results.of(EvidenceResult)):
        notes.append("The split `all` mixes the other two, and is left to the evidence's tables.")
    return Table("answer", "The answer", rows, columns, notes, is_for_files_only=True)


def as_text(results: Results) -> str:
    """Give the sentences, and the figure as a terminal can draw it."""
    answer = table(results)
    bars = [{"bar": _bar(record)} for record in shown(results)]
    columns = [*SENSE_AND_SPLIT, Column("50%".ljust(_BAR_LENGTH - 4) + "100%", "{bar}", True)]
    columns += [Column("Accuracy", "{accuracy:.0%}"), *_QUESTIONS]
    chart = Table("", "", answer.rows, columns, answer.notes, words=bars)
    lines = (
        textwrap.fill(printable(finding), _LINE_LENGTH, initial_indent="- ", subsequent_indent="  ")
        for finding in findings(results)
    )
    return "\n".join(["The answer", *lines, chart.to_text(), *_hint(results)])


def heat_maps(results: Results) -> Iterator[HeatMaps]:
    for r in shown(results):
        if r.heat_maps and r.sparsity and r.verdict == "localized":
            best = r.sparsity.best
            title = f"Neuron {best.neuron}, which alone tells an {r.sense} at {best.accuracy:.0%}"
            sections = [
                (f"Its {state} state", snippet.as_trace()) for state, snippet in r.heat_maps.items()
            ]
            yield HeatMaps(title, sections, quotes_corpus=False)


def draw(records: _Records) -> Figure:
    figure = Figure(figsize=(9, 1.5 + 0.3 * len(records)), layout="constrained")
    there, beyond, few = axes = figure.subplots(1, 3, sharey=True)
    for place, r in enumerate(records):
        assert r.presence
        assert r.sparsity
        colour = style.GREEN if r.is_reference else style.BLUE
        style.point(there, place, r.presence.accuracy, colour, is_filled=bool(r.is_there))
        if added := _added(r):
            style.point(beyond, place, added, colour, is_filled=bool(r.is_beyond_surface))
        whole, best = r.presence.draws_mean, r.sparsity.few_accuracy
        for value, marker, ink, name in (
            (whole, "|", "black", "all neurons"),
            (r.sparsity.few_rotated_accuracy, "x", style.ORANGE, "as many arbitrary directions"),
            (best, "D", colour, "the best 1 to 8 neurons"),
        ):
            few.plot(value, place, marker, color=ink, ms=4 if marker == "D" else 7, label=name)
    names = [f"Control: {r.sense}" if r.is_reference else str(r.task) for r in records]
    there.set_yticks(range(len(records)), list(map(style.literal, names)))
    if not any(map(_added, records)):
        beyond.text(0.5, 0.5, "not tested", ha="center", va="center", transform=beyond.transAxes)
    there.set_ylim(len(records) - 0.5, -0.5)
    style.label(there, "Is it there?", "Balanced accuracy", "")
    style.label(beyond, "Beyond the surface?", "AUC added to n-grams and length", "")
    style.label(few, "In how few neurons?", "Balanced accuracy", "")
    for ax, nothing in zip(axes, (0.5, 0, 0.5), strict=True):
        ax.axvline(nothing, color="black", linewidth=0.6)
    for ax in (there, few):
        style.in_percent(ax.xaxis)
    handles, labels = (entries[2::-1] for entries in few.get_legend_handles_labels())
    figure.legend(handles, labels, loc="outside lower right", ncols=3, frameon=False, fontsize=8)
    return figure


def figures(results: Results) -> Iterator[Drawing]:
    if fitted := [record for record in shown(results) if record.presence]:
        yield Drawing("answer", _CAPTION, fitted, draw)


def _hint(results: Results) -> list[str]:
    """Give the command that explains the first neurons found, where there is one."""
    localized = next((r for r in shown(results) if r.verdict == "localized"), None)
    if not localized or results.study.model.features or results.setting.test_name:
        return []
    split = None if localized.is_reference else localized.split
    words = spell("explain", results.setting, sense=localized.sense, split=split)
    command = shlex.join(["probe", *words])
    return [f"To look inside what was found:\n  {printable(command)}"]


def _overall(records: _Records) -> str:
    def count(answers: Sequence[object]) -> str:
        return str(sum(map(bool, answers)) or "none")

    there, beyond = [r.is_there for r in records], [r.is_beyond_surface for r in records]
    sentences = [f"A probe can read the sense in {count(there)} of {len(records)} tasks."]
    if any(is_beyond is not None for is_beyond in beyond):
        sentences.append(
            f"The model is shown to go beyond the surface ({_SURFACE}) in {count(beyond)}."
        )
    localized = [r.verdict == "localized" for r in records]
    return " ".join([*sentences, f"A few particular neurons hold the sense in {count(localized)}."])


def _sentences(r: EvidenceResult) -> str:
    name = f"{r.sense} in {r.split} relations" if r.split != "all" else r.sense
    name = f"Positive control: an {r.sense}" if r.is_reference else name
    if not r.presence or not r.sparsity or r.is_there is None:
        return f"{name}: the data cannot tell. {r.reason}"
    accuracy = f"{r.presence.accuracy.value:.0%} accuracy"
    if not r.is_there:
        return f"{name} is not found ({accuracy}, where chance is 50%)."
    beyond = {True: ", beyond the surface", False: ", but not shown to be beyond the surface"}
    surface = "" if r.is_beyond_surface is None else beyond[r.is_beyond_surface]
    return f"{name} is there ({accuracy}){surface}. {_how_few(r)[1]}"


def _how_few(r: EvidenceResult) -> tuple[str, str]:
    """Answer in a few words, and in a sentence."""
    if not r.sparsity or not r.is_there:
        return "-", ""
    few, k = r.sparsity, median_low(r.sparsity.few_k)
    rotated = f"{few.few_rotated_accuracy:.0%}"
    if r.verdict == "localized" and k == 1:
        alone = f"Neuron {few.best.neuron} alone reaches {few.best.accuracy:.0%}"
        direction = f"the best arbitrary direction {few.rotated[0]:.0%}"
        return f"1: neuron {few.best.neuron}", f"{alone}, and {direction}."
    if r.verdict == "localized":
        named = f" The stable ones are {listed(map(str, r.neurons))}." if r.neurons else ""
        reach = f"{k} neurons reach {few.few_accuracy:.0%}, and as many arbitrary directions"
        return str(k), f"{reach} {rotated}.{named}"
    if r.kind == REDUNDANT and r.necessary:
        return "few, and necessary", (
            "A few neurons suffice and are necessary, though arbitrary directions come close."
        )
    if r.kind == REDUNDANT:
        return "few, but any will do", "A few neurons suffice, but so do arbitrary directions."
    if r.kind == MANY_NEEDED:
        return "many", "It takes many neurons."
    return "cannot tell", "The data cannot tell in how few neurons."


def _row(r: EvidenceResult) -> Row:
    added = r.controls.get("conditional")
    return (
        pick(r, "sense", "split")
        | flat("accuracy", r.presence.accuracy if r.presence else None)
        | {"is_there": _THERE[r.is_there], "beyond_surface": _BEYOND[r.is_beyond_surface]}
        | flat("auc_added", _added(r))
        | {"p_added": added and added.p_corrected, "how_few": _how_few(r)[0]}
        | {"best_neuron": r.sparsity and r.sparsity.best.neuron}
    )


def _added(r: EvidenceResult) -> Estimate | None:
    return r.controls["conditional"].auc_lead if "conditional" in r.controls else None


def _bar(r: EvidenceResult) -> str | None:
    if r.accuracy is None:
        return None
    return ("#" * round(2 * (r.accuracy - 0.5) * _BAR_LENGTH) or "|").ljust(_BAR_LENGTH)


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
