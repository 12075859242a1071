"""Is it the genre? A probe's test scores, grouped by some column of the corpus."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from probe.corpora.columns import as_groups, as_numbers
from probe.stats.intervals import DocumentBootstrap, Estimate
from probe.stats.testing import evaluate
from probe.tasks.parts import TEST
from probe.tasks.task import Task


@dataclass(frozen=True)
class Group:
    value: str
    n_test: int
    n_positive: int
    accuracy: Estimate | None  # balanced; None, as is `auc`, if a class is missing
    auc: Estimate | None


@dataclass(frozen=True)
class Breakdown:
    auc_alone: Estimate  # of the column itself, with no states
    auc_within: Estimate | None  # of the probe, on pairs of examples with one value
    groups: list[Group]
    digest: str  # of the column, which can change while the corpus keeps its fingerprint


def break_down(
    task: Task, scores: np.ndarray, key: str, values: Sequence[str], seed: int
) -> Breakdown:
    """`values` has the column `key` for every row of the corpus."""
    names, numbers = np.unique(np.array(as_groups(key, values), object), return_inverse=True)
    (rows, y), bootstrap = task.test, DocumentBootstrap.of(task, seed)
    groups = []
    for number in np.unique(numbers[rows]):
        chosen = numbers[rows] == number
        accuracy = auc = None
        if 0 < y[chosen].mean() < 1:
            accuracy, auc = evaluate(DocumentBootstrap.of(task, seed, chosen), scores[chosen])
        groups.append(Group(names[number], int(chosen.sum()), int(y[chosen].sum()), accuracy, auc))
    within = bootstrap.aucs_within(numbers[rows], scores)
    measure = as_numbers(key, values)
    alone = _scores_by_value(task, numbers) if measure is None else _scores_by_tree(task, measure)
    return Breakdown(
        evaluate(bootstrap, alone).auc,
        None if within is None else bootstrap.proportion(within, n_units=bootstrap.n_documents),
        groups,
        column_digest(values),
    )


def column_digest(values: Sequence[str]) -> str:
    return hashlib.sha256(ascii(list(values)).encode()).hexdigest()


def _scores_by_value(task: Task, numbers: np.ndarray) -> np.ndarray:
    """Score a test row by its value's share of positives outside test, less the mean share."""
    scores = []
    for fold in task.folds:
        seen = fold.keep(fold.part != TEST)
        excess = np.bincount(numbers[seen.rows], seen.y - seen.y.mean(), numbers.max() + 1)
        sizes = np.bincount(numbers[seen.rows], minlength=len(excess))
        scores.append((excess / (sizes + 1))[numbers[fold.take(TEST)[0]]])
    return np.concatenate(scores)


def _scores_by_tree(task: Task, measure: np.ndarray) -> np.ndarray:
    """Do the same for a measure, with the cuts that best divide the labels outside test."""
    scores = []
    for fold in task.folds:
        seen = fold.keep(fold.part != TEST)
        tree = DecisionTreeRegressor(max_leaf_nodes=8, min_samples_leaf=0.02, random_state=0)
        tree.fit(measure[seen.rows, None], seen.y - seen.y.mean())
        scores.append(tree.predict(measure[fold.take(TEST)[0], None]))
    return np.concatenate(scores)
