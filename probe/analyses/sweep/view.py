"""A sweep as a reader sees it: its tables, and what they say."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from probe.analyses.evidence.answer import how_few
from probe.analyses.evidence.controls import CONTROLS
from probe.analyses.sweep import plots
from probe.report import commands
from probe.report.methods import SPANS, between
from probe.report.table import SENSE_AND_SPLIT, Column, Table, with_interval
from probe.report.views import View, listed, name_tasks
from probe.results.results import Results
from probe.results.rows import Cells, Row, Rows
from probe.stats.testing import ALPHA, LEAST_GAIN

_MOST_SHOWN = 40  # cells; more are left to the figure and the files
_MODEL = Column("Model", "{model}", left=True)
_LAYER = Column("Layer", "{layer}")
_EXAMPLES = Column("Examples", "{n_examples}", is_detail=True)
_NEURONS = Column(
    "Active neurons (range over folds)",
    "{n_neurons} ({n_neurons_min} to {n_neurons_max})",
    is_detail=True,
)
_HOW = {"ngrams": "with ", "conditional": "added to ", "model": "with ", "span": "with its "}


def findings(results: Results) -> Iterator[str]:
    grid, leads = _grid(results), results.of("sweep-comparisons")
    claims = {"ngrams": "beat character n-grams"}
    for lead in leads.where(question="conditional"):
        claims["conditional"] = f"add to {lead['against']}"
    for of_model in leads.grouped("model", "span"):
        model, span = of_model[0]["model"], of_model[0]["span"]
        who = model if span == "text" else f"{model}, on the {span},"
        for question, claim in claims.items():
            by_task = of_model.where(question=question).by_task()
            won = [by_seed[0].task for by_seed in by_task if all(map(_is_clear, by_seed))]
            if won:
                yield f"{who} is shown to {claim} for {name_tasks(won)}."
            else:
                yield f"{who} is not shown to {claim} for any task."
    if len(_cells_of_one_task(results)) > len(grid["models"]) * len(grid["spans"]):
        for choices in results.of("sweep-choices").grouped("split"):
            places = listed(dict.fromkeys(f"{_spelled(row)} for {row['model']}" for row in choices))
            split = choices[0]["split"]
            yield f"Over the tasks of the split {split}, the validation parts favour {places}."
    if len(grid["seeds"]) > 1:
        yield "A lead counts here only if it is clear under every seed. Figures show the first."


def tables(results: Results) -> list[Table]:
    return [build(results) for build in (cells, best, comparisons, choices, evidence)]


def cells(results: Results) -> Table:
    rows = results.of("sweep")
    columns = [
        *(*SENSE_AND_SPLIT, _MODEL, _LAYER),
        *_varying(rows, "state", "pool", "span", "seed"),
        *_scores(results),
        _NEURONS,
        Column("N-grams' AUC", "{ngrams_auc:.3f}"),
        Column("N-grams' macro-F1", "{ngrams_macro_f1:.3f}"),
        Column("The surface's AUC", "{surface_auc:.3f}"),
    ]
    notes = ["The highest of several scores is partly luck. A fair one lets each fold choose."]
    title = "Every layer and read-out (95% intervals over documents)"
    return Table("sweep", title, rows, columns, notes, is_for_files_only=len(rows) > _MOST_SHOWN)


def best(results: Results) -> Table:
    rows = results.of("sweep-best")
    columns = [*SENSE_AND_SPLIT, _MODEL, *_varying(rows, "span", "seed"), _EXAMPLES]
    columns += [*_scores(results), _NEURONS]
    for name in ("layer", "state", "pool"):
        is_chosen = len(results.of("sweep").grouped("model", name)) > len(_grid(results)["models"])
        heading = f"{name.capitalize()} by fold"
        columns.append(Column(heading, f"{{{name}s}}", left=True, shown=is_chosen))
    title = "Each model, where each fold chooses the layer and read-out without its test part"
    return Table("sweep-best", title, rows, columns)


def comparisons(results: Results) -> Table:
    rows, grid = results.of("sweep-comparisons"), _grid(results)
    columns = [
        *SENSE_AND_SPLIT,
        _MODEL,
        *_varying(rows, "span", "seed"),
        Column("Compared", "{how}{against}", left=True),
        with_interval(f"Lead in {plots.measure_name(grid)}", "lead", "+z.3f"),
        Column("Corrected p", "{p_corrected:.2g}"),
    ]
    notes = []
    if not grid["level"]:
        notes += [
            "`Added to` sets the surface and the states together against the surface alone.",
            f"A gain under {LEAST_GAIN} does not count as beyond the surface, whatever its p.",
        ]
    notes.append(
        "Each p is corrected for the corpus's tasks. Against a baseline, it is 1 if the model is "
        "behind."
    )
    words = [{"how": _HOW[row["question"]]} for row in rows]
    title = "Paired tests of those scores"
    return Table("sweep-comparisons", title, rows, columns, notes, words=words)


def choices(results: Results) -> Table:
    grid = _grid(results)
    columns = [
        *(*SENSE_AND_SPLIT, _MODEL, _LAYER),
        Column("Name of the layer", "{layer_name}", left=True, is_detail=True),
        Column("Read-out", "{pool} {state}, {span}", left=True),
        Column("Folds that chose it", "{n_folds}"),
        Column("AUC at each fold's own choice", "{auc_by_fold:.3f}"),
    ]
    title = "The layer and read-out that most folds chose, over all tasks of a split"
    had_no_choice = len(_cells_of_one_task(results)) == len(grid["models"])
    is_left_out = had_no_choice or bool(grid["level"])
    rows = results.of("sweep-choices")
    return Table("sweep-choices", title, rows, columns, is_for_files_only=is_left_out)


def evidence(results: Results) -> Table:
    rows = results.of("sweep-evidence")
    columns = [
        *SENSE_AND_SPLIT,
        _MODEL,
        Column("Layer by fold", "{layers}", left=True),
        _EXAMPLES,
        Column("AUC", "{auc:.3f}"),
        *(
            Column(control.heading, f"{{lead_{name}:+z.3f}}{{mark_{name}}}")
            for name, control in CONTROLS.items()
            if control.heading
        ),
        _NEURONS,
        Column("Neurons needed", "{how_few}", left=True),
        Column("Verdict", "{verdict}", left=True),
        Column("Kind", "{kind}", left=True, is_detail=True),
    ]
    notes = ["Leads are in AUC, and a star means a corrected p under 0.05."]
    title = "The evidence, where each fold reads the layer that it chose"
    return Table("sweep-evidence", title, rows, columns, notes, words=list(map(_marks, rows)))


def _marks(row: Row) -> Cells:
    is_clear = {name: row.get(f"p_{name}", 1) < ALPHA for name in CONTROLS}
    is_clear["conditional"] = row["is_beyond_surface"]
    stars = {f"mark_{name}": "*" if is_clear[name] else " " for name in is_clear}
    return stars | {"how_few": how_few(row)}


def _paragraphs(results: Results) -> Iterator[str]:
    grid, every_cell = _grid(results), results.of("sweep")
    baselines = results.of("sweep-best", span=None).distinct("model")
    leads = [row for row in results.of("sweep-comparisons") if 0 < row["p_corrected"] < 1]
    n_tasks = (
        f" ({between(round(row['p_corrected'] / row['p']) for row in leads)})" if leads else ""
    )
    spans = "; ".join(SPANS[span] for span in every_cell.distinct("span"))
    task = f"A probe chose among the classes of level {grid['level']}. " if grid["level"] else ""
    yield (
        f"{task}We probed {listed(every_cell.distinct('model'))}, with "
        f"{len(_cells_of_one_task(results))} combinations of layer and read-out in all. "
        f"States were pooled over {spans}. All had the same "
        f"{between(every_cell.column('n_examples'))} examples for each task. Each fold chose a "
        "model's layer and read-out by its validation part, and the score is "
        f"{plots.measure_name(grid)}. The baselines were {listed(baselines)}. Differences were "
        f"tested in pairs, with Bonferroni's correction for the corpus's tasks{n_tasks}, and not "
        "for the number of models."
    )


def _as_json(results: Results) -> dict[str, Any]:
    others = "best", "comparisons", "choices", "evidence"
    return {"results": results.of("sweep")} | {name: results.of(f"sweep-{name}") for name in others}


def _grid(results: Results) -> Row:
    return results.of("sweep-grid")[0]


def _cells_of_one_task(results: Results) -> Rows:
    return results.of("sweep").grouped("sense", "split", "seed")[0]


def _is_clear(lead: Row) -> bool:
    least = LEAST_GAIN if lead["question"] == "conditional" else 0
    return lead["lead"] > least and lead["p_corrected"] < ALPHA


def _spelled(place: Row) -> str:
    span = "" if place["span"] == "text" else f" of the {place['span']}"
    return f"layer {place['layer']} ({place['pool']} {place['state']} state{span})"


def _scores(results: Results) -> list[Column]:
    accuracy = "Accuracy" if _grid(results)["level"] else "Balanced accuracy"
    return [
        with_interval(accuracy, "accuracy", ".1%"),
        with_interval("AUC", "auc", ".3f"),
        with_interval("Macro-F1", "macro_f1", ".3f"),
    ]


def _varying(rows: Rows, *names: str) -> list[Column]:
    """Give a column to each of these that is not the same everywhere."""
    varying = [name for name in names if len({row[name] for row in rows if name in row}) > 1]
    return [Column(name.capitalize(), f"{{{name}}}", left=True) for name in varying]


VIEW = View(
    kind="sweep",
    main_table="sweep",
    section="sweep",
    heading="Sweep: which model, which layer, and where in the text",
    tables=tables,
    figures=plots.figures,
    findings=findings,
    methods=_paragraphs,
    commands=commands.sweep,
    as_json=_as_json,
)
