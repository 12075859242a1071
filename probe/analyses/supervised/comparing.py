"""The supervised systems, alone or beside the probe, on identical examples and parts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from probe.analyses.supervised import systems
from probe.analyses.supervised.record import (
    Comparison,
    Complement,
    SemderResult,
    SupervisedResult,
    SystemResult,
)
from probe.corpora.labels import PARTS
from probe.errors import ProbeError
from probe.heads.fold_scores import FoldScores
from probe.heads.lasso import LassoHead
from probe.heads.supervised import LASSO, OF_THE_SEMDER_PAPER
from probe.options.commands import Options
from probe.report.exports import publish
from probe.results.bundle import Results
from probe.results.predictions import Predictions
from probe.stats.intervals import DocumentBootstrap
from probe.stats.joining import joined
from probe.stats.testing import evaluate, lead
from probe.study.multi_class import with_one_split
from probe.study.request import Request
from probe.study.study import Study
from probe.study.systems import Probe, rows_of
from probe.tasks import metrics
from probe.tasks.parts import TRAIN, VALIDATION
from probe.tasks.task import Task


def run_semder(study: Study, options: Options) -> Results:
    options.pass_over("jobs", reason="on the supervised systems, which are trained one at a time")
    options = with_one_split(study, options)
    request = Request.of(study, options, reads_states=False, keeps_whole_set=True)
    return _run(SemderResult, request, OF_THE_SEMDER_PAPER)


def run_comparison(study: Study, options: Options) -> Results:
    """Set the probe beside other systems, by default those of the SeMDER paper."""
    request = Request.of(study, with_one_split(study, options))
    return _run(Comparison, request, [LASSO, *(options.systems or OF_THE_SEMDER_PAPER)])


def _run(kind: type[SupervisedResult], request: Request, asked: Sequence[str]) -> Results:
    names = systems.choose_systems(asked, request.options)
    if not (others := tuple(name for name in names if name != LASSO)):
        raise ProbeError("The lasso is always included. Name another --system to compare it with.")
    resources = systems.resources_of(request.options)
    which = "" if others == OF_THE_SEMDER_PAPER else " ".join(others)
    request = request.with_setting(variant=systems.variant(resources, which))
    if not request.options.senses:
        senses = [s for s in request.senses if s not in request.protocol.left_out_types]
        request = replace(request, senses=senses)
    tasks, skipped = request.draw(must_find=True)
    heads = list(systems.supervised_systems(request, names, tasks, kind.KIND).values())
    probes = Probe(request, rows_of(tasks)).fit_all(tasks) if LASSO in names else {}
    if probes:
        request.mark_extracted()
    trained = {head.name: head.fit_all(tasks) for head in heads}

    results = []
    for task in tasks:
        fits: dict[str, FoldScores] = {LassoHead.name: probes[task]} if probes else {}
        fits |= {name: by_task[task] for name, by_task in trained.items()}
        details = [by_task[task].details for by_task in trained.values()]
        models = {head.name: file for head in heads if (file := head.saved_model(task))}
        labels = task.folds[0].take(TRAIN)[1], task.folds[0].take(VALIDATION)[1], task.test[1]
        result = kind(
            **task.name._asdict(),
            systems=_score(fits, task, request),
            sizes={p: [int(y.sum()), int((~y).sum())] for p, y in zip(PARTS, labels, strict=True)},
            resources=resources,
            saved=models.get("SeMDER", ""),
            models=models,
            complements=_complements(fits, task, request) if probes else [],
            leak=task.leak(),
            makes_claims=request.protocol.makes_claims and not task.leak().documents,
            iterations={name: n for head in details for name, n in head.iterations.items()},
            coverage={name: share for head in details for name, share in head.coverage.items()},
            svm_features=[name for head in details for name in head.svm_features],
            attention=[pair for head in details for pair in head.attention],
        )
        request.store.save(result, Predictions.of(request.dataset.corpus, task, fits))
        results.append(result)
    publish(request.store, figures_of=kind)
    return Results(request.store, results, skipped)


def _score(fits: Mapping[str, FoldScores], task: Task, request: Request) -> list[SystemResult]:
    """Score each system on the test rows. Its lead is over the first system."""
    metric, y, first = request.protocol.metric, task.test[1], next(iter(fits.values())).on_test
    validation_labels = [fold.take(VALIDATION)[1] for fold in task.folds]
    bootstrap, results = DocumentBootstrap.of(task, request.setting.seed), []
    for name, fit in fits.items():
        scores = fit.on_test
        n_hits = int(((scores > 0) & y).sum())
        balanced_accuracy, auc = evaluate(bootstrap, scores)
        results.append(
            SystemResult(
                system=name,
                precision=n_hits / max(int((scores > 0).sum()), 1),
                recall=n_hits / int(y.sum()),
                f1=metrics.f1(scores, y),
                f1_all_positive=metrics.f1(np.ones(len(y)), y),
                accuracy=metrics.accuracy(scores, y),
                measure=metric.name,
                validation=fmean(map(metric.compute, fit.validation, validation_labels)),
                estimate=bootstrap.proportion(bootstrap.measure(metric.name, scores)),
                lead=lead(bootstrap, scores, first, measure=metric.name).difference,
                balanced_accuracy=balanced_accuracy,
                auc=auc,
                majority=metrics.majority(y),
            )
        )
    return results


def _complements(fits: Mapping[str, FoldScores], task: Task, request: Request) -> list[Complement]:
    """Ask what the probe adds to each head. Alone, the head is scaled in the same way."""
    (_, probe), *heads = fits.items()
    bootstrap, complements = DocumentBootstrap.of(task, request.setting.seed), []
    for name, head in heads:
        alone, together = joined([head], task).on_test, joined([head, probe], task).on_test
        gain, _, p_corrected = lead(bootstrap, together, alone, request.family_size(task))
        before, after = (bootstrap.proportion(bootstrap.aucs(s)) for s in (alone, together))
        complements.append(Complement(name, before, after, gain, p_corrected))
    return complements
