"""From a sweep's cells to its statistics. Whatever is chosen, is chosen on validation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from probe.analyses.evidence.controls import Conditional, Ngrams
from probe.analyses.sweep.evidence import examine
from probe.analyses.sweep.judges import Fields
from probe.analyses.sweep.plan import Plan
from probe.analyses.sweep.record import (
    Baseline,
    Best,
    Cell,
    Choice,
    LayerReadOut,
    Lead,
    SweepResult,
)
from probe.heads.fold_scores import FoldScores
from probe.results.predictions import Predictions
from probe.study.systems import ProbeFit
from probe.tasks.metrics import auc
from probe.tasks.senses import available_splits
from probe.tasks.task import Task

_Fits = Mapping[LayerReadOut, Mapping[Task, ProbeFit]]
_ModelAndSpan = tuple[str, str]


def summarise(
    plan: Plan, *, with_evidence: bool
) -> Iterator[tuple[SweepResult, Predictions | None]]:
    places = (place for model in plan.models for place in model.places)
    fits = {place: plan.probe(place).fit_all(plan.all_tasks) for place in places}
    choices = _choices(plan, fits, with_evidence)
    for tasks in zip(*plan.tasks.values(), strict=True):
        by_seed = [_OneSeed(plan, fits, *pair) for pair in zip(tasks, plan.tasks, strict=True)]
        y = tasks[0].test[1]
        result = SweepResult(
            **tasks[0].name._asdict(),
            grid=plan.grid,
            n_examples=len(y),
            n_positive=None if plan.grid.level else int(y.sum()),
            cells=[cell for seed in by_seed for cell in seed.cells()],
            baselines=[baseline for seed in by_seed for baseline in seed.baselines()],
            best=[best for seed in by_seed for best in seed.best()],
            leads=[test for seed in by_seed for test in seed.leads()],
            choices=choices[tasks[0]],
        )
        yield result, by_seed[0].predictions() if result.has_predictions else None


class _OneSeed:
    """All figures of one task and seed come from the same resamples, so that they are paired."""

    def __init__(self, plan: Plan, fits: _Fits, task: Task, seed: int) -> None:
        self._plan, self._task, self._seed = plan, task, seed
        self._fits = {place: by_task[task] for place, by_task in fits.items()}
        self._baselines = {name: system.fit(task) for name, system in plan.baselines.items()}
        self._judge = plan.judges[task]
        self._picks: dict[_ModelAndSpan, list[LayerReadOut]] = {}
        self._best: dict[_ModelAndSpan, FoldScores] = {}
        for model, span in product(plan.models, plan.grid.spans):
            places = [place for place in model.places if place.span == span]
            rivals = [self._fits[place] for place in places]
            picks = np.argmax(list(map(self._judge.validation, rivals)), axis=0).tolist()
            self._picks[model.name, span] = [places[pick] for pick in picks]
            self._best[model.name, span] = FoldScores.picked(rivals, picks)

    def cells(self) -> Iterator[Cell]:
        for place, fit in self._fits.items():
            seen = self._plan.seen(place)
            yield Cell(**self._figures(fit), place=place, n_active=fit.n_active, seen=seen)

    def baselines(self) -> Iterator[Baseline]:
        return (Baseline(**self._figures(fit), name=name) for name, fit in self._baselines.items())

    def best(self) -> Iterator[Best]:
        for key, places in self._picks.items():
            n_active = [
                n
                for fold, place in enumerate(places)
                for n in self._fits[place].n_active[fold:][:1]
            ]
            yield Best(**self._figures(self._best[key]), places=places, n_active=n_active)

    def leads(self) -> Iterator[Lead]:
        task, outcome = self._task, self._judge.outcome
        for (model, span), best in self._best.items():
            request = self._plan.at(self._picks[model, span][0])
            ngrams, surface = Ngrams(request), Conditional(request)
            yield self._lead(ngrams.name, model, span, "ngrams", outcome(best), ngrams.fit(task))
            if not self._plan.grid.level:
                together = surface.of_the_model(best, surface.fit(task), task)
                yield self._lead(
                    surface.name, model, span, "the surface", together, surface.fit(task)
                )
        for first, second in combinations(self._best, 2):
            scores = outcome(self._best[first]), self._best[second]
            if first[1] == second[1]:
                yield self._lead("model", *first, second[0], *scores)
            elif first[0] == second[0]:
                yield self._lead("span", *first, second[1], *scores)

    def predictions(self) -> Predictions:
        systems = dict(self._baselines)
        for (model, span), scores in self._best.items():
            systems[model if span == "text" else f"{model}, {span}"] = scores
        return Predictions.of(self._plan.request.dataset.corpus, self._task, systems)

    def _figures(self, scores: FoldScores) -> Fields:
        return {"seed": self._seed} | self._judge.figures(self._judge.outcome(scores))

    def _lead(
        self,
        question: str,
        model: str,
        span: str,
        against: str,
        ours: np.ndarray,
        other: FoldScores,
    ) -> Lead:
        either_way = question in ("model", "span")
        test = self._judge.lead(ours, self._judge.outcome(other), self._n_tasks(span), either_way)
        return Lead(question, model, span, against, self._seed, **test)

    def _n_tasks(self, span: str) -> int:
        request = self._plan.request
        if self._plan.grid.level:  # Each split has one task.
            return len(available_splits(request.dataset.corpus))
        setting = replace(request.setting, span=span, seed=self._seed)
        return request.dataset.family_size(self._task.name, setting)


def _choices(plan: Plan, fits: _Fits, with_evidence: bool) -> dict[Task, list[Choice]]:
    """Let each fold vote for the place whose validation figure is best over the split's tasks."""
    choices: dict[Task, list[Choice]] = {task: [] for task in plan.tasks[plan.grid.seeds[0]]}
    for model, split in product(plan.models, dict.fromkeys(task.name.split for task in choices)):
        tasks = [task for task in choices if task.name.split == split]
        rivals = {task: [fits[place][task] for place in model.places] for task in tasks}
        merits = np.mean([list(map(plan.judges[t].validation, rivals[t])) for t in tasks], axis=0)
        votes = merits.argmax(axis=0).tolist()
        chosen = max(votes, key=lambda vote: (votes.count(vote), merits[vote].mean()))
        by_fold = [model.places[vote] for vote in votes]
        evidence = examine(plan, tasks, by_fold) if with_evidence else {}
        for task in tasks:
            scores = FoldScores.picked(rivals[task], votes).on_test
            choice = Choice(
                place=model.places[chosen],
                n_folds=votes.count(chosen),
                auc_by_fold=None if plan.grid.level else auc(scores, task.test[1]),
                evidence=evidence.get(task),
                by_fold=by_fold,
            )
            choices[task].append(choice)
    return choices
