"""Tables 1 to 3 of Zhang, Xiong and Su (2016), and the comparison with the probe."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from probe.report.table import SENSE_AND_SPLIT, Column, Table, flat, percent, with_interval
from probe.runs.folder import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


# The paper's F1 on PDTB 2, in percent. SeMDER's is for an attention size of 128.
PUBLISHED = {
    "COMPARISON": {"SVM": 33.68, "SCNN": 33.22, "SeMDER": 34.82},
    "CONTINGENCY": {"SVM": 50.82, "SCNN": 52.04, "SeMDER": 53.70},
    "EXPANSION": {"SVM": 62.19, "SCNN": 69.59, "SeMDER": 70.95},
    "TEMPORAL": {"SVM": 24.73, "SCNN": 30.54, "SeMDER": 36.16},
}
_MEASURES = {"f1": "F1", "accuracy": "Accuracy"}
_ATTENTION = (
    Column("Top words", "{top_words}", left=True),
    Column("Example", "[{arg1:.50}] [{arg2:.50}]", left=True),
)


def system_rows(records: Sequence[Record]) -> list[dict[str, Any]]:
    return [
        {"sense": record["sense"], "split": record["split"]}
        | {key: value for key, value in system.items() if not isinstance(value, dict)}
        | flat("estimate", system["estimate"])
        | flat("lead", system["lead"])
        for record in records
        for system in record["systems"]
    ]


def tables(kind: str, records: Sequence[Record], edition: str | None) -> list[Table]:
    if not records:
        return []
    every = [sizes(kind, records), results(kind, records, edition)]
    return [*every, attention(records)] if kind == "semder" else every


def sizes(kind: str, records: Sequence[Record]) -> Table:
    rows = [
        {"sense": record["sense"], "split": record["split"]}
        | {
            f"{part}_{side}": n
            for part, pair in record["sizes"].items()
            for side, n in zip(("positive", "negative"), pair, strict=True)
        }
        for record in records
    ]
    columns = [
        Column(part.capitalize(), f"{{{part}_positive}}/{{{part}_negative}}")
        for part in records[0]["sizes"]
    ]
    return Table(
        f"{kind}-table-1", "Table 1: positive/negative examples", rows, [*SENSE_AND_SPLIT, *columns]
    )


def results(kind: str, records: Sequence[Record], edition: str | None) -> Table:
    rows = system_rows(records)
    measure, reference = _MEASURES[rows[0]["measure"]], rows[0]["system"]
    columns = [
        *SENSE_AND_SPLIT,
        Column("System", "{system}", left=True),
        Column("Precision", percent("precision")),
        Column("Recall", percent("recall")),
        *[Column("F1", percent("f1"))] * (measure != "F1"),
        with_interval(measure, "estimate", ".1%"),
        Column("F1 of always yes", percent("f1_all_positive")),
        with_interval(f"Lead over {reference}", "lead", "+.1%"),
    ]
    if edition == "PDTB 2" and measure == "F1":
        for row in rows:
            is_comparable = row["split"] == "implicit"
            row["paper_f1_percent"] = (
                PUBLISHED.get(row["sense"], {}).get(row["system"]) if is_comparable else None
            )
        columns.append(Column("Paper's F1", "{paper_f1_percent:.2f}%"))
    for row in rows:
        if row["system"] == reference:
            row.update(lead=None, lead_low=None, lead_high=None)
    coverage = records[0]["coverage"]
    notes = [
        f"SVM features: {', '.join(records[0]['svm_features'])}.",
        f"The memory has {coverage['words']:.0%} of the words "
        f"and {coverage['tokens']:.0%} of the tokens ({records[0]['sense']}).",
    ]
    title = "Table 2: results on the test part (95% intervals over documents; leads are paired)"
    return Table(f"{kind}-table-2", title, rows, columns, notes)


def attention(records: Sequence[Record]) -> Table:
    rows = [
        {"sense": record["sense"], "split": record["split"]} | _with_words_joined(example)
        for record in records
        for example in record["attention"]
    ]
    title = "Table 3: SeMDER's attention on its surest test positives"
    return Table(
        "semder-table-3", title, rows, [SENSE_AND_SPLIT[0], *_ATTENTION], quotes_corpus=True
    )


def labelled(sense: str, pairs: Sequence[Record]) -> Table:
    columns = [Column("Probability", "{probability:.3f}"), *_ATTENTION]
    return Table("", f"{sense} against the rest", list(map(_with_words_joined, pairs)), columns)


def _with_words_joined(example: Record) -> dict[str, Any]:
    return {**example, "top_words": " ".join(example["top_words"])}


def plot_systems(record: Record, ax: Axes) -> Axes:
    """Draw each system's test figure with its interval."""
    from probe.report import style

    systems, is_f1 = record["systems"], record["systems"][0]["measure"] == "f1"
    colours = [style.BLUE if s["system"] == "probe" else style.VERMILION for s in systems]
    style.intervals(ax, {s["system"]: s["estimate"] for s in systems}, colours)
    floor = systems[0]["f1_all_positive"] if is_f1 else 0.5
    ax.axvline(floor, color="black", lw=0.8, linestyle="--", label="answering yes to everything")
    measure = f"Test {'F1' if is_f1 else 'accuracy'}, with its 95% interval"
    style.label(ax, f"{record['sense']}, {record['split']}", measure, "System")
    ax.legend(fontsize=7, frameon=False)
    return ax


def figure(records: Sequence[Record], caption: str) -> Figure:
    from probe.report import style

    drawn, axes = style.panels(len(records), 2, f"What does supervision reach?\n{caption}")
    for record, ax in zip(records, axes, strict=True):
        plot_systems(record, ax)
    style.legend_below(drawn, axes[0])
    return drawn
