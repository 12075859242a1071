"""`sweep --evidence`: the verdict and the controls, where each fold reads the layer that it chose.

One layer for all folds would be chosen with the help of every fold's test rows. No neuron is
named here, since the folds' layers may differ.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from probe.analyses.evidence.controls import CLASSES, against_control
from probe.analyses.evidence.record import ControlResult, EvidenceResult, beats_baselines
from probe.analyses.sweep.plan import Plan
from probe.analyses.sweep.record import LayerReadOut
from probe.code_digest import code_digest
from probe.heads.fold_scores import FoldScores
from probe.options.table import CONTROLS
from probe.stats.assessing import Question, assess_all
from probe.stats.assessment import Assessment
from probe.tasks.task import Task

log = logging.getLogger(__name__)


def examine(
    plan: Plan, tasks: Sequence[Task], places: Sequence[LayerReadOut]
) -> dict[Task, EvidenceResult]:
    """`places` has each fold's choice for these tasks, which are of one split."""
    log.info("The evidence for %s.", places[0].model)
    distinct, request = list(dict.fromkeys(places)), plan.at(places[0])
    picks = [distinct.index(place) for place in places]
    probes = [plan.probe(place) for place in distinct]
    fits, seed = [probe.fit_all(tasks) for probe in probes], request.setting.seed

    def assessor(_: object) -> Callable[[list[Task]], list[Assessment]]:
        matrices = [probe.head.X for probe in probes]

        def question(task: Task) -> Question:
            by_place = [by_task[task].on(X) for by_task, X in zip(fits, matrices, strict=True)]
            by_fold = [by_place[pick][fold] for fold, pick in enumerate(picks)]
            return Question(task, by_fold, request.family_size(task))

        return lambda group: assess_all(request.protocol, list(map(question, group)), seed)

    choices = "assessment by fold", picks, seed, code_digest(assess_all)
    inputs = {t: (choices, [p.key(t) for p in probes], request.family_size(t)) for t in tasks}
    assessments = request.cache.complete_in_groups(
        Assessment, inputs, assessor, "evidence", probes[0].bytes_per_fit, lambda _: "one group"
    )

    controls: dict[Task, dict[str, ControlResult]] = {task: {} for task in tasks}
    for name in CONTROLS:
        systems = [CLASSES[name](plan.at(place)) for place in distinct]
        possible = [task for task in tasks if not any(s.obstacle(task) for s in systems)]
        by_place = [system.fit_all(possible) for system in systems]
        for task in possible:
            ours, theirs = (
                FoldScores.picked([by_task[task] for by_task in side], picks)
                for side in (fits, by_place)
            )
            n_tasks = request.family_size(task)
            controls[task][name] = against_control(systems[0], task, ours, theirs, seed, n_tasks)

    results = {}
    for task in tasks:
        precision = fits[0][task].precision
        result = EvidenceResult(
            **task.name._asdict(), **vars(assessments[task]), precision=precision
        )
        beats = beats_baselines(controls[task], task)
        results[task] = replace(result, controls=controls[task], beats_controls=beats)
    return results
