"""Supervised systems: Tables 1 to 3 of Zhang, Xiong and Su (2016), and the probe beside them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from probe.analyses.supervised.record import Comparison, SemderResult, SupervisedResult
from probe.heads.head import Attended, ClassifiedPair, LabelledPair
from probe.heads.supervised import OF_THE_SEMDER_PAPER
from probe.report import methods, style
from probe.report.table import (
    SENSE_AND_SPLIT,
    Column,
    Row,
    Table,
    claimed,
    flat,
    measured,
    percent,
    pick,
    with_interval,
)
from probe.report.view import Drawing, View, by_split, listed, spell_tasks
from probe.results.bundle import Results
from probe.stats.intervals import Estimate
from probe.stats.testing import ALPHA

# The paper's F1 on PDTB 2, in percent. SeMDER's is for an attention size of 128.
PUBLISHED = {
    "COMPARISON": {"SVM": 33.68, "SCNN": 33.22, "SeMDER": 34.82},
    "CONTINGENCY": {"SVM": 50.82, "SCNN": 52.04, "SeMDER": 53.70},
    "EXPANSION": {"SVM": 62.19, "SCNN": 69.59, "SeMDER": 70.95},
    "TEMPORAL": {"SVM": 24.73, "SCNN": 30.54, "SeMDER": 36.16},
}
_MEASURES = {"f1": "F1", "accuracy": "Accuracy", "auc": "AUC"}
_ATTENTION = (
    Column("Top words", "{top_words}", left=True),
    Column("Example", "[{arg1:.50}] [{arg2:.50}]", left=True),
)
_Records = Sequence[SupervisedResult]


def system_rows(records: _Records) -> list[Row]:
    return [
        claimed(
            pick(record, "sense", "split")
            | pick(system, "system", "precision", "recall", "f1", "f1_all_positive", "accuracy")
            | pick(system, "measure", "validation")
            | flat("estimate", system.estimate)
            | flat("lead", system.lead)
            | flat("balanced_accuracy", system.balanced_accuracy)
            | flat("auc", system.auc)
            | measured(system, "majority"),
            record.makes_claims,
        )
        for record in records
        for system in record.systems
    ]


def sizes(records: _Records) -> Table:
    rows = [
        pick(record, "sense", "split")
        | {
            f"{part}_{side}": n
            for part, pair in record.sizes.items()
            for side, n in zip(("positive", "negative"), pair, strict=True)
        }
        for record in records
    ]
    columns = [
        Column(p.capitalize(), f"{{{p}_positive}}/{{{p}_negative}}") for p in records[0].sizes
    ]
    title = "Table 1: positive/negative examples"
    return Table(f"{records[0].KIND}-table-1", title, rows, [*SENSE_AND_SPLIT, *columns])


def scores(records: _Records, edition: str | None) -> Table:
    rows, first = system_rows(records), records[0]
    most_unequal = max(records, key=lambda record: record.systems[0].majority or 0)
    measure, reference = _measure_name(most_unequal), first.systems[0].system
    is_unequal = any(row.get("majority", 0) > 0.5 for row in rows)
    adds_balanced = is_unequal and measure != "Balanced accuracy"
    columns = [
        *SENSE_AND_SPLIT,
        Column("System", "{system}", left=True),
        Column("Precision", percent("precision"), is_detail=True),
        Column("Recall", percent("recall"), is_detail=True),
        Column("F1", percent("f1"), shown=measure != "F1", is_detail=True),
        Column(
            "Balanced accuracy", percent("balanced_accuracy"), shown=adds_balanced, is_detail=True
        ),
        with_interval(measure, "estimate", ".1%"),
        Column("F1 of always saying yes", percent("f1_all_positive"), is_detail=measure != "F1"),
        with_interval(f"Lead over {reference}", "lead", "+.1%"),
        Column("Paper's F1", "{paper_f1_percent:.2f}%"),
    ]
    for row in rows:
        if edition == "PDTB 2" and measure == "F1":
            published = PUBLISHED.get(row["sense"], {}) if row["split"] == "implicit" else {}
            row["paper_f1_percent"] = published.get(row["system"])
        if row["system"] == reference:
            row.update(lead=None, lead_low=None, lead_high=None)
    notes = [f"SVM features: {', '.join(first.svm_features)}."] if first.svm_features else []
    if first.coverage:
        notes.append(
            f"The memory has {first.coverage['words']:.0%} of the words "
            f"and {first.coverage['tokens']:.0%} of the tokens ({first.sense})."
        )
    notes += _leak_notes(records)
    title = "Table 2: results on the test part"
    if first.makes_claims:
        title += " (95% intervals over documents; leads are paired)"
    return Table(f"{first.KIND}-table-2", title, rows, columns, notes)


def _leak_notes(records: _Records) -> list[str]:
    leaks = [record.leak for record in records if record.leak]
    if not any(leak.documents or leak.texts for leak in leaks):
        return []
    return [
        f"Up to {max(leak.documents for leak in leaks):.0%} of the test examples share a document "
        f"with train, and {max(leak.texts for leak in leaks):.1%} their text, which flatters "
        "every system."
    ]


def _measure_name(record: SupervisedResult) -> str:
    system = record.systems[0]
    if system.measure == "accuracy" and (system.majority or 0) > 0.5:
        return "Balanced accuracy"
    return _MEASURES[system.measure]


def attention(records: _Records) -> Table:
    rows = [pick(r, "sense", "split") | _attended(pair) for r in records for pair in r.attention]
    title = "Table 3: SeMDER's attention on its surest test positives"
    columns = [SENSE_AND_SPLIT[0], *_ATTENTION]
    return Table("semder-table-3", title, rows, columns, quotes_corpus=True, is_shown_empty=True)


def complements(records: _Records) -> Table:
    rows = [
        claimed(
            pick(record, "sense", "split")
            | pick(complement, "system", "p_corrected")
            | flat("auc_alone", complement.alone)
            | flat("auc_together", complement.together)
            | flat("gain", complement.gain),
            record.makes_claims,
        )
        for record in records
        for complement in record.complements
    ]
    columns = [
        *SENSE_AND_SPLIT,
        Column("System", "{system}", left=True),
        Column("AUC alone", "{auc_alone:.3f}"),
        Column("AUC with the probe", "{auc_together:.3f}"),
        with_interval("Gain", "gain", "+z.3f"),
        Column("Corrected p", "{p_corrected:.2g}"),
    ]
    notes = ["The scores are joined in a weighted sum, with weights found on validation."]
    title = "Does the language model complement a supervised system?"
    return Table("compare-complement", title, rows, columns, notes)


def labelled(sense: str | None, pairs: Sequence[LabelledPair | ClassifiedPair]) -> Table:
    columns = [SENSE_AND_SPLIT[0], Column("Probability", "{probability:.3f}"), *_ATTENTION]
    title = f"{sense} against the rest" if sense else "The likeliest sense of each pair"
    return Table("", title, list(map(_attended, pairs)), columns)


def _attended(pair: Attended | LabelledPair | ClassifiedPair) -> Row:
    return asdict(pair) | {"top_words": " ".join(pair.top_words) or None}


def plot_systems(record: SupervisedResult, ax: Axes) -> Axes:
    """Draw each system's test figure with its interval."""
    systems, first = record.systems, record.systems[0]
    colours = [style.BLUE if s.system == "probe" else style.VERMILION for s in systems]
    estimates = {s.system: s.estimate for s in systems}
    if not record.makes_claims:
        estimates = {name: Estimate(e.value, e.value, e.value) for name, e in estimates.items()}
    style.intervals(ax, estimates, colours)
    floor = first.f1_all_positive if first.measure == "f1" else 0.5
    ax.axvline(floor, color="black", lw=0.8, linestyle="--", label="answering yes to everything")
    measure = f"{_measure_name(record)} on test"
    style.label(ax, str(record.task), measure, "System")
    style.legend(ax)
    return ax


def finding(record: SupervisedResult) -> str:
    best, *_ = ranked = sorted(record.systems, key=lambda system: -system.estimate.value)
    figures = listed(f"{system.system} {system.estimate.value:.1%}" for system in ranked)
    floor = f" Always saying yes gives {best.f1_all_positive:.1%}." if best.measure == "f1" else ""
    helped = [pairing.system for pairing in record.complements if pairing.p_corrected < ALPHA]
    adds = f" The probe adds to {listed(helped)}." if helped and record.makes_claims else ""
    return f"{_measure_name(record)} for {record.sense} ({record.split}): {figures}.{floor}{adds}"


def _view(kind: type[SupervisedResult], figure_name: str) -> View:
    def tables(results: Results) -> list[Table]:
        records = results.of(kind)
        last = attention if kind is SemderResult else complements
        return [sizes(records), scores(records, results.study.corpus.edition), last(records)]

    def figures(results: Results) -> list[Drawing]:
        draw = partial(style.grid, plot_systems, 2)
        caption = "Each system on the same test examples."
        if results.of(kind)[0].makes_claims:
            caption += " Lines are 95% intervals over documents."
        return [Drawing(figure_name, caption, results.of(kind), draw)]

    def commands(results: Results) -> Iterator[list[str]]:
        for records in by_split(results.of(kind)).values():
            names = [s.system.casefold() for s in records[0].systems if s.system != "probe"]
            systems = {} if tuple(names) == OF_THE_SEMDER_PAPER else {"systems": names}
            yield spell_tasks(kind.KIND, results, records, **systems, **vars(records[0].resources))

    def as_json(results: Results) -> dict[str, Any]:
        folder = results.store.path / kind.KIND
        records = results.of(kind)
        tasks = list(map(asdict, records))
        for task in tasks:
            del task["systems"], task["complements"]
            task["saved"] = task["saved"] and str(folder / task["saved"])
            task["models"] = {name: str(folder / file) for name, file in task["models"].items()}
        added = {"complements": complements(records).rows} if kind is Comparison else {}
        return {"results": system_rows(records), "tasks": tasks} | added

    def findings(results: Results) -> Iterator[str]:
        yield from map(finding, results.of(kind))
        yield from _leak_notes(results.of(kind))

    def paragraphs(results: Results) -> Iterator[str]:
        records = results.of(kind)
        names = (s.system + " [@zhang2016]" * (s.system == "SeMDER") for s in records[0].systems)
        by_task = [
            (sum(r.sizes["train"]), sum(r.sizes["validation"]), sum(r.sizes["test"]))
            for r in records
        ]
        yield (
            f"The systems {listed(names)} had the same examples and parts, and were compared by "
            f"{_measure_name(records[0])}. {methods.sizes(results, by_task)}"
        )

    return View(
        kind,
        "supervised",
        "Supervised systems",
        tables,
        figures,
        findings,
        commands,
        as_json,
        methods=paragraphs,
    )


SEMDER, COMPARISON = _view(SemderResult, "semder"), _view(Comparison, "comparison")
