"""Is the label held apart from a concept? The concept is erased, and the probe fitted again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.linear_model import RidgeCV

from probe.errors import ProbeError
from probe.heads.lasso import LassoHead
from probe.lasso.submatrix import Submatrix
from probe.parallel import spread
from probe.stats.intervals import DocumentBootstrap, Estimate
from probe.stats.leace import Whitening, standardised
from probe.stats.testing import ALPHA, LEAST_GAIN, corrected, evaluate, lead
from probe.tasks.parts import TEST, TRAIN, VALIDATION, partition_groups
from probe.tasks.task import Fold, Task

Outcome = Literal["survives", "reduced", "gone", "cannot tell"]

MOST_LABELS = 100  # Each takes one direction out of the states.
_MOST_KEPT_IF_GONE = 0.5  # of the AUC above chance
_MOST_READER_ROWS = 1000
_READER_PENALTIES = 4.0 ** np.arange(-4, 5)  # for each neuron


@dataclass(frozen=True)
class Erasure:
    """What is left of a label without a concept. Losses are in AUC, and paired."""

    outcome: Outcome
    auc: Estimate
    loss: Estimate
    p_corrected: float  # of the loss; the larger of that and the one against the shuffled copy
    shuffled_loss: Estimate  # of erasing a copy of the concept that is dealt out at random
    # The concept's correlation with its prediction, by a ridge on rows that the eraser did not see
    read_before: Estimate
    read_after: Estimate

    @property
    def was_held(self) -> bool:
        return self.read_before.low > 0

    @property
    def is_incomplete(self) -> bool:
        return self.read_after.low > max(0, self.read_before.value / 2)


class ErasedScores(NamedTuple):
    """Of test rows."""

    erased: np.ndarray
    shuffled: np.ndarray
    readings: np.ndarray  # (n, 3, k): the concept, and its predictions before and after


def as_concept(values: ArrayLike, n_rows: int) -> np.ndarray:
    """Give (n_rows, k): numbers as they are, and a column for each of some labels."""
    array = np.asarray(values)
    if array.ndim not in (1, 2) or len(array) != n_rows or not array.size:
        raise ProbeError(
            f"erase has shape {array.shape}. Give one value for each of {n_rows} rows."
        )
    is_missing = pd.isna(array) | (np.isinf(array) if array.dtype.kind == "f" else False)
    if is_missing.any():
        raise ProbeError(f"erase has no finite value in row {np.argwhere(is_missing)[0, 0]}.")
    if array.ndim == 2:
        if array.dtype.kind not in "biuf":
            raise ProbeError("erase has several columns, and not only numbers. Give numbers.")
        return array.astype(np.float64)
    numbers, labels = pd.factorize(array)
    if array.dtype.kind == "f" or (array.dtype.kind in "iu" and len(labels) > MOST_LABELS):
        return array.astype(np.float64)[:, None]
    if len(labels) > MOST_LABELS:
        raise ProbeError(
            f"The concept has {len(labels):,} labels, and the limit is {MOST_LABELS}. Merge some."
        )
    return np.eye(len(labels))[numbers]


def erased_scores(
    head: LassoHead, tasks: Sequence[Task], concept: np.ndarray, seed: int
) -> list[ErasedScores]:
    """Fit each task without the concept. Folds with the same rows share their eraser."""
    groups: dict[tuple[bytes, ...], list[Fold]] = {}
    for fold in (fold for task in tasks for fold in task.folds):
        groups.setdefault(fold.division(), []).append(fold)
    documents = tasks[0].grouping.clusters
    fitted = spread(lambda folds: _erase(head, folds, concept, documents, seed), groups.values())
    by_fold = {fold: scores for of_group in fitted for fold, scores in of_group.items()}
    by_task = (zip(*(by_fold[fold] for fold in task.folds), strict=True) for task in tasks)
    return [ErasedScores(*map(np.concatenate, columns)) for columns in by_task]


def judge(task: Task, intact: np.ndarray, scores: ErasedScores, seed: int, n_tasks: int) -> Erasure:
    bootstrap = DocumentBootstrap.of(task, seed)
    whole, auc = evaluate(bootstrap, intact).auc, evaluate(bootstrap, scores.erased).auc
    loss, past_shuffled = (
        lead(bootstrap, other, scores.erased, n_tasks) for other in (intact, scores.shuffled)
    )
    p = max(loss.p_corrected, past_shuffled.p_corrected)
    has_lost = p < ALPHA and loss.difference.value > LEAST_GAIN
    outcome: Outcome
    if corrected(bootstrap.p_above_chance(bootstrap.aucs(scores.erased)), n_tasks) < ALPHA:
        outcome = "reduced" if has_lost else "survives"
    elif has_lost:
        is_little = auc.low <= 0.5 and auc.high - 0.5 < _MOST_KEPT_IF_GONE * (whole.value - 0.5)
        outcome = "gone" if is_little else "reduced"
    else:
        outcome = "cannot tell"
    truth, *predictions = scores.readings.swapaxes(0, 1)
    before, after = (_correlation(bootstrap, truth, predicted) for predicted in predictions)
    shuffled_loss = lead(bootstrap, intact, scores.shuffled).difference
    return Erasure(outcome, auc, loss.difference, p, shuffled_loss, before, after)


def _erase(
    head: LassoHead, folds: Sequence[Fold], concept: np.ndarray, documents: np.ndarray, seed: int
) -> dict[Fold, ErasedScores]:
    """The eraser learns from the rows that a probe may learn from, and from no others."""
    first = folds[0].keep(np.argsort(folds[0].rows))
    known = first.rows[first.part <= (VALIDATION if head.protocol.cross_fits else TRAIN)]
    whitening, tested = Whitening(Submatrix(head.X, known)), first.take(TEST)[0]

    def without(values: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        erased = LassoHead(whitening.eraser(values)(head.X, first.rows), head.protocol)
        scores = spread(lambda fold: erased.fit(fold).scores(fold.take(TEST)[0]), folds)
        return scores, erased.X[tested]

    erased, left = without(concept[known])
    shuffled, _ = without(np.random.default_rng(seed).permutation(concept[known]))
    is_first = partition_groups(documents[tested], seed, cuts=[50]) == 0
    before, after = (_read(X, concept[tested], is_first) for X in (head.X[tested], left))
    readings = np.stack([before[0], before[1], after[1]], axis=1)
    return {
        fold: ErasedScores(real, dealt, readings[np.searchsorted(tested, fold.take(TEST)[0])])
        for fold, real, dealt in zip(folds, erased, shuffled, strict=True)
    }


def _read(X: np.ndarray, concept: np.ndarray, is_first: np.ndarray) -> np.ndarray:
    """Predict each half of some rows from the other. Give the truth and that, centred by half.

    On the eraser's own rows, a linear reader would fail by construction.
    """
    states, truth = standardised(X).astype(np.float32), standardised(concept)
    readings = np.zeros((2, *concept.shape))
    for is_read in (is_first, ~is_first):
        known = np.flatnonzero(~is_read)
        known = known[:: len(known) // _MOST_READER_ROWS + 1]
        if len(known) > 2 and is_read.any():
            ridge = RidgeCV(_READER_PENALTIES * X.shape[1]).fit(states[known], truth[known])
            both = np.array(
                [truth[is_read], ridge.predict(states[is_read]).reshape(-1, truth.shape[1])]
            )
            readings[:, is_read] = both - both.mean(axis=1, keepdims=True)
    return readings


def _correlation(
    bootstrap: DocumentBootstrap, truth: np.ndarray, predicted: np.ndarray
) -> Estimate:
    products = truth * predicted, truth**2, predicted**2
    shared, *sizes = (bootstrap.total(values.sum(axis=1)) for values in products)
    r = shared / np.sqrt(np.maximum(sizes[0] * sizes[1], 1e-300))
    estimate = bootstrap.difference(r, np.zeros(len(r)))
    return Estimate(estimate.value, max(estimate.low, -1), min(estimate.high, 1))
