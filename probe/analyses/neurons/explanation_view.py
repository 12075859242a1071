"""What a neuron does: the tables, heat maps and sentences of `probe explain`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from probe.analyses.neurons.ablation import Damage
from probe.analyses.neurons.description import Description
from probe.analyses.neurons.record import Explanation, TopNeuron
from probe.analyses.neurons.responses import LEAST_COUNT, N_CONTEXTS, Context, Jump
from probe.analyses.neurons.variance import TOGETHER
from probe.corpora.reference import REFERENCE_SPLIT
from probe.options.commands import spell
from probe.report import style
from probe.report.table import Column, Row, Table, flat, percent, pick, with_interval
from probe.report.view import Drawing, HeatMaps, View, listed
from probe.results.bundle import Results
from probe.slugs import unique_slug
from probe.stats.rankings import DUPLICATE_CORRELATION
from probe.stats.testing import ALPHA
from probe.terminal import wrapped

_Records = Sequence[Explanation]
_NEURON = Column("Neuron", "{neuron}")
_FACTORS = ("length", "position", "punctuation", "genre", TOGETHER)
_BITS = "bits per byte"
_N_NAMED_WORDS = 5
_N_CONTEXTS_OF_TOP = 3  # from each end


def heat_maps(neuron: Description, n_contexts: int = N_CONTEXTS) -> HeatMaps:
    ends = {"High": neuron.highest[:n_contexts], "Low": neuron.lowest[:n_contexts]}
    sections = [
        (f"{end}, {context.value:+.3g}, in row {context.row}", context.snippet.as_trace())
        for end, contexts in ends.items()
        for context in contexts
    ]
    return HeatMaps(
        str(neuron.neuron),
        f"{neuron.label}, where it is highest and lowest in {_traced(neuron)}",
        sections,
    )


def words_sentence(neuron: Description) -> str:
    """Name the words where it jumps. Unlike the other sentences, this one quotes the corpus."""

    def spelled(jumps: Sequence[Jump]) -> str:
        words = [f"{jump.word} ({jump.change:+.2f})" for jump in jumps[:_N_NAMED_WORDS]]
        return ", ".join(words) or "no common word"

    return f"It rises most at: {spelled(neuron.rises)}. It falls most at: {spelled(neuron.falls)}."


def sentences(neuron: Description) -> Iterator[str]:
    for where, shares in _levels(neuron).items():
        if single := {name: share for name, share in shares.items() if name != TOGETHER}:
            largest = max(single, key=single.__getitem__)
            alone = f", and {largest} alone {single[largest]:.0%}" if len(single) > 1 else ""
            verb = "explain" if len(single) > 1 else "explains"
            share = f"{shares[TOGETHER]:.0%} of its variance {where.lower()}"
            yield f"{listed(single).capitalize()} {verb} {share}{alone}."
    if copies := _copies(neuron):
        yield f"Its near-copies are {listed(map(str, copies))}."
    elif neuron.nearest:
        first = neuron.nearest[0]
        yield f"It has no near-copy: the closest is neuron {first.neuron} (r = {first.r:.2f})."


def by_task(neurons: Sequence[TopNeuron]) -> dict[str, list[tuple[str, str, HeatMaps]]]:
    """Give each of the probes' strongest neurons a heading, a paragraph and its heat maps."""
    sections: dict[str, list[tuple[str, str, HeatMaps]]] = {}
    for top in neurons:
        heading = f"{top.description.label}, weight {top.weight:+.2f}"
        words = " ".join([words_sentence(top.description), *sentences(top.description)])
        maps = heat_maps(top.description, _N_CONTEXTS_OF_TOP)
        sections.setdefault(top.task, []).append((heading, words, maps))
    return sections


def findings(results: Results) -> Iterator[str]:
    for record in results.of(Explanation):
        is_reference = record.split == REFERENCE_SPLIT
        about = f"the texts for an {record.sense}" if is_reference else f"{record.split} relations"
        yield " ".join([f"{record.label}, on {about}.", *sentences(record), *_harm(record)])


def summary_rows(records: _Records) -> list[Row]:
    return [
        pick(r, "neuron", "sense", "split", "n_relations", "n_traced")
        | {"rises_at": [jump.word for jump in r.rises], "falls_at": [j.word for j in r.falls]}
        | {"highest": _marked(r.highest[0]), "lowest": _marked(r.lowest[0])}
        | {f"explained_by_{name}": share for name, share in r.explained_by_character.items()}
        | {"near_copies": _copies(r)}
        | {f"change_in_{name.replace(' ', '_')}": d.change.value for name, d in _damages(r).items()}
        for r in records
    ]


def contexts(records: _Records) -> Table:
    rows = [
        _key(r) | {"end": end} | pick(context, "value", "row") | {"context": _marked(context)}
        for r in records
        for end, extremes in (("highest", r.highest), ("lowest", r.lowest))
        for context in extremes
    ]
    columns = [
        Column("End", "{end}", left=True),
        Column("Value", "{value:+.3g}"),
        Column("Context, with | after the peak", "{context}", left=True),
    ]
    title = "Where is it highest and lowest?"
    return Table(
        "explain-contexts", title, rows, columns, quotes_corpus=True, is_for_files_only=True
    )


def words(records: _Records) -> Table:
    rows = [_key(r) | asdict(jump) for r in records for jump in (*r.rises, *r.falls)]
    columns = [
        Column("Word", "{word}", left=True),
        Column("Mean change", "{change:+z.3f}"),
        Column("Occurrences", "{count}"),
    ]
    notes = [f"From before a word to its end. A word must occur {LEAST_COUNT} times."]
    title = "At which words does it jump?"
    return Table("explain-words", title, rows, columns, notes, quotes_corpus=True)


def senses(records: _Records) -> Table:
    rows = [
        _key(r)
        | {"label": sense.sense, "n_relations": sum(sense.counts)}
        | pick(sense, "mean", "auc")
        for r in records
        for sense in r.histograms
    ]
    columns = [
        Column("Sense", "{label}", left=True),
        Column("Relations", "{n_relations}"),
        Column("Mean", "{mean:+z.3f}"),
        Column("AUC of the neuron alone", "{auc:.3f}"),
    ]
    notes = ["An AUC under 0.5 means that the neuron is lower for that sense than for the rest."]
    return Table("explain-senses", "How does it differ between senses?", rows, columns, notes)


def variance(records: _Records) -> Table:
    rows = [
        _key(r) | {"level": level} | shares
        for r in records
        for level, shares in _levels(r).items()
        if shares
    ]
    columns = [Column("Its value", "{level}", left=True)]
    columns += [Column(name.capitalize(), percent(name, 0)) for name in _FACTORS]
    notes = ["R² on unseen documents. A factor that does not vary in the corpus is left out."]
    title = "How much of its variance does the surface explain?"
    return Table("explain-variance", title, rows, columns, notes)


def copies(records: _Records) -> Table:
    rows = [_key(r) | {"other": other.neuron, "r": other.r} for r in records for other in r.nearest]
    columns = [Column("Other neuron", "{other}"), Column("Correlation", "{r:+.2f}")]
    notes = [f"Over relations. A near-copy has {DUPLICATE_CORRELATION} or more, of either sign."]
    return Table("explain-copies", "Which neurons are most like it?", rows, columns, notes)


def ablation(records: _Records) -> Table:
    rows = [
        _key(r)
        | pick(r.ablation, "n_relations", "held_at")
        | {"measure": name, "intact": damage.intact}
        | flat("change", damage.change)
        | {"random_median": median(damage.random), "p": damage.p}
        | {"random_least": min(damage.random), "random_most": max(damage.random)}
        for r in records
        for name, damage in _damages(r).items()
        if damage.random
    ]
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


def tables(results: Results) -> list[Table]:
    builders = contexts, words, senses, variance, copies, ablation
    records = results.of(Explanation)
    asked = [
        Column(heading, f"{{{key}}}", left=True)
        for key, heading in (("sense", "Explained for"), ("split", "Split"))
        if len({getattr(record, key) for record in records}) > 1
    ]
    built = (build(records) for build in builders)
    return [replace(table, columns=[_NEURON, *asked, *table.columns]) for table in built]


def plot_histograms(neuron: Description, ax: Axes) -> Axes:
    """Draw the neuron's read-out for each sense, or for the commonest if colours run out."""
    common = sorted(neuron.histograms, key=lambda sense: -sum(sense.counts))[: len(style.COLOURS)]
    shown = [histogram for histogram in neuron.histograms if histogram in common]
    for histogram, colour in zip(shown, style.COLOURS, strict=False):
        shares = np.divide(histogram.counts, sum(histogram.counts))
        ax.stairs(shares, neuron.edges, color=colour, lw=1.4, label=style.literal(histogram.sense))
    style.in_percent(ax.yaxis)
    style.label(ax, neuron.label, "Value", "Share of the sense's relations")
    style.legend(ax)
    return ax


def figures(results: Results) -> Iterator[Drawing]:
    for record in results.of(Explanation):
        name = _file_name(record)
        caption = f"{record.label} on the relations of each sense, in the split {record.split}."
        yield Drawing(f"neuron-{name}", caption, [record], partial(style.grid, plot_histograms, 1))


def commands(results: Results) -> Iterator[list[str]]:
    for r in results.of(Explanation):
        split = None if r.split == REFERENCE_SPLIT else r.split
        task = {"neurons": r.neuron, "sense": r.sense, "split": split}
        yield spell("explain", results.setting, **task, **vars(r.inquiry))


def as_json(results: Results) -> dict[str, Any]:
    return {"results": list(map(asdict, results.of(Explanation)))}


def _file_name(record: Explanation) -> str:
    return "-".join(filter(None, [str(record.neuron), unique_slug(record.sense), record.split]))


def _harm(record: Explanation) -> Iterator[str]:
    if not (damages := _damages(record)):
        return
    harms = [
        f"{'raises' if name == _BITS else 'lowers'} {name} by {abs(damage.change.value):.3f}"
        for name, damage in damages.items()
        if damage.p <= ALPHA
        and (damage.change.low > 0 if name == _BITS else damage.change.high < 0)
    ]
    if harms:
        yield f"Holding it at its mean {listed(harms)}, which is more than random neurons do."
    else:
        yield "Holding it at its mean is not shown to do more harm than holding a random neuron."


def _damages(record: Explanation) -> dict[str, Damage]:
    if not (ablated := record.ablation):
        return {}
    aucs = {f"AUC for {sense}": damage for sense, damage in ablated.aucs.items()}
    return aucs | ({_BITS: ablated.bits_per_byte} if ablated.bits_per_byte else {})


def _levels(neuron: Description) -> dict[str, dict[str, float]]:
    return {
        "At each character": neuron.explained_by_character,
        "As pooled for the probe": neuron.explained_by_relation,
    }


def _copies(neuron: Description) -> list[int]:
    return [other.neuron for other in neuron.nearest if abs(other.r) >= DUPLICATE_CORRELATION]


def _traced(neuron: Description) -> str:
    if neuron.n_traced == neuron.n_relations:
        return f"all {neuron.n_relations:,} distinct texts"
    return f"{neuron.n_traced:,} of the {neuron.n_relations:,} distinct texts"


def _key(record: Explanation) -> Row:
    return pick(record, "neuron", "sense", "split")


def _marked(context: Context) -> str:
    text, end = context.snippet.text, context.peak + 1
    return f"{text[:end]}|{text[end:]}"


VIEW = View(
    kind=Explanation,
    section="explanations",
    heading="Explained neurons",
    tables=tables,
    figures=figures,
    heat_maps=lambda results: (
        heat_maps(r)._replace(name=_file_name(r)) for r in results.of(Explanation)
    ),
    findings=findings,
    opening=lambda results: map(wrapped, findings(results)),
    commands=commands,
    as_json=as_json,
)
