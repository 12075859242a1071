"""Tables 5.1 to 5.3 of Cianflone (2017), filled with a study's results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace

from probe.analyses.evidence.record import EvidenceResult, needed_correlations
from probe.analyses.probes import published
from probe.analyses.probes.record import ProbeResult, correlations, has_balanced_accuracy
from probe.report.table import (
    SENSE_AND_SPLIT,
    Column,
    Row,
    Table,
    claimed,
    flat,
    percent,
    pick,
    with_interval,
)
from probe.report.view import name_tasks
from probe.results.bundle import Results
from probe.tasks.protocols.author import Author
from probe.tasks.protocols.thesis import Thesis

N_STRONGEST = 5


def tables(results: Results) -> list[Table]:
    probes = results.of(ProbeResult)
    return [
        replace(sizes(probes), is_detail=results.protocol.makes_claims),
        accuracies(results),
        correlation(results),
        strongest(probes),
        weights(probes),
    ]


def row(result: ProbeResult) -> Row:
    """Give a result's figures, without its weights."""
    figures = pick(result, "sense", "split", "accuracy", "accuracy_low", "accuracy_high")
    figures |= pick(result, "val_accuracy", "majority", "C", "note", "n_train", "n_val", "n_test")
    figures |= {"intercept": result.intercept, "n_neurons": result.n_active} | asdict(result.spread)
    figures |= pick(result, "above_chance", "p_corrected") | flat("auc", result.auc)
    if result.leak:
        figures |= flat("balanced_accuracy", result.balanced_accuracy)
        figures |= {"shared_documents": result.leak.documents, "shared_texts": result.leak.texts}
    figures |= dict(zip(("author_1_sigma", "author_2_sigma"), result.author_counts, strict=False))
    if counts := result.n_active_by_fold:
        figures |= {"n_neurons_min": min(counts), "n_neurons_max": max(counts)}
    return claimed(figures, result.makes_claims)


def sizes(results: Sequence[ProbeResult]) -> Table:
    rows = [pick(result, "sense", "split", "n_train", "n_val", "n_test") for result in results]
    columns = [
        Column("Train", "{n_train}"),
        Column("Validation", "{n_val}"),
        Column("Test", "{n_test}"),
    ]
    title = "Table 5.1: examples in each part, positives and negatives together"
    notes = (
        ["Test is over all folds; the others are of one."] if results[0].n_active_by_fold else []
    )
    return Table("table-5.1", title, rows, [*SENSE_AND_SPLIT, *columns], notes)


def accuracies(results: Results) -> Table:
    probes, setting = results.of(ProbeResult), results.setting
    rows, is_unequal = list(map(row, probes)), any(probe.majority > 0.5 for probe in probes)
    is_balanced = (
        is_unequal and has_balanced_accuracy(setting) and bool(probes[0].balanced_accuracy)
    )
    is_by_auc = results.protocol.metric.name == "auc" or bool(setting.test_name)
    is_centred = not isinstance(results.protocol, Author)
    is_as_author = isinstance(results.protocol, Thesis) and bool(probes[0].author_counts)
    is_of_thesis = isinstance(results.protocol, Thesis)
    columns = [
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
        with_interval("AUC", "auc", ".3f")._replace(
            shown=is_unequal or is_by_auc, is_detail=not setting.test_name
        ),
        Column("Corrected p", "{p_corrected:.2g}", is_detail=True),
        Column("Active neurons", "{n_neurons}"),
        Column("Range over folds", "{n_neurons_min} to {n_neurons_max}"),
        Column("C", "{C:.3g}", is_detail=True),
        Column("SD of weights", "{sigma:.2f}", is_detail=not is_of_thesis),
        Column(
            "Past 1 SD",
            "{beyond_1_sigma} ({above_1_sigma})",
            is_detail=not is_of_thesis,
            shown=is_centred,
        ),
        Column(
            "Past 2 SD",
            "{beyond_2_sigma} ({above_2_sigma})",
            is_detail=not is_of_thesis,
            shown=is_centred,
        ),
        Column("Weights over +1 SD", "{author_1_sigma}", shown=is_as_author, is_detail=is_centred),
        Column("Weights over +2 SD", "{author_2_sigma}", shown=is_as_author, is_detail=is_centred),
        Column("Accuracy in the thesis", "{thesis_percent:.2f}%"),
        Column("Neurons in the thesis", "{thesis_neurons}"),
    ]
    past = "Past 1 SD: the weights over a standard deviation from their mean (and those above it)."
    notes = [past] if is_of_thesis and is_centred else []
    if results.study.corpus.edition == "PDTB 2":
        for figures, probe in zip(rows, probes, strict=True):
            theirs = published.PROBES.get(probe.task, (None, None))
            figures["thesis_percent"], figures["thesis_neurons"] = theirs[:2]
        notes.append(published.HOW_TO_MATCH)
    for note in dict.fromkeys(probe.note for probe in probes if probe.note):
        notes.append(f"For {name_tasks([p for p in probes if p.note == note])}: {note}.")
    if any(probe.makes_claims and not probe.above_chance for probe in probes):
        notes.append("Where a probe is not shown to be above chance, its neurons may mean nothing.")
    answers = {True: "yes", False: "not shown", None: None}
    marks = [{"verdict": answers[figures["above_chance"]]} for figures in rows]
    title = "Table 5.2: test accuracy and active neurons"
    return Table("table-5.2", title, rows, columns, notes + leak_notes(probes), words=marks)


def leak_notes(results: Sequence[ProbeResult]) -> list[str]:
    """Say how much of the test part the probes could know from train."""
    leaks, notes = [result.leak for result in results if result.leak], []
    texts = max((leak.texts for leak in leaks), default=0)
    documents = max((leak.documents for leak in leaks), default=0)
    if texts:
        notes.append(f"Up to {texts:.1%} of a task's test examples have their text in train too.")
    if documents > texts:
        notes.append(
            f"Up to {documents:.0%} of the test examples share a document with train, so a probe "
            "can score by knowing the document."
        )
    return notes


def correlation_rows(results: Results) -> list[Row]:
    probes = results.of(ProbeResult)
    makes_claims = all(probe.makes_claims for probe in probes)
    return [claimed(asdict(of_split), makes_claims) for of_split in correlations(probes)]


def correlation(results: Results) -> Table:
    needed = {
        of_split.split: pick(of_split, "r_needed", "p_needed")
        for of_split in needed_correlations(results.of(EvidenceResult))
    }
    rows = [row | needed.get(row["split"], {}) for row in correlation_rows(results)]
    note = "With so few senses, a large r can be chance."
    if not rows:
        note = "It needs three or more senses."
    columns = [
        Column("Split", "{split}", left=True),
        Column("Senses", "{n}"),
        Column("r with accuracy", "{r:.4f}"),
        Column("p", "{p:.2f}"),
        Column("r with training size", "{r_size:.4f}"),
        Column("p", "{p_size:.2f}"),
        Column("r of the neurons needed with accuracy", "{r_needed:.4f}"),
    ]
    if results.study.corpus.edition == "PDTB 2":
        rows = [r | {"thesis_r": published.CORRELATIONS[r["split"]]} for r in rows]
        columns.append(Column("Thesis's r", "{thesis_r:.4f}"))
    title = "Table 5.3: Pearson correlation of the number of active neurons, over senses"
    return Table("table-5.3", title, rows, columns, [note], is_shown_empty=True)


def strongest(results: Sequence[ProbeResult]) -> Table:
    def described(r: ProbeResult, n: int) -> str:
        folds = f", {r.n_folds_chosen[n]}/{len(r.n_active_by_fold)}" if r.n_folds_chosen else ""
        return f"{r.name_of(r.neurons[n])} ({r.weights[n]:+.2f}{folds})"

    rows = [
        pick(r, "sense", "split")
        | {
            "neurons": ", ".join(described(r, n) for n in range(len(r.neurons[:N_STRONGEST])))
            or "none"
        }
        for r in results
    ]
    what = "standardised weight, folds that choose it" if results[0].n_folds_chosen else "weight"
    columns = [*SENSE_AND_SPLIT, Column(f"Neuron ({what})", "{neurons}", left=True)]
    return Table("strongest-neurons", "Strongest neurons", rows, columns)


def weights(results: Sequence[ProbeResult]) -> Table:
    rows = [
        pick(r, "sense", "split")
        | {"neuron": r.name_of(neuron), "weight": r.weights[n], "scale": r.scales[n]}
        | ({"n_folds": r.n_folds_chosen[n]} if r.n_folds_chosen else {})
        for r in results
        for n, neuron in enumerate(r.neurons)
    ]
    columns = [*SENSE_AND_SPLIT, Column("Neuron", "{neuron}"), Column("Weight", "{weight:+.4f}")]
    title = "Weights of the active neurons"
    return Table("weights", title, rows, columns, is_for_files_only=True, is_shown_empty=True)
