"""`assess`: all the evidence that a matrix of states can give about one label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from probe.corpora.parts import partition_groups
from probe.corpora.tasks import Task, TooFewExamplesError, draw_task
from probe.errors import ProbeError
from probe.evidence.intervals import DocumentBootstrap
from probe.evidence.location import Location, measure_location
from probe.evidence.presence import Presence, measure_presence
from probe.evidence.sparsity import Sparsity, compare_few, count_at_equal_sizes, measure_sparsity
from probe.evidence.trial import Trial
from probe.evidence.verdict import Verdict, decide
from probe.lasso.path import check_data

N_DRAWS = 5


@dataclass(frozen=True)
class Assessment:
    """A verdict, and the figures behind it. They are None if there was too little data to fit."""

    verdict: Verdict
    reason: str
    neurons: list[int] = field(default_factory=list)  # the stable ones, strongest first
    presence: Presence | None = field(default=None, repr=False)
    sparsity: Sparsity | None = field(default=None, repr=False)
    location: Location | None = field(default=None, repr=False)

    @classmethod
    def without_data(cls, cause: str) -> Assessment:
        return cls("inconclusive", f"There are {cause}.")

    @property
    def accuracy(self) -> float | None:
        """Give the balanced accuracy on the test part."""
        return self.presence.accuracy.value if self.presence else None


def assess(
    X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, seed: int = 0
) -> Assessment:
    """Say whether a label is `absent` from some states, `distributed` or `localized`.

    With too little data the verdict is `inconclusive`. `docs/evidence.md` gives the rule.

    Args:
        X: (n, n_neurons).
        y: (n,) with two distinct labels. The commoner is sampled down.
        groups: (n,) the document of each row. Without it, rows are taken as independent.
        seed: Of every random draw.
    """
    states, labels = check_data(X, y)
    documents = np.arange(len(labels)) if groups is None else _number_groups(groups, len(labels))
    try:
        draws = draw_tasks(labels, documents, seed)
    except TooFewExamplesError as error:
        return Assessment.without_data(str(error))
    with threadpool_limits(1, user_api="blas"):  # so that the rounding is the same everywhere
        first = Trial.of(states, draws[0], documents)
        return weigh(first, states, draws[1:], documents, np.random.default_rng(seed))


def draw_tasks(y: np.ndarray, groups: np.ndarray, seed: int) -> list[Task]:
    rng = np.random.default_rng(seed)
    partitions = (partition_groups(groups, seed, draw) for draw in range(N_DRAWS))
    return [draw_task(np.flatnonzero(y), np.flatnonzero(~y), rng, parts) for parts in partitions]


def weigh(
    first: Trial,
    X: np.ndarray,
    further_draws: Sequence[Task],
    groups: np.ndarray,
    rng: np.random.Generator,
    n_tasks: int = 1,
) -> Assessment:
    """Measure everything on the first draw, and what the verdict needs on the others too."""
    accuracies, few, counts = [], [], []
    for draw, task in enumerate([None, *further_draws]):
        trial = Trial.of(X, task, groups) if task else first
        accuracies.append(trial.test_accuracy)
        few.append(compare_few(trial, draw))
        counts.append(count_at_equal_sizes(trial, rng))
    bootstrap = DocumentBootstrap(first.test[1], first.test_groups, rng)
    presence = measure_presence(first, bootstrap, accuracies, n_tasks, rng)
    how_few = measure_sparsity(first, bootstrap, few, counts, rng)
    location = measure_location(first, rng)
    verdict, reason = decide(presence, how_few, first.n_neurons)
    neurons = [] if verdict == "absent" else location.stable
    return Assessment(verdict, reason, neurons, presence, how_few, location)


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
