"""Gathering the evidence for every sense and split of a study."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from probe.analyses.evidence import details, erasing, positive_control
from probe.analyses.evidence.controls import CONTROLS, Control, choose_controls
from probe.analyses.evidence.erasing import Concept
from probe.analyses.evidence.rows import ANSWERS, assessment_rows, beats_baselines, breakdown_rows
from probe.analyses.probes.fitting import store_probe
from probe.corpora.columns import likely_documents, values
from probe.corpora.positive_controls import POSITIVE_CONTROL_SPLIT, POSITIVE_CONTROLS
from probe.errors import ProbeError
from probe.files import digest
from probe.heads.lasso import LassoHead
from probe.options.commands import Options
from probe.report.exports import publish
from probe.results.results import Results
from probe.results.rows import Row, Rows
from probe.results.storage import Predictions
from probe.stats.assess import Assessment, Question, assess_all
from probe.stats.breakdown import break_down, column_digest
from probe.stats.confirmation import Counters
from probe.study.sources import Sources
from probe.study.study import Study
from probe.study.systems import Probe
from probe.tasks.protocols import Crossfit
from probe.tasks.task import Skipped, Task, TaskName

log = logging.getLogger(__name__)

SURFACE = "length", "ngrams", "conditional"

_Columns = Mapping[str, Sequence[str]]  # of the corpus, by name


def evidence_study(sources: Sources, options: Options) -> Study:
    if options.protocol != Crossfit.name:
        raise ProbeError(
            f"The {options.protocol} protocol is not calibrated, and so gives no evidence. "
            "Leave the protocol out."
        )
    return Study.of(sources, options)


def run_evidence(study: Study) -> Results:
    """Assess each task, run the controls, and break the scores down by columns of the corpus.

    A control that was once run stays stored, and counts towards `beats_controls`.
    """
    columns = study.dataset.columns(study.options.by)
    known_tasks = POSITIVE_CONTROLS if study.options.positive_control else ()
    positive_controls = [positive_control.on_known_task(study, task) for task in known_tasks]
    tasks, skipped = study.tasks()
    if not study.options.split:
        tasks = _without_mixtures(tasks)
    concepts = erasing.find_concepts(study, tasks)
    controls = choose_controls(study, tasks)

    rows = _examine(study, tasks, controls, columns, concepts)
    rows += _store_skipped(study, skipped)
    for known in positive_controls:
        log.info("Testing the positive control: %s.", known.senses[0])
        tasks, skipped = known.tasks()
        rows += _examine(known, tasks, [type(control)(known) for control in controls], {}, ())
        rows += _store_skipped(known, skipped)
    results = Results(study.store, rows)
    if study.options.full:
        results = details.with_details(study, results, results.rows.tasks, details.EVERY_DETAIL)
    publish(study.store)
    return results


def first_evidence(study: Study) -> Results:
    """Answer the question for `probe run --evidence`, without reading the corpus a second time."""
    cause = positive_control.why_not(study)
    if cause:
        log.info("The positive control is left out: %s.", cause)
    options = replace(
        study.options,
        protocol=Crossfit.name,
        state=study.setting.state,
        pool=study.setting.pool,
        given=study.options.given - {"balance"},
        controls=SURFACE,
        positive_control=not cause,
    )
    return run_evidence(replace(Study.of(study.sources, options), cache=study.cache))


def _without_mixtures(tasks: Sequence[Task]) -> list[Task]:
    """Leave out the split `all` where it only mixes a sense's other two. No answer reads it."""
    has_splits = {task.name.sense for task in tasks if task.name.split != "all"}
    return [t for t in tasks if t.name.split != "all" or t.name.sense not in has_splits]


def _examine(
    study: Study,
    tasks: Sequence[Task],
    controls: Sequence[Control],
    columns: _Columns,
    concepts: Sequence[Concept],
) -> list[Row]:
    """Store each task's rows, and give those that were asked for here."""
    probe = Probe(study)
    fits, assessments = probe.fit_all(tasks), _assess(probe, tasks)
    against_controls = _test_controls(probe, tasks, controls)
    erasures = [erasing.erase(probe, tasks, concept) for concept in concepts]
    corpus = study.dataset.base.corpus
    lacks_documents = not any(relation.doc for relation in corpus)
    facts = {
        "lacks_documents": lacks_documents,  # Each row was then taken as its own.
        "likely_documents": likely_documents(corpus) if lacks_documents else "",
        "marks_words": corpus.has_targets,
    }

    asked_rows = []
    for task in tqdm(tasks, "Storing the evidence", delay=2, leave=False):
        fit, assessment = fits[task], assessments[task]
        facts["states_precision"] = fit.precision
        rows = list(assessment_rows(task.name, assessment, study.name_of, **facts))
        rows = [_numbered_in_whole(row, study) for row in rows]
        if task.name.split != POSITIVE_CONTROL_SPLIT:
            store_probe(study, task, fit)
        elif assessment.best:
            rows += positive_control.heat_map_rows(study, task.name, assessment.best.neuron)
        rows += against_controls[task]
        rows += [by_task[task] for by_task in erasures]
        rows += _break_down(probe, task, columns)
        verdict = _store_with_earlier(probe, task, Rows(rows))
        not_asked = CONTROLS.keys() - {control.name for control in controls}
        figures = (row for row in rows if row.table != verdict.table)
        asked_rows += [verdict, *(row for row in figures if row.get("control") not in not_asked)]
    if tasks:
        study.mark_extracted()
    return asked_rows


def _numbered_in_whole(row: Row, study: Study) -> Row:
    if row.table != "evidence-outliers":
        return row
    return row.having(rows=list(map(study.dataset.corpus.row_in_whole, row["rows"])))


def _assess(probe: Probe, tasks: Sequence[Task]) -> dict[Task, Assessment]:
    study = probe.study
    seed, counters = study.setting.seed, _counters(study)

    def question(task: Task) -> Question:
        probes = probe.fit(task).on(probe.head.X)
        return Question(task, probes, study.family_size(task), counters, study.name_of)

    def assessor(_: object) -> Callable[[list[Task]], list[Assessment]]:
        _ = probe.head  # The states are read here, before any thread needs them.
        return lambda group: assess_all(study.protocol, list(map(question, group)), seed)

    counted = digest(repr([column.tolist() for column in counters if column is not None]), 32)
    largest_first = sorted(tasks, key=lambda task: -len(task.folds[0].rows))
    inputs = {
        task: ("assessment", seed, counted, task.name, probe.key(task), study.family_size(task))
        for task in largest_first
    }
    return study.cache.complete_in_groups(
        Assessment,
        inputs,
        assessor,
        "evidence",
        probe.bytes_per_fit,
        group_of=lambda task: task.name.split,
    )


def _counters(study: Study) -> Counters:
    """Place a relation by its offsets where its format has them, and else by its row."""
    corpus = study.dataset.corpus
    positions = np.arange(len(corpus))
    if "table" not in corpus.format and all(relation.spans[1] for relation in corpus):
        starts = np.array([relation.spans[1][0][0] for relation in corpus])
        positions = np.lexsort((positions, starts)).argsort()
    return Counters(positions, np.array([len(relation.text) for relation in study.seen]))


def _test_controls(
    probe: Probe, tasks: Sequence[Task], asked: Sequence[Control]
) -> dict[Task, list[Row]]:
    """Test against the controls that are asked for, and again those that a task already has."""
    study, by_name = probe.study, {control.name: control for control in asked}
    stored = {task: study.store.find("evidence", task.name) for task in tasks}
    rows: dict[Task, list[Row]] = {task: [] for task in tasks}
    for name, kind in CONTROLS.items():
        control = by_name.get(name) or kind(study)
        wanted = [task for task in tasks if name in by_name or stored[task].where(control=name)]
        fits = control.fit_all([task for task in wanted if not control.why_not(task)])
        for task, fit in tqdm(fits.items(), f"Testing {name}", delay=2, leave=False):
            rows[task].append(control.test(task, probe.fit(task), fit))
    return rows


def _break_down(probe: Probe, task: Task, columns: _Columns) -> list[Row]:
    scores, seed = probe.fit(task).on_test, probe.study.setting.seed
    rows: list[Row] = []
    for name in sorted(columns):
        breakdown = break_down(task, scores, name, columns[name], seed)
        rows.extend(breakdown_rows(task.name, name, breakdown))
    return rows


def _store_with_earlier(probe: Probe, task: Task, new: Rows) -> Row:
    """Keep what earlier commands asked about a task, if it still holds. Give the verdict's row."""
    store, corpus = probe.study.store, probe.study.dataset.corpus
    with store.folder.locked():  # Another command may have added a control meanwhile.
        stored = store.find("evidence", task.name)
        controls = {}
        for name, kind in CONTROLS.items():
            tested_now = new.first("evidence-controls", control=name)
            earlier = stored.first("evidence-controls", control=name)
            if tested_now:
                controls[name] = tested_now
            elif earlier and not kind(probe.study).why_not(task):
                controls[name] = earlier

        unedited_columns = {}
        for row in stored.of("evidence-columns"):
            name, cells = row["column"], values(corpus, row["column"])
            if row["digest"] == column_digest(cells) and not new.where(column=name):
                unedited_columns[name] = cells

        (verdict,) = new.of("evidence-verdicts")
        verdict = verdict.having(beats_controls=ANSWERS[beats_baselines(controls, task)])
        rows = [row for row in new if row.table not in ("evidence-verdicts", "evidence-controls")]
        rows += _break_down(probe, task, unedited_columns)
        rows += erasing.still_standing(probe, task, stored, new)
        rows.sort(key=lambda row: (row.table, row.get("column", ""), row.get("concept", "")))
        predictions = Predictions.of(corpus, task, {LassoHead.name: probe.fit(task)})
        store.save("evidence", [verdict, *controls.values(), *rows], predictions)
    return verdict


def _store_skipped(study: Study, skipped: Sequence[Skipped]) -> list[Row]:
    rows = []
    for skip in skipped:
        task = TaskName(skip.sense, skip.split)
        (verdict,) = assessment_rows(task, Assessment.without_data(skip.reason))
        study.store.save("evidence", [verdict])
        rows.append(verdict)
    return rows
