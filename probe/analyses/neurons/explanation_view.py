"""What a neuron does: the tables, heat maps and sentences of `probe explain`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from probe.analyses.neurons.damage import BITS
from probe.analyses.neurons.describing import BY_CHARACTER, LEAST_COUNT, N_CONTEXTS
from probe.analyses.neurons.variance import TOGETHER
from probe.corpora.positive_controls import POSITIVE_CONTROL_SPLIT
from probe.files import unique_slug
from probe.heat_maps import Snippet
from probe.report import commands, style
from probe.report.table import Column, Table, percent, with_interval
from probe.report.views import Drawing, HeatMaps, View, listed
from probe.results.results import Results
from probe.results.rows import Cells, Row, Rows
from probe.stats.details import DUPLICATE_CORRELATION
from probe.stats.testing import ALPHA
from probe.terminal import printable, wrapped

_NEURON = Column("Neuron", "{neuron}")
_FACTORS = ("length", "position", "punctuation", "genre", TOGETHER)
_ENDS = {"highest": "High", "lowest": "Low"}
_N_NAMED_WORDS = 5
_N_CONTEXTS_OF_TOP = 3  # from each end
# What fits a screen: the neurons that get more than their sentences, and the rows of the ablation
_MOST_ILLUSTRATED, _MOST_DAMAGES = 3, 6


def by_neuron(results: Results) -> list[Rows]:
    """Give the rows of each explanation. Its sense is the one that was asked about, or empty."""
    explained = Rows(row for row in results.rows if row.table.startswith("explain"))
    return explained.grouped("sense", "split", "neuron")


def findings(results: Results) -> Iterator[str]:
    for neuron in by_neuron(results):
        about = _about(neuron)
        texts = f"{about['split']} relations"
        if about["split"] == POSITIVE_CONTROL_SPLIT:
            texts = f"the texts for an {about['sense']}"
        yield " ".join([f"{about['label']}, on {texts}.", *_harm(neuron), *sentences(neuron)])


def opening(results: Results) -> Iterator[str]:
    neurons = by_neuron(results)
    for neuron, finding in zip(neurons, findings(results), strict=True):
        if len(neurons) > _MOST_ILLUSTRATED:
            yield wrapped(finding)
            continue
        lines = [f"{finding} {words_sentence(neuron, _MOST_ILLUSTRATED)}"]
        for end, word in _ENDS.items():
            for context in neuron.of("explain-contexts", end=end)[:1]:
                lines.append(printable(f"{word}, {context['value']:+.3g}: {context['context']}"))
        yield "\n".join(map(wrapped, lines))


def sentences(neuron: Rows) -> Iterator[str]:
    for shares in neuron.of("explain-variance"):
        factors = [name for name in shares if name in _FACTORS and name != TOGETHER]
        if not factors:
            continue
        share = f"{shares[TOGETHER]:.0%} of its variance {shares['level'].lower()}"
        if len(factors) == 1:
            yield f"{factors[0].capitalize()} explains {share}."
        else:
            largest = max(factors, key=shares.__getitem__)
            alone = f"{largest} alone {shares[largest]:.0%}"
            yield f"{listed(factors).capitalize()} explain {share}, and {alone}."
    copies, closest = _copies(neuron), neuron.first("explain-copies")
    if copies:
        yield f"Its near-copies are {listed(map(str, copies))}."
    elif closest:
        yield "It has no near-copy: the closest is neuron {other} (r = {r:.2f}).".format_map(
            closest
        )


def words_sentence(neuron: Rows, n_words: int = _N_NAMED_WORDS) -> str:
    """Name the words where it jumps. Unlike the other sentences, this one quotes the corpus."""
    rises, falls = (
        ", ".join(map("{word} ({change:+.2f})".format_map, jumps[:n_words])) or "no common word"
        for jumps in _jumps(neuron)
    )
    subject = "Of the marked words, it" if _about(neuron).get("follows_marks") else "It"
    return f"{subject} rises most at: {rises}. It falls most at: {falls}."


def heat_maps(neuron: Rows, n_contexts: int = N_CONTEXTS) -> HeatMaps:
    about, sections = _about(neuron), []
    for end, word in _ENDS.items():
        for context in neuron.of("explain-contexts", end=end)[:n_contexts]:
            marked, cut = context["context"], context["peak"] + 1
            snippet = Snippet(marked[:cut] + marked[cut + 1 :], context["values"])
            caption = f"{word}, {context['value']:+.3g}, in row {context['row']}"
            sections.append((caption, snippet.as_trace()))
    share = "all" if about["n_traced"] == about["n_relations"] else f"{about['n_traced']:,} of the"
    places = "marked words" if about.get("follows_marks") else "distinct texts"
    texts = f"{share} {about['n_relations']:,} {places}"
    title = f"{about['label']}, where it is highest and lowest in {texts}"
    return HeatMaps(_file_name(about), title, sections, is_detail=True)


def by_task(strongest: Sequence[Rows]) -> dict[str, list[tuple[str, str, HeatMaps]]]:
    """Give each of the probes' strongest neurons a heading, a paragraph and its heat maps."""
    sections: dict[str, list[tuple[str, str, HeatMaps]]] = {}
    for neuron in strongest:
        (weight,) = neuron.of("weights")
        heading = f"{_about(neuron)['label']}, weight {weight['weight']:+.2f}"
        paragraph = " ".join([words_sentence(neuron), *sentences(neuron)])
        maps = heat_maps(neuron, _N_CONTEXTS_OF_TOP)
        sections.setdefault(str(weight.task), []).append((heading, paragraph, maps))
    return sections


def summary_rows(results: Results) -> Iterator[Cells]:
    for neuron in by_neuron(results):
        cells = _about(neuron).pick("neuron", "sense", "split", "n_relations", "n_traced")
        rises, falls = _jumps(neuron)
        cells |= {"rises_at": rises.column("word"), "falls_at": falls.column("word")}
        for end in ("highest", "lowest"):
            cells[end] = neuron.of("explain-contexts", end=end)[0]["context"]
        for shares in neuron.of("explain-variance", level=BY_CHARACTER):
            cells |= {f"explained_by_{name}": shares[name] for name in shares if name in _FACTORS}
        cells["near_copies"] = _copies(neuron)
        for damage in neuron.of("explain-ablation"):
            cells[f"change_in_{damage['measure'].replace(' ', '_')}"] = damage["change"]
        yield cells


def tables(results: Results) -> list[Table]:
    asked = [
        Column(heading, f"{{{name}}}", left=True)
        for name, heading in (("sense", "Explained for"), ("split", "Split"))
        if len(results.of("explain").distinct(name)) > 1
    ]
    built = (build(results) for build in (contexts, words, senses, variance, copies))
    damages = ablation(results)
    every = [replace(table, is_detail=True) for table in built]
    every.append(replace(damages, is_detail=len(damages.rows) > _MOST_DAMAGES))
    return [replace(table, columns=[_NEURON, *asked, *table.columns]) for table in every]


def contexts(results: Results) -> Table:
    rows = results.of("explain-contexts")
    columns = [
        Column("End", "{end}", left=True),
        Column("Value", "{value:+.3g}"),
        Column("Context, with | after the peak", "{context}", left=True),
    ]
    title = "Where is it highest and lowest?"
    return Table(
        "explain-contexts", title, rows, columns, quotes_corpus=True, is_for_files_only=True
    )


def words(results: Results) -> Table:
    rows = results.of("explain-words")
    columns = [
        Column("Word", "{word}", left=True),
        Column("Mean change", "{change:+z.3f}"),
        Column("Occurrences", "{count}"),
    ]
    notes = [f"From before a word to its end. A word must occur {LEAST_COUNT} times."]
    title = "At which words does it jump?"
    return Table("explain-words", title, rows, columns, notes, quotes_corpus=True)


def senses(results: Results) -> Table:
    rows = results.of("explain-senses")
    columns = [
        Column("Sense", "{label}", left=True),
        Column("Relations", "{n_relations}"),
        Column("Mean", "{mean:+z.3f}"),
        Column("AUC of the neuron alone", "{auc:.3f}"),
    ]
    notes = ["An AUC under 0.5 means that the neuron is lower for that sense than for the rest."]
    return Table("explain-senses", "How does it differ between senses?", rows, columns, notes)


def variance(results: Results) -> Table:
    rows = results.of("explain-variance")
    columns = [Column("Its value", "{level}", left=True)]
    columns += [Column(name.capitalize(), percent(name, 0)) for name in _FACTORS]
    notes = ["R² on unseen documents. A factor that does not vary in the corpus is left out."]
    title = "How much of its variance does the surface explain?"
    return Table("explain-variance", title, rows, columns, notes)


def copies(results: Results) -> Table:
    rows = results.of("explain-copies")
    columns = [Column("Other neuron", "{other}"), Column("Correlation", "{r:+.2f}")]
    notes = [f"Over relations. A near-copy has {DUPLICATE_CORRELATION} or more, of either sign."]
    return Table("explain-copies", "Which neurons are most like it?", rows, columns, notes)


def ablation(results: Results) -> Table:
    rows = results.of("explain-ablation")
    columns = [
        Column("Measure", "{measure}", left=True),
        Column("Intact", "{intact:.3f}"),
        with_interval("Change", "change", "+.4f"),
        Column("Range for random neurons", "{random_least:+.4f} to {random_most:+.4f}"),
        Column("p", "{p:.2g}"),
    ]
    notes = [
        "On a sample of test relations, with 95% intervals. The probes are not fitted again.",
        "p is the neuron's rank among the random ones, and is not corrected for several measures.",
    ]
    title = "What happens when it is held at its mean?"
    return Table("explain-ablation", title, rows, columns, notes)


def plot_histograms(neuron: Rows, ax: Axes) -> Axes:
    """Draw the neuron's read-out for each sense, or for the commonest if colours run out."""
    histograms = neuron.of("explain-senses")
    common = sorted(histograms, key=lambda row: -row["n_relations"])[: len(style.COLOURS)]
    shown = [row for row in histograms if row in common]
    for row, colour in zip(shown, style.COLOURS, strict=False):
        shares = np.divide(row["counts"], row["n_relations"])
        ax.stairs(shares, row["edges"], color=colour, lw=1.4, label=style.literal(row["label"]))
    style.in_percent(ax.yaxis)
    style.label(ax, _about(neuron)["label"], "Value", "Share of the sense's relations")
    style.legend(ax)
    return ax


def _figures(results: Results) -> Iterator[Drawing]:
    for neuron in by_neuron(results):
        about, draw = _about(neuron), partial(style.grid, plot_histograms, 1)
        caption = "{label} on the relations of each sense, in the split {split}.".format_map(about)
        yield Drawing(f"neuron-{_file_name(about)}", caption, [neuron], draw)


def _as_json(results: Results) -> dict[str, Any]:
    details = {table.name.removeprefix("explain-"): table.rows for table in tables(results)}
    return {"results": list(summary_rows(results))} | details


def _about(neuron: Rows) -> Row:
    return neuron.of("explain")[0]


def _file_name(about: Row) -> str:
    words = str(about["neuron"]), unique_slug(about["sense"]), about["split"]
    return "-".join(filter(None, words))


def _jumps(neuron: Rows) -> tuple[Rows, Rows]:
    """Give the words where it rises, and those where it falls."""
    jumps = neuron.of("explain-words")
    return Rows(j for j in jumps if j["change"] > 0), Rows(j for j in jumps if j["change"] < 0)


def _copies(neuron: Rows) -> list[int]:
    others = neuron.of("explain-copies")
    return [row["other"] for row in others if abs(row["r"]) >= DUPLICATE_CORRELATION]


def _harm(neuron: Rows) -> Iterator[str]:
    damages, harms = neuron.of("explain-ablation"), {}
    for damage in damages:
        is_cost = damage["measure"] == BITS
        is_clear = damage["change_low"] > 0 if is_cost else damage["change_high"] < 0
        if is_clear and damage["p"] <= ALPHA:
            verb = "raises" if is_cost else "lowers"
            harms[damage["measure"]] = f"{verb} {damage['measure']} by {abs(damage['change']):.3f}"
    is_model_unharmed = bool(damages.where(measure=BITS)) and BITS not in harms
    if harms:
        yield f"Holding it at its mean {listed(harms.values())}, more than random neurons do."
        if is_model_unharmed:
            yield "The model's own bits per byte are not shown to suffer more than by chance."
    elif damages:
        to_whom = ", to a probe or to the model's own bits per byte" if is_model_unharmed else ""
        yield f"Holding it at its mean is not shown to do more harm than a random neuron{to_whom}."


VIEW = View(
    kind="explain",
    main_table="explain",
    section="explanations",
    heading="Explained neurons",
    tables=tables,
    figures=_figures,
    heat_maps=lambda results: map(heat_maps, by_neuron(results)),
    findings=findings,
    opening=opening,
    commands=commands.explain,
    as_json=_as_json,
)
