"""Figures that feed no answer. They are computed for `--full`, or when their table is asked for."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from probe.analyses.evidence.record import EvidenceResult, Transfer
from probe.analyses.evidence.reference import reference_request
from probe.code_digest import code_digest
from probe.corpora.reference import REFERENCE_SPLIT
from probe.errors import ProbeError
from probe.heads.head import scores_on_test
from probe.heads.lasso import LassoHead
from probe.report.exports import publish
from probe.results.bundle import Results
from probe.results.record import Result
from probe.stats.compression import Compression, compress
from probe.stats.intervals import DocumentBootstrap
from probe.stats.rankings import Rankings, rank_neurons
from probe.stats.standardised import StandardisedFold
from probe.stats.testing import evaluate
from probe.study.request import Request
from probe.study.study import Study
from probe.study.systems import Probe
from probe.tasks.protocols.crossfit import Crossfit
from probe.tasks.task import Task, TaskName, task_rng

log = logging.getLogger(__name__)

Value = TypeVar("Value")

DETAIL_OF_TABLE = {
    "evidence-presence": "compression",
    "evidence-neurons": "rankings",
    "evidence-overlap": "rankings",
    "evidence-disentanglement": "rankings",
    "evidence-transfer": "transfer",
}
EVERY_DETAIL = frozenset(DETAIL_OF_TABLE.values())
_OTHER_SPLIT = {"explicit": "implicit", "implicit": "explicit"}


def for_table(study: Study, results: Results, table: str) -> Results:
    """Add to the stored evidence of one setting what that table lacks."""
    detail, records = DETAIL_OF_TABLE.get(table), results.of(EvidenceResult)
    if not detail or results.setting.protocol != Crossfit.name:
        return results
    if detail == "transfer":
        fitted = {record.task for record in records if record.presence}
        lacking = {task for task in fitted if _other_split(task) in fitted}
        lacking -= {transfer.task for transfer in results.of(Transfer)}
        lacking |= set(map(_other_split, lacking))
    else:
        lacking = {r.task for r in records if r.presence and not getattr(r, detail)}
    if not lacking:
        return results
    try:
        request = Request.repeating(study, results.setting)
        added = add_details(request, [r for r in records if r.task in lacking], {detail})
    except ProbeError as error:  # The rest of the table needs neither corpus nor model.
        log.warning("The %s cannot be computed. %s", detail, error)
        return results
    publish(results.store)
    replaced = {(record.KIND, record.task) for record in added}
    kept = [record for record in results.records if (record.KIND, record.task) not in replaced]
    return Results(results.store, [*kept, *added])


def add_details(
    request: Request, records: Sequence[EvidenceResult], wanted: Collection[str]
) -> list[Result]:
    """Compute and store the `wanted` details. Give the records with them, and any transfers."""
    of_senses = [record for record in records if not record.is_reference]
    splits = list(dict.fromkeys(record.split for record in of_senses))
    added = _Details(replace(request, splits=splits), of_senses).add(wanted)
    for record in records:
        if record.split == REFERENCE_SPLIT:
            added += _Details(reference_request(request, record.sense), [record]).add(wanted)
    return added


class _Details:
    def __init__(self, request: Request, records: Sequence[EvidenceResult]) -> None:
        self._request, self._records, self._probe = request, records, Probe(request)
        names = (record.task for record in records if record.presence)
        self._tasks = {name: request.dataset.draw(name, request.setting) for name in names}

    def add(self, wanted: Collection[str]) -> list[Result]:
        store, tasks = self._request.store, list(self._tasks.values())
        fields: dict[str, dict] = {}
        if "compression" in wanted:
            fields["compression"] = self._compute(Compression, self._compress, tasks)
        if "rankings" in wanted:
            fields["rankings"] = self._compute(Rankings, self._rank, tasks)
        added: list[Result] = []
        for record in self._records:
            details = {name: fields[name][record.task] for name in fields if record.presence}
            added.append(replace(record, **details))
            # The stored one may also have the controls of other commands.
            with store.study.locked():
                stored = store.find(EvidenceResult, record.task)
                if stored and details:
                    store.save(replace(stored, **details))
        if "transfer" in wanted:
            paired = [task for task in tasks if _other_split(task.name) in self._tasks]
            for transfer in self._compute(Transfer, self._transfer, paired).values():
                store.save(transfer)
                added.append(transfer)
        return added

    def _compute(
        self, kind: type[Value], measure: Callable[[LassoHead, Task], Value], tasks: Sequence[Task]
    ) -> dict[TaskName, Value]:
        name, probe, code = kind.__name__.lower(), self._probe, code_digest(_Details)
        probe.fit_all(tasks)
        choices = name, self._request.setting.slug, code
        inputs = {task: (choices, task.name, probe.key(task)) for task in tasks}
        by_task = self._request.cache.complete(
            kind, inputs, lambda _: partial(measure, probe.head), name, probe.bytes_per_fit
        )
        return {task.name: value for task, value in by_task.items()}

    def _compress(self, head: LassoHead, task: Task) -> Compression:
        return compress(StandardisedFold.of(head.X, task.folds[0], task.grouping.documents))

    def _rank(self, head: LassoHead, task: Task) -> Rankings:
        return rank_neurons(head, task, self._probe.fit(task).on(head.X))

    def _transfer(self, head: LassoHead, task: Task) -> Transfer:
        """Test an explicit probe on the sense's implicit relations, or the other way round."""
        target = self._tasks[_other_split(task.name)]
        scores = scores_on_test(self._probe.fit(task).on(head.X), target)  # All share their folds.
        rng = task_rng(self._request.setting.seed, *task.name, "transfer")
        accuracy, auc = evaluate(DocumentBootstrap.of(target, rng), scores)
        return Transfer(
            **task.name._asdict(), tested_on=target.name.split, accuracy=accuracy, auc=auc
        )


def _other_split(name: TaskName) -> TaskName:
    return TaskName(name.sense, _OTHER_SPLIT.get(name.split, ""))
