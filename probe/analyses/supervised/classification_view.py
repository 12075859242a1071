"""The tables and the figure of `probe classify`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from probe.analyses.supervised.record import Classification
from probe.options.commands import spell
from probe.report import style
from probe.report.methods import sizes
from probe.report.table import MOST_VALUES, Column, Row, Table, flat, percent, pick, with_interval
from probe.report.view import Drawing, View, by_split, listed
from probe.results.bundle import Results
from probe.stats.classes import Errors, Scores
from probe.stats.intervals import LEAST_DOCUMENTS
from probe.stats.testing import ALPHA

_Records = Sequence[Classification]
_SPLIT, _SYSTEM = Column("Split", "{split}", left=True), Column("System", "{system}", left=True)
_LABEL = Column("Class", "{label:.40}", left=True)
_MOST_COUNTED = 7  # classes; with more, a figure has no room for the counts
_MOST_SHOWN = 20  # classes; the confusions of more are left to the files


def system_rows(records: _Records) -> list[Row]:
    return [
        pick(r, "level", "split", "system")
        | _figures(r, r.scores)
        | flat("lead", r.lead)
        | {"majority_accuracy": r.majority.accuracy.value}
        | {"majority_macro_f1": r.majority.macro_f1.value}
        | pick(r, "validation", "n_train", "n_val")
        | {"n_test": len(r.answers), "n_classes": len(r.labels), "n_averaged": r.scores.n_averaged}
        | {f"n_{reason}": n for reason, n in asdict(r.left_out).items()}
        | _against_chance(r)
        for r in records
    ]


def majority_rows(records: _Records) -> list[Row]:
    firsts = (of_split[0] for of_split in by_split(records).values())
    return [
        pick(r, "level", "split") | {"system": "majority"} | _figures(r, r.majority) for r in firsts
    ]


def systems(records: _Records) -> Table:
    is_conll, notes = records[0].level == "conll", []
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
    for split, (first, *_) in by_split(records).items():
        left_out, n_averaged = first.left_out, first.scores.n_averaged
        notes += [
            f"{split}: {first.n_train:,} train, {first.n_val:,} validation and "
            f"{len(first.answers):,} test relations. Macro-F1 is over the {n_averaged} of the "
            f"{len(first.labels)} classes that the test part has.",
            f"Left out: {left_out.no_class:,} with none of the classes, "
            f"{left_out.no_class_in_test:,} of them in test; {left_out.no_part:,} in no part; "
            f"{left_out.repeated:,} that a later part repeats.",
        ]
        if first.leak.documents:
            notes.append(
                f"{first.leak.documents:.0%} of the test relations share a document with train, "
                "so a system can score by knowing the document."
            )
    notes.append("A choice is right if it is any of a relation's senses.")
    notes.append("Chance deals out a system's own choices at random. The p is not corrected.")
    title = "One class for each test relation (95% intervals over documents)"
    return Table("classify", title, majority_rows(records) + system_rows(records), columns, notes)


def classes(records: _Records) -> Table:
    rows = [
        pick(r, "split", "system")
        | {"label": label, "n_gold": scores.n_gold, "n_chosen": scores.n_chosen}
        | {"precision": scores.n_right / scores.n_chosen if scores.n_chosen else None}
        | {"recall": scores.n_right / scores.n_gold if scores.n_gold else None}
        | flat("f1", scores.f1)
        for r in records
        for label, scores in zip(r.labels, r.scores.classes, strict=True)
    ]
    columns = [
        _SPLIT,
        _SYSTEM,
        _LABEL,
        Column("Times gold", "{n_gold}"),
        Column("Times chosen", "{n_chosen}"),
    ]
    columns += [Column("Precision", percent("precision")), Column("Recall", percent("recall"))]
    columns.append(with_interval("F1", "f1", ".1%"))
    return Table("classify-classes", "F1 by class", rows, columns)


def confusion(records: _Records) -> Table:
    rows = [
        pick(r, "split", "system")
        | {"number": number, "label": label}
        | {f"chosen_{n}": count for n, count in enumerate(counts, 1)}
        for r in records
        for number, (label, counts) in enumerate(zip(r.labels, r.scores.confusion, strict=True), 1)
    ]
    n_classes = max(len(record.labels) for record in records)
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


def errors(records: _Records) -> Table:
    rows = [
        pick(r, "split", "system")
        | {"column": column}
        | pick(group, "value", "n_test", "n_documents", "n_wrong")
        | flat("error_rate", group.rate)
        | {
            "majority_error_rate": group.majority_rate,
            "commonest_error": _commonest_error(r, group),
        }
        for r in records
        for column, groups in r.errors.items()
        for group in groups
    ]
    groupings = [groups for r in records for groups in r.errors.values()]
    has_intervals = any(group.n_documents >= LEAST_DOCUMENTS for group in chain(*groupings))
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
    is_long = any(len(groups) > MOST_VALUES for groups in groupings)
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


def tables(results: Results) -> list[Table]:
    builders = classes, confusion, errors, systems, predictions
    return [build(results.of(Classification)) for build in builders]


def predictions(records: _Records) -> Table:
    rows = [
        pick(r, "split", "system")
        | pick(answer, "row", "doc")
        | {"gold": ";".join(r.labels[n] for n in answer.gold), "chosen": r.labels[answer.chosen]}
        | {"right": answer.chosen in answer.gold}
        for r in records
        for answer in r.answers
    ]
    columns = [Column(key.capitalize(), f"{{{key}}}", left=True) for key in rows[0]]
    return Table("classify-predictions", "Every choice", rows, columns, is_for_files_only=True)


def draw_confusions(records: _Records) -> Figure:
    """Shade each gold class's row by its shares, and write the counts where there is room."""
    figure, axes = style.panels(
        len(records), 2, height=max(2.1, 0.7 + 0.13 * len(records[0].labels))
    )
    for record, ax in zip(records, axes, strict=True):
        counts, places = np.array(record.scores.confusion), range(len(record.labels))
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for gold, chosen in np.argwhere(counts * (len(counts) <= _MOST_COUNTED)):
            ink = "white" if shares[gold, chosen] > 0.6 else "black"
            ax.text(
                chosen,
                gold,
                counts[gold, chosen],
                ha="center",
                va="center",
                color=ink,
                size=style.SMALLEST,
            )
        heading = f"{record.system}: macro-F1 {record.scores.macro_f1.value:.1%}"
        style.label(ax, heading, "Chosen", "Gold")
        names = (f"{label.split('.', 1)[-1]:.16} {n}" for n, label in enumerate(record.labels, 1))
        ax.set_xticks(
            places[:: len(places) // 9 + 1], [str(n + 1) for n in places[:: len(places) // 9 + 1]]
        )
        ax.set_yticks(places, map(style.literal, names))
    return figure


def figures(results: Results) -> Iterator[Drawing]:
    for split, records in by_split(results.of(Classification)).items():
        if len(records[0].labels) <= _MOST_SHOWN:
            caption = "Test relations by gold and chosen class. Shades are shares of a gold class."
            yield Drawing(f"confusion-{split}", caption, records, draw_confusions)


def findings(results: Results) -> Iterator[str]:
    for split, records in by_split(results.of(Classification)).items():
        ranked = sorted(records, key=lambda record: -record.scores.macro_f1.value)
        scores = listed(f"{r.system} {r.scores.macro_f1.value:.1%}" for r in ranked)
        yield (
            f"Macro-F1 over {ranked[0].scores.n_averaged} classes ({split}): {scores}. "
            f"Always choosing the commonest gives {ranked[0].majority.macro_f1.value:.1%}."
        )
        if lucky := [r.system for r in ranked if r.chance and r.chance.p >= ALPHA]:
            yield f"Not shown to do better than chance ({split}): {listed(lucky)}."


def paragraphs(results: Results) -> Iterator[str]:
    for split, records in by_split(results.of(Classification)).items():
        first = records[0]
        yield (
            f"For the split {split}, {listed(r.system for r in records)} chose one of "
            f"{len(first.labels)} classes. "
            f"{sizes(results, [(first.n_train, first.n_val, len(first.answers))])} A choice was "
            "right if it was any of the example's labels. Macro-F1 is over "
            f"{first.scores.n_averaged} classes. A share of each class's log frequency, chosen on "
            "validation, was added to its score."
        )


def commands(results: Results) -> Iterator[list[str]]:
    for split, records in by_split(results.of(Classification)).items():
        names = [record.system for record in records]
        if results.setting.state and "lasso" not in names:  # It was interrupted.
            names.append("lasso")
        columns = list(dict.fromkeys(column for record in records for column in record.errors))
        chosen = {"level": records[0].level, "split": split, "systems": names, "by": columns}
        yield spell("classify", results.setting, **chosen, **vars(records[0].resources))


def as_json(results: Results) -> dict[str, Any]:
    records, folder = results.of(Classification), results.store.path / Classification.KIND
    rows = [
        row | {"confusion": r.scores.confusion, "saved": r.saved and str(folder / r.saved)}
        for row, r in zip(system_rows(records), records, strict=True)
    ]
    return {
        "labels": records[0].labels,
        "results": rows,
        "majority": majority_rows(records)[0],
        "classes": classes(records).rows,
        "errors": errors(records).rows,
    }


def _against_chance(record: Classification) -> Row:
    if not (chance := record.chance):
        return {}
    return {"chance_macro_f1": chance.macro_f1, "chance_p": chance.p} | flat(
        "chance_lead", chance.lead
    )


def _commonest_error(record: Classification, group: Errors) -> str | None:
    if not group.commonest:
        return None
    gold, chosen, count = group.commonest
    return f"{record.labels[gold]} taken for {record.labels[chosen]} ({count})"


def _figures(record: Classification, scores: Scores) -> Row:
    row = flat("accuracy", scores.accuracy) | flat("macro_f1", scores.macro_f1)
    return row | flat("conll_f1", scores.conll_f1 if record.level == "conll" else None)


VIEW = View(
    kind=Classification,
    section="classification",
    heading="Classification: one choice among all classes",
    tables=tables,
    figures=figures,
    findings=findings,
    methods=paragraphs,
    commands=commands,
    as_json=as_json,
)
