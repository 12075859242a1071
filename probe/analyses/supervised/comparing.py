"""The supervised systems, alone or beside the probe, on identical examples and parts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from statistics import fmean

import numpy as np

from probe.analyses.supervised import systems
from probe.corpora.labels import PARTS
from probe.errors import ProbeError
from probe.heads.head import FoldScores
from probe.heads.lasso import LassoHead
from probe.heads.supervised import LASSO, OF_THE_SEMDER_PAPER
from probe.options.commands import Options
from probe.report.exports import publish
from probe.results.results import Results
from probe.results.rows import Row
from probe.results.storage import Predictions
from probe.stats.intervals import DocumentBootstrap
from probe.stats.joining import joined
from probe.stats.testing import evaluate, lead
from probe.study.multi_class import with_one_split
from probe.study.sources import Sources
from probe.study.study import Study
from probe.study.systems import Probe, example_rows
from probe.tasks import metrics
from probe.tasks.parts import TRAIN, VALIDATION
from probe.tasks.task import Task


def run_semder(sources: Sources, options: Options) -> Results:
    options.warn_unused("jobs", reason="on the supervised systems, which are trained one at a time")
    options = with_one_split(sources, options)
    study = Study.of(sources, options, reads_states=False, keeps_whole_set=True)
    return _run("semder", study, OF_THE_SEMDER_PAPER)


def run_comparison(sources: Sources, options: Options) -> Results:
    """Set the probe beside other systems, by default those of the SeMDER paper."""
    study = Study.of(sources, with_one_split(sources, options))
    return _run("compare", study, [LASSO, *(options.systems or OF_THE_SEMDER_PAPER)])


def _run(kind: str, study: Study, asked: Sequence[str]) -> Results:
    names = systems.choose_systems(asked, study.options)
    others = tuple(name for name in names if name != LASSO)
    if not others:
        raise ProbeError("The lasso is always included. Name another --system to compare it with.")
    which = "" if others == OF_THE_SEMDER_PAPER else " ".join(others)
    resources = systems.resources_of(study.options)
    study = study.with_setting(variant=systems.variant(resources, which))
    if not study.options.senses:
        senses = [s for s in study.senses if s not in study.protocol.left_out_types]
        study = replace(study, senses=senses)
    tasks, skipped = study.tasks(must_find=True)
    heads = list(systems.supervised_systems(study, names, tasks, kind).values())
    probes = Probe(study, example_rows(tasks)).fit_all(tasks) if LASSO in names else {}
    if probes:
        study.mark_extracted()
    trained = {head.name: head.fit_all(tasks) for head in heads}

    every_row = []
    for task in tasks:
        fits: dict[str, FoldScores] = {LassoHead.name: probes[task]} if probes else {}
        fits |= {name: by_task[task] for name, by_task in trained.items()}
        rows = [*_score(kind, fits, task, study), *_setup(kind, heads, task, study)]
        if probes:
            rows += _complements(fits, task, study)
        if task.leak().documents or not study.protocol.makes_claims:
            rows = [row.without_claims() for row in rows]
        study.store.save(kind, rows, Predictions.of(study.dataset.corpus, task, fits))
        every_row += rows
    publish(study.store, figures_of=kind)
    return Results(study.store, every_row, skipped)


def _score(kind: str, fits: Mapping[str, FoldScores], task: Task, study: Study) -> Iterator[Row]:
    """Score each system on the test rows. Its lead is over the first system."""
    metric, y, first = study.protocol.metric, task.test[1], next(iter(fits.values())).on_test
    validation_labels = [fold.take(VALIDATION)[1] for fold in task.folds]
    bootstrap = DocumentBootstrap.of(task, study.setting.seed)
    for name, fit in fits.items():
        scores = fit.on_test
        n_hits = int(((scores > 0) & y).sum())
        balanced_accuracy, auc = evaluate(bootstrap, scores)
        yield Row.of(
            f"{kind}-table-2",
            task.name,
            system=name,
            precision=n_hits / max(int((scores > 0).sum()), 1),
            recall=n_hits / int(y.sum()),
            f1=metrics.f1(scores, y),
            f1_all_positive=metrics.f1(np.ones(len(y)), y),
            accuracy=metrics.accuracy(scores, y),
            measure=metric.name,  # of the next three; as a measure, accuracy is balanced
            validation=fmean(map(metric.compute, fit.validation, validation_labels)),
            estimate=bootstrap.proportion(bootstrap.measure(metric.name, scores)),
            lead=lead(bootstrap, scores, first, measure=metric.name).difference,
            balanced_accuracy=balanced_accuracy,
            auc=auc,
            majority=metrics.majority(y),
        )


def _setup(
    kind: str, heads: Sequence[systems.Supervised], task: Task, study: Study
) -> Iterator[Row]:
    """Say what the systems were given, and what they kept. Of five folds, that is the first's."""
    labels = task.folds[0].take(TRAIN)[1], task.folds[0].take(VALIDATION)[1], task.test[1]
    sizes: dict[str, int] = {}
    for part, y in zip(PARTS, labels, strict=True):
        sizes |= {f"{part}_positive": y.sum(), f"{part}_negative": (~y).sum()}
    yield Row.of(f"{kind}-table-1", task.name, **sizes)

    details = [head.fit(task).details for head in heads]
    for pair in (pair for head in details for pair in head.attention):
        words = " ".join(pair.top_words) or None
        yield Row.of(f"{kind}-table-3", task.name, arg1=pair.arg1, arg2=pair.arg2, top_words=words)

    files, leak = {head.name: head.saved_model(task) for head in heads}, task.leak()
    yield Row.of(
        f"{kind}-setup",
        task.name,
        resources=asdict(systems.resources_of(study.options)),
        saved=files.get("SeMDER", ""),
        models={name: file for name, file in files.items() if file},  # beside this result's file
        iterations={name: n for head in details for name, n in head.iterations.items()},
        coverage={name: share for head in details for name, share in head.coverage.items()},
        svm_features=[name for head in details for name in head.svm_features],
        shared_documents=leak.documents,
        shared_texts=leak.texts,
    )


def _complements(fits: Mapping[str, FoldScores], task: Task, study: Study) -> Iterator[Row]:
    """Ask what the probe adds to each head. Alone, the head is scaled in the same way."""
    (_, probe), *heads = fits.items()
    bootstrap = DocumentBootstrap.of(task, study.setting.seed)
    for name, head in heads:
        alone, together = joined([head], task).on_test, joined([head, probe], task).on_test
        gain = lead(bootstrap, together, alone, study.family_size(task))
        yield Row.of(
            "compare-complement",
            task.name,
            system=name,
            p_corrected=gain.p_corrected,
            auc_alone=bootstrap.proportion(bootstrap.aucs(alone)),
            auc_together=bootstrap.proportion(bootstrap.aucs(together)),
            gain=gain.difference,
        )
