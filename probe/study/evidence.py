"""The evidence for every sense and split of a study. Each step is stored as it finishes."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from probe.corpora.columns import values
from probe.corpora.reference import REFERENCE_TASKS
from probe.evidence.assessment import Assessment, assess_task, distinct_draws
from probe.evidence.breakdown import break_down, column_digest
from probe.evidence.controls import beats_baselines, measure_control
from probe.evidence.intervals import DocumentBootstrap
from probe.heads.head import scores_on_test
from probe.heads.lasso import FittedProbe, LassoHead
from probe.report.exports import write_tables
from probe.results.bundle import Results
from probe.results.evidence import EvidenceResult, Transfer
from probe.results.predictions import Predictions
from probe.results.record import TaskName
from probe.study.controls import NAMES, SURFACE, Controls, Runner, applies
from probe.study.reference import ReferenceStudy, illustrate, obstacle, reference_request
from probe.study.request import Options, Request
from probe.study.study import Study
from probe.tasks.protocols import evidence_protocol
from probe.tasks.task import TooFewExamplesError, task_rng

log = logging.getLogger(__name__)

_OTHER_SPLIT = {"explicit": "implicit", "implicit": "explicit"}


def run_evidence(
    study: Study,
    options: Options,
    controls: Sequence[str] = (),
    by: Sequence[str] = (),
    positive_control: bool = False,
) -> Results:
    """Assess each task, run the `controls`, and break the scores down `by` columns of the corpus.

    A control that was once run stays stored, and counts towards `beats_controls`.
    """
    request = Request.of(study, options, evidence_protocol(options.protocol or "strict").name)
    columns = request.study.columns(by)
    reference_tasks = list(REFERENCE_TASKS) if positive_control else []
    references = [reference_request(request, task) for task in reference_tasks]
    examination = _Examination(request)
    chosen = examination.controls.choose(controls) if examination.tasks else []
    examination.run(chosen)
    examination.break_down(columns)
    found, transfers = list(examination.results.values()), examination.transfer()
    found += [_examine_reference(own, chosen) for own in references]

    write_tables(request.shelf)
    asked = [
        replace(
            result,
            controls={name: own for name, own in result.controls.items() if name in chosen},
            breakdowns={name: own for name, own in result.breakdowns.items() if name in columns},
        )
        for result in found
    ]
    return Results.found(request.shelf, [*asked, *transfers])


def first_evidence(study: Study, request: Request) -> Results:
    """Answer the question for `probe run --evidence`, without reading the corpus a second time."""
    state, pool = request.setting.state or None, request.setting.pool or None
    options = replace(
        request.options, protocol="crossfit", parts=None, balance=True, state=state, pool=pool
    )
    if cause := obstacle(request):
        log.info("The positive control is left out: %s.", cause)
    return run_evidence(study, options, SURFACE, positive_control=not cause)


def assessed(request: Request) -> EvidenceResult:
    """Give the evidence for the request's one task, which may be a reference task."""
    if isinstance(request.study, ReferenceStudy):
        return _examine_reference(request, ())
    examination = _Examination(request)
    examination.run(())
    return examination.results[request.tasks[0]]


def _examine_reference(request: Request, controls: Sequence[str]) -> EvidenceResult:
    """Assess a positive control. Its p is corrected for the senses' tasks, and adds none."""
    examination = _Examination(request)
    examination.run(controls)
    (result,) = examination.results.values()
    if result.sparsity and not result.heat_maps:
        heat_maps = illustrate(request, result.sense, result.sparsity.best.neuron)
        examination.save(result := replace(result, heat_maps=heat_maps))
    return result


class _Examination:
    """The results so far. The states are read, and a probe is fitted, only if a step needs it."""

    def __init__(self, request: Request) -> None:
        self._request, self._seed = request, request.setting.seed
        self.tasks, self._skipped = request.study.draw_all(request.tasks, request.setting)
        self.controls = Controls(request, self.tasks)
        self._fitted: dict[TaskName, list[FittedProbe]] = {}
        self._precision = ""
        self.results = request.finished(EvidenceResult, self.tasks)

    def run(self, controls: Sequence[str]) -> None:
        """Assess each task, and run these controls and those that its stored result had."""
        stored = (self._request.shelf.find(EvidenceResult, name) for name in self.tasks)
        earlier = {result.task: list(result.controls) for result in stored if result}
        if missing := {name: task for name, task in self.tasks.items() if name not in self.results}:
            self._request.for_each(self._assess, missing, "Assessing", 3 * self._head.X.nbytes)
        for control in NAMES:
            names = [name for name in self.tasks if control in (*controls, *earlier.get(name, ()))]
            self._run_control(control, names)
        for skip in self._skipped:
            self._store(TaskName(skip.sense, skip.split), Assessment.without_data(skip.reason))

    def break_down(self, columns: Mapping[str, Sequence[str]]) -> None:
        """Add what is asked for, and drop a stored breakdown whose column has changed."""
        stored = {by for result in self.results.values() for by in result.breakdowns}
        corpus = self._request.study.corpus
        digests = {by: column_digest(values(corpus, by)) for by in {*stored, *columns}}
        for name, task in self.tasks.items():
            result = self.results[name]
            found = {by: own for by, own in result.breakdowns.items() if own.digest == digests[by]}
            for by in [by for by in columns if by not in found and result.presence]:
                scores = scores_on_test(self._probes(name), task)
                found[by] = break_down(task, scores, columns[by], self._seed)
            if found != result.breakdowns:
                self.save(replace(result, breakdowns=found))

    def transfer(self) -> list[Transfer]:
        """Test each explicit probe on the sense's implicit relations, and the other way round."""
        paired = [n for n in self.tasks if (n.sense, _OTHER_SPLIT.get(n.split)) in self.tasks]
        found = self._request.finished(Transfer, paired)
        return [found.get(name) or self._transfer(name) for name in paired]

    def save(self, result: EvidenceResult, predictions: Predictions | None = None) -> None:
        self._request.shelf.save(result, predictions)
        self.results[result.task] = result

    def _n_tasks(self, name: TaskName) -> int:
        study = self._request.study
        of_senses = study.origin if isinstance(study, ReferenceStudy) else study
        return of_senses.family_size(name.sense, self._request.setting)

    @cached_property
    def _head(self) -> LassoHead:
        X, self._precision = self._request.study.states(self._request.splits, self._request.setting)
        return LassoHead(X, self._request.setting.rules)

    def _probes(self, name: TaskName) -> list[FittedProbe]:
        if name not in self._fitted:
            self._fitted[name] = self._head.fit_folds(self.tasks[name])
        return self._fitted[name]

    def _store(
        self, name: TaskName, assessment: Assessment, predictions: Predictions | None = None
    ) -> None:
        result = EvidenceResult(**name._asdict(), precision=self._precision, **vars(assessment))
        self.save(result, predictions)

    def _run_control(self, control: str, names: Sequence[TaskName]) -> None:
        results = [self.results[name] for name in names if applies(control, name)]
        missing = {
            r.task: self.tasks[r.task] for r in results if r.presence and control not in r.controls
        }
        if missing and self.controls.can_run(control):
            run = partial(self._control, control, self.controls.runner(control))
            self._request.for_each(run, missing, f"Control {control}", 3 * self._head.X.nbytes)

    def _assess(self, name: TaskName) -> None:
        study, setting = self._request.study, self._request.setting
        try:
            draws = distinct_draws(setting.rules, partial(study.draw, name, setting))
        except TooFewExamplesError as error:
            self._store(name, Assessment.without_data(str(error)))
            return
        probes, rng = self._probes(name), task_rng(self._seed, *name, "evidence")
        assessment = assess_task(self._head, draws, probes, rng, self._seed, self._n_tasks(name))
        self._store(name, assessment, Predictions.of(study.corpus, draws[0], {"probe": probes}))

    def _control(self, control: str, run: Runner, name: TaskName) -> None:
        task, result = self.tasks[name], self.results[name]
        model, other, compression = run(task, self._probes(name))
        bootstrap = DocumentBootstrap.of(task, self._seed)
        metric, n_tasks = self._request.setting.rules.metric, self._n_tasks(name)
        found = measure_control(model, other, bootstrap, metric.name, n_tasks, compression)
        every = result.controls | {control: found}
        controls = {own: every[own] for own in NAMES if own in every}
        is_leaky = bool(task.leak().documents)
        beats = False if is_leaky else beats_baselines(controls)
        self.save(replace(result, controls=controls, beats_controls=beats))

    def _transfer(self, name: TaskName) -> Transfer:
        target = self.tasks[TaskName(name.sense, _OTHER_SPLIT[name.split])]
        scores = scores_on_test(self._probes(name), target)  # All tasks share one partition.
        bootstrap = DocumentBootstrap.of(target, task_rng(self._seed, *name, "transfer"))
        result = Transfer(
            sense=name.sense,
            split=name.split,
            tested_on=_OTHER_SPLIT[name.split],
            accuracy=bootstrap.balanced(bootstrap.accuracies(scores)),
            auc=bootstrap.balanced(bootstrap.aucs(scores)),
        )
        self._request.shelf.save(result)
        return result
