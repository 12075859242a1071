"""Each fold's probes on k = 1, 2, 4, ... chosen neurons, and on as many rotated directions.

The senses of a split have the same folds. They share each rotation and each pass over the matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from probe.heads.lasso import FittedProbe, LassoHead
from probe.parallel import spread
from probe.stats import few_neurons
from probe.stats.few_neurons import Point
from probe.stats.rotation import Rotation, rotated
from probe.tasks.metrics import balanced_accuracy
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.task import Fold, Task

_LONGEST_CURVE, _LONGEST_CROSS_FITTED_CURVE = 256, 64
_ROTATIONS_PER_SEED = 64  # more than all draws have folds


class Curves(NamedTuple):
    chosen: list[Point]
    rotated: list[Point]
    few: int  # the place of the k that validation asks for, among those that count as few
    most: int  # the place of the largest of those
    probe: Point  # the fold's whole probe

    def few_chosen(self) -> Point:
        return self.chosen[self.few]

    def few_rotated(self) -> Point:
        return self.rotated[self.few]

    def most_chosen(self) -> Point:
        return self.chosen[self.most]

    def whole(self) -> Point:
        return self.probe


Pick = Callable[[Curves], Point]
Draw = tuple[Task, Sequence[Curves]]  # with each fold's curves


class FittedDraw(NamedTuple):
    task: Task
    number: int  # among the draws of its sense. Only the first has curves past a few neurons.
    probes: Sequence[FittedProbe]


class _Shared(NamedTuple):
    """What must be equal for folds to be read together."""

    rotation: Rotation
    ks: tuple[int, ...]
    parts: tuple[bytes, ...]


def fit_curves(head: LassoHead, draws: Sequence[FittedDraw], seed: int) -> dict[Task, Draw]:
    n_neurons = head.X.shape[1]
    groups: dict[_Shared, list[Fold]] = {}
    for task, number, _ in draws:
        first = seed * _ROTATIONS_PER_SEED % 2**32 + number * len(task.folds)
        ks = _sizes(task, n_neurons) if number == 0 else few_neurons.sizes_of_few(n_neurons)
        for rotation_seed, fold in enumerate(task.folds, first):
            rotation = Rotation(n_neurons, rotation_seed, task.tests_every_row)
            groups.setdefault(_Shared(rotation, tuple(ks), fold.division()), []).append(fold)
    spread(Rotation.matrix, dict.fromkeys(shared.rotation for shared in groups))

    def fit(shared: _Shared, is_rotated: bool) -> dict[tuple[Fold, bool], list[Point]]:
        folds = groups[shared]
        X = rotated(head.X, folds[0], shared.rotation) if is_rotated else head.X
        lines = few_neurons.curves(
            X, folds, shared.ks, refits=head.protocol.cross_fits, validates=not is_rotated
        )
        return {(fold, is_rotated): line for fold, line in zip(folds, lines, strict=True)}

    fitted = spread(fit, [*groups, *groups], [True] * len(groups) + [False] * len(groups))
    lines = {key: line for of_group in fitted for key, line in of_group.items()}
    join = partial(_join, lines, len(few_neurons.sizes_of_few(n_neurons)))
    return {task: (task, list(map(join, task.folds, probes))) for task, _, probes in draws}


def _sizes(task: Task, n_neurons: int) -> list[int]:
    longest = _LONGEST_CROSS_FITTED_CURVE if task.is_cross_fitted else _LONGEST_CURVE
    n_train = min(len(fold.take(TRAIN)[0]) for fold in task.folds)
    few = few_neurons.sizes_of_few(n_neurons)[-1]
    return few_neurons.powers_of_two(max(few, min(n_neurons, longest, n_train // 2)))


def _join(
    lines: dict[tuple[Fold, bool], list[Point]], n_few: int, fold: Fold, probe: FittedProbe
) -> Curves:
    selection, chosen = probe.selection, lines[fold, False]
    on_validation = balanced_accuracy(selection.validation_scores, fold.take(VALIDATION)[1])
    whole = Point(selection.fit.neurons, probe.scores(fold.take(TEST)[0]), on_validation)
    return Curves(
        chosen, lines[fold, True], few_neurons.choose_few(chosen[:n_few]), n_few - 1, whole
    )
