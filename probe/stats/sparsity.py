"""In how few neurons? And is that any fewer than in arbitrary directions?"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, mode

import numpy as np

from probe.heads.lasso import LassoHead
from probe.stats.curves import Curves, Draw, Pick
from probe.stats.few_neurons import Point, first_enough
from probe.stats.intervals import DocumentBootstrap, Estimate, spread
from probe.tasks.metrics import balanced_accuracy
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.task import Fold, Task

EQUAL_TRAIN_SIZES = (250, 1000, 4000)
_N_BINS = 30


@dataclass(frozen=True)
class BestNeuron:
    """The choice of most folds, on the test parts of those that chose it."""

    neuron: int
    accuracy: float
    edges: list[float]  # of the histograms' bins, in standard deviations
    positives: list[int]
    negatives: list[int]


@dataclass(frozen=True)
class Sparsity:
    ks: list[int]
    chosen: list[float]  # test accuracy of the k neurons chosen on train
    rotated: list[float]  # of k directions chosen likewise after a random rotation
    random: list[float]  # of k neurons taken at random
    least_k: int | None  # that keeps 90% of the accuracy above chance on validation
    best: BestNeuron
    few_k: list[int]  # by draw or fold: how many of at most 8 neurons validation asks for
    few_accuracy: float  # of those, averaged over draws
    few_rotated_accuracy: float
    advantage: Estimate  # the difference of these two, with the interval of a single draw
    counts_by_size: dict[str, list[int]]  # active neurons at equal training sizes, likewise
    count_means: dict[str, float]
    count_sds: dict[str, float | None]
    # Release 0.1.0 did not measure the rest.
    bands: dict[str, list[Estimate]] = field(default_factory=dict)  # of the three curves
    n_active: list[int] = field(default_factory=list)  # the probe's neurons, by draw or fold
    shortfall: Estimate | None = None  # of the few neurons against the whole probe, as `advantage`


def shuffled_classes(fold: Fold, rng: np.random.Generator) -> list[np.ndarray]:
    """Give the places in a fold of each class's train examples."""
    train = np.flatnonzero(fold.part == TRAIN)
    return [
        train[rng.permutation(np.flatnonzero(side))] for side in (fold.y[train], ~fold.y[train])
    ]


def count_at_equal_sizes(
    head: LassoHead, fold: Fold, classes: Sequence[np.ndarray]
) -> dict[int, int]:
    """Count active neurons on balanced samples of the train part, since counts grow with data."""
    counts = {}
    for size in (size for size in EQUAL_TRAIN_SIZES if size // 2 <= min(map(len, classes))):
        chosen = np.concatenate([members[: size // 2] for members in classes])
        if (
            head.protocol.cross_fits
        ):  # Its last fit takes in validation, so that must be among them.
            part = np.where(np.arange(size) % 4 == 0, VALIDATION, TRAIN)
            sample = replace(fold.keep(chosen), part=part).keep(np.argsort(part, kind="stable"))
        else:
            sample = fold.keep(np.append(chosen, np.flatnonzero(fold.part == VALIDATION)))
        counts[size] = len(head.fit_binary(sample).selection.fit.neurons)
    return counts


def whole_accuracy(draw: Draw) -> float:
    return _accuracy(draw, Curves.whole)


def _accuracy(draw: Draw, pick: Pick) -> float:
    task, by_fold = draw
    return balanced_accuracy(pooled(map(pick, by_fold)), task.test[1])


def best_neuron(X: np.ndarray, task: Task, curves: Sequence[Curves]) -> BestNeuron:
    points = [fold.chosen[0] for fold in curves]
    neuron = mode(int(point.neurons[0]) for point in points)
    choosers = [n for n, point in enumerate(points) if point.neurons[0] == neuron]
    tests = (task.folds[n].take(TEST) for n in choosers)
    rows, y = map(np.concatenate, zip(*tests, strict=True))
    scores = pooled(points[n] for n in choosers)
    accuracy = balanced_accuracy(scores, y) if 0 < y.mean() < 1 else np.mean((scores > 0) == y)
    on_train = X[task.folds[choosers[0]].take(TRAIN)[0], neuron].astype(np.float64)
    values = (X[rows, neuron] - on_train.mean()) / (on_train.std() or np.inf)
    edges = np.histogram_bin_edges(values, _N_BINS)
    positives, negatives = (np.histogram(values[side], edges)[0].tolist() for side in (y, ~y))
    return BestNeuron(neuron, float(accuracy), edges.tolist(), positives, negatives)


def pooled(points: Iterable[Point]) -> np.ndarray:
    """Join the test scores of one probe from each fold."""
    return np.concatenate([point.test_scores for point in points])


def summarise_sparsity(
    draws: Sequence[Draw],
    random: Sequence[Sequence[Sequence[Point]]],
    counts: Sequence[dict[int, int]],
    best: BestNeuron,
    bootstrap: DocumentBootstrap,
) -> Sparsity:
    """Join the folds and draws.

    Args:
        draws: The first has the whole curves.
        random: For the first draw: by random order of the neurons, by fold, and by k.
        counts: For each fold of each draw, from `count_at_equal_sizes`.
        best: The best single neuron.
        bootstrap: Of the first draw.
    """
    folds = draws[0][1]
    places = range(len(folds[0].chosen))

    def resampled(points: Iterable[Point]) -> np.ndarray:
        return bootstrap.accuracies(pooled(points))

    curves = {
        "chosen": [resampled(fold.chosen[n] for fold in folds) for n in places],
        "rotated": [resampled(fold.rotated[n] for fold in folds) for n in places],
        "random": [
            np.mean([resampled(line[n] for line in by_fold) for by_fold in random], axis=0)
            for n in places
        ],
    }
    bands = {name: [bootstrap.balanced(values) for values in line] for name, line in curves.items()}
    ks = [len(point.neurons) for point in folds[0].chosen]
    on_validation = [fmean(fold.chosen[n].validation for fold in folds) for n in places]
    least = first_enough(on_validation, fmean(fold.probe.validation for fold in folds))

    def over_draws(pick: Pick) -> float:
        return fmean(_accuracy(draw, pick) for draw in draws)

    def gap(first: Pick, second: Pick) -> Estimate:
        single = bootstrap.difference(resampled(map(first, folds)), resampled(map(second, folds)))
        value, half = over_draws(first) - over_draws(second), single.high - single.value
        return Estimate(value, value - half, value + half)

    by_size = {
        str(size): [fold_counts[size] for fold_counts in counts]
        for size in EQUAL_TRAIN_SIZES
        if all(size in fold_counts for fold_counts in counts)
    }
    return Sparsity(
        ks=ks,
        chosen=[estimate.value for estimate in bands["chosen"]],
        rotated=[estimate.value for estimate in bands["rotated"]],
        random=[estimate.value for estimate in bands["random"]],
        least_k=None if least is None else ks[least],
        best=best,
        few_k=[2**fold.few for _, by_fold in draws for fold in by_fold],
        few_accuracy=over_draws(Curves.few_chosen),
        few_rotated_accuracy=over_draws(Curves.few_rotated),
        advantage=gap(Curves.few_chosen, Curves.few_rotated),
        shortfall=gap(Curves.whole, Curves.few_chosen),
        counts_by_size=by_size,
        count_means={size: fmean(by_fold) for size, by_fold in by_size.items()},
        count_sds={size: spread(by_fold) for size, by_fold in by_size.items()},
        bands=bands,
        n_active=[len(fold.probe.neurons) for _, by_fold in draws for fold in by_fold],
    )
