"""A sweep from beginning to end. Whatever is chosen, is chosen on validation."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import combinations, islice, product

import numpy as np
from tqdm import tqdm

from probe import processes
from probe.analyses.evidence.controls import CONTROLS, Ngrams, Surface
from probe.analyses.evidence.rows import Evidence, assessment_rows, beats_baselines, count_cells
from probe.analyses.probes.fitting import active_counts
from probe.analyses.sweep.plan import LayerReadOut, Plan
from probe.errors import ProbeError
from probe.heads.head import FoldScores
from probe.report.page import write_report
from probe.results.results import Results
from probe.results.rows import Cells, Row, Rows
from probe.results.storage import Predictions, mark_latest_sweep, sweeps
from probe.stats.assess import Assessment, Question, assess_all
from probe.study.opening import register
from probe.study.systems import ProbeFit
from probe.tasks.metrics import auc
from probe.tasks.senses import available_splits
from probe.tasks.task import Task

log = logging.getLogger(__name__)

_Fits = Mapping[LayerReadOut, Mapping[Task, ProbeFit]]
_ModelAndSpan = tuple[str, str]


def run_sweep(plan: Plan) -> Results | None:
    """Fit what is missing, and write the tables and the page.

    Evidence that was once asked for is kept. Of several processes, only one gets the results.
    """
    folder, store = plan.study.folder, plan.study.store
    if not folder.is_writable:
        raise ProbeError(f"{folder.run} is read-only. Name another --run for the sweep.")
    with_evidence = plan.study.options.evidence or bool(store.rows().of("sweep-evidence"))
    log.info("%s", plan.cost(with_evidence=with_evidence))
    _fit_share(plan)
    if processes.can_meet() and processes.place()[0]:
        return None
    cells = product(plan.systems(), plan.all_tasks)
    n_missing = sum(not system.is_stored(task, in_any_case=True) for system, task in cells)
    if n_missing:
        log.info("%d cells are left to other processes. The last one writes the tables.", n_missing)
        return None

    register(folder)
    every_row = []
    for rows, predictions in _summarise(plan, with_evidence):
        store.save("sweep", rows, predictions)
        every_row += rows
    mark_latest_sweep(store)
    page = folder.path / "sweep.html"
    write_report(page, list(map(Results.stored, sweeps(folder))), None, {}, "", with_text=False)
    log.info("The sweep's page: %s", page)
    return Results(store, every_row, plan.skipped)


def _fit_share(plan: Plan) -> None:
    """Extract and fit this process's share of the cells."""

    def extract(*, shares_work: bool) -> None:
        """Read each model once, for every layer, pool and span."""
        for model, layers, pools, excerpts in plan.unread():
            model.cache.extract(excerpts, *pools, layers=layers, shares_work=shares_work)

    rank, n_ranks = processes.place()
    with processes.meeting() as wait_for_others:
        if processes.can_meet():
            wait_for_others()  # so that all agree on what is missing
            extract(shares_work=True)
            wait_for_others()
        extract(shares_work=False)
        n_systems = len(range(rank, len(list(plan.systems())), n_ranks))
        systems = islice(plan.systems(), rank, None, n_ranks)
        for system in tqdm(systems, "Sweeping", n_systems, delay=2, leave=False):
            system.fit_all(plan.all_tasks)
        wait_for_others()


def _summarise(plan: Plan, with_evidence: bool) -> Iterator[tuple[list[Row], Predictions | None]]:
    """Yield each task's rows, and its scores under the first seed."""
    places = (place for model in plan.models for place in model.places)
    fits = {place: plan.probe(place).fit_all(plan.all_tasks) for place in places}
    choices = Rows(_choices(plan, fits, with_evidence))
    for tasks in zip(*plan.tasks.values(), strict=True):
        name = tasks[0].name
        by_seed = [_OneSeed(plan, fits, *pair) for pair in zip(tasks, plan.tasks, strict=True)]
        rows = [Row.of("sweep-grid", name, **asdict(plan.grid))]
        for rows_of_seed in (_OneSeed.cells, _OneSeed.best, _OneSeed.baselines, _OneSeed.leads):
            rows += [row for one_seed in by_seed for row in rows_of_seed(one_seed)]
        rows += choices.where(**name._asdict())
        yield rows, None if plan.grid.level else by_seed[0].predictions()


class _OneSeed:
    """All figures of one task and seed come from the same resamples, so that they are paired."""

    def __init__(self, plan: Plan, fits: _Fits, task: Task, seed: int) -> None:
        self._plan, self._task, self._seed = plan, task, seed
        self._judge = plan.judges[task]
        self._fits = {place: by_task[task] for place, by_task in fits.items()}
        self._baselines = {name: system.fit(task) for name, system in plan.baselines.items()}
        self._of_baselines = {name: self._figures(fit) for name, fit in self._baselines.items()}
        # Each fold takes the layer and read-out that is best on its validation part.
        self._picks: dict[_ModelAndSpan, list[LayerReadOut]] = {}
        self._best: dict[_ModelAndSpan, FoldScores] = {}
        for model, span in product(plan.models, plan.grid.spans):
            places = [place for place in model.places if place.span == span]
            rivals = [self._fits[place] for place in places]
            picks = np.argmax(list(map(self._judge.validation, rivals)), axis=0).tolist()
            self._picks[model.name, span] = [places[pick] for pick in picks]
            self._best[model.name, span] = FoldScores.picked(rivals, picks)

    def cells(self) -> Iterator[Row]:
        """Beside each stand the baselines that have seen as much of the text as its model."""
        measure = "macro_f1" if self._plan.grid.level else "auc"
        for place, fit in self._fits.items():
            seen = self._plan.seen(place)
            cells = asdict(place) | self._figures(fit) | active_counts(fit.n_active)
            for name in ("ngrams", "length", "surface"):
                if name + seen in self._of_baselines:
                    cells[f"{name}_{measure}"] = self._of_baselines[name + seen][measure]
            yield Row.of("sweep", self._task.name, **cells, seen=seen)

    def best(self) -> Iterator[Row]:
        for (model, span), places in self._picks.items():
            cells = {"model": model, "span": span} | self._figures(self._best[model, span])
            counts = [self._fits[place].n_active for place in places]
            if all(counts):  # They are not kept for a choice among classes.
                cells |= active_counts([by_fold[fold] for fold, by_fold in enumerate(counts)])
            for name in ("layer", "state", "pool"):
                cells[f"{name}s"] = " ".join(str(getattr(place, name)) for place in places)
            yield Row.of("sweep-best", self._task.name, **cells)

    def baselines(self) -> Iterator[Row]:
        for name, figures in self._of_baselines.items():
            yield Row.of("sweep-best", self._task.name, model=name, **figures)

    def leads(self) -> Iterator[Row]:
        task, outcome = self._task, self._judge.outcome
        for (model, span), best in self._best.items():
            study = self._plan.at(self._picks[model, span][0])
            ngrams = Ngrams(study).fit(task)
            yield self._lead(Ngrams.name, (model, span), "ngrams", outcome(best), ngrams)
            if not self._plan.grid.level:
                surface = Surface(study)
                alone = surface.fit(task)
                together = surface.of_the_model(best, alone, task)
                yield self._lead(surface.name, (model, span), "the surface", together, alone)
        for first, second in combinations(self._best, 2):
            scores = outcome(self._best[first]), self._best[second]
            if first[1] == second[1]:
                yield self._lead("model", first, second[0], *scores)
            elif first[0] == second[0]:
                yield self._lead("span", first, second[1], *scores)

    def predictions(self) -> Predictions:
        systems = dict(self._baselines)
        for (model, span), scores in self._best.items():
            systems[model if span == "text" else f"{model}, {span}"] = scores
        return Predictions.of(self._plan.study.dataset.corpus, self._task, systems)

    def _figures(self, scores: FoldScores) -> Cells:
        y = self._task.test[1]
        sizes = {"n_examples": len(y), "n_positive": None if self._plan.grid.level else y.sum()}
        return sizes | {"seed": self._seed} | self._judge.figures(self._judge.outcome(scores))

    def _lead(
        self, question: str, who: _ModelAndSpan, against: str, ours: np.ndarray, other: FoldScores
    ) -> Row:
        model, span = who
        either_way = question in ("model", "span")
        test = self._judge.lead(ours, self._judge.outcome(other), self._n_tasks(span), either_way)
        return Row.of(
            "sweep-comparisons",
            self._task.name,
            seed=self._seed,
            question=question,
            model=model,
            span=span,
            against=against,
            lead=test.difference,
            p=test.p,
            p_corrected=test.p_corrected,
        )

    def _n_tasks(self, span: str) -> int:
        study = self._plan.study
        if self._plan.grid.level:  # Each split has one task.
            return len(available_splits(study.dataset.corpus))
        setting = replace(study.setting, span=span, seed=self._seed)
        return study.dataset.family_size(self._task.name, setting)


def _choices(plan: Plan, fits: _Fits, with_evidence: bool) -> Iterator[Row]:
    """Let each fold vote for the place whose validation figure is best over the split's tasks."""
    of_first_seed = plan.tasks[plan.grid.seeds[0]]
    splits = dict.fromkeys(task.name.split for task in of_first_seed)
    for model, split in product(plan.models, splits):
        tasks = [task for task in of_first_seed if task.name.split == split]
        rivals = {task: [fits[place][task] for place in model.places] for task in tasks}
        scores = np.mean([list(map(plan.judges[t].validation, rivals[t])) for t in tasks], axis=0)
        votes = scores.argmax(axis=0).tolist()
        chosen = max(votes, key=lambda vote: (votes.count(vote), scores[vote].mean()))
        for task in tasks:
            by_fold = FoldScores.picked(rivals[task], votes).on_test
            yield Row.of(
                "sweep-choices",
                task.name,
                **asdict(model.places[chosen]),
                n_folds=votes.count(chosen),
                auc_by_fold=None if plan.grid.level else auc(by_fold, task.test[1]),
            )
        if with_evidence:
            for row in _evidence(plan, tasks, [model.places[vote] for vote in votes]):
                place = model.places[chosen]
                yield row.having(layer=place.layer, pool=place.pool, span=place.span)


def _evidence(plan: Plan, tasks: Sequence[Task], places: Sequence[LayerReadOut]) -> Iterator[Row]:
    """Give the verdict and the controls, where each fold reads the place that it chose.

    One layer for all folds would be chosen with the help of every fold's test rows. No neuron is
    named here, since the folds' layers may differ.
    """
    log.info("The evidence for %s.", places[0].model)
    distinct, study = list(dict.fromkeys(places)), plan.at(places[0])
    picks = [distinct.index(place) for place in places]
    probes = [plan.probe(place) for place in distinct]
    fits, seed = [probe.fit_all(tasks) for probe in probes], study.setting.seed

    def assessor(_: object) -> Callable[[list[Task]], list[Assessment]]:
        matrices = [probe.head.X for probe in probes]

        def question(task: Task) -> Question:
            by_place = [by_task[task].on(X) for by_task, X in zip(fits, matrices, strict=True)]
            by_fold = [by_place[pick][fold] for fold, pick in enumerate(picks)]
            return Question(task, by_fold, study.family_size(task))

        return lambda group: assess_all(study.protocol, list(map(question, group)), seed)

    choices = "assessment by fold", picks, seed
    inputs = {t: (choices, [p.key(t) for p in probes], study.family_size(t)) for t in tasks}
    assessments = study.cache.complete_in_groups(
        Assessment, inputs, assessor, "evidence", probes[0].bytes_per_fit, lambda _: "one group"
    )

    rows = {task: list(assessment_rows(task.name, assessments[task])) for task in tasks}
    for kind in CONTROLS.values():
        controls = [kind(plan.at(place)) for place in distinct]
        possible = [task for task in tasks if not any(c.why_not(task) for c in controls)]
        of_controls = [control.fit_all(possible) for control in controls]
        for task in possible:
            ours = FoldScores.picked([by_task[task] for by_task in fits], picks)
            theirs = FoldScores.picked([by_task[task] for by_task in of_controls], picks)
            rows[task].append(controls[0].test(task, ours, theirs))

    for task in tasks:
        evidence, assessment = Evidence(Rows(rows[task])), assessments[task]
        assert assessment.presence
        row = Row.of(
            "sweep-evidence",
            task.name,
            model=places[0].model,
            layers=" ".join(str(place.layer) for place in places),
            auc=assessment.presence.auc,
            **active_counts(assessment.presence.n_active),
            **count_cells(assessment),
            n_examples=assessment.presence.n_test,
            **evidence.verdict.pick("verdict", "kind", "reason", "is_there"),
            beats_controls=beats_baselines(evidence.controls, task),
            is_beyond_surface=evidence.is_beyond_surface,
        )
        for name, control in evidence.controls.items():
            row = row.having(**{f"lead_{name}": control.estimate("auc_lead")})
            row = row.having(**{f"p_{name}": control["p_corrected"]})
        yield row
