"""Supervised systems: Tables 1 to 3 of Zhang, Xiong and Su (2016), and the probe beside them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from probe.corpora.labels import PARTS
from probe.heads.head import ClassifiedPair, LabelledPair
from probe.report import commands, methods, style
from probe.report.table import SENSE_AND_SPLIT, Column, Table, percent, with_interval
from probe.report.views import Drawing, View, listed
from probe.results.results import Results
from probe.results.rows import Row, Rows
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


def _tables(kind: str, results: Results) -> list[Table]:
    last = attention(results) if kind == "semder" else complements(results)
    return [sizes(kind, results), scores(kind, results), last]


def sizes(kind: str, results: Results) -> Table:
    columns = [Column(p.capitalize(), f"{{{p}_positive}}/{{{p}_negative}}") for p in PARTS]
    name, title = f"{kind}-table-1", "Table 1: positive/negative examples"
    return Table(name, title, results.of(name), [*SENSE_AND_SPLIT, *columns])


def scores(kind: str, results: Results) -> Table:
    systems, setup = results.of(f"{kind}-table-2"), results.of(f"{kind}-setup")[0]
    most_unequal = max(systems, key=lambda row: row.get("majority", 0))
    measure, reference = _measure_name(most_unequal), systems[0]["system"]
    adds_balanced = most_unequal.get("majority", 0) > 0.5 and measure != "Balanced accuracy"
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
    rows = []
    for system in systems:
        row = dict(system)
        is_whole_pdtb_2 = results.folder.corpus.edition == "PDTB 2" and not results.setting.where
        if is_whole_pdtb_2 and measure == "F1":
            published = PUBLISHED.get(row["sense"], {}) if row["split"] == "implicit" else {}
            row["paper_f1_percent"] = published.get(row["system"])
        if row["system"] == reference:
            row.update(lead=None, lead_low=None, lead_high=None)
        rows.append(row)
    notes = []
    if setup["svm_features"]:
        notes.append(f"SVM features: {', '.join(setup['svm_features'])}.")
    if setup["coverage"]:
        notes.append(
            "The memory has {coverage[words]:.0%} of the words and {coverage[tokens]:.0%} of the "
            "tokens ({sense}).".format_map(setup)
        )
    notes += _leak_notes(kind, results)
    title = "Table 2: results on the test part"
    if _have_intervals(systems):
        title += " (95% intervals over documents; leads are paired)"
    return Table(f"{kind}-table-2", title, rows, columns, notes)


def attention(results: Results) -> Table:
    title = "Table 3: SeMDER's attention on its surest test positives"
    rows, columns = results.of("semder-table-3"), [SENSE_AND_SPLIT[0], *_ATTENTION]
    return Table("semder-table-3", title, rows, columns, quotes_corpus=True, is_shown_empty=True)


def complements(results: Results) -> Table:
    rows = results.of("compare-complement")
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
    rows = [asdict(pair) | {"top_words": " ".join(pair.top_words) or None} for pair in pairs]
    return Table("", title, rows, columns)


def plot_systems(systems: Rows, ax: Axes) -> Axes:
    """Draw each system's test figure for one task, with its interval."""
    first = systems[0]
    colours = [style.BLUE if row["system"] == "probe" else style.VERMILION for row in systems]
    style.intervals(ax, {row["system"]: row.estimate("estimate") for row in systems}, colours)
    floor = first["f1_all_positive"] if first["measure"] == "f1" else 0.5
    ax.axvline(floor, color="black", lw=0.8, linestyle="--", label="answering yes to everything")
    style.label(ax, str(first.task), f"{_measure_name(first)} on test", "System")
    style.legend(ax)
    return ax


def _figures(kind: str, results: Results) -> list[Drawing]:
    systems, caption = results.of(f"{kind}-table-2"), "Each system on the same test examples."
    if _have_intervals(systems):
        caption += " Lines are 95% intervals over documents."
    name = "semder" if kind == "semder" else "comparison"
    return [Drawing(name, caption, systems.by_task(), partial(style.grid, plot_systems, 2))]


def _findings(kind: str, results: Results) -> Iterator[str]:
    for systems in results.of(f"{kind}-table-2").by_task():
        ranked = sorted(systems, key=lambda row: -row["estimate"])
        best, (sense, split) = ranked[0], ranked[0].task
        figures = listed(map("{system} {estimate:.1%}".format_map, ranked))
        said = f"{_measure_name(best)} for {sense} ({split}): {figures}."
        if best["measure"] == "f1":
            said += f" Always saying yes gives {best['f1_all_positive']:.1%}."
        gains = results.of("compare-complement", sense=sense, split=split)
        helped = [row["system"] for row in gains if kind == "compare" and _is_significant(row)]
        yield f"{said} The probe adds to {listed(helped)}." if helped else said
    yield from _leak_notes(kind, results)


def _paragraphs(kind: str, results: Results) -> Iterator[str]:
    systems = results.of(f"{kind}-table-2")
    names = [name.replace("SeMDER", "SeMDER [@zhang2016]") for name in systems.distinct("system")]
    by_task = [
        {
            column: row[f"{part}_positive"] + row[f"{part}_negative"]
            for column, part in zip(("n_train", "n_val", "n_test"), PARTS, strict=True)
        }
        for row in results.of(f"{kind}-table-1")
    ]
    yield (
        f"The systems {listed(names)} had the same examples and parts, and were compared by "
        f"{_measure_name(systems[0])}. {methods.sizes(results, by_task)}"
    )


def _as_json(kind: str, results: Results) -> dict[str, Any]:
    folder, tasks = results.store.path / kind, []
    for setup in results.of(f"{kind}-setup"):
        rows = results.rows.where(**setup.task._asdict())
        paths = {name: str(folder / file) for name, file in setup["models"].items()}
        saved = str(folder / setup["saved"]) if setup["saved"] else ""
        more = {"saved": saved, "models": paths, "attention": rows.of(f"{kind}-table-3")}
        (counts,) = rows.of(f"{kind}-table-1")
        sizes = {part: [counts[f"{part}_positive"], counts[f"{part}_negative"]] for part in PARTS}
        tasks.append(setup.having(**more, sizes=sizes))
    content = {"results": results.of(f"{kind}-table-2"), "tasks": tasks}
    if kind == "compare":
        content["complements"] = results.of("compare-complement")
    return content


def _leak_notes(kind: str, results: Results) -> list[str]:
    setups = results.of(f"{kind}-setup")
    documents = max(row.get("shared_documents", 0) for row in setups)
    texts = max(row.get("shared_texts", 0) for row in setups)
    if not documents and not texts:
        return []
    return [
        f"Up to {documents:.0%} of the test examples share a document with train, and "
        f"{texts:.1%} their text, which flatters every system."
    ]


def _measure_name(system: Row) -> str:
    if system["measure"] == "accuracy" and system.get("majority", 0) > 0.5:
        return "Balanced accuracy"
    return _MEASURES[system["measure"]]


def _have_intervals(systems: Rows) -> bool:
    return systems[0]["estimate_low"] is not None


def _is_significant(gain: Row) -> bool:
    return gain["p_corrected"] is not None and gain["p_corrected"] < ALPHA


SEMDER_VIEW, COMPARISON_VIEW = (
    View(
        kind=kind,
        main_table=f"{kind}-table-2",
        section="supervised",
        heading="Supervised systems",
        tables=partial(_tables, kind),
        figures=partial(_figures, kind),
        findings=partial(_findings, kind),
        commands=repeating,
        as_json=partial(_as_json, kind),
        methods=partial(_paragraphs, kind),
    )
    for kind, repeating in {"semder": commands.semder, "compare": commands.compare}.items()
)
