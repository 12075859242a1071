"""Figures that feed no answer. They are computed for `--full`, or when their table is asked for.

Compression and the lists of neurons are the first fold's.

- Compression (`evidence-presence`) is the labels' entropy divided by their cost in the online code
  of Voita and Titov (2020), so 1 means that the states do not help.
- Rankings (`evidence-neurons`) list the top ten neurons by lasso weight, by difference of means
  and by mutual information.
- Near-copies correlate at 0.9 or more with the lasso's top ten. If a probe does as well without
  them all, the information is redundant (Dalvi et al. 2020).
- Overlap (`evidence-overlap`) counts the active neurons that two probes share, against chance. Its
  p is uncorrected, and shared examples raise the overlap.
- Transfer (`evidence-transfer`) tests a probe of explicit relations on the implicit ones of unseen
  documents, and the reverse.
- Disentanglement (`evidence-disentanglement`) is 1 if each neuron serves one sense, and
  completeness is 1 if each sense needs one neuron (Eastwood and Williams 2018). The mutual
  information gap is the mean lead, in bits, of a sense's best neuron over the next. Chen et al.
  (2018) also divide it by the label's entropy.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from probe.analyses.evidence.positive_control import on_known_task
from probe.corpora.positive_controls import POSITIVE_CONTROL_SPLIT
from probe.errors import ProbeError
from probe.heads.head import scores_on_test
from probe.report.exports import publish
from probe.results.results import Results
from probe.results.rows import Cells, Row, Rows, flat
from probe.stats.details import compress, rank_neurons
from probe.stats.intervals import DocumentBootstrap
from probe.stats.stability import StandardisedFold
from probe.stats.testing import evaluate
from probe.study.sources import Sources
from probe.study.study import Study
from probe.study.systems import Probe
from probe.tasks.protocols import Crossfit
from probe.tasks.task import Task, TaskName, task_rng

log = logging.getLogger(__name__)

DETAIL_OF_TABLE = {
    "evidence-presence": "compression",
    "evidence-neurons": "rankings",
    "evidence-overlap": "rankings",
    "evidence-disentanglement": "rankings",
    "evidence-transfer": "transfer",
}
EVERY_DETAIL = frozenset(DETAIL_OF_TABLE.values())
_OTHER_SPLIT = {"explicit": "implicit", "implicit": "explicit"}


def for_table(sources: Sources, results: Results, table: str) -> Results:
    """Add to the stored evidence of one setting what that table lacks."""
    detail, fitted = DETAIL_OF_TABLE.get(table), results.of("evidence-presence")
    if not detail or results.setting.protocol != Crossfit.name:
        return results
    if detail == "compression":
        lacking = set(fitted.where(compression=None).tasks)
    elif detail == "rankings":
        lacking = set(fitted.tasks) - set(results.of("evidence-neurons").tasks)
    else:
        lacking = {task for task in fitted.tasks if _other_split(task) in fitted.tasks}
        lacking -= set(results.of("evidence-transfer").tasks)
        lacking |= set(map(_other_split, lacking))
    if not lacking:
        return results
    try:
        results = with_details(
            Study.repeating(sources, results.setting), results, lacking, [detail]
        )
    except ProbeError as error:  # The rest of the table needs neither corpus nor model.
        log.warning("The %s cannot be computed. %s", detail, error)
        return results
    publish(results.store)
    return results


def with_details(
    study: Study, results: Results, tasks: Collection[TaskName], wanted: Collection[str]
) -> Results:
    """Compute and store the `wanted` details of some tasks, and add them to the results."""
    names = [name for name in results.of("evidence-presence").tasks if name in tasks]
    of_senses = [name for name in names if name.split != POSITIVE_CONTROL_SPLIT]
    splits = list(dict.fromkeys(name.split for name in of_senses))
    added = _compute(replace(study, splits=splits), of_senses, wanted)
    for name in names:
        if name.split == POSITIVE_CONTROL_SPLIT:
            added += _compute(on_known_task(study, name.sense), [name], wanted)
    return Results(results.store, _joined(results.rows, Rows(added)))


def _compute(study: Study, names: Sequence[TaskName], wanted: Collection[str]) -> list[Row]:
    probe, store, added = Probe(study), study.store, []
    tasks = list(map(study.task, names))
    if "compression" in wanted:
        added += _measure(probe, tasks, "evidence-presence", _compression)
    if "rankings" in wanted:
        added += _measure(probe, tasks, "evidence-neurons", _rankings)
    for of_task in Rows(added).by_task():
        with store.folder.locked():  # The stored rows may also have other commands' controls.
            stored = store.find("evidence", of_task[0].task)
            if stored:
                store.save("evidence", _joined(stored, of_task))
    if "transfer" in wanted:
        paired = [task for task in tasks if _other_split(task.name) in names]
        for row in _measure(probe, paired, "evidence-transfer", _transfer):
            store.save("transfer", [row])
            added.append(row)
    return added


def _joined(rows: Rows, added: Rows) -> list[Row]:
    """Put added cells into a task's row of their table, or else into a new row."""
    waiting, joined = {(row.table, row.task): row for row in added}, []
    for row in rows:
        more = waiting.pop((row.table, row.task), None)
        joined.append(row.having(**more) if more else row)
    return [*joined, *waiting.values()]


def _measure(
    probe: Probe, tasks: Sequence[Task], table: str, measure: Callable[[Probe, Task], Cells]
) -> list[Row]:
    def prepare(_: object) -> Callable[[Task], Cells]:
        assert probe.head  # The states are read here, before any thread needs them.
        return partial(measure, probe)

    probe.fit_all(tasks)
    inputs = {task: (table, probe.study.setting.slug, task.name, probe.key(task)) for task in tasks}
    cache, name = probe.study.cache, DETAIL_OF_TABLE[table]
    by_task = cache.complete(dict, inputs, prepare, name, probe.bytes_per_fit)
    return [Row.of(table, task.name, **cells) for task, cells in by_task.items()]


def _compression(probe: Probe, task: Task) -> Cells:
    fold = StandardisedFold.of(probe.head.X, task.folds[0], task.grouping.documents)
    compression = compress(fold)
    return {"compression": compression.ratio, "code_bits": compression.bits}


def _rankings(probe: Probe, task: Task) -> Cells:
    def spaced(neurons: Sequence[int]) -> str:
        return " ".join(str(probe.study.name_of(neuron)) for neuron in neurons) or "none"

    rankings = rank_neurons(probe.head, task, probe.fit(task).on(probe.head.X))
    shared = rankings.overlap.values()
    cells = {
        "ranking_overlap": ", ".join(map(str, shared)),
        "fewest_shared": min(shared),
        "most_shared": max(shared),
        "n_duplicates": len(rankings.removed) - len(rankings.tops["lasso"]),
        "removed": spaced(rankings.removed),
        "accuracy_without": rankings.accuracy_without,
        "information_gap": rankings.information_gap,
    }
    for method, neurons in rankings.tops.items():
        cells[f"top_by_{method.replace(' ', '_')}"] = spaced(neurons)
    return cells


def _transfer(probe: Probe, task: Task) -> Cells:
    """Test an explicit probe on the sense's implicit relations, or the other way round."""
    setting = probe.study.setting
    target = probe.study.task(_other_split(task.name))
    scores = scores_on_test(probe.fit(task).on(probe.head.X), target)  # All share their folds.
    rng = task_rng(setting.seed, *task.name, "transfer")
    accuracy, auc = evaluate(DocumentBootstrap.of(target, rng), scores)
    return flat(tested_on=target.name.split, accuracy=accuracy, auc=auc)


def _other_split(name: TaskName) -> TaskName:
    return TaskName(name.sense, _OTHER_SPLIT.get(name.split, ""))
