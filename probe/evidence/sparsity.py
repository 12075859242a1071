"""In how few neurons? And is that any fewer than in arbitrary directions?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.stats import ortho_group

from probe.evidence.intervals import DocumentBootstrap, Estimate
from probe.evidence.trial import Trial
from probe.lasso.selection import accuracy, select
from probe.lasso.solver import Solver

FEW = 8
KEPT_BY_LEAST_K = 0.9
EQUAL_TRAIN_SIZES = (250, 1000, 4000)
_LONGEST_CURVE = 256
_N_RANDOM_SETS = 5
_N_BINS = 30


@dataclass(frozen=True)
class BestNeuron:
    neuron: int
    accuracy: float
    edges: list[float]  # of the histograms' bins, in standard deviations
    positives: list[int]  # on the test part
    negatives: list[int]


@dataclass(frozen=True)
class Sparsity:
    ks: list[int]
    chosen: list[float]  # test accuracy of the k neurons chosen on train
    rotated: list[float]  # of k directions chosen likewise after a random rotation
    random: list[float]  # of k neurons taken at random
    least_k: int | None  # that keeps 90% of the accuracy above chance on validation
    best: BestNeuron
    few_k: list[int]  # by draw: how many of at most `FEW` neurons the validation part asks for
    few_accuracy: float  # of those, averaged over draws
    few_rotated_accuracy: float
    advantage: Estimate  # the difference of these two, with the interval of a single draw
    counts_by_size: dict[str, list[int]]  # active neurons at equal training sizes, by draw


class Few(NamedTuple):
    """One draw's test scores from a few neurons, and from as many rotated directions."""

    k: int
    scores: np.ndarray
    rotated_scores: np.ndarray
    accuracy: float
    rotated_accuracy: float


def forward_selection(X: np.ndarray, y: np.ndarray, k: int) -> np.ndarray:
    """Order `k` standardised columns, each the one that most lowers the least-squares error.

    Unlike the order of a lasso path, this passes over near-copies of what is already chosen.
    """
    covariance = (X.T @ (y - y.mean()).astype(X.dtype)).astype(np.float64)
    variance = np.einsum("ij,ij->j", X, X, dtype=np.float64)
    basis, chosen = np.zeros((k, X.shape[1])), []
    is_free = np.ones(X.shape[1], dtype=bool)
    for step in range(k):
        is_new = variance > 1e-4 * len(X)  # What is left of a mere copy is rounding.
        gain = np.where(is_new, covariance**2 / np.maximum(variance, 1e-12), 0)
        best = int(np.where(is_free, gain, -1).argmax())
        chosen.append(best)
        is_free[best] = False
        if is_new[best]:
            root = np.sqrt(variance[best])
            basis[step] = (X.T @ X[:, best].copy() - basis[:step].T @ basis[:step, best]) / root
            covariance -= basis[step] * covariance[best] / root
            variance -= basis[step] ** 2
    return np.array(chosen)


def rotated(trial: Trial, draw: int) -> Trial:
    """Turn the standardised states. A linear probe loses nothing; only the axes change."""
    rotation = _rotation(trial.n_neurons, draw)
    scale = np.maximum((trial.train[0] @ rotation).std(axis=0), 1e-6)
    return trial.transformed(lambda X: X @ (rotation / scale))


@lru_cache(maxsize=8)
def _rotation(size: int, draw: int) -> np.ndarray:
    matrix = ortho_group.rvs(size, random_state=draw) if size > 1 else np.ones((1, 1))
    return matrix.astype(np.float32)


def compare_few(trial: Trial, draw: int) -> Few:
    """Take the least k that does nearly as well on validation as any k up to `FEW`."""
    ks = _powers_of_two(min(FEW, max(1, trial.n_neurons // 4)))
    points = _curve(trial, ks)
    k = _least_k(ks, points, max(point.validation for point in points)) or ks[0]
    own, other = points[ks.index(k)], _curve(rotated(trial, draw), [k])[0]
    return Few(k, own.test_scores, other.test_scores, own.test, other.test)


def count_at_equal_sizes(trial: Trial, rng: np.random.Generator) -> dict[int, int]:
    """Count active neurons on balanced samples of the train part, since counts grow with data."""
    X, y = trial.train
    classes = [rng.permutation(np.flatnonzero(side)) for side in (y, ~y)]
    counts = {}
    for size in EQUAL_TRAIN_SIZES:
        if size <= len(y):
            rows = np.concatenate([members[: size // 2] for members in classes])
            counts[size] = len(select((X[rows], y[rows]), trial.validation, "strict").fit.neurons)
    return counts


def measure_sparsity(
    trial: Trial,
    bootstrap: DocumentBootstrap,
    few_by_draw: Sequence[Few],
    counts_by_draw: Sequence[dict[int, int]],
    rng: np.random.Generator,
) -> Sparsity:
    ks = _powers_of_two(min(trial.n_neurons, _LONGEST_CURVE, len(trial.train[1]) // 2))
    points = _curve(trial, ks)
    random_orders = [rng.permutation(trial.n_neurons) for _ in range(_N_RANDOM_SETS)]
    full = accuracy(trial.fit.scores(trial.validation[0]), trial.validation[1])
    own = float(np.mean([few.accuracy for few in few_by_draw]))
    other = float(np.mean([few.rotated_accuracy for few in few_by_draw]))
    first = few_by_draw[0]
    single = bootstrap.difference(*map(bootstrap.accuracies, (first.scores, first.rotated_scores)))
    half = single.high - single.value
    return Sparsity(
        ks=ks,
        chosen=[point.test for point in points],
        rotated=[point.test for point in _curve(rotated(trial, 0), ks)],
        random=[float(np.mean([_refit(trial, o[:k]).test for o in random_orders])) for k in ks],
        least_k=_least_k(ks, points, full),
        best=_best_neuron(trial, points[0].test),
        few_k=[few.k for few in few_by_draw],
        few_accuracy=own,
        few_rotated_accuracy=other,
        advantage=Estimate(own - other, own - other - half, own - other + half),
        counts_by_size={
            str(size): [counts[size] for counts in counts_by_draw]
            for size in EQUAL_TRAIN_SIZES
            if all(size in counts for counts in counts_by_draw)
        },
    )


class _Point(NamedTuple):
    validation: float
    test: float
    test_scores: np.ndarray


def _refit(trial: Trial, neurons: np.ndarray) -> _Point:
    """Fit on some neurons alone, with a penalty so light that it only keeps the weights finite."""
    few = trial.restricted(neurons)
    fit = Solver(*few.train, tol=1e-2).fit(1.0)
    scores = fit.scores(few.test[0])
    on_validation = accuracy(fit.scores(few.validation[0]), few.validation[1])
    return _Point(on_validation, accuracy(scores, few.test[1]), scores)


def _curve(trial: Trial, ks: Sequence[int]) -> list[_Point]:
    order = forward_selection(*trial.train, max(ks))
    return [_refit(trial, order[:k]) for k in ks]


def _least_k(ks: Sequence[int], points: Sequence[_Point], reference: float) -> int | None:
    needed = 0.5 + KEPT_BY_LEAST_K * (reference - 0.5)
    enough = (k for k, point in zip(ks, points, strict=True) if point.validation >= needed)
    return next(enough, None) if reference > 0.5 else None


def _powers_of_two(limit: int) -> list[int]:
    return [2**power for power in range(limit.bit_length())]


def _best_neuron(trial: Trial, test_accuracy: float) -> BestNeuron:
    neuron = int(forward_selection(*trial.train, 1)[0])
    values, y = trial.test[0][:, neuron].astype(np.float64), trial.test[1]
    edges = np.histogram_bin_edges(values, _N_BINS)
    positives, negatives = (np.histogram(values[side], edges)[0].tolist() for side in (y, ~y))
    return BestNeuron(neuron, test_accuracy, edges.tolist(), positives, negatives)
