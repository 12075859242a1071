"""The tables of `probe sweep`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from statistics import median_low

from probe.analyses.evidence.controls import CLASSES
from probe.analyses.evidence.sentences import in_short
from probe.analyses.evidence.tables import count_columns
from probe.analyses.sweep.record import LayerReadOut, Score, SweepResult
from probe.report.table import (
    SENSE_AND_SPLIT,
    Column,
    Row,
    Table,
    flat,
    measured,
    pick,
    with_interval,
)
from probe.results.bundle import Results
from probe.stats.testing import LEAST_GAIN

_Records = Sequence[SweepResult]
_MOST_SHOWN = 40  # cells; more are left to the figure and the files
_MODEL = Column("Model", "{model}", left=True)
_LAYER, _EXAMPLES = Column("Layer", "{layer}"), Column("Examples", "{n_examples}", is_detail=True)
_NEURONS = Column(
    "Active neurons (range over folds)",
    "{n_neurons} ({n_neurons_min} to {n_neurons_max})",
    is_detail=True,
)
_HOW = {"ngrams": "with ", "conditional": "added to ", "model": "with ", "span": "with its "}


def tables(results: Results) -> list[Table]:
    builders = cells, best, comparisons, choices, evidence
    return [build(results.of(SweepResult)) for build in builders]


def spelled(place: LayerReadOut) -> str:
    span = "" if place.span == "text" else f" of the {place.span}"
    return f"layer {place.layer} ({place.pool} {place.state} state{span})"


def cell_rows(records: _Records) -> list[Row]:
    return [
        asdict(cell.place)
        | _scored(record, cell)
        | _counts(cell.n_active)
        | {
            f"{name}_{'auc' if cell.auc else 'macro_f1'}": merit.value
            for name, merit in record.baselines_of(cell).items()
        }
        for record in records
        for cell in record.cells
    ]


def cells(records: _Records) -> Table:
    rows = cell_rows(records)
    columns = [*SENSE_AND_SPLIT, _MODEL, _LAYER, *_varying(rows, "state", "pool", "span", "seed")]
    columns += [*_merits(records), _NEURONS, Column("N-grams' AUC", "{ngrams_auc:.3f}")]
    columns.append(Column("N-grams' macro-F1", "{ngrams_macro_f1:.3f}"))
    columns.append(Column("The surface's AUC", "{surface_auc:.3f}"))
    notes = ["The highest of several scores is partly luck. A fair one lets each fold choose."]
    title = "Every layer and read-out (95% intervals over documents)"
    return Table("sweep", title, rows, columns, notes, is_for_files_only=len(rows) > _MOST_SHOWN)


def best(records: _Records) -> Table:
    rows = []
    for record in records:
        for score in record.best:
            picks = {
                f"{key}s": " ".join(str(getattr(place, key)) for place in score.places)
                for key in ("layer", "state", "pool")
            }
            about = pick(score.places[0], "model", "span")
            rows.append(about | _scored(record, score) | _counts(score.n_active) | picks)
        rows += [{"model": score.name} | _scored(record, score) for score in record.baselines]
    columns = [*SENSE_AND_SPLIT, _MODEL, *_varying(rows, "span", "seed"), _EXAMPLES]
    columns += [*_merits(records), _NEURONS]
    for key in ("layer", "state", "pool"):
        places = {(c.place.model, getattr(c.place, key)) for c in records[0].cells}
        is_chosen = len(places) > len(records[0].grid.models)
        columns.append(Column(f"{key.capitalize()} by fold", f"{{{key}s}}", True, is_chosen))
    title = "Each model, where each fold chooses the layer and read-out without its test part"
    return Table("sweep-best", title, rows, columns)


def comparisons(records: _Records) -> Table:
    rows = [
        pick(record, "sense", "split")
        | pick(lead, "seed", "question", "model", "span", "against")
        | flat("lead", lead.merit)
        | pick(lead, "p", "p_corrected")
        for record in records
        for lead in record.leads
    ]
    columns = [
        *SENSE_AND_SPLIT,
        _MODEL,
        *_varying(rows, "span", "seed"),
        Column("Compared", "{how}{against}", left=True),
        with_interval(f"Lead in {records[0].measure}", "lead", "+z.3f"),
        Column("Corrected p", "{p_corrected:.2g}"),
    ]
    notes = [
        "`Added to` sets the surface and the states together against the surface alone.",
        f"A gain under {LEAST_GAIN} does not count as beyond the surface, whatever its p.",
        "Each p is corrected for the corpus's tasks. Against a baseline, it is 1 if the model is "
        "behind.",
    ]
    notes = notes[-1:] if records[0].grid.level else notes
    words = [{"how": _HOW[row["question"]]} for row in rows]
    title = "Paired tests of those scores"
    return Table("sweep-comparisons", title, rows, columns, notes, words=words)


def choices(records: _Records) -> Table:
    rows = [
        pick(record, "sense", "split")
        | asdict(choice.place)
        | pick(choice, "n_folds", "auc_by_fold")
        | measured(choice, "auc")
        for record in records
        for choice in record.choices
    ]
    columns = [
        *SENSE_AND_SPLIT,
        _MODEL,
        _LAYER,
        Column("Name of the layer", "{layer_name}", left=True, is_detail=True),
        Column("Read-out", "{pool} {state}, {span}", left=True),
        Column("Folds that chose it", "{n_folds}"),
        Column("AUC at each fold's own choice", "{auc_by_fold:.3f}"),
    ]
    title = "The layer and read-out that most folds chose, over all tasks of a split"
    had_no_choice = len(records[0].cells) == len(records[0].choices) * len(records[0].grid.seeds)
    return Table(
        "sweep-choices",
        title,
        rows,
        columns,
        is_for_files_only=had_no_choice or bool(records[0].grid.level),
    )


def evidence(records: _Records) -> Table:
    rows, marks = [], []
    every = [(record, choice) for record in records for choice in record.choices]
    for record, choice in every:
        if (assessed := choice.evidence) and assessed.presence:
            row = pick(record, "sense", "split") | pick(
                choice.place, "model", "layer", "pool", "span"
            )
            row |= flat("auc", assessed.presence.auc) | _counts(assessed.presence.n_active)
            layers = [place.layer for place in choice.by_fold or [choice.place]]
            row |= {"layers": " ".join(map(str, layers))} | count_columns(assessed)
            row |= {"n_examples": assessed.presence.n_test}
            row |= pick(assessed, "verdict", "kind", "beats_controls", "reason")
            for name, control in assessed.controls.items():
                row |= flat(f"lead_{name}", control.auc_lead) | {f"p_{name}": control.p_corrected}
            rows.append(row)
            is_clear = {name: control.is_beaten for name, control in assessed.controls.items()}
            is_clear["conditional"] = bool(assessed.is_beyond_surface)
            stars = {f"mark_{name}": "*" if is_clear[name] else " " for name in is_clear}
            marks.append(stars | in_short(assessed))
    columns = [
        *SENSE_AND_SPLIT,
        _MODEL,
        Column("Layer by fold", "{layers}", left=True),
        _EXAMPLES,
        Column("AUC", "{auc:.3f}"),
        *(
            Column(control.heading, f"{{lead_{name}:+z.3f}}{{mark_{name}}}")
            for name, control in CLASSES.items()
            if control.heading
        ),
        _NEURONS,
        Column("Neurons needed", "{how_few}", left=True),
        Column("Verdict", "{verdict}", left=True),
        Column("Kind", "{kind}", left=True, is_detail=True),
    ]
    notes = ["Leads are in AUC, and a star means a corrected p under 0.05."]
    return Table(
        "sweep-evidence",
        "The evidence, where each fold reads the layer that it chose",
        rows,
        columns,
        notes,
        words=marks,
    )


def _scored(record: SweepResult, score: Score) -> Row:
    figures = (
        flat("accuracy", score.accuracy) | flat("auc", score.auc) | flat("macro_f1", score.macro_f1)
    )
    return (
        pick(record, "sense", "split", "n_examples", "n_positive") | {"seed": score.seed} | figures
    )


def _merits(records: _Records) -> list[Column]:
    accuracy = "Accuracy" if records[0].grid.level else "Balanced accuracy"
    return [
        with_interval(accuracy, "accuracy", ".1%"),
        with_interval("AUC", "auc", ".3f"),
        with_interval("Macro-F1", "macro_f1", ".3f"),
    ]


def _counts(counts: Sequence[int]) -> Row:
    if not counts:  # They are not kept for a choice among classes.
        return {}
    least, most = min(counts), max(counts)
    return {"n_neurons": median_low(counts), "n_neurons_min": least, "n_neurons_max": most}


def _varying(rows: Sequence[Row], *keys: str) -> list[Column]:
    """Give a column to each key that is not the same everywhere."""
    varying = [key for key in keys if len({row[key] for row in rows if key in row}) > 1]
    return [Column(key.capitalize(), f"{{{key}}}", left=True) for key in varying]
