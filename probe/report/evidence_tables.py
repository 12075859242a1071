"""The tables of `probe evidence`, one for each of its questions."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from probe.corpora.tasks import SPLITS
from probe.evidence import separation
from probe.evidence.sparsity import EQUAL_TRAIN_SIZES
from probe.report.table import SENSE_AND_SPLIT, Column, Table, flat, percent, with_interval
from probe.runs.folder import Record

_FLAGS = {True: "yes", False: "no", None: "not tested"}


def tables(results: Sequence[Record], transfers: Sequence[Record], n_neurons: int) -> list[Table]:
    """Build every table that has rows, the verdicts last."""
    fitted = [result for result in results if result["presence"]]
    every = [
        presence(fitted),
        controls(fitted),
        sparsity(fitted),
        location(fitted),
        overlaps(fitted, n_neurons),
        transfer(transfers),
        disentanglement(fitted, n_neurons),
        verdicts(results),
    ]
    return [table for table in every if table.rows]


def presence(results: Sequence[Record]) -> Table:
    def row(figures: Record) -> dict[str, Any]:
        draws = figures["accuracy_by_draw"]
        plain = {k: v for k, v in figures.items() if not isinstance(v, dict | list)}
        spread = {"draws_mean": fmean(draws), "draws_sd": stdev(draws)}
        return flat("accuracy", figures["accuracy"]) | flat("auc", figures["auc"]) | spread | plain

    columns = [
        *SENSE_AND_SPLIT,
        Column("Test", "{n_test}"),
        with_interval("Accuracy", "accuracy", ".1%"),
        with_interval("AUC", "auc", ".2f"),
        Column("Over draws", f"{percent('draws_mean')} sd {percent('draws_sd')}"),
        Column("Corrected p", "{p_corrected:.2g}"),
        Column("Compression", "{compression:.2f}"),
    ]
    rows = [_task(result) | row(result["presence"]) for result in results]
    title = "Is it there? (95% intervals over documents)"
    notes = [
        "Over draws: of five draws of the parts, as the verdict takes it. The rest is of the first."
    ]
    return Table("evidence-presence", title, rows, columns, notes)


def controls(results: Sequence[Record]) -> Table:
    rows = [
        _task(result)
        | {"control": name, "compression": control["compression"]}
        | flat("accuracy", control["accuracy"])
        | flat("lead", control["lead"])
        for result in results
        for name, control in result["controls"].items()
    ]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Control", "{control}", left=True),
        Column("Accuracy", percent("accuracy")),
        with_interval("The model's lead", "lead", "+.1%"),
        Column("Compression", "{compression:.2f}"),
    ]
    return Table("evidence-controls", "Did the language model learn it?", rows, columns)


def sparsity(results: Sequence[Record]) -> Table:
    def row(figures: Record) -> dict[str, Any]:
        found = {key: figures[key] for key in ("least_k", "few_accuracy", "few_rotated_accuracy")}
        found |= {
            "best_neuron": figures["best"]["neuron"],
            "best_accuracy": figures["best"]["accuracy"],
        }
        for size, counts in figures["counts_by_size"].items():
            found |= {f"neurons_{size}": fmean(counts), f"neurons_{size}_sd": stdev(counts)}
        return found

    columns = [
        *SENSE_AND_SPLIT,
        Column("Best neuron", f"{{best_neuron}}: {percent('best_accuracy')}"),
        Column("Least k", "{least_k}"),
        Column("A few", percent("few_accuracy")),
        Column("Rotated", percent("few_rotated_accuracy")),
        *(
            Column(f"At {n}", f"{{neurons_{n}:.0f}} sd {{neurons_{n}_sd:.0f}}")
            for n in EQUAL_TRAIN_SIZES
        ),
    ]
    notes = [
        "Least k keeps 90% of the accuracy above chance. A few: up to 8 neurons, over all draws.",
        "At n: active neurons with n training examples.",
    ]
    rows = [_task(result) | row(result["sparsity"]) for result in results]
    return Table("evidence-sparsity", "In how few neurons?", rows, columns, notes)


def location(results: Sequence[Record]) -> Table:
    def row(figures: Record) -> dict[str, Any]:
        return {
            "stable": _listed(figures["stable"]),
            "ranking_overlap": ", ".join(map(str, figures["ranking_overlap"].values())),
            "n_duplicates": len(figures["removed"]) - len(figures["rankings"]["lasso"]),
            "accuracy_without": figures["accuracy_without"],
            **{f"top_by_{m.replace(' ', '_')}": _listed(n) for m, n in figures["rankings"].items()},
        }

    columns = [
        *SENSE_AND_SPLIT,
        Column("Agreement", "{ranking_overlap}"),
        Column("Duplicates", "{n_duplicates}"),
        Column("Without the top", percent("accuracy_without")),
        Column("Stable neurons", "{stable}", left=True),
    ]
    notes = [
        "Agreement: of the top ten, how many are shared by lasso and mean difference, by lasso and",
        "mutual information, and by the last two. Without the top: the accuracy of a probe that",
        "lacks those ten and their duplicates. If it holds up, other neurons have the sense too.",
    ]
    rows = [_task(result) | row(result["location"]) for result in results]
    return Table("evidence-neurons", "Which neurons?", rows, columns, notes)


def overlaps(results: Sequence[Record], n_neurons: int) -> Table:
    """Pair the senses of one split, and the splits of one sense. `all` holds the others."""
    rows = [
        {"first": f"{a['sense']} {a['split']}", "second": f"{b['sense']} {b['split']}"}
        | separation.overlap(a["location"]["active"], b["location"]["active"], n_neurons)
        for a, b in itertools.combinations(results, 2)
        if a["split"] == b["split"]
        or (a["sense"] == b["sense"] and "all" not in (a["split"], b["split"]))
    ]
    columns = [
        Column("First", "{first}", left=True),
        Column("Second", "{second}", left=True),
        Column("Shared", "{shared}"),
        Column("By chance", "{expected:.1f}"),
        Column("p", "{p:.2g}"),
    ]
    return Table(
        "evidence-overlap", "Are senses kept apart? Active neurons in common", rows, columns
    )


def transfer(transfers: Sequence[Record]) -> Table:
    rows = [
        _task(t)
        | {"tested_on": t["tested_on"]}
        | flat("accuracy", t["accuracy"])
        | flat("auc", t["auc"])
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


def disentanglement(results: Sequence[Record], n_neurons: int) -> Table:
    rows = []
    for split in SPLITS:
        found = [result["location"] for result in results if result["split"] == split]
        weights = [dict(zip(f["active"], f["weights"], strict=True)) for f in found]
        if scores := separation.dci(weights, n_neurons):
            gap = fmean(f["information_gap"] for f in found)
            figures = {"disentanglement": scores[0], "completeness": scores[1], "mig": gap}
            rows.append({"split": split, "n_senses": len(found)} | figures)
    columns = [
        SENSE_AND_SPLIT[1],
        Column("Senses", "{n_senses}"),
        Column("Disentanglement", "{disentanglement:.2f}"),
        Column("Completeness", "{completeness:.2f}"),
        Column("Mutual information gap", "{mig:.3f}"),
    ]
    return Table("evidence-disentanglement", "Disentanglement scores, from 0 to 1", rows, columns)


def verdicts(results: Sequence[Record]) -> Table:
    rows = [
        _task(r)
        | {
            "verdict": r["verdict"],
            "beats_controls": _FLAGS[r["beats_controls"]],
            "reason": r["reason"],
        }
        for r in results
    ]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Verdict", "{verdict}", left=True),
        Column("Beats controls", "{beats_controls}", left=True),
        Column("Reason", "{reason}", left=True),
    ]
    return Table("evidence-verdicts", "Verdicts", rows, columns)


def _task(result: Record) -> dict[str, Any]:
    return {"sense": result["sense"], "split": result["split"]}


def _listed(neurons: Sequence[int]) -> str:
    return " ".join(map(str, neurons)) or "none"
