"""The figures of Cianflone (2017), and how ours stand beside them over several seeds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from statistics import median, median_low
from typing import NamedTuple

from scipy import stats

from probe.corpora.labels import CLASSES, pdtb_sense
from probe.models.loading import RADFORD_FINGERPRINT
from probe.options.setting import Setting
from probe.report import commands
from probe.report.table import SENSE_AND_SPLIT, Column, Table
from probe.report.views import View
from probe.results.results import Results
from probe.results.rows import Cells, Rows
from probe.tasks.senses import SPLITS


class Published(NamedTuple):
    percent: float  # accuracy
    n_neurons: int
    n_train: int


PROBES = {  # Tables 5.1 and 5.2, for the Radford model on PDTB 2
    ("COMPARISON", "all"): Published(62.14, 305, 11388),
    ("COMPARISON", "explicit"): Published(65.99, 71, 7826),
    ("COMPARISON", "implicit"): Published(57.49, 278, 3498),
    ("CONTINGENCY", "all"): Published(63.72, 100, 11570),
    ("CONTINGENCY", "explicit"): Published(66.13, 149, 5238),
    ("CONTINGENCY", "implicit"): Published(67.90, 57, 5946),
    ("EXPANSION", "all"): Published(58.32, 1270, 21532),
    ("EXPANSION", "explicit"): Published(61.63, 241, 8994),
    ("EXPANSION", "implicit"): Published(57.09, 861, 12236),
    ("TEMPORAL", "all"): Published(74.33, 181, 6586),
    ("TEMPORAL", "explicit"): Published(76.90, 157, 5176),
    ("TEMPORAL", "implicit"): Published(63.41, 237, 1290),
    ("EntRel", "implicit"): Published(74.39, 186, 7296),
}
CORRELATIONS = {"all": -0.6352, "explicit": -0.2586, "implicit": -0.7501}  # Table 5.3
HOW_TO_MATCH = "The thesis's figures are for --model radford --protocol author."
_ROUNDING = 5e-5  # of the published proportions and correlations
_LEAST_POINTS = 3  # of a correlation


def is_pdtb_2(results: Results) -> bool:
    return results.folder.corpus.edition == "PDTB 2" and not results.setting.where


def is_like_the_thesis(results: Results) -> bool:
    """Say whether the study is the thesis's own, as its text has it or as its code does."""
    seed = results.setting.seed
    settings = Setting("thesis", "hidden", "final", seed), Setting("author", "cell", "final", seed)
    is_radford = results.folder.model.fingerprint == RADFORD_FINGERPRINT
    return is_radford and is_pdtb_2(results) and results.setting in settings


def correlations(probes: Rows) -> list[Cells]:
    """Give Table 5.3: the number of active neurons, against accuracy and the training size."""
    rows = []
    for split, points in _points_by_split(probes).items():
        counts = points.column("n_neurons")
        r, p = _pearson(counts, points.column("accuracy"))
        r_size, p_size = _pearson(counts, points.column("n_train"))
        cells = {"r": r, "p": p, "n": len(points), "r_size": r_size, "p_size": p_size}
        rows.append({"split": split} | cells)
    return rows


def needed_correlations(results: Results) -> list[Cells]:
    """Do the same for the neurons that each sense needs, over the senses that have that number."""
    counted = Rows(
        row.having(n_neurons=median_low(presence["n_active_by_fold"]))
        for row in results.of("evidence-verdicts")
        if math.isfinite(row.get("neurons_needed") or math.inf)
        for presence in results.of("evidence-presence", **row.task._asdict())
    )
    rows = []
    for split, points in _points_by_split(counted).items():
        cells = {"split": split, "n": len(points)}
        for name, column in (("needed", "neurons_needed"), ("active", "n_neurons")):
            r, p = _pearson(points.column(column), points.column("accuracy"))
            cells |= {f"r_{name}": r, f"p_{name}": p}
        rows.append(cells)
    return rows


def _points_by_split(rows: Rows) -> dict[str, Rows]:
    """As in Table 5.3, take the four classes: not EntRel, and no deeper sense. Own labels count."""
    points = Rows(row for row in rows if row["sense"] in CLASSES or not pdtb_sense(row["sense"]))
    by_split = {split: points.where(split=split) for split in SPLITS}
    return {split: rows for split, rows in by_split.items() if len(rows) >= _LEAST_POINTS}


def _pearson(a: Sequence[float], b: Sequence[float]) -> tuple[float | None, float | None]:
    if len(set(a)) == 1 or len(set(b)) == 1:
        return None, None
    r, p = stats.pearsonr(a, b)
    return float(r), float(p)


def probes_over_seeds(results: Results) -> Table:
    rows = []
    for seeds in results.of("seeds").by_task():
        task = seeds[0].task
        theirs = PROBES.get(task) if is_pdtb_2(results) else None
        row = task._asdict() | {"n_seeds": len(seeds), "n_train": seeds[0]["n_train"]}
        if theirs:
            row["thesis_n_train"] = theirs.n_train
        accuracy, n_neurons = (theirs.percent / 100, theirs.n_neurons) if theirs else (None, None)
        row |= _range_beside("accuracy", seeds.column("accuracy"), accuracy)
        row |= _range_beside("n_neurons", seeds.column("n_neurons"), n_neurons)
        rows.append(row)
    columns = [
        *SENSE_AND_SPLIT,
        Column("Seeds", "{n_seeds}"),
        Column("Training examples", "{n_train}"),
        Column("In the thesis", "{thesis_n_train}"),
        *_range_columns("Accuracy", "accuracy", ".2%"),
        *_range_columns("Active neurons", "n_neurons", ".0f"),
    ]
    n_seeds = min(row["n_seeds"] for row in rows)
    notes = [
        f"The range of {n_seeds} seeds holds one more draw of the same study about "
        f"{(n_seeds - 1) / (n_seeds + 1):.0%} of the time."
    ]
    if is_pdtb_2(results) and not is_like_the_thesis(results):
        notes.append(f"{HOW_TO_MATCH} They need not match these.")
    title = "Table 5.2 over seeds: the median and the range"
    return Table("seeds-5.2", title, rows, columns, notes, words=list(map(_answers, rows)))


def correlations_over_seeds(results: Results) -> Table:
    """Compute Table 5.3 for each seed that all tasks have."""
    by_split: dict[str, list[float]] = {}
    for of_one_seed in zip(*results.of("seeds").by_task(), strict=False):
        for correlation in correlations(Rows(of_one_seed)):
            if correlation["r"] is not None:
                by_split.setdefault(correlation["split"], []).append(correlation["r"])
    theirs = CORRELATIONS if is_pdtb_2(results) else {}
    rows = [
        {"split": split, "n_seeds": len(values)} | _range_beside("r", values, theirs.get(split))
        for split, values in by_split.items()
    ]
    columns = [SENSE_AND_SPLIT[1], Column("Seeds", "{n_seeds}"), *_range_columns("r", "r", "+.4f")]
    title = "Table 5.3 over seeds: the correlation of active neurons with accuracy"
    return Table("seeds-5.3", title, rows, columns, words=list(map(_answers, rows)))


def _findings(results: Results) -> Iterator[str]:
    rows = [*probes_over_seeds(results).rows, *correlations_over_seeds(results).rows]
    figures = {"accuracy": "accuracies", "n_neurons": "neuron counts", "r": "correlations"}
    for key, what in figures.items():
        within = [row[f"{key}_within"] for row in rows if f"{key}_within" in row]
        if within and is_like_the_thesis(results):
            yield f"Of the thesis's {len(within)} {what}, {sum(within)} lie within our range."


def _range_beside(key: str, ours: Sequence[float], theirs: float | None) -> Cells:
    cells = {key: median(ours), f"{key}_min": min(ours), f"{key}_max": max(ours)}
    if theirs is None:
        return cells
    is_within = min(ours) - _ROUNDING <= theirs <= max(ours) + _ROUNDING
    return cells | {f"thesis_{key}": theirs, f"{key}_within": is_within}


def _answers(row: Cells) -> Cells:
    return {key: "yes" if value else "no" for key, value in row.items() if key.endswith("_within")}


def _range_columns(heading: str, key: str, form: str) -> Sequence[Column]:
    return (
        Column(heading, f"{{{key}:{form}}} ({{{key}_min:{form}}} to {{{key}_max:{form}}})"),
        Column("In the thesis", f"{{thesis_{key}:{form}}}"),
        Column("Within our range?", f"{{{key}_within}}", left=True),
    )


SEEDS_VIEW = View(
    kind="replication",
    main_table="seeds",
    section="seeds",
    heading="The same probes under other seeds",
    tables=lambda results: [probes_over_seeds(results), correlations_over_seeds(results)],
    findings=_findings,
    commands=commands.replication,
    as_json=lambda results: {
        "seeds": probes_over_seeds(results).rows,
        "seed_correlations": correlations_over_seeds(results).rows,
    },
)
