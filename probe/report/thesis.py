"""Tables 5.1 to 5.3 of Cianflone (2017), filled with a study's results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from probe.lasso.result import ProbeResult, correlations
from probe.report.table import SENSE_AND_SPLIT, Column, Table, percent

# The thesis's Table 5.2, for the Radford model on PDTB 2: accuracy in percent, and neurons.
PUBLISHED = {
    ("COMPARISON", "all"): (62.14, 305),
    ("COMPARISON", "explicit"): (65.99, 71),
    ("COMPARISON", "implicit"): (57.49, 278),
    ("CONTINGENCY", "all"): (63.72, 100),
    ("CONTINGENCY", "explicit"): (66.13, 149),
    ("CONTINGENCY", "implicit"): (67.90, 57),
    ("EXPANSION", "all"): (58.32, 1270),
    ("EXPANSION", "explicit"): (61.63, 241),
    ("EXPANSION", "implicit"): (57.09, 861),
    ("TEMPORAL", "all"): (74.33, 181),
    ("TEMPORAL", "explicit"): (76.90, 157),
    ("TEMPORAL", "implicit"): (63.41, 237),
    ("EntRel", "implicit"): (74.39, 186),
}
_PUBLISHED_R = {"all": -0.6352, "explicit": -0.2586, "implicit": -0.7501}  # its Table 5.3
N_STRONGEST = 5


def summary(result: ProbeResult) -> dict[str, Any]:
    """Give a result's figures, without its weights."""
    figures = {key: value for key, value in asdict(result).items() if not isinstance(value, list)}
    return figures | {"n_neurons": result.n_neurons} | result.spread()


def sizes(results: Sequence[ProbeResult]) -> Table:
    keys = ("sense", "split", "n_train", "n_val", "n_test")
    return Table(
        "table-5.1",
        "Table 5.1: examples in each part, positives and negatives together",
        [{key: getattr(result, key) for key in keys} for result in results],
        [
            *SENSE_AND_SPLIT,
            Column("Train", "{n_train}"),
            Column("Validation", "{n_val}"),
            Column("Test", "{n_test}"),
        ],
    )


def accuracies(results: Sequence[ProbeResult], edition: str | None) -> Table:
    rows = [summary(result) for result in results]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Accuracy", percent("accuracy", 2)),
        Column("95% interval", f"[{percent('accuracy_low')}, {percent('accuracy_high')}]"),
        Column("Neurons", "{n_neurons}"),
        Column("C", "{C:.3g}"),
        Column("Sigma", "{sigma:.2f}"),
        Column(">1 sigma", "{beyond_1_sigma} ({above_1_sigma})"),
        Column(">2 sigma", "{beyond_2_sigma} ({above_2_sigma})"),
    ]
    notes = [
        "C: the inverse of the penalty. Sigma: the standard deviation of the active weights.",
        ">k sigma: how many lie that far from their mean; in brackets, on the upper side only.",
    ]
    if any(result.majority > 0.5 for result in results):
        columns.insert(4, Column("Majority", percent("majority")))
    if edition == "PDTB 2":
        for row in rows:
            figures = PUBLISHED.get((row["sense"], row["split"]), (None, None))
            row["thesis_percent"], row["thesis_neurons"] = figures
        columns.append(Column("Thesis", "{thesis_percent:.2f}%, {thesis_neurons}"))
        notes.append(
            "Thesis: its accuracy and neurons, for the Radford model's final hidden state."
        )
    by_note: dict[str, list[str]] = {}
    for result in results:
        by_note.setdefault(result.note, []).append(f"{result.sense} {result.split}")
    notes += [f"For {', '.join(names)}: {note}." for note, names in by_note.items() if note]
    return Table("table-5.2", "Table 5.2: test accuracy and active neurons", rows, columns, notes)


def correlation(results: Sequence[ProbeResult], edition: str | None) -> Table:
    rows = correlations(results)
    note = "With so few points, read p before r." if rows else "It needs three or more senses."
    columns = [
        Column("Split", "{split}", left=True),
        Column("n", "{n}"),
        Column("r with accuracy", "{r:.4f}"),
        Column("p", "{p:.2f}"),
        Column("r with training size", "{r_size:.4f}"),
        Column("p", "{p_size:.2f}"),
    ]
    if edition == "PDTB 2":
        for row in rows:
            row["thesis_r"] = _PUBLISHED_R[row["split"]]
        columns.append(Column("Thesis's r", "{thesis_r:.4f}"))
    title = "Table 5.3: Pearson correlation of the number of active neurons, over senses"
    return Table("table-5.3", title, rows, columns, [note])


def strongest(results: Sequence[ProbeResult]) -> Table:
    rows = []
    for result in results:
        top = list(zip(result.neurons, result.weights, strict=True))[:N_STRONGEST]
        listed = ", ".join(f"{neuron} ({weight:+.2f})" for neuron, weight in top) or "none"
        rows.append({"sense": result.sense, "split": result.split, "neurons": listed})
    columns = [*SENSE_AND_SPLIT, Column("Neuron (weight)", "{neurons}", left=True)]
    return Table("strongest-neurons", "Strongest neurons", rows, columns)


def weights(results: Sequence[ProbeResult]) -> Table:
    rows = [
        {"sense": r.sense, "split": r.split, "neuron": neuron, "weight": weight, "scale": scale}
        for r in results
        for neuron, weight, scale in zip(r.neurons, r.weights, r.scales, strict=True)
    ]
    columns = [*SENSE_AND_SPLIT, Column("Neuron", "{neuron}"), Column("Weight", "{weight:+.4f}")]
    return Table("weights", "Weights of the active neurons", rows, columns)


def tables(results: Sequence[ProbeResult], edition: str | None) -> list[Table]:
    return [
        sizes(results),
        accuracies(results, edition),
        correlation(results, edition),
        strongest(results),
    ]
