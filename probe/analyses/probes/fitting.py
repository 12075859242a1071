"""Fitting a lasso probe for each sense and split, under one seed or several."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, median_low

import numpy as np

from probe.errors import ProbeError
from probe.heads.lasso import LassoHead
from probe.options.setting import Setting
from probe.report.exports import publish
from probe.results.results import Results
from probe.results.rows import Cells, Row
from probe.results.storage import Predictions
from probe.stats.intervals import DocumentBootstrap
from probe.stats.presence import against_chance
from probe.stats.testing import evaluate
from probe.study.study import Study, require_tasks
from probe.study.systems import Probe, ProbeFit
from probe.tasks import metrics
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.protocols import STORED_PROTOCOLS, Author
from probe.tasks.task import Task

N_SEEDS = 19  # One more seed falls within the range of so many, nine times in ten.


def run_probes(study: Study) -> Results:
    """Fit and store a probe for every task, and write the tables."""
    tasks, skipped = study.tasks(must_find=True)
    rows = []
    for task, fit in Probe(study).fit_all(tasks).items():
        rows += store_probe(study, task, fit)
    study.mark_extracted()
    publish(study.store)
    return Results(study.store, rows, skipped)


def store_probe(study: Study, task: Task, fit: ProbeFit) -> list[Row]:
    rows = [_summary(study, task, fit), *_weights(study, task, fit)]
    predictions = Predictions.of(study.dataset.corpus, task, {LassoHead.name: fit})
    study.store.save("lasso", rows, predictions)
    return rows


def fitted_probe(study: Study) -> tuple[Row, ProbeFit]:
    """Give the probe of the first sense in the widest split, with its row of Table 5.2."""
    first = replace(study, senses=study.senses[:1], splits=study.splits[:1])
    (summary,) = run_probes(first).of("table-5.2")
    return summary, Probe(first).fit(first.task(summary.task))


def with_other_seeds(study: Study, probes: Results) -> Results:
    """Add the range over seeds if it is asked for, or if the thesis is being replicated."""
    is_whole_pdtb_2 = study.folder.corpus.edition == "PDTB 2" and not study.setting.where
    is_replication = is_whole_pdtb_2 and isinstance(study.protocol, Author)
    n_seeds = study.options.n_seeds or (N_SEEDS if is_replication else 1)
    if n_seeds == 1:
        return probes
    repeated = run_replication(study, n_seeds)
    skipped = {(skip.sense, skip.split): skip for skip in (*repeated.skipped, *probes.skipped)}
    return Results(study.store, [*probes.rows, *repeated.rows], list(skipped.values()))


def run_replication(study: Study, n_seeds: int) -> Results:
    """Fit each task's probe under `n_seeds` seeds. A stored range over more seeds is kept."""
    if n_seeds < 2:
        raise ProbeError(f"n_seeds is {n_seeds!r}. Give a whole number from 2.")
    first, store = study.setting, study.store
    settings = [replace(first, seed=first.seed + n) for n in range(n_seeds)]
    by_seed, skipped = study.dataset.make_tasks(study.task_names, *settings)
    require_tasks(by_seed[0], skipped)
    fits = Probe(study).fit_all([task for tasks in by_seed for task in tasks])
    every_row = []
    for tasks in zip(*by_seed, strict=True):
        rows = [Row.of("seeds", task.name, **_outcome(task, fits[task], first)) for task in tasks]
        if list(store.find("replication", tasks[0].name)[:n_seeds]) != rows:
            store.save("replication", rows)
        every_row += rows
    study.mark_extracted()
    publish(store)
    return Results(store, every_row, skipped)


def has_balanced_accuracy(setting: Setting) -> bool:
    return STORED_PROTOCOLS[setting.protocol].equal_classes or bool(setting.test_name)


def active_counts(by_fold: list[int]) -> Cells:
    """Give the median number of active neurons, and their range over the folds."""
    if not by_fold:
        return {}
    ends = {"n_neurons_min": min(by_fold), "n_neurons_max": max(by_fold)}
    return {"n_neurons": median_low(by_fold), **ends, "n_active_by_fold": by_fold}


def weight_summary(weights: np.ndarray) -> Cells:
    """Give the standard deviation of the active weights, and count those that lie far out.

    `beyond` counts both sides of their mean, and `above` only the upper, as the thesis seems to.
    Cianflone's code subtracts no mean, which gives the counts of the `author`.
    """
    values = weights if len(weights) else np.zeros(1)
    deviations, sigma = values - values.mean(), float(values.std())
    cells: Cells = {"sigma": sigma}
    for name, distances in (("beyond", abs(deviations)), ("above", deviations)):
        for k in (1, 2):
            limit = k * sigma * (1 + 1e-9)  # Two weights lie at exactly one sigma.
            cells[f"{name}_{k}_sigma"] = int((distances > limit).sum())
    return cells | {f"author_{k}_sigma": int((weights > k * sigma).sum()) for k in (1, 2)}


def _summary(study: Study, task: Task, fit: ProbeFit) -> Row:
    """Score the folds' probes on test, which nothing before this has looked at."""
    assert fit.mean
    setting, scores, measure = study.setting, fit.on_test, _measure(task, study.setting)
    bootstrap = DocumentBootstrap.of(task, setting.seed)
    balanced_accuracy, auc = evaluate(bootstrap, scores)
    interval = balanced_accuracy
    if measure is metrics.accuracy:
        interval = bootstrap.proportion(bootstrap.plain_accuracies(scores))
    validation_labels = (fold.take(VALIDATION)[1] for fold in task.folds)
    outcome, leak = _outcome(task, fit, setting), task.leak()
    row = Row.of(
        "table-5.2",
        task.name,
        accuracy=replace(interval, value=outcome["accuracy"]),
        val_accuracy=fmean(map(measure, fit.validation, validation_labels)),
        majority=metrics.majority(task.test[1]),
        C=median_low(probe.C for probe in fit.probes),
        note=fit.notes[0],
        n_train=outcome["n_train"],
        n_val=task.size(VALIDATION),
        n_test=task.size(TEST),
        intercept=fit.mean.intercept,  # for the raw states
        n_neurons=outcome["n_neurons"],
        **weight_summary(fit.mean.weights),
        above_chance=None,
        p_corrected=None,
        auc=auc,
        balanced_accuracy=balanced_accuracy,
        shared_documents=leak.documents,
        shared_texts=leak.texts,
        states_precision=fit.precision,
    )
    if task.is_cross_fitted:
        row = row.having(**active_counts(fit.n_active))
    if not study.protocol.makes_claims:
        return row.without_claims()
    test = against_chance(task, scores, setting.seed, study.family_size(task))
    return row.having(above_chance=test.is_above_chance, p_corrected=test.p_corrected)


def _weights(study: Study, task: Task, fit: ProbeFit) -> list[Row]:
    """List the mean of the folds' weights, strongest first."""
    assert fit.mean
    rows = []
    for n, neuron in enumerate(fit.mean.neurons.tolist()):
        figures = {"weight": fit.mean.weights[n], "scale": fit.mean.scales[n]}
        if task.is_cross_fitted:
            figures["n_folds"] = fit.mean.n_folds[n]
        rows.append(Row.of("weights", task.name, neuron=study.name_of(neuron), **figures))
    return rows


def _outcome(task: Task, fit: ProbeFit, setting: Setting) -> Cells:
    """Give what the thesis's tables say of one probe."""
    return {
        "accuracy": _measure(task, setting)(fit.on_test, task.test[1]),
        "n_train": task.size(TRAIN),
        "n_neurons": median_low(fit.n_active),
    }


def _measure(task: Task, setting: Setting) -> Callable[[np.ndarray, np.ndarray], float]:
    is_plain = not has_balanced_accuracy(setting) and metrics.majority(task.test[1]) > 0.5
    return metrics.accuracy if is_plain else metrics.balanced_accuracy
