"""From a sweep's cells to its statistics. Whatever is chosen, is chosen on validation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from probe.analyses.evidence.controls import Conditional, Ngrams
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
from probe.heads.fold_scores import FoldScores, validation_aucs
from probe.results.predictions import Predictions
from probe.stats.intervals import DocumentBootstrap
from probe.stats.testing import evaluate, lead
from probe.study.systems import ProbeFit
from probe.tasks.metrics import auc
from probe.tasks.task import Task

_Fits = Mapping[LayerReadOut, Mapping[Task, ProbeFit]]
_ModelAndSpan = tuple[str, str]


def summarise(plan: Plan) -> Iterator[tuple[SweepResult, Predictions]]:
    places = (place for model in plan.models for place in model.places)
    fits = {place: plan.probe(place).fit_all(plan.all_tasks) for place in places}
    choices = _choices(plan, fits)
    for tasks in zip(*plan.tasks.values(), strict=True):
        by_seed = [_OneSeed(plan, fits, *pair) for pair in zip(tasks, plan.tasks, strict=True)]
        y = tasks[0].test[1]
        result = SweepResult(
            **tasks[0].name._asdict(),
            grid=plan.grid,
            n_examples=len(y),
            n_positive=int(y.sum()),
            cells=[cell for seed in by_seed for cell in seed.cells()],
            baselines=[baseline for seed in by_seed for baseline in seed.baselines()],
            best=[best for seed in by_seed for best in seed.best()],
            leads=[test for seed in by_seed for test in seed.leads()],
            choices=choices[tasks[0]],
        )
        yield result, by_seed[0].predictions()


class _OneSeed:
    """All figures of one task and seed come from the same resamples, so that they are paired."""

    def __init__(self, plan: Plan, fits: _Fits, task: Task, seed: int) -> None:
        self._plan, self._task, self._seed = plan, task, seed
        self._fits = {place: by_task[task] for place, by_task in fits.items()}
        self._baselines = {name: system.fit(task) for name, system in plan.baselines.items()}
        self._bootstrap = DocumentBootstrap.of(task, seed)
        self._picks: dict[_ModelAndSpan, list[LayerReadOut]] = {}
        self._best: dict[_ModelAndSpan, FoldScores] = {}
        for model, span in product(plan.models, plan.grid.spans):
            places = [place for place in model.places if place.span == span]
            rivals = [self._fits[place] for place in places]
            picks = validation_aucs(rivals, task).argmax(axis=0).tolist()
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
            n_active = [self._fits[place].n_active[fold] for fold, place in enumerate(places)]
            yield Best(**self._figures(self._best[key]), places=places, n_active=n_active)

    def leads(self) -> Iterator[Lead]:
        for (model, span), best in self._best.items():
            request = self._plan.at(self._picks[model, span][0])
            for kind, against in ((Ngrams, "ngrams"), (Conditional, "the surface")):
                control, task = kind(request), self._task
                scores = control.of_the_model(best, task), control.fit(task).on_test
                test = lead(self._bootstrap, *scores, self._n_tasks(span))
                yield Lead(kind.name, model, span, against, self._seed, *test)
        for first, second in combinations(self._best, 2):
            if first[1] == second[1]:
                yield self._between(first, second, "model", second[0])
            elif first[0] == second[0]:
                yield self._between(first, second, "span", second[1])

    def predictions(self) -> Predictions:
        systems = dict(self._baselines)
        for (model, span), scores in self._best.items():
            systems[model if span == "text" else f"{model}, {span}"] = scores
        return Predictions.of(self._plan.request.dataset.corpus, self._task, systems)

    def _figures(self, scores: FoldScores) -> dict:
        return {"seed": self._seed} | evaluate(self._bootstrap, scores.on_test)._asdict()

    def _between(
        self, first: _ModelAndSpan, second: _ModelAndSpan, question: str, against: str
    ) -> Lead:
        scores = self._best[first].on_test, self._best[second].on_test
        test = lead(self._bootstrap, *scores, self._n_tasks(first[1]), either_way=True)
        return Lead(question, first[0], first[1], against, self._seed, *test)

    def _n_tasks(self, span: str) -> int:
        request = self._plan.request
        setting = replace(request.setting, span=span, seed=self._seed)
        return request.dataset.family_size(self._task.name, setting)


def _choices(plan: Plan, fits: _Fits) -> dict[Task, list[Choice]]:
    """Let each fold vote for the place whose validation AUC is best over the split's tasks."""
    choices: dict[Task, list[Choice]] = {task: [] for task in plan.tasks[plan.grid.seeds[0]]}
    for model, split in product(plan.models, dict.fromkeys(task.name.split for task in choices)):
        tasks = [task for task in choices if task.name.split == split]
        rivals = {task: [fits[place][task] for place in model.places] for task in tasks}
        merits = np.mean([validation_aucs(rivals[task], task) for task in tasks], axis=0)
        votes = merits.argmax(axis=0).tolist()
        chosen = max(votes, key=lambda vote: (votes.count(vote), merits[vote].mean()))
        for task in tasks:
            both = rivals[task][chosen], FoldScores.picked(rivals[task], votes)
            there, by_fold = (auc(scores.on_test, task.test[1]) for scores in both)
            choices[task].append(Choice(model.places[chosen], votes.count(chosen), there, by_fold))
    return choices
