"""Is the label there at all? `probe lasso` and `probe evidence` both answer by this one test."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from probe.stats.intervals import DocumentBootstrap, Estimate, permutation_p
from probe.stats.testing import ALPHA, corrected, evaluate
from probe.tasks.metrics import majority
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.task import Task

_UNRELATED_QUANTILE = 0.99  # of the test rows' likeness to their nearest train row
_ROWS_PER_PRODUCT = 1024


class ChanceTest(NamedTuple):
    p: float
    p_corrected: float  # Bonferroni, for the number of tasks
    is_above_chance: bool


@dataclass(frozen=True)
class Presence:
    accuracy: Estimate  # balanced
    auc: Estimate
    p: float
    p_corrected: float
    is_above_chance: bool
    C: float
    n_train: int
    n_test: int
    n_test_documents: int
    n_val: int
    n_active: list[int]  # the probe's neurons, by fold
    majority: float  # the plain accuracy of always giving the commoner label
    auc_within_documents: Estimate | None  # None if few documents have both classes
    shared_documents: float  # the share of test examples with a document in train
    n_repeated: int  # examples that repeat the text of another
    n_tasks: int


def against_chance(task: Task, scores: np.ndarray, seed: int, n_tasks: int) -> ChanceTest:
    """Judge by the texts that train lacks. Parts that cut across documents show nothing."""
    is_new = ~task.seen_in_train(task.grouping.texts)
    rows, y = (column[is_new] for column in task.test)
    if len(np.unique(y)) < 2 or task.seen_in_train(task.grouping.documents)[is_new].any():
        return ChanceTest(1.0, 1.0, is_above_chance=False)
    bootstrap, scores = DocumentBootstrap.of(task, seed, is_new), scores[is_new]
    if task.is_cross_fitted:  # Swapping labels would change the other folds' probes too.
        p = bootstrap.p_above_chance(bootstrap.aucs(scores))
    else:
        rng = np.random.default_rng(seed)
        p = permutation_p(scores, y, task.grouping.clusters[rows], rng, n_tasks)
    p_corrected, accuracy = corrected(p, n_tasks), evaluate(bootstrap, scores).accuracy
    return ChanceTest(p, p_corrected, p_corrected < ALPHA and accuracy.low > 0.5)


def measure_presence(
    task: Task, scores: np.ndarray, seed: int, n_tasks: int, C: float, n_active: list[int]
) -> Presence:
    bootstrap = DocumentBootstrap.of(task, seed)
    within = bootstrap.aucs_within_documents(scores)
    return Presence(
        **evaluate(bootstrap, scores)._asdict(),
        **against_chance(task, scores, seed, n_tasks)._asdict(),
        C=C,
        n_train=task.size(TRAIN),
        n_val=task.size(VALIDATION),
        n_test=task.size(TEST),
        n_test_documents=bootstrap.n_documents,
        n_active=n_active,
        majority=majority(task.test[1]),
        auc_within_documents=None
        if within is None
        else bootstrap.proportion(within, n_units=bootstrap.n_documents),
        shared_documents=task.leak().documents,
        n_repeated=task.n_repeated,
        n_tasks=n_tasks,
    )


# Finding the related rows of a test part, where a table gives parts but names no documents.
#
# Such parts are often made to keep related rows together, like the paraphrases of one sentence.
# Those rise and fall together, so a test that took them as independent would find labels that are
# random. The parts also show what unrelated rows look like: a test row and a train row are never
# related.


def group_related(tested: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """Give each tested row the first row of its group. Both are (n_rows, n_neurons) of states."""
    tested = _directions(tested)
    trained = _directions(trained[:: max(1, len(trained) // len(tested))])
    starts = range(0, len(tested), _ROWS_PER_PRODUCT)
    blocks = [tested[start : start + _ROWS_PER_PRODUCT] for start in starts]
    nearest = np.concatenate([(block @ trained.T).max(axis=1) for block in blocks])
    limit = np.quantile(nearest, _UNRELATED_QUANTILE) + 1e-4  # Equal states differ by rounding.

    first_rows = np.full(len(tested), -1)
    for start, block in zip(starts, blocks, strict=True):
        for row, is_alike in enumerate(block @ tested.T > limit, start):
            # A row joins only a group's first row. Chains of likeness could join everything.
            if first_rows[row] < 0:
                first_rows[is_alike & (first_rows < 0)] = row
                first_rows[row] = row
    return first_rows


def _directions(states: np.ndarray) -> np.ndarray:
    """Standardise within the part, since what all its rows share relates none of them."""
    centred = states - states.mean(axis=0)
    scaled = centred / np.maximum(centred.std(axis=0), 1e-12)
    lengths = np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1e-12)
    return (scaled / lengths).astype(np.float32)
