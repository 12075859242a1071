"""The evidence for every sense and split of a study."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from tqdm import tqdm

from probe.analyses.evidence import details, erasing, reference
from probe.analyses.evidence.controls import CLASSES, Control, against_control, choose_controls
from probe.analyses.evidence.record import ControlResult, EvidenceResult, beats_baselines
from probe.analyses.probes.fitting import store_probe
from probe.code_digest import code_digest
from probe.corpora.columns import likely_documents, values
from probe.corpora.reference import REFERENCE_SPLIT, REFERENCE_TASKS
from probe.errors import ProbeError
from probe.heads.fold_scores import FoldScores
from probe.heads.lasso import LassoHead
from probe.options.commands import Options
from probe.options.table import CONTROLS
from probe.report.exports import publish
from probe.results.bundle import Results
from probe.results.predictions import Predictions
from probe.results.record import neuron_name
from probe.slugs import digest
from probe.stats.assessing import Question, assess_all
from probe.stats.assessment import Assessment
from probe.stats.breakdown import Breakdown, break_down, column_digest
from probe.stats.confirmation import Counters
from probe.study.concepts import Concept
from probe.study.request import Request
from probe.study.study import Study
from probe.study.systems import Probe, ProbeFit
from probe.tasks.protocols.crossfit import Crossfit
from probe.tasks.task import Task

log = logging.getLogger(__name__)

SURFACE = "length", "ngrams", "conditional"


def evidence_request(study: Study, options: Options) -> Request:
    if options.protocol != Crossfit.name:
        raise ProbeError(
            f"The {options.protocol} protocol repeats a published set-up, and gives no evidence. "
            "Leave the protocol out."
        )
    return Request.of(study, options)


def run_evidence(request: Request) -> Results:
    """Assess each task, run the controls, and break the scores down by columns of the corpus.

    A control that was once run stays stored, and counts towards `beats_controls`.
    """
    columns = request.dataset.columns(request.options.by)
    with_known_answers = REFERENCE_TASKS if request.options.positive_control else ()
    references = [reference.reference_request(request, name) for name in with_known_answers]
    examination = Examination(request)
    concepts = erasing.find_concepts(request, examination.tasks)
    controls = choose_controls(request, examination.tasks)
    names = [control.name for control in controls]
    results = examination.run(controls, columns, concepts)
    for other in references:
        log.info("Testing the positive control: %s.", other.senses[0])
        results += Examination(other).run([CLASSES[name](other) for name in names], {})
    as_asked = [
        replace(
            result,
            controls={name: result.controls[name] for name in result.controls if name in names},
            breakdowns={by: result.breakdowns[by] for by in result.breakdowns if by in columns},
            erasures={
                c.name: result.erasures[c.name] for c in concepts if c.name in result.erasures
            },
        )
        for result in results
    ]
    wanted = details.EVERY_DETAIL if request.options.full else ()
    records = details.add_details(request, as_asked, wanted) if wanted else as_asked
    publish(request.store)
    return Results(request.store, records)


def first_evidence(request: Request) -> Results:
    """Answer the question for `probe run --evidence`, without reading the corpus a second time."""
    if cause := reference.obstacle(request):
        log.info("The positive control is left out: %s.", cause)
    options = replace(
        request.options,
        protocol="crossfit",
        state=request.setting.state,
        pool=request.setting.pool,
        given=request.options.given - {"balance"},
        controls=SURFACE,
        positive_control=not cause,
    )
    return run_evidence(replace(Request.of(request.study, options), cache=request.cache))


class Examination:
    def __init__(self, request: Request) -> None:
        self._request, self._probe, self._seed = request, Probe(request), request.setting.seed
        self.tasks, self._skipped = request.draw()

    def run(
        self,
        controls: Sequence[Control],
        columns: Mapping[str, Sequence[str]],
        concepts: Sequence[Concept] = (),
    ) -> list[EvidenceResult]:
        """Store each task's result, with what is asked for here and what it had."""
        request, results = self._request, []
        fits, assessments = self._probe.fit_all(self.tasks), self._assess()
        earlier = {task: request.store.find(EvidenceResult, task.name) for task in self.tasks}
        measured: dict[Task, dict[str, ControlResult | None]] = {task: {} for task in self.tasks}
        asked = {control.name: control for control in controls}
        for name in CONTROLS:
            control = asked.get(name) or CLASSES[name](request)
            tasks = [
                t for t in self.tasks if name in (*asked, *getattr(earlier[t], "controls", ()))
            ]
            for task, figures in self._measure(control, tasks).items():
                measured[task][name] = figures
        erased = {c.name: erasing.erase(request, self._probe, self.tasks, c) for c in concepts}
        corpus = request.dataset.base.corpus
        lacks_documents = not any(relation.doc for relation in corpus)
        likely = likely_documents(corpus) if lacks_documents else ""
        for task, fit in tqdm(fits.items(), "Storing the evidence", delay=2, leave=False):
            result = EvidenceResult(
                **task.name._asdict(),
                **vars(assessments[task]),
                precision=fit.precision,
                arg_width=request.arg_width,
                lacks_documents=lacks_documents,
                likely_documents=likely,
                marks_words=corpus.has_targets,
                erasures={name: by_task[task] for name, by_task in erased.items()},
            )
            if task.name.split != REFERENCE_SPLIT:
                store_probe(request, task, fit)
            elif result.best:
                heat_maps = reference.illustrate(request, result.sense, result.best.neuron)
                result = replace(result, heat_maps=heat_maps)
            results.append(self._save(task, fit, result, measured[task], columns))
        for skip in self._skipped:
            assessment = vars(Assessment.without_data(skip.reason))
            results.append(
                EvidenceResult(sense=skip.sense, split=skip.split, precision="", **assessment)
            )
            request.store.save(results[-1])
        if self.tasks:
            request.mark_extracted()
        return results

    def _assess(self) -> dict[Task, Assessment]:
        request, counters = self._request, _counters(self._request)

        def assessor(_: object) -> Callable[[list[Task]], list[Assessment]]:
            X, name_of = self._probe.head.X, partial(neuron_name, arg_width=request.arg_width)

            def question(task: Task) -> Question:
                probes = self._probe.fit(task).on(X)
                return Question(task, probes, request.family_size(task), counters, name_of)

            return lambda tasks: assess_all(
                request.protocol, list(map(question, tasks)), self._seed
            )

        counted = digest(repr([column.tolist() for column in counters if column is not None]), 32)
        shared = "assessment", self._seed, counted, code_digest(assess_all)
        largest_first = sorted(self.tasks, key=lambda task: -len(task.folds[0].rows))
        inputs = {
            task: (shared, task.name, self._probe.key(task), request.family_size(task))
            for task in largest_first
        }
        return request.cache.complete_in_groups(
            Assessment,
            inputs,
            assessor,
            "evidence",
            self._probe.bytes_per_fit,
            group_of=lambda task: task.name.split,
        )

    def _measure(self, control: Control, tasks: Sequence[Task]) -> dict[Task, ControlResult | None]:
        """Give None for a task that the control does not apply to."""
        results: dict[Task, ControlResult | None] = dict.fromkeys(tasks)
        fits = control.fit_all([task for task in tasks if not control.obstacle(task)])
        for task, fit in tqdm(fits.items(), f"Testing {control.name}", delay=2, leave=False):
            probe, n_tasks = self._probe.fit(task), self._request.family_size(task)
            results[task] = against_control(control, task, probe, fit, self._seed, n_tasks)
        return results

    def _save(
        self,
        task: Task,
        fit: ProbeFit,
        result: EvidenceResult,
        measured: Mapping[str, ControlResult | None],
        columns: Mapping[str, Sequence[str]],
    ) -> EvidenceResult:
        store, corpus = self._request.store, self._request.dataset.corpus
        with store.study.locked():  # Another command may have added a control meanwhile.
            stored = store.find(EvidenceResult, task.name) or result
            if result.presence:
                every = {**dict.fromkeys(CONTROLS), **stored.controls, **measured}
                controls = {name: control for name, control in every.items() if control}
                both = stored.erasures, result.erasures
                result = replace(
                    result,
                    controls=controls,
                    beats_controls=beats_baselines(controls, task),
                    breakdowns=self._break_down(task, fit, stored.breakdowns, columns),
                    erasures=erasing.with_earlier(self._request, self._probe, task, *both),
                )
            store.save(result, Predictions.of(corpus, task, {LassoHead.name: fit}))
        return result

    def _break_down(
        self,
        task: Task,
        fit: FoldScores,
        stored: Mapping[str, Breakdown],
        asked: Mapping[str, Sequence[str]],
    ) -> dict[str, Breakdown]:
        """Add the columns that are asked for, and drop a stored one that has been edited."""
        today = {by: values(self._request.dataset.corpus, by) for by in stored}
        kept = {by: today[by] for by in stored if stored[by].digest == column_digest(today[by])}
        columns = sorted({**kept, **asked}.items())
        return {by: break_down(task, fit.on_test, by, cells, self._seed) for by, cells in columns}


def _counters(request: Request) -> Counters:
    """Place a relation by its offsets where its format has them, and else by its row."""
    corpus = request.dataset.corpus
    positions = np.arange(len(corpus))
    if "table" not in corpus.format and all(relation.spans[1] for relation in corpus):
        starts = np.array([relation.spans[1][0][0] for relation in corpus])
        positions = np.lexsort((positions, starts)).argsort()
    return Counters(positions, np.array([len(relation.text) for relation in request.seen]))
