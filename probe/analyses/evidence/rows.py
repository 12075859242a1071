"""The rows that the evidence stores for a task, and the answers that follow from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from probe.corpora.positive_controls import POSITIVE_CONTROL_SPLIT
from probe.results.results import Results
from probe.results.rows import Cells, Row, Rows, flat
from probe.stats.assess import Assessment
from probe.stats.breakdown import Breakdown
from probe.stats.confirmation import Confirmation
from probe.stats.intervals import Estimate
from probe.stats.testing import ALPHA, LEAST_GAIN
from probe.tasks.task import Task, TaskName

# A model is credited with learning only if it beats all of these.
BASELINES = ("length", "ngrams", "random-weights")
ANSWERS = {True: "yes", False: "no", None: "not tested"}
CERTAINTY = ANSWERS | {None: "cannot tell"}

NameOf = Callable[[int], int | str]  # a neuron, as tables give it


@dataclass(frozen=True)
class Evidence:
    """Reads the rows of one task."""

    rows: Rows

    @property
    def task(self) -> TaskName:
        return self.rows[0].task

    @property
    def verdict(self) -> Row:
        return self.rows.of("evidence-verdicts")[0]

    @property
    def presence(self) -> Row | None:
        """There is none where the task had too few examples."""
        return self.rows.first("evidence-presence")

    @property
    def controls(self) -> dict[str, Row]:
        return {row["control"]: row for row in self.rows.of("evidence-controls")}

    @property
    def neurons_needed(self) -> Estimate | None:
        has_count = self.verdict.get("neurons_needed") is not None
        return self.verdict.estimate("neurons_needed") if has_count else None

    @property
    def is_there(self) -> bool | None:
        return self.verdict["is_there"]

    @property
    def is_localized(self) -> bool:
        return self.verdict["verdict"] == "localized"

    @property
    def is_positive_control(self) -> bool:
        return self.task.split == POSITIVE_CONTROL_SPLIT

    @property
    def is_of_earlier_release(self) -> bool:
        return bool(self.rows.of("archive", kind="evidence"))

    @property
    def has_perfect_surface(self) -> bool:
        """Say whether the surface alone leaves no room for a gain that would count."""
        surface = self.controls.get("conditional")
        return surface is not None and surface["auc"] >= 1 - LEAST_GAIN

    @property
    def is_beyond_surface(self) -> bool | None:
        """Say whether the states add to the surface, or None if there is no test of that."""
        surface = self.controls.get("conditional")
        if not surface or self.has_perfect_surface:
            return None
        return bool(self.is_there and is_beaten(surface) and surface["auc_lead"] > LEAST_GAIN)

    @property
    def units_of_confirmation(self) -> str:
        if self.rows.of("evidence-confirmed", within_documents=True):
            return "within documents"
        if self.rows.of("evidence-presence", lacks_documents=True):
            return "over rows"
        return "with whole documents as the units"


def evidence_by_task(results: Results) -> list[Evidence]:
    rows = Rows(row for row in results.rows if row.table.startswith(("evidence-", "archive")))
    return [Evidence(of_task) for of_task in rows.by_task() if of_task.of("evidence-verdicts")]


def is_beaten(control: Row) -> bool:
    p = control.get("p_corrected")
    return p is not None and p < ALPHA


def beats_baselines(controls: Mapping[str, Row], task: Task) -> bool | None:
    """Say whether every baseline is clearly beaten; None if that hangs on one that was not run.

    Since all must be beaten, their number needs no correction.
    """
    if not controls:
        return None
    were_run = [controls[name] for name in BASELINES if name in controls]
    if task.leak().documents or not all(map(is_beaten, were_run)):
        return False
    return True if len(were_run) == len(BASELINES) else None


def count_cells(assessment: Assessment) -> Cells:
    """Give the same columns for every task. They are empty unless its label is there."""
    cells: Cells = {}
    for name in ("neurons_needed", "directions_needed"):
        cells |= dict.fromkeys((name, f"{name}_low", f"{name}_high"))
        cells |= flat(**{name: getattr(assessment, name)})
    return cells | {"beats_directions": assessment.beats_directions}


def assessment_rows(
    task: TaskName, assessment: Assessment, name_of: NameOf = int, **facts: object
) -> Iterator[Row]:
    """`facts` are those of the corpus and the states that a reader of the figures needs."""
    verdict = Row.of(
        "evidence-verdicts",
        task,
        verdict=assessment.verdict,
        beats_controls=ANSWERS[None],
        reason=assessment.reason,
        is_there=assessment.is_there,
        neurons=list(map(name_of, assessment.neurons)),
        confirmed=list(map(name_of, assessment.confirmed)),
    )
    presence = assessment.presence
    if not presence:
        yield verdict
        return
    yield verdict.having(
        kind=assessment.kind,
        necessary=CERTAINTY[assessment.necessary] if assessment.accuracy_without_few else None,
        accuracy=presence.accuracy,
        p_corrected=presence.p_corrected,
        **count_cells(assessment),
        accuracy_without_few=assessment.accuracy_without_few,
    )
    figures = vars(presence) | {"n_active_by_fold": presence.n_active}
    del figures["n_active"]
    yield Row.of("evidence-presence", task, **figures, **facts)
    yield from _sparsity_rows(task, assessment, name_of)
    if assessment.location:
        yield Row.of(
            "evidence-location",
            task,
            stable=list(map(name_of, assessment.location.stable)),
            active=list(map(name_of, assessment.location.active)),
            weights=assessment.location.weights,
        )
    if assessment.confirmation:
        yield from _confirmation_rows(task, assessment.confirmation, name_of)


def breakdown_rows(task: TaskName, column: str, breakdown: Breakdown) -> Iterator[Row]:
    yield Row.of(
        "evidence-columns",
        task,
        column=column,
        auc_alone=breakdown.auc_alone,
        auc_within=breakdown.auc_within,
        digest=breakdown.digest,
    )
    for group in breakdown.groups:
        yield Row.of("evidence-breakdown", task, column=column, **vars(group))


def _sparsity_rows(task: TaskName, assessment: Assessment, name_of: NameOf) -> Iterator[Row]:
    assert assessment.presence
    curves, best, n_active = assessment.sparsity, assessment.best, assessment.presence.n_active
    row = Row.of("evidence-sparsity", task, **count_cells(assessment))
    if curves:
        row = row.having(lead=curves.lead, p_corrected=curves.p_corrected)
        for size, *points in zip(curves.sizes, curves.neurons, curves.directions, strict=True):
            figures = {"measure": "auc", "neurons": points[0], "directions": points[1]}
            yield Row.of("evidence-curves", task, size=size, **figures)
    if best:
        row = row.having(
            best_neuron=name_of(best.neuron),
            best_accuracy=best.accuracy,
            best_agreement=best.agreement,
        )
        counts = {"positives": best.positives, "negatives": best.negatives}
        yield Row.of("evidence-histogram", task, edges=best.edges, **counts)
    yield row.having(fewest_active=min(n_active), most_active=max(n_active))


def _confirmation_rows(
    task: TaskName, confirmation: Confirmation, name_of: NameOf
) -> Iterator[Row]:
    for test in confirmation.tests:
        yield Row.of("evidence-confirmed", task, **vars(test)).having(
            neuron=name_of(test.neuron),
            confirmed=test.is_confirmed,
            within_documents=confirmation.is_within_documents,
            is_possible=confirmation.is_possible,
        )
    for neuron, rows in confirmation.outliers.items():
        yield Row.of("evidence-outliers", task, neuron=name_of(int(neuron)), rows=rows)
