"""`--erase`: what is left of each sense without a concept, as a figure and in words."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from probe.analyses.evidence.record import ErasedConcept, EvidenceResult
from probe.code_digest import code_digest
from probe.errors import ProbeError
from probe.report.table import SENSE_AND_SPLIT, Column, Table, flat, pick, with_interval
from probe.results.cache import file_digest
from probe.slugs import digest
from probe.stats.erasure import erased_scores, judge
from probe.study.concepts import Concept, find_concept
from probe.study.request import Request
from probe.study.systems import Probe, rows_of
from probe.tasks.task import Task

log = logging.getLogger(__name__)

_ByName = Mapping[str, ErasedConcept]
_OUTCOMES = {
    "survives": "survives without the column {}",
    "reduced": "is reduced without the column {}",
    "gone": "is gone without the column {}",
    "cannot tell": "may or may not be held apart from the column {}",
}
_ESTIMATES = (
    *("auc_within", "loss_within", "auc", "loss"),
    *("shuffled_loss", "read_before", "read_after"),
)


def find_concepts(request: Request, tasks: Sequence[Task]) -> list[Concept]:
    sources = dict.fromkeys(map(str, request.options.erase))
    concepts = [find_concept(request, source, rows_of(tasks)) for source in sources if tasks]
    if len({concept.name for concept in concepts}) < len(concepts):
        raise ProbeError("Two concepts to erase have one name. Rename a file, or drop one.")
    return concepts


def erase(
    request: Request, probe: Probe, tasks: Sequence[Task], concept: Concept
) -> dict[Task, ErasedConcept]:
    seed = request.setting.seed
    digests = {task: _digest(probe, task, concept) for task in tasks}

    def eraser(_: object) -> Callable[[list[Task]], list[ErasedConcept]]:
        head = probe.head

        def compute(group: list[Task]) -> list[ErasedConcept]:
            by_task, erasures = erased_scores(head, group, concept.values, seed), []
            for task, scores in zip(group, by_task, strict=True):
                intact, n_tasks = probe.fit(task).on_test, request.family_size(task)
                figures = vars(judge(task, intact, scores, concept.values, seed, n_tasks))
                erasures.append(
                    ErasedConcept(**figures, source=concept.source, digest=digests[task])
                )
            return erasures

        return compute

    choices = {t: (concept.source, digests[t], seed, request.family_size(t)) for t in tasks}
    inputs = {task: ("erasure", choices[task]) for task in tasks}
    covariance_bytes = 12 * min(probe.n_features or 0, len(rows_of(tasks))) ** 2
    return request.cache.complete_in_groups(
        ErasedConcept,
        inputs,
        eraser,
        f"erasure of {concept.name}",
        bytes_per_job=(probe.bytes_per_fit or 0) + covariance_bytes,
        group_of=lambda task: task.name.split,
    )


def with_earlier(
    request: Request, probe: Probe, task: Task, stored: _ByName, new: _ByName
) -> dict[str, ErasedConcept]:
    """Add what is stored, unless it was for another probe or a concept that has been edited."""

    def stands(erasure: ErasedConcept) -> bool:
        try:
            concept = find_concept(request, erasure.source, rows_of([task]))
        except ProbeError:  # A file that is gone cannot contradict it.
            is_gone = Path(erasure.source).is_absolute() and not Path(erasure.source).exists()
            return is_gone and erasure.digest.startswith(_fit_digest(probe, task))
        return _digest(probe, task, concept) == erasure.digest

    def stamped(erasure: ErasedConcept) -> ErasedConcept:
        """Record the file as it is now, so that a report can tell when it changes."""
        path = Path(erasure.source)
        is_there = path.is_absolute() and path.is_file()
        return replace(erasure, file_digest=file_digest(path)) if is_there else erasure

    kept = {}
    for name, erasure in stored.items():
        if name in new and new[name].source != erasure.source:
            log.warning(
                "%s: %s replaces %s, of one name.", task.name, new[name].source, erasure.source
            )
        if name in new or stands(erasure):
            kept[name] = erasure
        else:
            log.warning("%s: the erasure of %s is out of date. Repeat --erase.", task.name, name)
    return {name: stamped(erasure) for name, erasure in {**kept, **new}.items()}


def _fit_digest(probe: Probe, task: Task) -> str:
    return digest(ascii((probe.key(task), code_digest(judge))), 32)


def _digest(probe: Probe, task: Task, concept: Concept) -> str:
    return _fit_digest(probe, task) + concept.digest(rows_of([task]))


def sentences(result: EvidenceResult) -> str:
    said = []
    for name, erasure in result.erasures.items() if result.is_there else ():
        auc, loss, how = erasure.auc_within, erasure.loss_within, "among examples that agree in it"
        if not auc or not loss:
            auc, loss, how = erasure.auc, erasure.loss, "once it is erased"
        interval = f"[{loss.low:z.3f}, {loss.high:z.3f}]"
        figures = f"AUC {auc.value:.3f} {how}; a loss of {loss.value:z.3f} {interval}"
        caveat = ""
        if not erasure.was_held and erasure.outcome == "survives":
            caveat = ", but that column is not shown to be in the states at all"
        said.append(f" It {_OUTCOMES[erasure.outcome].format(name)} ({figures}){caveat}.")
    return "".join(said)


def table(results: Sequence[EvidenceResult]) -> Table:
    rows = [
        pick(result, "sense", "split")
        | {"concept": name}
        | pick(erasure, "outcome", "p_corrected")
        | {k: v for key in _ESTIMATES for k, v in flat(key, getattr(erasure, key)).items()}
        for result in results
        for name, erasure in result.erasures.items()
    ]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Column", "{concept}", left=True),
        Column("Outcome", "{outcome}", left=True),
        Column("AUC within its strata", "{auc_within:.3f}"),
        with_interval("Loss in AUC", "loss_within", "+z.3f"),
        Column("Corrected p", "{p_corrected:.2g}", is_detail=True),
        Column("AUC after LEACE", "{auc:.3f}"),
        Column("Loss by LEACE", "{loss:+z.3f}", is_detail=True),
        Column("Loss by LEACE for a shuffled copy", "{shuffled_loss:+z.3f}", is_detail=True),
        Column("Column read before", "{read_before:.2f}", is_detail=True),
        Column("Column read after", "{read_after:.2f}", is_detail=True),
    ]
    notes = [
        "Within strata, the probe ranks only examples that agree in the column.",
        "LEACE takes out all that goes with the column, and the probe is then fitted again.",
    ]
    return Table("evidence-erasure", "Is it held apart from a column?", rows, columns, notes)
