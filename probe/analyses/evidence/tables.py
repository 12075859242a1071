"""The tables of `probe evidence`, one for each of its questions."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations
from statistics import fmean

from probe.analyses.evidence.rows import ANSWERS, evidence_by_task
from probe.analyses.probes import thesis
from probe.report.table import MOST_VALUES, SENSE_AND_SPLIT, Column, Table, percent, with_interval
from probe.results.results import Results
from probe.results.rows import Cells, Row, Rows
from probe.stats import details
from probe.stats.sparsity import KEPT_SHARE
from probe.stats.testing import LEAST_GAIN
from probe.stats.verdict import as_number, as_range
from probe.tasks.senses import SPLITS

_ALWAYS_PRINTED = "evidence-columns", "evidence-correlation"


def tables(results: Results) -> list[Table]:
    builders = (
        *(presence, controls, erasure, columns_alone, breakdown, sparsity, curves, correlation),
        *(rankings, named_neurons, overlap, disentanglement, verdicts),
    )
    every = (build(results) for build in builders)
    return [replace(table, is_detail=table.name not in _ALWAYS_PRINTED) for table in every]


def presence(results: Results) -> Table:
    rows = results.of("evidence-presence")
    columns = [
        *SENSE_AND_SPLIT,
        Column("Test examples", "{n_test}"),
        Column(
            "Share of the larger class",
            percent("majority"),
            is_detail=True,
            shown=any(row.get("majority", 0) > 0.5 for row in rows),
        ),
        with_interval("Balanced accuracy", "accuracy", ".1%"),
        with_interval("AUC", "auc", ".3f"),
        with_interval("AUC within documents", "auc_within_documents", ".3f", is_detail=True),
        Column("Corrected p", "{p_corrected:.2g}"),
        Column("Compression of the labels", "{compression:.2f}", is_detail=True),
    ]
    notes = ["Within documents, neither the genre nor the topic can help."]
    n_repeated = max((row.get("n_repeated", 0) for row in rows), default=0)
    if n_repeated:
        notes.append(
            f"Up to {n_repeated:,} examples repeat a text. A copy is left out if its original lies "
            "in another part or fold."
        )
    units = "rows" if rows.where(lacks_documents=True) else "documents"
    title = f"Is it there? (95% intervals over {units})"
    return Table("evidence-presence", title, rows, columns, notes)


def controls(results: Results) -> Table:
    rows, is_by_auc = results.of("evidence-controls"), results.protocol.metric.name == "auc"
    columns = [
        *SENSE_AND_SPLIT,
        Column("Control", "{control}", left=True),
        Column("The control's accuracy", percent("accuracy"), is_detail=is_by_auc),
        with_interval("The model's lead in accuracy", "lead", "+.1%", is_detail=is_by_auc),
        Column("The control's AUC", "{auc:.3f}", is_detail=not is_by_auc),
        with_interval("The model's lead in AUC", "auc_lead", "+z.3f", is_detail=not is_by_auc),
        Column("Corrected p", "{p_corrected:.2g}"),
    ]
    notes = [
        f"Leads are paired. The p is for {'AUC' if is_by_auc else 'accuracy'}.",
        "It is 1 wherever the model is behind.",
    ]
    if rows.where(control="conditional"):
        notes.append("conditional: the whole surface. The lead is what the states add to it.")
        notes.append(f"Under {LEAST_GAIN} in AUC, that does not count as beyond the surface.")
    return Table("evidence-controls", "Did the language model learn it?", rows, columns, notes)


def erasure(results: Results) -> Table:
    columns = [
        *SENSE_AND_SPLIT,
        Column("Column", "{concept}", left=True),
        Column("Outcome", "{outcome}", left=True),
        Column("AUC within its strata", "{auc_within:.3f}"),
        with_interval("Loss in AUC", "loss_within", "+z.3f"),
        Column("Corrected p", "{p_corrected:.2g}", is_detail=True),
        Column("AUC after LEACE", "{auc:.3f}"),
        Column("Loss by LEACE", "{loss:+z.3f}", is_detail=True),
        Column("Loss by LEACE for a shuffled copy", "{shuffled_loss:+z.3f}", is_detail=True),
        Column("Column read before", "{read_before:.2f}", is_detail=True),
        Column("Column read after", "{read_after:.2f}", is_detail=True),
    ]
    notes = [
        "Within strata, the probe ranks only examples that agree in the column.",
        "LEACE takes out all that goes with the column, and the probe is then fitted again.",
    ]
    title = "Is it held apart from a column?"
    return Table("evidence-erasure", title, results.of("evidence-erasure"), columns, notes)


def columns_alone(results: Results) -> Table:
    columns = [
        *SENSE_AND_SPLIT,
        Column("Column", "{column}", left=True),
        with_interval("AUC of the column alone", "auc_alone", ".3f"),
        with_interval("The probe's AUC within its values", "auc_within", ".3f"),
    ]
    title, rows = "Does a column of the corpus explain it?", results.of("evidence-columns")
    return Table("evidence-columns", title, rows, columns, ["evidence-breakdown has each value."])


def breakdown(results: Results) -> Table:
    rows = results.of("evidence-breakdown")
    columns = [
        *SENSE_AND_SPLIT,
        Column("Column", "{column}", left=True),
        Column("Value", "{value:.40}", left=True),
        Column("Test examples", "{n_test}"),
        Column("Positives", "{n_positive}"),
        with_interval("Balanced accuracy", "accuracy", ".1%"),
        with_interval("AUC", "auc", ".2f"),
    ]
    title = "The probe on each value of a column (intervals are not corrected for their number)"
    is_long = any(len(values) > MOST_VALUES for values in rows.grouped("sense", "split", "column"))
    return Table(
        "evidence-breakdown", title, rows, columns, quotes_corpus=True, is_for_files_only=is_long
    )


def sparsity(results: Results) -> Table:
    rows = results.of("evidence-sparsity")
    columns = [
        *SENSE_AND_SPLIT,
        Column("Neurons needed", "{neurons_needed}"),
        Column("Arbitrary directions needed", "{directions_needed}"),
        with_interval("The neurons' lead in AUC", "lead", "+z.3f"),
        Column("Corrected p", "{p_corrected:.2g}"),
        Column("Best single neuron", "{best_neuron}", is_detail=True),
        Column("Accuracy of one neuron", percent("best_accuracy"), is_detail=True),
        Column("Active neurons", "{fewest_active} to {most_active}", is_detail=True),
    ]
    notes = [
        f"So many keep {KEPT_SHARE:.0%} of the probe's AUC above chance (95% intervals).",
        "Arbitrary directions are chosen like the neurons, after a random rotation of the states.",
        "The best neuron is the choice of most folds. For the accuracy, each fold takes its own.",
    ]
    words = list(map(_counts_in_words, rows))
    return Table("evidence-sparsity", "In how few neurons?", rows, columns, notes, words=words)


def _counts_in_words(row: Row) -> Cells:
    return {
        name: f"{as_number(row[name])} ({as_range(row.estimate(name))})"
        for name in ("neurons_needed", "directions_needed")
        if row.get(name)
    }


def curves(results: Results) -> Table:
    columns = [
        *SENSE_AND_SPLIT,
        Column("Number", "{size}"),
        with_interval("Neurons", "neurons", ".3f"),
        with_interval("Arbitrary directions", "directions", ".3f"),
    ]
    title = "A probe on so many neurons, and on as many directions"
    rows = results.of("evidence-curves")
    return Table("evidence-curves", title, rows, columns, is_for_files_only=True)


def correlation(results: Results) -> Table:
    rows = thesis.needed_correlations(results)
    if thesis.is_pdtb_2(results):
        rows = [row | {"thesis_r": thesis.CORRELATIONS[row["split"]]} for row in rows]
    columns = [
        SENSE_AND_SPLIT[1],
        Column("Senses", "{n}"),
        Column("Neurons needed", "{r_needed:+.2f} (p = {p_needed:.2f})"),
        Column("Active neurons", "{r_active:+.2f} (p = {p_active:.2f})"),
        Column("Thesis's r", "{thesis_r:+.2f}"),
    ]
    title = "Pearson correlation of accuracy with the number of neurons, over senses"
    notes = [
        "The thesis counts the active ones. Both are over the senses that have a number needed."
    ]
    return Table("evidence-correlation", title, rows, columns, notes)


def rankings(results: Results) -> Table:
    locations = {row.task: row for row in results.of("evidence-location")}
    rows = [
        row.having(stable=" ".join(map(str, locations[row.task]["stable"])) or "none")
        for row in results.of("evidence-neurons")
    ]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Top ten that two rankings share", "{fewest_shared} to {most_shared}"),
        Column("Near-copies of the top ten", "{n_duplicates}"),
        Column("Accuracy without those and the top ten", percent("accuracy_without")),
        Column("Stable neurons", "{stable}", left=True),
    ]
    notes = [
        "Neurons are ranked by lasso weight, by difference of means and by mutual information.",
        "If accuracy holds up without the lasso's top ten, other neurons have the sense too.",
    ]
    return Table("evidence-neurons", "Which neurons?", rows, columns, notes)


def named_neurons(results: Results) -> Table:
    rows = results.of("evidence-confirmed")
    units = {e.task: e.units_of_confirmation for e in evidence_by_task(results)}
    words = [{"units": units[row.task], "outcome": _outcome(row)} for row in rows]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Neuron", "{neuron}"),
        Column("Subsamples that chose it", percent("frequency", 0)),
        Column("Corrected p", "{p_corrected:.2g}"),
        Column("Compared", "{units}", left=True),
        Column("Confirmed?", "{outcome}", left=True),
    ]
    notes = [
        "These are the stable neurons and the best one. Each p is corrected for all neurons and "
        "tasks.",
    ]
    title = "Does each named neuron go with the label?"
    return Table("evidence-confirmed", title, rows, columns, notes, words=words)


def _outcome(test: Row) -> str:
    if not test["confirmed"] and not test["is_possible"]:
        return "too little data"
    if test.get("follows_counter"):
        return "no: not beyond length and place"
    return "no: follows the document" if test["follows_document"] else ANSWERS[test["confirmed"]]


def overlap(results: Results) -> Table:
    """Pair the senses of one split, and the splits of one sense. `all` holds the others."""
    rows = []
    for first, second in combinations(_ranked_locations(results), 2):
        splits = first["split"], second["split"]
        if splits[0] == splits[1] or (first["sense"] == second["sense"] and "all" not in splits):
            shared = details.overlap(first["active"], second["active"], results.n_neurons)
            names = {"first": " ".join(first.task), "second": " ".join(second.task)}
            rows.append(names | shared._asdict())
    columns = [
        Column("One task", "{first}", left=True),
        Column("Another task", "{second}", left=True),
        Column("Neurons in common", "{shared}"),
        Column("Expected by chance", "{expected:.1f}"),
        Column("p", "{p:.2g}"),
    ]
    title = "Are senses kept apart? Active neurons in common"
    return Table("evidence-overlap", title, rows, columns)


def disentanglement(results: Results) -> Table:
    rows = []
    for split in SPLITS:
        locations = _ranked_locations(results).where(split=split)
        weights = [dict(zip(row["active"], row["weights"], strict=True)) for row in locations]
        scores = details.dci(weights, results.n_neurons)
        if scores:
            gaps = results.of("evidence-neurons", split=split).column("information_gap")
            figures = {"disentanglement": scores[0], "completeness": scores[1], "mig": fmean(gaps)}
            rows.append({"split": split, "n_senses": len(locations)} | figures)
    columns = [
        SENSE_AND_SPLIT[1],
        Column("Senses", "{n_senses}"),
        Column("Disentanglement", "{disentanglement:.2f}"),
        Column("Completeness", "{completeness:.2f}"),
        Column("Mutual information gap", "{mig:.3f}"),
    ]
    return Table("evidence-disentanglement", "Disentanglement scores, from 0 to 1", rows, columns)


def _ranked_locations(results: Results) -> Rows:
    ranked = results.of("evidence-neurons").tasks
    return Rows(row for row in results.of("evidence-location") if row.task in ranked)


def verdicts(results: Results) -> Table:
    columns = [
        *SENSE_AND_SPLIT,
        Column("Verdict", "{verdict}", left=True),
        Column("Kind", "{kind}", left=True),
        Column("Are the best neurons necessary?", "{necessary}", left=True),
        Column("Beats the controls?", "{beats_controls}", left=True),
        Column("Reason", "{reason}", left=True, is_detail=True),
    ]
    return Table("evidence-verdicts", "Verdicts", results.of("evidence-verdicts"), columns)


def transfer(results: Results) -> Table:
    columns = [
        SENSE_AND_SPLIT[0],
        Column("Trained on", "{split}", left=True),
        Column("Tested on", "{tested_on}", left=True),
        with_interval("Accuracy", "accuracy", ".1%"),
        with_interval("AUC", "auc", ".2f"),
    ]
    title, rows = "Does a probe carry over to the other split?", results.of("evidence-transfer")
    return Table("evidence-transfer", title, rows, columns, is_detail=True)
