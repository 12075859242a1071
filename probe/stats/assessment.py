"""All the evidence that a matrix of states can give about one task."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from statistics import median_low
from typing import NamedTuple

import numpy as np

from probe.heads.head import scores_on_test
from probe.heads.lasso import FittedProbe, LassoHead, mean_probe
from probe.stats import few_neurons, location, sparsity
from probe.stats.compression import compression, online_code_bits
from probe.stats.confirmation import Confirmation, confirm
from probe.stats.intervals import DocumentBootstrap, Estimate
from probe.stats.location import Location, Rankings
from probe.stats.presence import Presence, measure_presence
from probe.stats.rotation import rotated
from probe.stats.shares import Shares, measure_shares
from probe.stats.sparsity import Curves, Draw, Sparsity
from probe.stats.standardised import StandardisedFold
from probe.stats.verdict import Verdict, are_necessary, decide_absent, decide_how_few, is_present
from probe.tasks.metrics import balanced_accuracy
from probe.tasks.parts import TEST, TRAIN
from probe.tasks.protocol import Protocol
from probe.tasks.task import Fold, Task, TooFewExamplesError

_LONGEST_CURVE, _LONGEST_CROSS_FITTED_CURVE = 256, 64
_N_RANDOM_SETS = 5
_ROTATIONS_PER_SEED = 64  # more than all draws have folds


@dataclass(frozen=True)
class Assessment:
    """A verdict, and the figures behind it. They are None if there was too little data to fit."""

    verdict: Verdict
    reason: str
    neurons: list[int] = field(default_factory=list)  # the stable ones, strongest first
    presence: Presence | None = field(default=None, repr=False)
    sparsity: Sparsity | None = field(default=None, repr=False)
    location: Location | None = field(default=None, repr=False)
    kind: str | None = None  # of `distributed`, if the data can tell: see `verdict.py`
    necessary: bool | None = None  # Where few suffice: does the probe fail without them?
    accuracy_without_few: Estimate | None = field(default=None, repr=False)
    # Release 0.2.0 did not measure the rest.
    confirmed: list[int] = field(default_factory=list)  # the named neurons that pass their test
    confirmation: Confirmation | None = field(default=None, repr=False)
    shares: Shares | None = field(default=None, repr=False)  # only where the label is there

    @classmethod
    def without_data(cls, cause: str) -> Assessment:
        return cls("inconclusive", f"There are {cause}.")

    @property
    def is_there(self) -> bool | None:
        """Say whether the label can be read from the states, or None if the data cannot tell."""
        if self.verdict != "inconclusive":
            return self.verdict != "absent"
        presence = self.presence
        return True if presence and not presence.shared_documents and is_present(presence) else None

    @property
    def accuracy(self) -> float | None:
        """Give the balanced accuracy on the test part."""
        return self.presence.accuracy.value if self.presence else None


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


def assess_task(
    head: LassoHead,
    draws: Sequence[Task],
    probes: Sequence[FittedProbe],
    rng: np.random.Generator,
    seed: int,
    n_tasks: int = 1,
) -> Assessment:
    """Measure everything on the first draw, and what the verdict needs on the others too.

    `probes` are those of the first draw's folds. `seed` fixes the intervals of their scores.
    Under cross-fitting the first draw alone says whether the label is there.
    """
    task, scores = draws[0], scores_on_test(probes, draws[0])
    n_surveyed = 1 if head.protocol.cross_fits else len(draws)
    rotations = count(seed * _ROTATIONS_PER_SEED % 2**32)
    survey = _survey(head, draws[:n_surveyed], probes, rng, rotations)
    for_curves, bootstrap = DocumentBootstrap.of(task, rng), DocumentBootstrap.of(task, seed)
    presence = measure_presence(
        task,
        scores,
        bootstrap,
        rng,
        accuracy_by_draw=survey.accuracies,
        n_tasks=n_tasks,
        C=median_low(probe.selection.fit.C for probe in probes),
        code_bits=survey.first.code_bits,
        compression=survey.first.compression,
    )
    how_few, where, frequency = _count_and_locate(head, task, probes, survey, for_curves, rng)
    named = list(dict.fromkeys([*where.stable, how_few.best.neuron]))
    confirmation, shares = confirm(head.X, task, named, frequency, n_tasks), None
    confirmed = [test.neuron for test in confirmation.tests if test.is_confirmed]
    witnesses = [*confirmed, *map(int, confirmation.outliers)]

    if not (decision := decide_absent(presence, task.tests_every_row, witnesses)):
        further = [_few_curves(head, draw, rotations) for draw in draws[n_surveyed:]]
        shares, k = measure_shares([*survey.draws, *further], seed), median_low(how_few.few_k)
        decision = decide_how_few(presence, shares, k, head.X.shape[1], task.tests_every_row)
    assessment = Assessment(
        decision.verdict,
        decision.reason,
        neurons=[] if decision.verdict == "absent" else where.stable,
        presence=presence,
        sparsity=how_few,
        location=where,
        kind=decision.kind,
        confirmed=confirmed,
        confirmation=confirmation,
        shares=shares,
    )
    if not decision.few_suffice:
        return assessment
    few = [fold.few_chosen().neurons.tolist() for fold in survey.draws[0][1]]
    of_the_rest = bootstrap.accuracies(_scores_without(head, task, few))
    without = bootstrap.balanced(of_the_rest)
    loss = bootstrap.difference(bootstrap.accuracies(scores), of_the_rest)
    return replace(
        assessment,
        reason=f"{decision.reason} The other neurons reach {without.value:.0%} accuracy.",
        necessary=are_necessary(presence.accuracy, without, loss),
        accuracy_without_few=without,
    )


class _FirstFold(NamedTuple):
    """What is measured once, since it costs much and the verdict does not use it."""

    code_bits: float
    compression: float
    rankings: Rankings


class _Survey(NamedTuple):
    first: _FirstFold
    accuracies: list[float]  # by draw
    draws: list[Draw]
    n_active: list[int]  # for each fold of each draw
    counts: list[dict[int, int]]  # likewise, at equal training sizes


def _survey(
    head: LassoHead,
    draws: Sequence[Task],
    probes: Sequence[FittedProbe],
    rng: np.random.Generator,
    rotations: Iterator[int],
) -> _Survey:
    """Go through every fold of every draw, with one standardised copy of the states at a time."""
    accuracies, n_active = [], []
    curves: list[Draw] = []
    counts: list[dict[int, int]] = []
    for number, draw in enumerate(draws):
        fitted = head.fit_folds(draw) if number else probes
        accuracies.append(balanced_accuracy(scores_on_test(fitted, draw), draw.test[1]))
        n_active += [len(probe.selection.fit.neurons) for probe in fitted]
        by_fold = []
        for fold, probe in zip(draw.folds, fitted, strict=True):
            standardised = StandardisedFold.of(head.X, fold, draw.grouping.documents)
            by_fold.append(
                _curves(head, standardised, probe, fold, draw, next(rotations), is_whole=not number)
            )
            if not counts:
                bits = online_code_bits(standardised)
                rankings = location.rank_neurons(standardised, _strongest(probe, fold))
                first = _FirstFold(bits, compression(standardised, bits), rankings)
            counts.append(sparsity.count_at_equal_sizes(standardised, head.protocol, rng))
            del standardised
        curves.append((draw, by_fold))
    return _Survey(first, accuracies, curves, n_active, counts)


def _few_curves(head: LassoHead, task: Task, rotations: Iterator[int]) -> Draw:
    by_fold = []
    for fold, probe in zip(task.folds, head.fit_folds(task), strict=True):
        standardised = StandardisedFold.of(head.X, fold, task.grouping.documents)
        by_fold.append(
            _curves(head, standardised, probe, fold, task, next(rotations), is_whole=False)
        )
        del standardised
    return task, by_fold


def _count_and_locate(
    head: LassoHead,
    task: Task,
    probes: Sequence[FittedProbe],
    survey: _Survey,
    bootstrap: DocumentBootstrap,
    rng: np.random.Generator,
) -> tuple[Sparsity, Location, np.ndarray]:
    """Add, on the first draw, the probes on random neurons and how often each neuron is chosen."""
    n_neurons, curves = head.X.shape[1], survey.draws[0][1]
    orders = [rng.permutation(n_neurons) for _ in range(_N_RANDOM_SETS)]
    ks = [len(point.neurons) for point in curves[0].chosen]
    random, votes, tops = [], [], []
    for fold, probe in zip(task.folds, probes, strict=True):
        standardised = StandardisedFold.of(head.X, fold, task.grouping.documents)
        curve = partial(few_neurons.curve, standardised, ks, refits=head.protocol.cross_fits)
        random.append([curve(few_neurons.in_order(order)) for order in orders])
        votes.append(location.vote(standardised, location.N_SUBSAMPLES // len(task.folds), rng))
        strongest = _strongest(probe, fold)[: location.N_TOP]
        tops.append(location.with_duplicates(standardised.train[0], strongest))
        del standardised, curve
    without_tops = None
    if len(tops[0]) < n_neurons:
        without_tops = balanced_accuracy(_scores_without(head, task, tops), task.test[1])
    mean, best = mean_probe(probes, task, head.protocol), sparsity.best_neuron(head.X, task, curves)
    how_few = sparsity.summarise_sparsity(
        survey.draws, random, survey.counts, survey.n_active, best, bootstrap
    )
    where = location.summarise_location(mean, survey.first.rankings, votes, tops[0], without_tops)
    return how_few, where, location.frequencies(votes)


def _curves(
    head: LassoHead,
    standardised: StandardisedFold,
    probe: FittedProbe,
    fold: Fold,
    task: Task,
    rotation: int,
    is_whole: bool,
) -> Curves:
    """Fit on chosen neurons and on rotated ones: a few, or if `is_whole` up to many."""
    few = ks = few_neurons.sizes_of_few(standardised.n_neurons)
    if is_whole:
        longest = _LONGEST_CROSS_FITTED_CURVE if task.is_cross_fitted else _LONGEST_CURVE
        n_train = min(len(other.take(TRAIN)[0]) for other in task.folds)
        ks = few_neurons.powers_of_two(
            max(few[-1], min(standardised.n_neurons, longest, n_train // 2))
        )
    curve = partial(few_neurons.curve, ks=ks, refits=head.protocol.cross_fits)
    chosen = curve(standardised, validates=True)
    turned = curve(rotated(standardised, rotation, fast=task.tests_every_row))
    whole = few_neurons.Point(
        probe.selection.fit.neurons,
        probe.scores(fold.take(TEST)[0]),
        balanced_accuracy(probe.selection.validation_scores, standardised.validation[1]),
    )
    return Curves(chosen, turned, few_neurons.choose_few(chosen[: len(few)]), len(few) - 1, whole)


def _strongest(probe: FittedProbe, fold: Fold) -> list[int]:
    """Rank one fold's active neurons on the standardised scale."""
    coef = probe.selection.fit.coef
    active = np.flatnonzero(coef)
    scales = probe.X[np.ix_(fold.take(TRAIN)[0], active)].std(axis=0, dtype=np.float64)
    return active[np.argsort(-np.abs(coef[active] * scales), kind="stable")].tolist()


def _scores_without(head: LassoHead, task: Task, removed: Iterable[Sequence[int]]) -> np.ndarray:
    """Fit each fold again without its own `removed` neurons."""
    pairs = zip(task.folds, removed, strict=True)
    return scores_on_test([head.fit_binary(fold, neurons) for fold, neurons in pairs], task)
