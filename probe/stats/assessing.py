"""Gathering all the evidence that a matrix of states can give about some tasks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median_low

import numpy as np

from probe.heads.head import scores_on_test
from probe.heads.lasso import FittedProbe, LassoHead, mean_probe
from probe.parallel import spread
from probe.stats import few_neurons, location, sparsity
from probe.stats.assessment import Assessment
from probe.stats.compression import compression, online_code_bits
from probe.stats.confirmation import confirm
from probe.stats.curves import Draw, FittedDraw, fit_curves
from probe.stats.intervals import DocumentBootstrap
from probe.stats.location import Location
from probe.stats.presence import measure_presence
from probe.stats.shares import measure_shares
from probe.stats.sparsity import Sparsity
from probe.stats.standardised import StandardisedFold
from probe.stats.verdict import are_necessary, decide_absent, decide_how_few
from probe.tasks.metrics import balanced_accuracy
from probe.tasks.protocol import Protocol
from probe.tasks.task import Task, TooFewExamplesError

_N_RANDOM_SETS = 5


@dataclass(frozen=True, eq=False)
class Question:
    draws: Sequence[Task]
    probes: Sequence[FittedProbe]  # of the first draw's folds
    rng: np.random.Generator
    n_tasks: int = 1  # that a p-value is corrected for
    name_of: Callable[[int], object] = int  # a neuron, in a sentence


def distinct_draws(protocol: Protocol, draw: Callable[[int], Task]) -> list[Task]:
    """Draw a task as often as the protocol asks. A draw that repeats another is no new evidence."""
    draws: list[Task] = []
    for number in range(protocol.n_evidence_draws):
        try:
            task = draw(number)
        except TooFewExamplesError:
            if number and protocol.cross_fits:  # The first has tested every row.
                continue
            raise
        if not any(task.has_same_examples(earlier) for earlier in draws):
            draws.append(task)
    return draws


def assess_all(head: LassoHead, questions: Sequence[Question], seed: int) -> list[Assessment]:
    """Measure everything on each first draw, and what the verdict needs on the others too.

    Under cross-fitting the first draw alone says whether the label is there. `seed` fixes the
    intervals. The questions share work, but no answer depends on which others are asked.
    """
    n_at_first = 1 if head.protocol.cross_fits else None
    curves = _fit_draws(head, questions, slice(n_at_first), seed)
    assessors = spread(partial(_Assessor, head, seed, curves), questions)
    if n_at_first:
        undecided = [assessor.question for assessor in assessors if not assessor.absence]
        curves |= _fit_draws(head, undecided, slice(n_at_first, None), seed)
    return spread(lambda assessor: assessor.conclude(curves), assessors)


def _fit_draws(
    head: LassoHead, questions: Sequence[Question], chosen: slice, seed: int
) -> dict[Task, Draw]:
    def fit(question: Question, number: int) -> FittedDraw:
        task = question.draws[number]
        return FittedDraw(task, number, head.fit_folds(task) if number else question.probes)

    wanted = [(q, number) for q in questions for number in range(len(q.draws))[chosen]]
    return fit_curves(head, spread(lambda pair: fit(*pair), wanted), seed)


class _Assessor:
    """Random choices are made in a fixed order, before the work that uses them is spread."""

    def __init__(
        self, head: LassoHead, seed: int, curves: Mapping[Task, Draw], question: Question
    ) -> None:
        self._head, self._seed, self.question = head, seed, question
        self._task = task = question.draws[0]
        self._draws = [curves[draw] for draw in question.draws if draw in curves]
        self._scores = scores_on_test(question.probes, task)
        standardise = partial(StandardisedFold.of, head.X, groups=task.grouping.documents)
        self._folds = spread(standardise, task.folds)

        counts = self._count_at_equal_sizes()
        for_curves = DocumentBootstrap.of(task, question.rng)
        self._bootstrap, bits = DocumentBootstrap.of(task, seed), online_code_bits(self._folds[0])
        self._presence = measure_presence(
            task,
            self._scores,
            self._bootstrap,
            question.rng,
            accuracy_by_draw=list(map(sparsity.whole_accuracy, self._draws)),
            n_tasks=question.n_tasks,
            C=median_low(probe.selection.fit.C for probe in question.probes),
            code_bits=bits,
            compression=compression(self._folds[0], bits),
        )
        self._sparsity = self._count(counts, for_curves)
        self._location, frequency = self._locate()
        named = list(dict.fromkeys([*self._location.stable, self._sparsity.best.neuron]))
        self._confirmation = confirm(head.X, task, named, frequency, question.n_tasks)
        self._confirmed = [test.neuron for test in self._confirmation.tests if test.is_confirmed]
        witnesses = [*self._confirmed, *map(int, self._confirmation.outliers)]
        self.absence = decide_absent(
            self._presence, task.tests_every_row, list(map(question.name_of, witnesses))
        )

    def conclude(self, curves: Mapping[Task, Draw]) -> Assessment:
        """Unless the label is absent, `curves` must now have those of every draw."""
        task, presence, shares = self._task, self._presence, None
        if not (decision := self.absence):
            shares = measure_shares([curves[draw] for draw in self.question.draws], self._seed)
            k, n_neurons = median_low(self._sparsity.few_k), self._head.X.shape[1]
            decision = decide_how_few(presence, shares, k, n_neurons, task.tests_every_row)
        assessment = Assessment(
            decision.verdict,
            decision.reason,
            neurons=[] if decision.verdict == "absent" else self._location.stable,
            presence=presence,
            sparsity=self._sparsity,
            location=self._location,
            kind=decision.kind,
            confirmed=self._confirmed,
            confirmation=self._confirmation,
            shares=shares,
        )
        if not decision.few_suffice:
            return assessment
        few = [fold.few_chosen().neurons.tolist() for fold in self._draws[0][1]]
        of_the_rest = self._bootstrap.accuracies(self._scores_without(few))
        without = self._bootstrap.balanced(of_the_rest)
        loss = self._bootstrap.difference(self._bootstrap.accuracies(self._scores), of_the_rest)
        return replace(
            assessment,
            reason=f"{decision.reason} The other neurons reach {without.value:.0%} accuracy.",
            necessary=are_necessary(presence.accuracy, without, loss),
            accuracy_without_few=without,
        )

    def _count_at_equal_sizes(self) -> list[dict[int, int]]:
        folds = [fold for task, _ in self._draws for fold in task.folds]
        shuffled = [sparsity.shuffled_classes(fold, self.question.rng) for fold in folds]
        return spread(partial(sparsity.count_at_equal_sizes, self._head), folds, shuffled)

    def _count(self, counts: Sequence[dict[int, int]], bootstrap: DocumentBootstrap) -> Sparsity:
        """Add, on the first draw, the probes on random neurons."""
        X, curves, refits = self._head.X, self._draws[0][1], self._head.protocol.cross_fits
        ks = [len(point.neurons) for point in curves[0].chosen]
        orders = [self.question.rng.permutation(X.shape[1]) for _ in range(_N_RANDOM_SETS)]

        def of_order(order: np.ndarray) -> list[list[few_neurons.Point]]:
            return few_neurons.curves_in_order(X, self._task.folds, ks, order, refits=refits)

        best = sparsity.best_neuron(X, self._task, curves)
        random = spread(of_order, orders)
        return sparsity.summarise_sparsity(self._draws, random, counts, best, bootstrap)

    def _locate(self) -> tuple[Location, np.ndarray]:
        """Also give how often each neuron is chosen."""
        task, probes, folds = self._task, self.question.probes, self._folds
        n_subsamples = location.N_SUBSAMPLES // len(folds)
        halves = [location.halves(fold, n_subsamples, self.question.rng) for fold in folds]
        votes = spread(location.vote, folds, halves)
        strongest = list(map(location.strongest, (probe.selection.fit for probe in probes), folds))
        tops = list(map(location.with_duplicates, folds, strongest))
        without_tops = None
        if len(tops[0]) < self._head.X.shape[1]:
            without_tops = balanced_accuracy(self._scores_without(tops), task.test[1])
        mean = mean_probe(probes, task, self._head.protocol)
        rankings = location.rank_neurons(folds[0], strongest[0])
        where = location.summarise_location(mean, rankings, votes, tops[0], without_tops)
        return where, location.frequencies(votes)

    def _scores_without(self, removed: Iterable[Sequence[int]]) -> np.ndarray:
        """Fit each fold again without its own `removed` neurons."""
        return scores_on_test(spread(self._head.fit_binary, self._task.folds, removed), self._task)
