"""What states show about a label: is it there, in how few neurons, and which?"""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median_low

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from probe.errors import ProbeError, check_choice
from probe.heads.head import scores_on_test
from probe.heads.lasso import FittedProbe, LassoHead, mean_probe
from probe.lasso.estimator import check_data
from probe.lasso.submatrix import Submatrix
from probe.parallel import parallel_map, run_all
from probe.stats.confirmation import Confirmation, Counters, confirm
from probe.stats.erasure import Erasure, as_concept, erased_scores, judge
from probe.stats.intervals import DocumentBootstrap, Estimate
from probe.stats.presence import Presence, measure_presence
from probe.stats.rotation import WIDEST_SHARED_PIECE, Scatter
from probe.stats.sparsity import (
    BestNeuron,
    FoldCurves,
    Sparsity,
    best_neuron,
    count_needed,
    fit_curves,
    ridge_for,
)
from probe.stats.stability import Location, vote
from probe.stats.verdict import FEW, Verdict, are_necessary, decide_absent, decide_how_few
from probe.tasks.parts import TEST, VALIDATION
from probe.tasks.protocols import UPGRADE_STEP, Crossfit, Protocol, Sampling, Strict
from probe.tasks.task import Fold, Grouping, Task, TooFewExamplesError, numbered, task_rng

log = logging.getLogger(__name__)

_NOTABLE_FREQUENCY = 0.2
_LEAST_DISTINCT_ROWS = 20


@dataclass(frozen=True)
class Assessment:
    """A verdict, and the figures behind it. They are None if there was too little data to fit.

    Attributes:
        neurons_needed: The fewest neurons that keep 75% of the probe's AUC above chance, with a
            95% interval. Past the curve's end, at 256, it is infinite. It is None, as are the next
            two, unless the label is there.
        directions_needed: The same for arbitrary directions.
        beats_directions: Whether a paired test shows that neurons do better than as many
            directions.
        neurons: The stable ones, which the lasso chooses on most subsamples.
        confirmed: Those of them, and the best one, that go with the label within documents.
    """

    verdict: Verdict
    reason: str
    neurons_needed: Estimate | None = None
    directions_needed: Estimate | None = None
    beats_directions: bool | None = None
    neurons: list[int] = field(default_factory=list)
    confirmed: list[int] = field(default_factory=list)
    kind: str | None = None  # of `distributed`: see `verdict.py`
    necessary: bool | None = None  # Where few suffice: does the probe fail without them?
    accuracy_without_few: Estimate | None = field(default=None, repr=False)
    presence: Presence | None = field(default=None, repr=False)
    sparsity: Sparsity | None = field(default=None, repr=False)
    best: BestNeuron | None = field(default=None, repr=False)
    location: Location | None = field(default=None, repr=False)
    confirmation: Confirmation | None = field(default=None, repr=False)
    erased: Erasure | None = field(default=None, repr=False)  # if `assess` was given `erase`

    @classmethod
    def without_data(cls, cause: str) -> Assessment:
        return cls("inconclusive", f"There are {cause}.")

    @property
    def is_there(self) -> bool | None:
        """Say whether the label can be read from the states, or None if the data cannot tell."""
        if self.verdict != "inconclusive":
            return self.verdict != "absent"
        return True if self.presence and self.presence.is_above_chance else None

    @property
    def accuracy(self) -> float | None:
        """Give the balanced accuracy on the test part."""
        return self.presence.accuracy.value if self.presence else None


def assess(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    seed: int = 0,
    *,
    protocol: str = "crossfit",
    erase: ArrayLike | None = None,
) -> Assessment:
    """Say whether some states hold a label (`is_there`), and in how few neurons (`neurons_needed`).

    The `verdict` is `absent`, `distributed`, `localized` or `inconclusive`. `confirmed` lists the
    neurons that hold the label within documents. `docs/evidence.md` gives the rules.

    Args:
        X: (n, n_neurons). Equal rows are taken for copies of one text.
        y: (n,) with two distinct labels.
        groups: (n,) the document of each row. Without it, rows are taken as independent. The
            order of a document's rows is taken for their order in it.
        seed: For every random choice.
        protocol: Only `"crossfit"`, which tests every row once, gives evidence.
        erase: A concept to take out of the states: (n,) floats or labels, or (n, k) numbers.
            Integers count as labels if there are at most 100. `erased` then has what is left.
    """
    if protocol == Strict.name:
        raise ProbeError(UPGRADE_STEP)
    check_choice("protocol", protocol, [Crossfit.name])
    states, labels = check_data(X, y)
    concept = None if erase is None else as_concept(erase, len(labels))
    head = LassoHead(states, Crossfit())
    texts = number_texts(states)
    documents = texts if groups is None else _number_groups(groups, len(labels))
    classes = [np.flatnonzero(labels), np.flatnonzero(~labels)]
    sampling = Sampling(np.random.default_rng(seed), seed)
    try:
        task = head.protocol.make_task(classes, Grouping(documents, texts), sampling)
    except TooFewExamplesError as error:
        return Assessment.without_data(str(error))

    def answer(task: Task) -> Assessment:
        question = Question(task, head.fit_folds(task), counters=Counters(np.arange(len(labels))))
        (assessment,) = assess_all(head.protocol, [question], seed)
        if concept is None:
            return assessment
        (scores,) = erased_scores(head, [task], concept, seed)
        return replace(assessment, erased=judge(task, question.scores, scores, concept, seed, 1))

    return run_all(answer, [task], None, "Assessing", states.nbytes)[0]


def number_texts(X: np.ndarray) -> np.ndarray:
    """Give copies of a row one number, unless features so coarse could be equal by chance."""
    numbers = numbered(row.tobytes() for row in X)
    distinct = np.unique(numbers, return_index=True)[1]
    if len(distinct) == len(X) or len(distinct) < _LEAST_DISTINCT_ROWS:
        return np.arange(len(X))
    # The log of the number of equal pairs to expect, were the columns independent.
    log_expected = 2 * np.log(len(X))
    for column in X.T:
        shares = np.unique(column[distinct], return_counts=True)[1] / len(distinct)
        log_expected += np.log(shares @ shares)
        if log_expected < np.log(0.01):
            n_copies = len(X) - len(distinct)
            log.warning("%d rows repeat another. No probe is tested on one that it saw.", n_copies)
            return numbers
    return np.arange(len(X))


def _number_groups(groups: ArrayLike, n_rows: int) -> np.ndarray:
    names = np.asarray(groups)
    if names.shape != (n_rows,):
        raise ProbeError(f"groups has shape {names.shape}. Give one for each of {n_rows} rows.")
    numbers = pd.factorize(names)[0]
    if numbers.min() < 0:
        raise ProbeError(
            f"groups has a missing value in row {numbers.argmin()}. Name its document."
        )
    return numbers


# The same for the tasks of a study, which share some of the work.


@dataclass(frozen=True, eq=False)
class Question:
    task: Task
    probes: Sequence[FittedProbe]  # by fold. In a sweep, each may read its own layer.
    n_tasks: int = 1  # that a p-value is corrected for
    counters: Counters | None = None  # Without them, no neuron is named.
    name_of: Callable[[int], object] = int  # a neuron, in a sentence

    @cached_property
    def scores(self) -> np.ndarray:
        return scores_on_test(self.probes, self.task)


def assess_all(protocol: Protocol, questions: Sequence[Question], seed: int) -> list[Assessment]:
    """The questions share work, but no answer depends on which others are asked."""
    presences = parallel_map(lambda question: _presence(question, seed), questions)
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

    return parallel_map(assess, questions, presences)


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

    pieces = _scatters_of_folds(questions)
    curves: dict[Fold, FoldCurves] = {}
    for group in groups.values():  # Threads share each group's work, and so its large matrix.
        folds, X = [fold for fold, _ in group], group[0][1].X
        ridges = [
            ridge_for(probe.selection.validation_scores, fold.take(VALIDATION)[1])
            for fold, probe in group
        ]
        shared = pieces.get((id(X), np.sort(folds[0].rows).tobytes()), ())
        fitted = fit_curves(X, folds, ridges, protocol.last_fitted_part, seed, shared)
        curves.update(zip(folds, fitted, strict=True))
    return curves


def _scatters_of_folds(questions: Sequence[Question]) -> dict[Hashable, list[Scatter]]:
    """Each fold learns from the test parts of the others, so each part's sums serve four folds."""
    pieces: dict[Hashable, list[Scatter]] = {}
    for question in questions:
        X, folds = question.probes[0].X, question.task.folds
        key = id(X), np.sort(folds[0].rows).tobytes()
        is_one_matrix = all(probe.X is X for probe in question.probes)
        if (
            len(folds) > 1
            and is_one_matrix
            and X.shape[1] <= WIDEST_SHARED_PIECE
            and key not in pieces
        ):
            parts = (Submatrix(X, np.sort(fold.take(TEST)[0])) for fold in folds)
            pieces[key] = list(map(Scatter.of, parts))
    return pieces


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
        scores_on_test(parallel_map(head.fit_binary, task.folds, few), task)
    )
    without = bootstrap.balanced(of_the_rest)
    loss = bootstrap.difference(bootstrap.accuracies(scores), of_the_rest)
    return replace(
        assessment,
        reason=f"{decision.reason} The other neurons reach {without.value:.0%} accuracy.",
        necessary=are_necessary(presence.accuracy, without, loss),
        accuracy_without_few=without,
    )
