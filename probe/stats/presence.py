"""Is the label there at all?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from probe.stats.intervals import DocumentBootstrap, Estimate, permutation_p, spread
from probe.stats.testing import corrected, evaluate
from probe.tasks.metrics import majority
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.task import Task


@dataclass(frozen=True)
class Presence:
    accuracy: Estimate  # balanced
    auc: Estimate
    p: float
    p_corrected: float  # Bonferroni, for the number of tasks
    accuracy_by_draw: list[float]  # The first is `accuracy`.
    compression: float  # of the train labels, by the online code; 1 is none
    code_bits: float
    C: float
    n_train: int
    n_test: int
    n_test_documents: int
    draws_mean: float
    draws_sd: float | None  # None for a single draw
    # Release 0.1.0 did not measure the rest.
    majority: float | None = None  # the plain accuracy of always giving the commoner label
    auc_within_documents: Estimate | None = None  # None too if few documents have both classes
    shared_documents: float | None = None  # the share of test examples with a document in train
    n_repeated: int | None = None  # examples that repeat the text of another
    n_tasks: int | None = None
    n_val: int | None = None  # Nor did release 0.2.0 count these.


def measure_presence(
    task: Task,
    scores: np.ndarray,
    bootstrap: DocumentBootstrap,
    rng: np.random.Generator,
    *,
    accuracy_by_draw: Sequence[float],
    n_tasks: int,
    C: float,
    code_bits: float,
    compression: float,
) -> Presence:
    rows, y = task.test
    within = bootstrap.aucs_within_documents(scores)
    if task.is_cross_fitted:  # Swapping labels would change the other folds' probes too.
        p = bootstrap.p_above_chance(bootstrap.aucs(scores))
    else:
        p = permutation_p(scores, y, task.grouping.clusters[rows], rng, n_tasks)
    return Presence(
        *evaluate(bootstrap, scores),
        p=p,
        p_corrected=corrected(p, n_tasks),
        accuracy_by_draw=list(accuracy_by_draw),
        compression=compression,
        code_bits=code_bits,
        C=C,
        n_train=task.size(TRAIN),
        n_test=task.size(TEST),
        n_test_documents=bootstrap.n_documents,
        draws_mean=fmean(accuracy_by_draw),
        draws_sd=spread(accuracy_by_draw),
        majority=majority(y),
        auc_within_documents=None
        if within is None
        else bootstrap.proportion(within, n_units=bootstrap.n_documents),
        shared_documents=task.leak().documents,
        n_repeated=task.n_repeated,
        n_tasks=n_tasks,
        n_val=task.size(VALIDATION),
    )
