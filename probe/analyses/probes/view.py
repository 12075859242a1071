"""Lasso probes as a reader sees them: Tables 5.1 to 5.3 of Cianflone (2017), and what they say."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

from probe.analyses.probes import plots, thesis
from probe.analyses.probes.fitting import has_balanced_accuracy
from probe.report import commands, methods
from probe.report.table import SENSE_AND_SPLIT, Column, Table, percent, with_interval
from probe.report.views import View, name_task, name_tasks, noun_for
from probe.results.results import Results
from probe.results.rows import Cells, Row, Rows
from probe.stats.testing import ALPHA
from probe.tasks.protocols import Author, Thesis

N_STRONGEST = 5


def headline(results: Results) -> Iterator[str]:
    """Say in one sentence what the probes show."""
    probes = results.of("table-5.2")
    first = probes[0]
    shares_documents = first.get("shared_documents", 0) > first.get("shared_texts", 0)
    if not _make_claims(probes):
        yield (
            f"The {results.setting.protocol} protocol repeats a published set-up, and makes no "
            "claim that anything was found."
        )
    elif len(probes) > 1:
        noun, count = noun_for(probes.tasks), sum(probes.column("above_chance")) or "none"
        yield f"A probe reads the {noun} better than chance in {count} of {len(probes)} tasks."
    elif shares_documents and not first["above_chance"]:
        yield f"{name_task(first.task)} cannot be judged, since train and test share documents."
    else:
        accuracy = first.get("balanced_accuracy", first["accuracy"])
        outcome = "can be read from the states" if first["above_chance"] else "was not found"
        yield f"{name_task(first.task)} {outcome}: {accuracy:.0%} accuracy, where chance is 50%."


def findings(results: Results) -> Iterator[str]:
    probes = results.of("table-5.2")
    yield from headline(results)
    yield from _leak_notes(probes)
    ranked = sorted(probes, key=_lead_over_chance)
    worst = f"; the worst is {_described(ranked[0])}" if len(probes) > 1 else ""
    best = f"{_described(ranked[-1])} of the {results.n_neurons:,} neurons"
    yield f"The best probe is {best}{worst}."

    correlations = [row for row in thesis.correlations(probes) if row["r"] is not None]
    if correlations and _make_claims(probes):
        is_clear = any(row["p"] < ALPHA / len(correlations) for row in correlations)
        link = "a correlation" if is_clear else "no clear correlation"
        figures = "; ".join(
            map("{split}: r = {r:.2f}, p = {p:.2g}, n = {n}".format_map, correlations)
        )
        yield f"The number of active neurons shows {link} with accuracy ({figures})."

    published = [row for row in probes if row.task in thesis.PROBES]
    if published and thesis.is_like_the_thesis(results):
        ours = fmean(row["accuracy"] for row in published)
        theirs = fmean(thesis.PROBES[row.task].percent for row in published)
        yield f"On the thesis's tasks, accuracy averages {ours:.1%}, against its {theirs:.1f}%."


def tables(results: Results) -> list[Table]:
    return [
        replace(sizes(results), is_detail=results.protocol.makes_claims),
        accuracies(results),
        correlation(results),
        strongest(results),
        weights(results),
    ]


def sizes(results: Results) -> Table:
    probes = results.of("table-5.2")
    rows = [row.pick("sense", "split", "n_train", "n_val", "n_test") for row in probes]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Train", "{n_train}"),
        Column("Validation", "{n_val}"),
        Column("Test", "{n_test}"),
    ]
    notes = []
    if "n_active_by_fold" in probes[0]:
        notes.append("Test is over all folds; the others are of one.")
    title = "Table 5.1: examples in each part, positives and negatives together"
    return Table("table-5.1", title, rows, columns, notes)


def accuracies(results: Results) -> Table:
    probes, notes = results.of("table-5.2"), []
    if isinstance(results.protocol, Thesis) and not isinstance(results.protocol, Author):
        notes.append(
            "Past 1 SD: the weights over a standard deviation from their mean (and those above it)."
        )
    if thesis.is_pdtb_2(results):
        probes = Rows(map(_beside_the_thesis, probes))
        notes.append(thesis.HOW_TO_MATCH)
    for same_note in probes.grouped("note"):
        if same_note[0]["note"]:
            notes.append(f"For {name_tasks(same_note.tasks)}: {same_note[0]['note']}.")
    if probes.where(above_chance=False):
        notes.append("Where a probe is not shown to be above chance, its neurons may mean nothing.")
    notes += _leak_notes(probes)
    answers = {True: "yes", False: "not shown", None: None}
    words = [{"verdict": answers[row["above_chance"]]} for row in probes]
    title = "Table 5.2: test accuracy and active neurons"
    return Table("table-5.2", title, probes, _accuracy_columns(results), notes, words=words)


def _accuracy_columns(results: Results) -> list[Column]:
    probes, setting = results.of("table-5.2"), results.setting
    is_unequal = max(probes.column("majority")) > 0.5
    is_balanced = is_unequal and has_balanced_accuracy(setting) and "balanced_accuracy" in probes[0]
    is_by_auc = results.protocol.metric.name == "auc" or bool(setting.test_name)
    is_thesis, is_author = (isinstance(results.protocol, kind) for kind in (Thesis, Author))
    centred = partial(Column, is_detail=not is_thesis, shown=not is_author)
    uncentred = partial(Column, is_detail=not is_author, shown=is_thesis)
    return [
        *SENSE_AND_SPLIT,
        Column("Balanced accuracy" if is_balanced else "Accuracy", percent("accuracy", 2)),
        Column("95% interval", f"[{percent('accuracy_low')}, {percent('accuracy_high')}]"),
        Column("Above chance", "{verdict}", left=True),
        Column(
            "Share of the larger class",
            percent("majority"),
            shown=is_unequal,
            is_detail=is_balanced,
        ),
        Column(
            "Balanced accuracy", percent("balanced_accuracy"), shown=is_unequal and not is_balanced
        ),
        with_interval(
            "AUC", "auc", ".3f", shown=is_unequal or is_by_auc, is_detail=not setting.test_name
        ),
        Column("Corrected p", "{p_corrected:.2g}", is_detail=True),
        Column("Active neurons", "{n_neurons}"),
        Column("Range over folds", "{n_neurons_min} to {n_neurons_max}"),
        Column("C", "{C:.3g}", is_detail=True),
        Column("SD of weights", "{sigma:.2f}", is_detail=not is_thesis),
        centred("Past 1 SD", "{beyond_1_sigma} ({above_1_sigma})"),
        centred("Past 2 SD", "{beyond_2_sigma} ({above_2_sigma})"),
        uncentred("Weights over +1 SD", "{author_1_sigma}"),
        uncentred("Weights over +2 SD", "{author_2_sigma}"),
        Column("Accuracy in the thesis", "{thesis_percent:.2f}%"),
        Column("Neurons in the thesis", "{thesis_neurons}"),
    ]


def correlation(results: Results) -> Table:
    rows = _correlation_rows(results)
    needed = {row["split"]: row for row in thesis.needed_correlations(results)}
    for row in rows:
        if row["split"] in needed:
            row |= {name: needed[row["split"]][name] for name in ("r_needed", "p_needed")}
        if thesis.is_pdtb_2(results):
            row["thesis_r"] = thesis.CORRELATIONS[row["split"]]
    columns = [
        SENSE_AND_SPLIT[1],
        Column("Senses", "{n}"),
        Column("r with accuracy", "{r:.4f}"),
        Column("p", "{p:.2f}"),
        Column("r with training size", "{r_size:.4f}"),
        Column("p", "{p_size:.2f}"),
        Column("r of the neurons needed with accuracy", "{r_needed:.4f}"),
        Column("Thesis's r", "{thesis_r:.4f}", shown=thesis.is_pdtb_2(results)),
    ]
    note = "With so few senses, a large r can be chance."
    if not rows:
        note = "It needs three or more senses."
    title = "Table 5.3: Pearson correlation of the number of active neurons, over senses"
    return Table("table-5.3", title, rows, columns, [note], is_shown_empty=True)


def strongest(results: Results) -> Table:
    probes, rows = results.of("table-5.2"), []
    n_folds = len(probes[0].get("n_active_by_fold", ()))
    template = "{neuron} ({weight:+.2f})"
    heading = "Neuron (weight)"
    if n_folds:
        template = f"{{neuron}} ({{weight:+.2f}}, {{n_folds}}/{n_folds})"
        heading = "Neuron (standardised weight, folds that choose it)"
    for task in probes.tasks:
        first_few = results.of("weights", **task._asdict())[:N_STRONGEST]
        described = ", ".join(map(template.format_map, first_few))
        rows.append(task._asdict() | {"neurons": described or "none"})
    columns = [*SENSE_AND_SPLIT, Column(heading, "{neurons}", left=True)]
    return Table("strongest-neurons", "Strongest neurons", rows, columns)


def weights(results: Results) -> Table:
    columns = [*SENSE_AND_SPLIT, Column("Neuron", "{neuron}"), Column("Weight", "{weight:+.4f}")]
    title, rows = "Weights of the active neurons", results.of("weights")
    return Table("weights", title, rows, columns, is_for_files_only=True, is_shown_empty=True)


def _paragraphs(results: Results) -> Iterator[str]:
    yield (
        f"{methods.sizes(results, results.of('table-5.2'))} "
        "A neuron is active if its weight is not zero."
    )


def _as_json(results: Results) -> dict[str, Any]:
    probes, with_weights = results.of("table-5.2"), []
    for probe in probes:
        active = results.of("weights", **probe.task._asdict())
        lists = {"neurons": active.column("neuron"), "weights": active.column("weight")}
        lists["n_folds_chosen"] = [row["n_folds"] for row in active if "n_folds" in row]
        lists["n_active_by_fold"] = probe.get("n_active_by_fold", [])
        with_weights.append(probe.having(**lists))
    return {
        "precision": probes[0]["states_precision"],
        "results": with_weights,
        "correlations": _correlation_rows(results),
    }


def _correlation_rows(results: Results) -> list[Cells]:
    probes = results.of("table-5.2")
    without_p = {} if _make_claims(probes) else {"p": None, "p_size": None}
    return [row | without_p for row in thesis.correlations(probes)]


def _make_claims(probes: Rows) -> bool:
    return not probes.where(above_chance=None)


def _beside_the_thesis(probe: Row) -> Row:
    percent, n_neurons, _ = thesis.PROBES.get(probe.task, (None, None, None))
    return probe.having(thesis_percent=percent, thesis_neurons=n_neurons)


def _leak_notes(probes: Rows) -> list[str]:
    """Say how much of the test part the probes could know from train."""
    texts = max(row.get("shared_texts", 0) for row in probes)
    documents = max(row.get("shared_documents", 0) for row in probes)
    notes = []
    if texts:
        notes.append(f"Up to {texts:.1%} of a task's test examples have their text in train too.")
    if documents > texts:
        notes.append(
            f"Up to {documents:.0%} of the test examples share a document with train, so a probe "
            "can score by knowing the document."
        )
    return notes


def _described(probe: Row) -> str:
    return "{sense} ({split}), at {accuracy:.1%} with {n_neurons:,}".format_map(probe)


def _lead_over_chance(probe: Row) -> float:
    if "balanced_accuracy" in probe:
        return probe["balanced_accuracy"] - 0.5
    return probe["accuracy"] - probe["majority"]


VIEW = View(
    kind="lasso",
    main_table="table-5.2",
    section="probes",
    heading="Probes: the tables of Cianflone (2017)",
    tables=tables,
    figures=plots.figures,
    findings=findings,
    headline=headline,
    methods=_paragraphs,
    commands=commands.lasso,
    as_json=_as_json,
)
