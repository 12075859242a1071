"""From a sweep's cells to its statistics. Whatever is chosen, is chosen on validation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from probe.evidence.intervals import DocumentBootstrap
from probe.heads.stacking import FoldScores, stacked_scores, validation_aucs
from probe.results.predictions import Predictions
from probe.results.record import TaskName
from probe.results.sweep import Baseline, Best, Cell, Choice, Lead, Place, Score, SweepResult
from probe.study.sweep.cells import SURFACE_BASELINES, Cells
from probe.study.sweep.plan import Draw, Plan
from probe.tasks.metrics import auc


def summarise(plan: Plan, cells: Cells) -> dict[TaskName, tuple[SweepResult, Predictions]]:
    names = list(dict.fromkeys(draw.name for draw in plan.draws))
    choices = _choices(plan, cells, names)
    found = {}
    for name in names:
        by_seed = [_OneDraw(plan, cells, Draw(name, seed)) for seed in plan.grid.seeds]
        y = by_seed[0].task.test[1]
        result = SweepResult(
            **name._asdict(),
            grid=plan.grid,
            n_examples=len(y),
            n_positive=int(y.sum()),
            cells=[cell for own in by_seed for cell in own.cells()],
            baselines=[baseline for own in by_seed for baseline in own.baselines()],
            best=[best for own in by_seed for best in own.best()],
            leads=[lead for own in by_seed for lead in own.leads()],
            choices=choices[name],
        )
        found[name] = result, by_seed[0].predictions()
    return found


class _OneDraw:
    """All figures of one task and seed come from the same resamples, so that they are paired."""

    def __init__(self, plan: Plan, cells: Cells, draw: Draw) -> None:
        self._plan, self._seed, self.task = plan, draw.seed, plan.draws[draw]
        self._sense = draw.name.sense
        self._scores = {features: cells[features, draw] for features in cells.features}
        self._bootstrap = DocumentBootstrap.of(self.task, draw.seed)
        self._picks: dict[tuple[str, str], list[Place]] = {}
        self._best: dict[tuple[str, str], FoldScores] = {}
        for model, span in product(plan.models, plan.grid.spans):
            places = [place for place in model.places if place.span == span]
            heads = [self._scores[place] for place in places]
            picks = validation_aucs(heads, self.task).argmax(axis=0).tolist()
            self._picks[model.name, span] = [places[pick] for pick in picks]
            self._best[model.name, span] = FoldScores.picked(heads, picks)

    def cells(self) -> Iterator[Cell]:
        for place, scores in self._scores.items():
            if isinstance(place, Place):
                yield Cell(**vars(self._score(scores)), place=place, n_active=scores.n_active)

    def baselines(self) -> Iterator[Baseline]:
        return (
            Baseline(**vars(self._score(self._scores[name])), name=name)
            for name in SURFACE_BASELINES
        )

    def best(self) -> Iterator[Best]:
        for key, places in self._picks.items():
            n_active = [self._scores[place].n_active[fold] for fold, place in enumerate(places)]
            yield Best(**vars(self._score(self._best[key])), places=places, n_active=n_active)

    def leads(self) -> Iterator[Lead]:
        surface = [self._scores[name] for name in SURFACE_BASELINES]
        alone = stacked_scores(surface, self.task)
        for key, scores in self._best.items():
            yield self._lead("ngrams", key, "ngrams", scores.on_test, surface[0].on_test)
            together = stacked_scores([*surface, scores], self.task)
            yield self._lead("conditional", key, "ngrams and length", together, alone)
        for (first, own), (second, other) in combinations(self._best.items(), 2):
            if first[1] == second[1]:
                yield self._lead("model", first, second[0], own.on_test, other.on_test)
            elif first[0] == second[0]:
                yield self._lead("span", first, second[1], own.on_test, other.on_test)

    def predictions(self) -> Predictions:
        systems = {name: self._scores[name].test for name in SURFACE_BASELINES}
        for (model, span), scores in self._best.items():
            systems[model if span == "text" else f"{model}, {span}"] = scores.test
        return Predictions.of_scores(self._plan.request.study.corpus, self.task, systems)

    def _score(self, scores: FoldScores) -> Score:
        bootstrap, on_test = self._bootstrap, scores.on_test
        accuracy = bootstrap.balanced(bootstrap.accuracies(on_test))
        area = bootstrap.balanced(bootstrap.aucs(on_test))
        return Score(seed=self._seed, accuracy=accuracy, auc=area)

    def _lead(
        self, question: str, key: tuple[str, str], against: str, own: np.ndarray, other: np.ndarray
    ) -> Lead:
        first, second = self._bootstrap.aucs(own), self._bootstrap.aucs(other)
        p = self._bootstrap.p_of_lead(first, second)
        if question in ("model", "span"):  # Either may be ahead.
            p = min(p, self._bootstrap.p_of_lead(second, first))
        request = self._plan.request
        setting = replace(request.setting, span=key[1], seed=self._seed)
        corrected = min(1.0, p * request.study.family_size(self._sense, setting))
        lead = self._bootstrap.difference(first, second)
        return Lead(question, *key, against, self._seed, lead, p, corrected)


def _choices(
    plan: Plan, cells: Cells, names: Sequence[TaskName]
) -> Mapping[TaskName, list[Choice]]:
    """Let each fold vote for the place whose validation AUC is best over the split's tasks."""
    found: dict[TaskName, list[Choice]] = {name: [] for name in names}
    for model, split in product(plan.models, dict.fromkeys(name.split for name in names)):
        draws = [Draw(name, plan.grid.seeds[0]) for name in names if name.split == split]
        heads = {draw: [cells[place, draw] for place in model.places] for draw in draws}
        merits = np.mean([validation_aucs(heads[t], plan.draws[t]) for t in draws], axis=0)
        votes = merits.argmax(axis=0).tolist()
        chosen = max(votes, key=lambda vote: (votes.count(vote), merits[vote].mean()))
        for draw, own in heads.items():
            y = plan.draws[draw].test[1]
            aucs = auc(own[chosen].on_test, y), auc(FoldScores.picked(own, votes).on_test, y)
            found[draw.name].append(Choice(model.places[chosen], votes.count(chosen), *aucs))
    return found
