"""The evidence that states give about some tasks: is it there, in how few neurons, and which?"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from statistics import median_low

import numpy as np

from probe.heads.head import scores_on_test
from probe.heads.lasso import FittedProbe, LassoHead, mean_probe
from probe.parallel import spread
from probe.stats.assessment import Assessment
from probe.stats.confirmation import Counters, confirm
from probe.stats.curves import FoldCurves, fit_curves
from probe.stats.intervals import DocumentBootstrap
from probe.stats.presence import Presence, measure_presence
from probe.stats.sparsity import best_neuron, count_needed, ridge_for
from probe.stats.stability import Location, vote
from probe.stats.verdict import FEW, are_necessary, decide_absent, decide_how_few
from probe.tasks.parts import VALIDATION
from probe.tasks.protocol import Protocol
from probe.tasks.task import Fold, Task, task_rng

_NOTABLE_FREQUENCY = 0.2


@dataclass(frozen=True, eq=False)
class Question:
    task: Task
    probes: Sequence[FittedProbe]  # by fold. In a sweep, each may read its own layer.
    n_tasks: int = 1  # that a p-value is corrected for
    counters: Counters | None = None  # Without them, no neuron is named.
    name_of: Callable[[int], object] = int  # a neuron, in a sentence

    @property
    def scores(self) -> np.ndarray:
        return scores_on_test(self.probes, self.task)


def assess_all(protocol: Protocol, questions: Sequence[Question], seed: int) -> list[Assessment]:
    """The questions share work, but no answer depends on which others are asked."""
    presences = spread(lambda question: _presence(question, seed), questions)
    pairs = list(zip(questions, presences, strict=True))
    curves = _fit_curves(protocol, [q for q, presence in pairs if presence.is_above_chance], seed)

    def assess(question: Question, presence: Presence) -> Assessment:
        assessment = Assessment("inconclusive", "", presence=presence)
        if question.counters:
            assessment = _with_named_neurons(assessment, protocol, question, seed)
        if presence.is_above_chance:
            by_fold = [curves[fold] for fold in question.task.folds]
            return _with_counts(assessment, protocol, question, by_fold, seed)
        outliers = assessment.confirmation.outliers if assessment.confirmation else ()
        confirmed = [*assessment.confirmed, *map(int, outliers)]
        verdict, reason, _ = decide_absent(presence, list(map(question.name_of, confirmed)))
        neurons = [] if verdict == "absent" else assessment.neurons
        return replace(assessment, verdict=verdict, reason=reason, neurons=neurons)

    return spread(assess, questions, presences)


def _presence(question: Question, seed: int) -> Presence:
    fits = [probe.selection.fit for probe in question.probes]
    C, n_active = median_low(fit.C for fit in fits), [len(fit.neurons) for fit in fits]
    return measure_presence(question.task, question.scores, seed, question.n_tasks, C, n_active)


def _fit_curves(
    protocol: Protocol, questions: Sequence[Question], seed: int
) -> dict[Fold, FoldCurves]:
    """Fit together the folds that read one matrix and have the same rows in each part."""
    groups: dict[Hashable, list[tuple[Fold, FittedProbe]]] = {}
    for question in questions:
        for fold, probe in zip(question.task.folds, question.probes, strict=True):
            groups.setdefault((id(probe.X), fold.division()), []).append((fold, probe))

    def fit(group: list[tuple[Fold, FittedProbe]]) -> dict[Fold, FoldCurves]:
        folds, X = [fold for fold, _ in group], group[0][1].X
        ridges = [
            ridge_for(probe.selection.validation_scores, fold.take(VALIDATION)[1])
            for fold, probe in group
        ]
        curves = fit_curves(X, folds, ridges, protocol.last_fitted_part, seed)
        return dict(zip(folds, curves, strict=True))

    return {fold: fitted[fold] for fitted in spread(fit, groups.values()) for fold in fitted}


def _with_named_neurons(
    assessment: Assessment, protocol: Protocol, question: Question, seed: int
) -> Assessment:
    """Find the stable neurons and the best one, and test each of them."""
    task, X = question.task, question.probes[0].X
    assert question.counters
    frequency, stable = vote(X, task, task_rng(seed, *task.name, "votes"))
    best = best_neuron(X, task, protocol.last_fitted_part)
    named = list(dict.fromkeys([*stable, best.neuron]))
    confirmation = confirm(X, task, named, frequency, question.n_tasks, question.counters)
    mean = mean_probe(question.probes, task, protocol)
    is_active = mean.n_folds > len(task.folds) / 2
    notable = np.flatnonzero(frequency >= _NOTABLE_FREQUENCY)
    location = Location(
        active=mean.neurons[is_active].tolist(),
        weights=mean.weights[is_active].tolist(),
        stable=stable,
        frequency={str(neuron): float(frequency[neuron]) for neuron in notable},
    )
    return replace(
        assessment,
        neurons=stable,
        best=best,
        location=location,
        confirmation=confirmation,
        confirmed=[test.neuron for test in confirmation.tests if test.is_confirmed],
    )


def _with_counts(
    assessment: Assessment,
    protocol: Protocol,
    question: Question,
    by_fold: Sequence[FoldCurves],
    seed: int,
) -> Assessment:
    task, presence, scores = question.task, assessment.presence, question.scores
    assert presence
    bootstrap = DocumentBootstrap.of(task, seed)
    n_neurons = min(probe.X.shape[1] for probe in question.probes)
    counts = count_needed(
        bootstrap, task, by_fold, scores, presence.n_active, n_neurons, question.n_tasks
    )
    decision = decide_how_few(presence, counts, n_neurons)
    assessment = replace(assessment, **decision._asdict(), **counts._asdict())
    needed = counts.neurons_needed.value
    if not question.counters or decision.verdict == "inconclusive" or needed > FEW:
        return assessment

    head = LassoHead(question.probes[0].X, protocol)
    few = [fold.order[: int(needed)].tolist() for fold in by_fold]
    of_the_rest = bootstrap.accuracies(
        scores_on_test(spread(head.fit_binary, task.folds, few), task)
    )
    without = bootstrap.balanced(of_the_rest)
    loss = bootstrap.difference(bootstrap.accuracies(scores), of_the_rest)
    return replace(
        assessment,
        reason=f"{decision.reason} The other neurons reach {without.value:.0%} accuracy.",
        necessary=are_necessary(presence.accuracy, without, loss),
        accuracy_without_few=without,
    )
