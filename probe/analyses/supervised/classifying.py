"""`classify`: each system chooses one class among several, as the field's papers do."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from probe.analyses.supervised import systems
from probe.analyses.supervised.record import Answer, Classification
from probe.corpora.columns import as_groups, values
from probe.heads.fold_scores import FoldScores
from probe.heads.supervised import LASSO, OF_THE_SEMDER_PAPER
from probe.options.commands import READ_OUT, Options
from probe.report.exports import publish
from probe.results.bundle import Results
from probe.study.multi_class import MultiClassProblem, with_one_split
from probe.study.request import Request
from probe.study.study import Study
from probe.study.systems import Probe, rows_of
from probe.tasks.parts import TRAIN, VALIDATION

log = logging.getLogger(__name__)

SYSTEMS = (LASSO, *OF_THE_SEMDER_PAPER, "cnn", "seq2seq")  # by default

_Columns = Mapping[str, Sequence[str]]


def reads_states(asked: Sequence[str]) -> bool:
    return not asked or LASSO in (str(name).strip().casefold() for name in asked)


def run_classification(study: Study, options: Options) -> Results:
    """Train and score each system, and count its errors by columns of the corpus."""
    asked = options.systems
    if not asked and not all(relation.arg1 for relation in study.corpus):
        log.info("Only the lasso is run: the other systems read two arguments.")
        asked = (LASSO,)
    names = systems.choose_systems(asked or SYSTEMS, options)
    problem = MultiClassProblem(_request(study, options, LASSO in names))
    request, task = problem.request, problem.task
    columns, store = request.dataset.columns(options.by), request.store
    classes = systems.Classes([problem.level.labels[n] for n in problem.known], problem.choosers[0])
    heads = systems.supervised_systems(request, names, [task], Classification.KIND, classes)
    results = []
    for name in names:
        if head := heads.get(name):
            results.append(_score(problem, name, head.fit(task), head.saved_model(task)))
        else:
            results.append(_score(problem, name, Probe(request, rows_of([task])).fit(task), ""))
        _store(problem, results[-1], columns)
    publish(store, figures_of=Classification)
    return Results(store, [_with_errors(problem, result, columns) for result in results])


def _request(study: Study, options: Options, has_probe: bool) -> Request:
    if not has_probe:
        options.refuse(*READ_OUT, reason="without the lasso, which alone reads a language model")
        options.pass_over("batch_size", reason="without the lasso")
    request = Request.of(
        study,
        with_one_split(study, options),
        reads_states=has_probe,
        has_classes=True,
        keeps_whole_set=True,
    )
    if options.level == "conll" and request.setting.parts == "ji" and "parts" not in options.given:
        request = request.with_setting(parts="conll")
    resources = systems.resources_of(options)
    return request.with_setting(variant=systems.variant(resources, f"level {options.level}"))


def _score(problem: MultiClassProblem, system: str, fit: FoldScores, saved: str) -> Classification:
    request, scorer, chosen = problem.request, problem.scorer, problem.choices(fit)
    start = len(request.dataset.fitted_on) if request.setting.test_name else 0
    return Classification(
        **problem.name._asdict(),
        level=problem.level.name,
        system=system,
        labels=problem.level.labels,
        n_train=problem.drawn.size(TRAIN),
        n_val=problem.drawn.size(VALIDATION),
        left_out=problem.left_out,
        leak=problem.drawn.leak(),
        validation=fmean(problem.validation(fit)),
        scores=scorer.scores(chosen),
        majority=scorer.scores(problem.majority),
        lead=scorer.lead(chosen, problem.majority),
        chance=scorer.chance(chosen),
        answers=[
            Answer(row - start, request.dataset.corpus[row].doc, problem.gold[row], label)
            for row, label in zip(problem.task.test[0].tolist(), chosen.tolist(), strict=True)
        ],
        resources=systems.resources_of(request.options),
        saved=saved,
    )


def _store(problem: MultiClassProblem, new: Classification, asked: _Columns) -> None:
    """Count all systems' errors by every column that was ever asked for, as it is today."""
    store, corpus = problem.request.store, problem.request.dataset.corpus
    with store.study.locked():
        stored = [r for r in Results.stored(store).of(Classification) if r.task == problem.name]
        earlier = {name: values(corpus, name) for result in stored for name in result.errors}
        columns = {name: column for name, column in earlier.items() if any(column)} | {**asked}
        for result in {r.system: r for r in [*stored, new]}.values():
            if [a.row for a in result.answers] == [a.row for a in new.answers]:
                counted = _with_errors(problem, result, columns)
                if result is new or counted != result:  # Saving names today's release.
                    store.save(counted)


def _with_errors(
    problem: MultiClassProblem, result: Classification, columns: _Columns
) -> Classification:
    chosen, rows = np.array([answer.chosen for answer in result.answers]), problem.task.test[0]
    tested = {
        name: np.array(as_groups(name, columns[name]), object)[rows] for name in sorted(columns)
    }
    errors = {
        name: problem.scorer.errors(chosen, problem.majority, tested[name]) for name in tested
    }
    return replace(result, errors=errors)
