"""The tables and the figure of `probe classify`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from probe.report import commands, style
from probe.report.methods import sizes
from probe.report.table import MOST_VALUES, Column, Table, percent, with_interval
from probe.report.views import Drawing, View, listed
from probe.results.results import Results
from probe.results.rows import Row, Rows
from probe.stats.intervals import LEAST_DOCUMENTS
from probe.stats.testing import ALPHA

_SPLIT, _SYSTEM = Column("Split", "{split}", left=True), Column("System", "{system}", left=True)
_LABEL = Column("Class", "{label:.40}", left=True)
_MOST_COUNTED = 7  # classes; with more, a figure has no room for the counts
_MOST_SHOWN = 20  # classes; the confusions of more are left to the files


def rows_of(results: Results, table: str) -> Rows:
    """Give the lasso's first. A choice among all classes is of no one sense."""
    in_order = sorted(results.of(table), key=lambda r: (r["system"] != "lasso", r["system"]))
    return Rows(Row(table, {k: v for k, v in row.items() if k != "sense"}) for row in in_order)


def tables(results: Results) -> list[Table]:
    return [build(results) for build in (classes, confusion, errors, systems, predictions)]


def systems(results: Results) -> Table:
    rows, notes = rows_of(results, "classify"), []
    is_conll = rows[0]["level"] == "conll"
    columns = [
        _SPLIT,
        _SYSTEM,
        with_interval("CoNLL's F1", "conll_f1", ".1%"),
        with_interval("Accuracy", "accuracy", ".1%"),
        with_interval("Macro-F1", "macro_f1", ".1%"),
        Column("Macro-F1 by chance", percent("chance_macro_f1"), is_detail=True),
        with_interval("Lead over chance", "chance_lead", "+.1%"),
        Column("p", "{chance_p:.2g}"),
        Column(
            f"{'Accuracy' if is_conll else 'Macro-F1'} on validation",
            percent("validation"),
            is_detail=True,
        ),
    ]
    for first, *_ in rows.grouped("split"):
        notes += [
            "{split}: {n_train:,} train, {n_val:,} validation and {n_test:,} test relations. "
            "Macro-F1 is over the {n_averaged} of the {n_classes} classes that the test part "
            "has.".format_map(first),
            "Left out: {n_no_class:,} with none of the classes, {n_no_class_in_test:,} of them in "
            "test; {n_no_part:,} in no part; {n_repeated:,} that a later part "
            "repeats.".format_map(first),
        ]
        shared = results.of("classify-setup", split=first["split"])[0]["shared_documents"]
        if shared:
            notes.append(
                f"{shared:.0%} of the test relations share a document with train, so a system can "
                "score by knowing the document."
            )
    notes.append("A choice is right if it is any of a relation's senses.")
    notes.append("Chance deals out a system's own choices at random. The p is not corrected.")
    title = "One class for each test relation (95% intervals over documents)"
    return Table("classify", title, [*_majority(results), *rows], columns, notes)


def classes(results: Results) -> Table:
    columns = [
        *(_SPLIT, _SYSTEM, _LABEL),
        Column("Times gold", "{n_gold}"),
        Column("Times chosen", "{n_chosen}"),
        Column("Precision", percent("precision")),
        Column("Recall", percent("recall")),
        with_interval("F1", "f1", ".1%"),
    ]
    return Table("classify-classes", "F1 by class", rows_of(results, "classify-classes"), columns)


def confusion(results: Results) -> Table:
    rows = rows_of(results, "classify-confusion")
    n_classes = max(rows.column("number"))
    columns = [_SPLIT, _SYSTEM, Column("Gold class", "{number:>2} {label:.40}", left=True)]
    columns += [Column(str(n), f"{{chosen_{n}}}") for n in range(1, n_classes + 1)]
    title = "Confusions: how often each gold class gets each choice, by its number"
    return Table(
        "classify-confusion",
        title,
        rows,
        columns,
        is_for_files_only=n_classes > _MOST_SHOWN,
        is_detail=True,
    )


def errors(results: Results) -> Table:
    rows = rows_of(results, "classify-errors")
    has_intervals = any(row["n_documents"] >= LEAST_DOCUMENTS for row in rows)
    columns = [
        _SPLIT,
        _SYSTEM,
        Column("Column", "{column}", left=True),
        Column("Value", "{value:.40}", left=True),
        Column("Test relations", "{n_test}"),
        Column("Documents", "{n_documents}"),
        Column("Errors", "{n_wrong}"),
        Column("Error rate", percent("error_rate", 0)),
        Column(
            "95% interval", "[{error_rate_low:.0%}, {error_rate_high:.0%}]", shown=has_intervals
        ),
        Column("Error rate of the majority class", percent("majority_error_rate", 0)),
        Column("Commonest error", "{commonest_error}", left=True),
    ]
    notes = [f"An interval needs {LEAST_DOCUMENTS} documents. Fewer rule out no error rate."]
    is_long = any(len(values) > MOST_VALUES for values in rows.grouped("split", "system", "column"))
    title = "Errors for each value of a column"
    return Table(
        "classify-errors",
        title,
        rows,
        columns,
        notes,
        quotes_corpus=True,
        is_for_files_only=is_long,
    )


def predictions(results: Results) -> Table:
    rows = rows_of(results, "classify-predictions")
    columns = [Column(key.capitalize(), f"{{{key}}}", left=True) for key in rows[0]]
    return Table("classify-predictions", "Every choice", rows, columns, is_for_files_only=True)


def draw_confusions(by_system: Sequence[Rows]) -> Figure:
    """Shade each gold class's row by its shares, and write the counts where there is room."""
    labels = by_system[0].of("classify-confusion").column("label")
    places = range(len(labels))
    names = [f"{label.split('.', 1)[-1]:.16} {n}" for n, label in enumerate(labels, 1)]
    numbered = places[:: len(places) // 9 + 1]
    figure, axes = style.panels(len(by_system), 2, height=max(2.1, 0.7 + 0.13 * len(labels)))
    for rows, ax in zip(by_system, axes, strict=True):
        counts = np.array(_confusion_matrix(rows))
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (gold, chosen), count in np.ndenumerate(counts):
            if count and len(labels) <= _MOST_COUNTED:
                ink = "white" if shares[gold, chosen] > 0.6 else "black"
                ax.text(chosen, gold, count, ha="center", va="center", c=ink, size=style.SMALLEST)
        heading = "{system}: macro-F1 {macro_f1:.1%}".format_map(rows.of("classify")[0])
        style.label(ax, heading, "Chosen", "Gold")
        ax.set_xticks(numbered, [str(place + 1) for place in numbered])
        ax.set_yticks(places, map(style.literal, names))
    return figure


def _figures(results: Results) -> Iterator[Drawing]:
    caption = "Test relations by gold and chosen class. Shades are shares of a gold class."
    drawn = Rows([*rows_of(results, "classify"), *rows_of(results, "classify-confusion")])
    for rows in drawn.grouped("split"):
        if rows[0]["n_classes"] <= _MOST_SHOWN:
            name = f"confusion-{rows[0]['split']}"
            yield Drawing(name, caption, rows.grouped("system"), draw_confusions)


def _findings(results: Results) -> Iterator[str]:
    for rows in rows_of(results, "classify").grouped("split"):
        ranked, split = sorted(rows, key=lambda row: -row["macro_f1"]), rows[0]["split"]
        scores = listed(map("{system} {macro_f1:.1%}".format_map, ranked))
        yield (
            f"Macro-F1 over {rows[0]['n_averaged']} classes ({split}): {scores}. "
            f"Always choosing the commonest gives {rows[0]['majority_macro_f1']:.1%}."
        )
        lucky = [row["system"] for row in ranked if row.get("chance_p", 0) >= ALPHA]
        if lucky:
            yield f"Not shown to do better than chance ({split}): {listed(lucky)}."


def _paragraphs(results: Results) -> Iterator[str]:
    for rows in rows_of(results, "classify").grouped("split"):
        first = rows[0]
        yield (
            f"For the split {first['split']}, {listed(rows.column('system'))} chose one of "
            f"{first['n_classes']} classes. {sizes(results, [first])} A choice was right if it "
            f"was any of the example's labels. Macro-F1 is over {first['n_averaged']} classes. "
            "A share of each class's log frequency, chosen on validation, was added to its score."
        )


def system_rows(results: Results) -> list[Row]:
    """Give each system's row, with the path of its saved model."""
    rows, setups = rows_of(results, "classify"), rows_of(results, "classify-setup")
    folder = results.store.path / "classify"
    return [
        row.having(saved=str(folder / setup["saved"]) if setup["saved"] else "")
        for row, setup in zip(rows, setups, strict=True)
    ]


def _as_json(results: Results) -> dict[str, Any]:
    return {
        "labels": results.of("classify-setup")[0]["labels"],
        "results": [
            row.having(confusion=_confusion_matrix(results.rows.where(system=row["system"])))
            for row in system_rows(results)
        ],
        "majority": _majority(results)[0],
        "classes": rows_of(results, "classify-classes"),
        "errors": rows_of(results, "classify-errors"),
    }


def _majority(results: Results) -> list[Row]:
    """Every system of a split is stored with the same one."""
    return [rows[0] for rows in rows_of(results, "classify-majority").grouped("split")]


def _confusion_matrix(of_system: Rows) -> list[list[int]]:
    rows = of_system.of("classify-confusion")
    return [[row[f"chosen_{n}"] for n in rows.column("number")] for row in rows]


VIEW = View(
    kind="classify",
    main_table="classify",
    section="classification",
    heading="Classification: one choice among all classes",
    tables=tables,
    figures=_figures,
    findings=_findings,
    methods=_paragraphs,
    commands=commands.classify,
    as_json=_as_json,
)
