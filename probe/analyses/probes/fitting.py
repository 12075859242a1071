"""Fitting a probe for each sense and split, under one seed or several."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, median_low

import numpy as np

from probe.analyses.probes.record import (
    Outcome,
    ProbeResult,
    Replication,
    WeightSpread,
    author_counts,
    has_balanced_accuracy,
)
from probe.errors import ProbeError
from probe.heads.lasso import LassoHead
from probe.options.setting import Setting
from probe.report.exports import publish
from probe.results.bundle import Results
from probe.results.predictions import Predictions
from probe.stats.intervals import DocumentBootstrap
from probe.stats.presence import against_chance
from probe.stats.testing import evaluate
from probe.study.request import Request, require_tasks
from probe.study.systems import Probe, ProbeFit
from probe.tasks import metrics
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.protocols.author import Author
from probe.tasks.task import Task

N_SEEDS = 19  # One more draw falls within the range of so many, nine times in ten.


def run_probes(request: Request) -> Results:
    """Fit and store a probe for every task, and write the tables."""
    tasks, skipped = request.draw(must_find=True)
    fits = Probe(request).fit_all(tasks)
    results = [store_probe(request, task, fit) for task, fit in fits.items()]
    request.mark_extracted()
    publish(request.store)
    return Results(request.store, results, skipped)


def store_probe(request: Request, task: Task, fit: ProbeFit) -> ProbeResult:
    result = _describe(request, task, fit)
    request.store.save(result, Predictions.of(request.dataset.corpus, task, {LassoHead.name: fit}))
    return result


def fitted_probe(request: Request) -> ProbeResult:
    """Give the probe of the first sense in the widest split."""
    first = replace(request, senses=request.senses[:1], splits=request.splits[:1])
    return run_probes(first).of(ProbeResult)[0]


def with_other_seeds(request: Request, probes: Results) -> Results:
    """Add the range over seeds if it is asked for, or if the thesis is being replicated."""
    is_whole_pdtb_2 = request.study.folder.corpus.edition == "PDTB 2"
    usual = N_SEEDS if is_whole_pdtb_2 and isinstance(request.protocol, Author) else 1
    if (n_seeds := request.options.n_seeds or usual) == 1:
        return probes
    repeated = run_replication(request, n_seeds)
    skipped = list({(s.sense, s.split): s for s in (*repeated.skipped, *probes.skipped)}.values())
    return Results(request.store, [*probes.records, *repeated.records], skipped)


def run_replication(request: Request, n_seeds: int) -> Results:
    """Fit each task's probe under `n_seeds` seeds. A stored range over more seeds is kept."""
    if n_seeds < 2:
        raise ProbeError(f"n_seeds is {n_seeds!r}. Give a whole number from 2.")
    first, store = request.setting, request.store
    settings = [replace(first, seed=first.seed + n) for n in range(n_seeds)]
    by_seed, skipped = request.dataset.draw_all(request.task_names, *settings)
    require_tasks(by_seed[0], skipped)
    fits = Probe(request).fit_all([task for tasks in by_seed for task in tasks])
    results = []
    for tasks in zip(*by_seed, strict=True):
        results.append(Replication.of([_outcome(task, fits[task], first) for task in tasks]))
        stored = store.find(Replication, tasks[0].name)
        if not stored or stored.outcomes[:n_seeds] != results[-1].outcomes:
            store.save(results[-1])
    request.mark_extracted()
    publish(store)
    return Results(store, results, skipped)


def _describe(request: Request, task: Task, fit: ProbeFit) -> ProbeResult:
    """Score the folds' probes on test, which nothing before this has looked at."""
    setting, makes_claims = request.setting, request.protocol.makes_claims
    scores, y, mean, measure = fit.on_test, task.test[1], fit.mean, _measure(task, setting)
    assert mean
    bootstrap = DocumentBootstrap.of(task, setting.seed)
    balanced, auc = evaluate(bootstrap, scores)
    interval = balanced
    if measure is metrics.accuracy:
        interval = bootstrap.proportion(bootstrap.plain_accuracies(scores))
    validation_labels = (fold.take(VALIDATION)[1] for fold in task.folds)
    test = None
    if makes_claims:
        test = against_chance(task, scores, setting.seed, request.family_size(task))
    return ProbeResult(
        **vars(_outcome(task, fit, setting)),
        accuracy_low=interval.low,
        accuracy_high=interval.high,
        makes_claims=makes_claims,
        above_chance=bool(test and test.is_above_chance),
        p_corrected=test.p_corrected if test else None,
        arg_width=request.arg_width,
        val_accuracy=fmean(map(measure, fit.validation, validation_labels)),
        majority=metrics.majority(y),
        C=median_low(probe.C for probe in fit.probes),
        note=fit.notes[0],
        n_val=task.size(VALIDATION),
        n_test=task.size(TEST),
        neurons=mean.neurons.tolist(),
        weights=mean.weights.tolist(),
        scales=mean.scales.tolist(),
        intercept=mean.intercept,
        spread=WeightSpread.of(mean.weights.tolist()),
        author_counts=author_counts(mean.weights.tolist()),
        precision=fit.precision,
        balanced_accuracy=balanced,
        auc=auc,
        leak=task.leak(),
        n_active_by_fold=fit.n_active if task.is_cross_fitted else [],
        n_folds_chosen=mean.n_folds.tolist() if task.is_cross_fitted else [],
    )


def _outcome(task: Task, fit: ProbeFit, setting: Setting) -> Outcome:
    accuracy = _measure(task, setting)(fit.on_test, task.test[1])
    return Outcome(*task.name, accuracy, median_low(fit.n_active), task.size(TRAIN))


def _measure(task: Task, setting: Setting) -> Callable[[np.ndarray, np.ndarray], float]:
    is_plain = not has_balanced_accuracy(setting) and metrics.majority(task.test[1]) > 0.5
    return metrics.accuracy if is_plain else metrics.balanced_accuracy
