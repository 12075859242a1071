"""The tables of `probe evidence`, one for each of its questions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace

from probe.analyses.evidence import erasing
from probe.analyses.evidence.record import (
    Disentanglement,
    EvidenceResult,
    Overlap,
    Transfer,
    disentanglement,
    needed_correlations,
    overlaps,
)
from probe.analyses.probes import published
from probe.report.table import (
    MOST_VALUES,
    SENSE_AND_SPLIT,
    Column,
    Row,
    Table,
    flat,
    measured,
    percent,
    pick,
    with_interval,
)
from probe.results.bundle import Results
from probe.stats.confirmation import Confirmation, NeuronTest
from probe.stats.sparsity import KEPT_SHARE
from probe.stats.testing import LEAST_GAIN
from probe.stats.verdict import as_number, as_range

_ANSWERS = {True: "yes", False: "no", None: "not tested"}
_Assessed = Sequence[EvidenceResult]
_ALWAYS_PRINTED = "evidence-columns", "evidence-correlation"


def tables(results: Results) -> list[Table]:
    assessed, n_neurons = results.of(EvidenceResult), results.n_neurons
    every = [
        presence(assessed),
        controls(assessed, results.protocol.metric.name == "auc"),
        erasing.table(assessed),
        columns_alone(assessed),
        breakdown(assessed),
        sparsity(assessed),
        curves(assessed),
        correlation(results),
        location(assessed),
        named_neurons(assessed),
        shared_neurons(overlaps(assessed, n_neurons)),
        transfer(results.of(Transfer)),
        separation(disentanglement(assessed, n_neurons)),
        verdicts(assessed),
        archive(assessed),
    ]
    return [replace(table, is_detail=table.name not in _ALWAYS_PRINTED) for table in every]


def presence(results: _Assessed) -> Table:
    plain = "p", "p_corrected", "C", "n_train", "n_test", "n_test_documents"
    rows = [
        pick(r, "sense", "split")
        | flat("accuracy", detection.accuracy)
        | flat("auc", detection.auc)
        | pick(detection, *plain)
        | _compression(r)
        | flat("auc_within_documents", detection.auc_within_documents)
        | measured(detection, "majority", "shared_documents", "n_repeated", "n_tasks")
        for r in results
        if (detection := r.presence)
    ]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Test examples", "{n_test}"),
        Column(
            "Share of the larger class",
            percent("majority"),
            is_detail=True,
            shown=any(r.get("majority", 0) > 0.5 for r in rows),
        ),
        with_interval("Balanced accuracy", "accuracy", ".1%"),
        with_interval("AUC", "auc", ".3f"),
        with_interval("AUC within documents", "auc_within_documents", ".3f", is_detail=True),
        Column("Corrected p", "{p_corrected:.2g}"),
        Column("Compression of the labels", "{compression:.2f}", is_detail=True),
    ]
    notes = ["Within documents, neither the genre nor the topic can help."]
    if n_repeated := max((row.get("n_repeated", 0) for row in rows), default=0):
        notes.append(
            f"Up to {n_repeated:,} examples repeat a text. A copy is left out if its original lies "
            "in another part or fold."
        )
    units = "rows" if any(result.lacks_documents for result in results) else "documents"
    title = f"Is it there? (95% intervals over {units})"
    return Table("evidence-presence", title, rows, columns, notes)


def _compression(result: EvidenceResult) -> Row:
    if not result.compression:
        return {}
    return {"compression": result.compression.ratio, "code_bits": result.compression.bits}


def controls(results: _Assessed, is_by_auc: bool) -> Table:
    rows = [
        pick(result, "sense", "split")
        | {"control": name}
        | flat("accuracy", control.accuracy)
        | flat("lead", control.lead)
        | flat("auc", control.auc)
        | flat("auc_lead", control.auc_lead)
        | measured(control, "p", "p_corrected")
        for result in results
        for name, control in result.controls.items()
    ]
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
    if any(row["control"] == "conditional" for row in rows):
        notes.append("conditional: the whole surface. The lead is what the states add to it.")
        notes.append(f"Under {LEAST_GAIN} in AUC, that does not count as beyond the surface.")
    return Table("evidence-controls", "Did the language model learn it?", rows, columns, notes)


def columns_alone(results: _Assessed) -> Table:
    rows = [
        pick(result, "sense", "split")
        | {"column": name}
        | flat("auc_alone", column.auc_alone)
        | flat("auc_within", column.auc_within)
        for result in results
        for name, column in result.breakdowns.items()
    ]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Column", "{column}", left=True),
        with_interval("AUC of the column alone", "auc_alone", ".3f"),
        with_interval("The probe's AUC within its values", "auc_within", ".3f"),
    ]
    title = "Does a column of the corpus explain it?"
    return Table("evidence-columns", title, rows, columns, ["evidence-breakdown has each value."])


def breakdown(results: _Assessed) -> Table:
    rows = [
        pick(result, "sense", "split")
        | {"column": name}
        | pick(group, "value", "n_test", "n_positive")
        | flat("accuracy", group.accuracy)
        | flat("auc", group.auc)
        for result in results
        for name, column in result.breakdowns.items()
        for group in column.groups
    ]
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
    is_long = any(
        len(column.groups) > MOST_VALUES for r in results for column in r.breakdowns.values()
    )
    return Table(
        "evidence-breakdown", title, rows, columns, quotes_corpus=True, is_for_files_only=is_long
    )


def count_columns(result: EvidenceResult) -> Row:
    """Give the same keys for every task. They are empty unless its label is there."""
    row: Row = {}
    for name in ("neurons_needed", "directions_needed"):
        row |= dict.fromkeys((name, f"{name}_low", f"{name}_high"))
        row |= flat(name, getattr(result, name))
    return row | {"beats_directions": result.beats_directions}


def sparsity(results: _Assessed) -> Table:
    rows, words = [], []
    for r in results:
        if not r.presence or not r.best:
            continue
        row = pick(r, "sense", "split") | count_columns(r)
        if r.sparsity:
            row |= flat("lead", r.sparsity.lead) | measured(r.sparsity, "p_corrected")
        row |= {"best_neuron": r.name_of(r.best.neuron), "best_accuracy": r.best.accuracy}
        if counts := r.presence.n_active:
            row |= {"fewest_active": min(counts), "most_active": max(counts)}
        rows.append(row)
        needed = {"neurons": r.neurons_needed, "directions": r.directions_needed}
        words.append({k: n and f"{as_number(n.value)} ({as_range(n)})" for k, n in needed.items()})
    columns = [
        *SENSE_AND_SPLIT,
        Column("Neurons needed", "{neurons}"),
        Column("Arbitrary directions needed", "{directions}"),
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
    return Table("evidence-sparsity", "In how few neurons?", rows, columns, notes, words=words)


def curves(results: _Assessed) -> Table:
    rows = [
        pick(result, "sense", "split")
        | {"size": size, "measure": lines.measure}
        | flat("neurons", neurons)
        | flat("directions", directions)
        for result in results
        if (lines := result.sparsity)
        for size, neurons, directions in zip(
            lines.sizes, lines.neurons, lines.directions, strict=True
        )
    ]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Number", "{size}"),
        with_interval("Neurons", "neurons", ".3f"),
        with_interval("Arbitrary directions", "directions", ".3f"),
    ]
    title = "A probe on so many neurons, and on as many directions"
    return Table("evidence-curves", title, rows, columns, is_for_files_only=True)


def correlation(results: Results) -> Table:
    rows = list(map(asdict, needed_correlations(results.of(EvidenceResult))))
    if results.study.corpus.edition == "PDTB 2":
        rows = [row | {"thesis_r": published.CORRELATIONS[row["split"]]} for row in rows]
    columns = [
        SENSE_AND_SPLIT[1],
        Column("Senses", "{n}"),
        Column("Neurons needed", "{r_needed:+.2f} (p = {p_needed:.2f})"),
        Column("Active neurons, as in the thesis", "{r_active:+.2f} (p = {p_active:.2f})"),
        Column("Thesis's r", "{thesis_r:+.2f}"),
    ]
    title = "Pearson correlation of accuracy with the number of neurons, over senses"
    return Table("evidence-correlation", title, rows, columns)


def location(results: _Assessed) -> Table:
    rows = [
        pick(result, "sense", "split")
        | {
            "stable": _spaced(result, result.location.stable),
            "ranking_overlap": ", ".join(map(str, rankings.overlap.values())),
            "n_duplicates": len(rankings.removed) - len(rankings.tops["lasso"]),
            "accuracy_without": rankings.accuracy_without,
        }
        | {
            f"top_by_{how.replace(' ', '_')}": _spaced(result, top)
            for how, top in rankings.tops.items()
        }
        for result in results
        if (rankings := result.rankings) and result.location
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
    shared = [result.rankings.overlap.values() for result in results if result.rankings]
    words = [{"fewest_shared": min(sizes), "most_shared": max(sizes)} for sizes in shared]
    return Table("evidence-neurons", "Which neurons?", rows, columns, notes, words=words)


def named_neurons(results: _Assessed) -> Table:
    rows = [
        pick(result, "sense", "split")
        | asdict(test)
        | {"neuron": result.name_of(test.neuron)}
        | {"confirmed": test.is_confirmed, "within_documents": confirmation.is_within_documents}
        for result in results
        if (confirmation := result.confirmation)
        for test in confirmation.tests
    ]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Neuron", "{neuron}"),
        Column("Subsamples that chose it", percent("frequency", 0)),
        Column("Corrected p", "{p_corrected:.2g}"),
        Column("Compared", "{units}", left=True),
        Column("Confirmed?", "{outcome}", left=True),
    ]
    words = [
        {"units": result.units_of_confirmation, "outcome": _outcome(test, confirmation)}
        for result in results
        if (confirmation := result.confirmation)
        for test in confirmation.tests
    ]
    notes = [
        "These are the stable neurons and the best one. Each p is corrected for all neurons and "
        "tasks.",
    ]
    title = "Does each named neuron go with the label?"
    return Table("evidence-confirmed", title, rows, columns, notes, words=words)


def _outcome(test: NeuronTest, confirmation: Confirmation) -> str:
    if not test.is_confirmed and not confirmation.is_possible:
        return "too little data"
    if test.follows_counter:
        return "no: not beyond length and place"
    return "no: follows the document" if test.follows_document else _ANSWERS[test.is_confirmed]


def shared_neurons(pairs: Sequence[Overlap]) -> Table:
    columns = [
        Column("One task", "{first}", left=True),
        Column("Another task", "{second}", left=True),
        Column("Neurons in common", "{shared}"),
        Column("Expected by chance", "{expected:.1f}"),
        Column("p", "{p:.2g}"),
    ]
    title = "Are senses kept apart? Active neurons in common"
    return Table("evidence-overlap", title, list(map(asdict, pairs)), columns)


def transfer(transfers: Sequence[Transfer]) -> Table:
    rows = [
        pick(t, "sense", "split", "tested_on") | flat("accuracy", t.accuracy) | flat("auc", t.auc)
        for t in transfers
    ]
    columns = [
        SENSE_AND_SPLIT[0],
        Column("Trained on", "{split}", left=True),
        Column("Tested on", "{tested_on}", left=True),
        with_interval("Accuracy", "accuracy", ".1%"),
        with_interval("AUC", "auc", ".2f"),
    ]
    return Table("evidence-transfer", "Does a probe carry over to the other split?", rows, columns)


def separation(by_split: Sequence[Disentanglement]) -> Table:
    columns = [
        SENSE_AND_SPLIT[1],
        Column("Senses", "{n_senses}"),
        Column("Disentanglement", "{disentanglement:.2f}"),
        Column("Completeness", "{completeness:.2f}"),
        Column("Mutual information gap", "{mig:.3f}"),
    ]
    rows = list(map(asdict, by_split))
    return Table("evidence-disentanglement", "Disentanglement scores, from 0 to 1", rows, columns)


def verdicts(results: _Assessed) -> Table:
    columns = [
        *SENSE_AND_SPLIT,
        Column("Verdict", "{verdict}", left=True),
        Column("Kind", "{kind}", left=True),
        Column("Are the best neurons necessary?", "{necessary}", left=True),
        Column("Beats the controls?", "{beats_controls}", left=True),
        Column("Reason", "{reason}", left=True, is_detail=True),
    ]
    return Table("evidence-verdicts", "Verdicts", list(map(_verdict, results)), columns)


def _verdict(result: EvidenceResult) -> Row:
    row = pick(result, "sense", "split", "verdict")
    row |= {"beats_controls": _ANSWERS[result.beats_controls], "reason": result.reason}
    if not result.presence:
        return row
    necessary = {True: "yes", False: "no", None: "cannot tell"}[result.necessary]
    return (
        row
        | {"kind": result.kind, "necessary": necessary if result.accuracy_without_few else None}
        | flat("accuracy", result.presence.accuracy)
        | pick(result.presence, "p_corrected")
        | count_columns(result)
        | flat("accuracy_without_few", result.accuracy_without_few)
    )


def archive(results: _Assessed) -> Table:
    rows = [
        pick(result, "sense", "split") | {"figure": figure, "value": value}
        for result in results
        for figure, value in result.archive.items()
    ]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Figure", "{figure}", left=True),
        Column("Value", "{value}"),
    ]
    title = "What an earlier release measured, and this one does not"
    return Table("evidence-archive", title, rows, columns, is_for_files_only=True)


def _spaced(result: EvidenceResult, neurons: Sequence[int]) -> str:
    return " ".join(str(result.name_of(neuron)) for neuron in neurons) or "none"
