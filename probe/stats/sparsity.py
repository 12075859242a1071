"""In how few neurons? And is that any fewer than in arbitrary directions?

Each fold has a curve of probes on its best 1, 2, 3, ... neurons, which forward selection adds.
A second curve does the same after a random rotation.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode
from typing import NamedTuple

import numpy as np
from scipy import stats

from probe.lasso.submatrix import Submatrix
from probe.parallel import parallel_map
from probe.stats.forward import Selected, forward_selection
from probe.stats.intervals import DocumentBootstrap, Estimate
from probe.stats.rotation import Covariance, Rotation, Scatter, standardised
from probe.stats.stability import rough_solver
from probe.stats.testing import ALPHA, LEAST_GAIN, corrected
from probe.tasks.metrics import auc, balanced_accuracy
from probe.tasks.parts import TEST
from probe.tasks.task import Fold, Task

N_ROTATIONS = 3
LONGEST_CURVE = 256
# Every number up to 16, and then six steps to each doubling
_SIZES = np.unique(np.round([*range(1, 16), *2 ** np.arange(4, 8.01, 1 / 6)]).astype(int))

KEPT_SHARE = 0.75  # of the whole probe's AUC above chance
COMPARED_SIZES = 1, 2, 4, 8, 16, 32  # Fixed, so that no test row has a say in where to compare.
_SHARED_BY = 64  # The ridge is the one that would suit an effect that so many neurons share.
_LIGHT_C = 1.0  # It only keeps a single neuron's weight finite.
_N_BINS = 30


class FoldCurves(NamedTuple):
    """One fold's scores for its test rows, at each of `curve_sizes`."""

    order: np.ndarray  # (longest,) the neurons as they were chosen
    neurons: np.ndarray  # (n_sizes, n_test)
    directions: np.ndarray  # (N_ROTATIONS, n_sizes, n_test)


def curve_sizes(n_neurons: int) -> list[int]:
    longest = min(n_neurons, LONGEST_CURVE)
    return [*_SIZES[longest > _SIZES].tolist(), longest]


def fit_curves(
    X: np.ndarray,
    folds: Sequence[Fold],
    ridges: Sequence[float],
    last_part: int,
    seed: int,
    pieces: Sequence[Scatter] = (),
) -> list[FoldCurves]:
    """Fit folds that differ only in their labels, on their parts up to the `last_part`.

    `pieces` are sums over rows that other folds need too. They only save time.
    """
    in_order = [fold.keep(np.argsort(fold.rows)) for fold in folds]
    is_known = in_order[0].part <= last_part
    known = Submatrix(X, in_order[0].rows[is_known])
    tested = in_order[0].take(TEST)[0]
    labels = np.array([fold.y[is_known] for fold in in_order], np.float32)
    with_labels = known.times(labels - labels.mean(axis=1, keepdims=True))
    covariance, sizes = Covariance(known, pieces), np.array(curve_sizes(X.shape[1]))

    def select(rotation: Rotation) -> list[tuple[np.ndarray, np.ndarray]]:
        """Give each label's order of the columns, and its scores."""
        by_label = forward_selection(
            rotation.turn(with_labels.copy()), ridges, *covariance.rotated(rotation), sizes[-1]
        )
        states = rotation.turn(standardised(known, tested))

        def test(fold: Fold, selected: Selected) -> tuple[np.ndarray, np.ndarray]:
            places = np.searchsorted(tested, fold.take(TEST)[0])
            return selected.columns, selected.scores(states, sizes)[:, places].astype(np.float32)

        return parallel_map(test, folds, by_label)

    # All folds have the same rotations, so that each rotation is tried just as the neurons are.
    rng = np.random.default_rng([seed, 1])
    of_neurons = select(Rotation(np.empty((0, X.shape[1]))))
    of_rotations = [select(Rotation.random(X.shape[1], rng)) for _ in range(N_ROTATIONS)]
    return [
        FoldCurves(*of_neurons[n], np.array([by_label[n][1] for by_label in of_rotations]))
        for n in range(len(folds))
    ]


@dataclass(frozen=True)
class Sparsity:
    """Two curves over the number of neurons, and the paired test between them."""

    sizes: list[int]
    neurons: list[Estimate]
    directions: list[Estimate]  # the mean over rotations
    lead: Estimate  # of the neurons, on average over `COMPARED_SIZES`
    p_corrected: float


class Counts(NamedTuple):
    neurons_needed: Estimate
    directions_needed: Estimate
    beats_directions: bool
    sparsity: Sparsity


@dataclass(frozen=True)
class BestNeuron:
    neuron: int  # the first choice of most folds
    accuracy: float  # where each fold is tested on its own first choice
    edges: list[float]  # of the histograms' bins, in standard deviations
    positives: list[int]
    negatives: list[int]
    agreement: float  # the share of the folds that chose it


def ridge_for(validation_scores: np.ndarray, y: np.ndarray) -> float:
    """Shrink a faint effect more. Its curve then falls less as noise is added."""
    is_constant = np.ptp(validation_scores) == 0
    correlation = 0 if is_constant else np.corrcoef(validation_scores, y)[0, 1]
    explained = float(np.clip(correlation, 0.05, 1)) ** 2
    return _SHARED_BY * (1 - explained) / explained


def count_needed(
    bootstrap: DocumentBootstrap,
    task: Task,
    by_fold: Sequence[FoldCurves],
    whole_scores: np.ndarray,
    n_active: Sequence[int],
    n_neurons: int,
    n_tasks: int,
) -> Counts:
    """Pool the folds' test scores at each size, and find where each curve is high enough."""
    sizes = curve_sizes(n_neurons)
    shared = slice(len(sizes))  # In a sweep, a fold that reads a wider layer has a longer curve.
    neuron_scores = np.concatenate([fold.neurons[shared] for fold in by_fold], axis=-1)
    direction_scores = np.concatenate([fold.directions[:, shared] for fold in by_fold], axis=-1)
    neurons = bootstrap.mean_aucs(neuron_scores[:, None])
    directions = bootstrap.mean_aucs(direction_scores.swapaxes(0, 1))
    enough = 0.5 + KEPT_SHARE * (bootstrap.aucs(whole_scores) - 0.5)

    def first_enough(curve: np.ndarray, surely_enough: int) -> Estimate:
        margins = [bootstrap.difference(point, enough) for point in curve]
        return _first_above_zero(sizes, margins, surely_enough)

    compared = [n for n, size in enumerate(sizes) if size in compared_sizes(n_neurons)]
    by_rotation = [
        np.mean([auc(scores, task.test[1]) for scores in rotation[compared]])
        for rotation in direction_scores
    ]
    ahead, behind = neurons[compared].mean(axis=0), directions[compared].mean(axis=0)
    luck = _luck_of_a_rotation(np.array(by_rotation), ahead[0])
    lead = bootstrap.difference(ahead, behind, luck)
    p = corrected(bootstrap.p_of_lead(ahead, behind, luck), n_tasks)
    neuron_band = list(map(bootstrap.balanced, neurons))
    direction_band = list(map(bootstrap.balanced, directions))
    return Counts(
        # The whole probe keeps all of itself, with its own neurons or with every direction.
        neurons_needed=first_enough(neurons, max(*n_active, 1)),
        directions_needed=first_enough(directions, n_neurons),
        beats_directions=p < ALPHA and lead.value > LEAST_GAIN,
        sparsity=Sparsity(sizes, neuron_band, direction_band, lead, p),
    )


def compared_sizes(n_neurons: int) -> list[int]:
    """Leave out sizes at which any directions would span much of the space."""
    return [size for size in COMPARED_SIZES if size <= max(1, n_neurons // 4)]


def _luck_of_a_rotation(by_rotation: np.ndarray, of_neurons: float) -> float:
    """Give the standard error of the neurons' lead in AUC, were they just one more rotation.

    Rotations differ evenly in how far apart they set the classes, and not in AUC, which ends at 1.
    """
    aucs = np.clip([of_neurons, by_rotation.mean(), *by_rotation], 1e-4, 1 - 1e-4)
    distances = stats.norm.ppf(aucs)
    gap = distances[0] - distances[1]
    slope = (aucs[0] - aucs[1]) / gap if abs(gap) > 1e-6 else stats.norm.pdf(distances[1])
    return float(slope * distances[2:].std(ddof=1) * math.sqrt(1 + 1 / N_ROTATIONS))


def _first_above_zero(
    sizes: Sequence[int], margins: Sequence[Estimate], surely_enough: int
) -> Estimate:
    """Give the first size whose margin is above zero: as measured, possibly, and surely."""
    limit = surely_enough if surely_enough <= sizes[-1] else math.inf
    pairs = list(zip(sizes, margins, strict=True))
    value = min((size for size, margin in pairs if margin.value >= 0), default=math.inf)
    possibly = min((size for size, margin in pairs if margin.high >= 0), default=math.inf)
    surely = min((size for size, margin in pairs if margin.low >= 0), default=math.inf)
    ruled_out = max((size for size in sizes if size < possibly), default=0)
    return Estimate(*(float(min(count, limit)) for count in (value, ruled_out + 1, surely)))


def best_neuron(X: np.ndarray, task: Task, last_part: int) -> BestNeuron:
    """Let each fold choose one neuron on its parts up to the `last_part`, and test that."""
    choices, scores = zip(*(_best_of_fold(X, fold, last_part) for fold in task.folds), strict=True)
    neuron, (rows, y) = mode(choices), task.test
    values = X[rows, neuron].astype(np.float64)
    values = (values - values.mean()) / (values.std() or np.inf)
    edges = np.histogram_bin_edges(values, _N_BINS)
    positives, negatives = (np.histogram(values[side], edges)[0].tolist() for side in (y, ~y))
    accuracy = balanced_accuracy(np.concatenate(scores), y)
    agreement = choices.count(neuron) / len(choices)
    return BestNeuron(neuron, accuracy, edges.tolist(), positives, negatives, agreement)


def _best_of_fold(X: np.ndarray, fold: Fold, last_part: int) -> tuple[int, np.ndarray]:
    known = fold.keep(fold.part <= last_part)
    states = Submatrix(X, known.rows)
    (with_label,) = states.times((known.y - known.y.mean()).astype(np.float32)[None])
    neuron = int(np.abs(with_label).argmax())
    fit = rough_solver(states.only(np.array([neuron])), known.y).fit(_LIGHT_C, at_once=True)
    return neuron, fit.scores(X, fold.take(TEST)[0])
