"""The one way to score a system, to set it against another, and to correct a p-value."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from probe.stats.intervals import DocumentBootstrap, Estimate

ALPHA = 0.05
# In AUC. One more classifier of the same text adds a little, and many rows make that significant.
LEAST_GAIN = 0.01


class Evaluation(NamedTuple):
    accuracy: Estimate  # balanced
    auc: Estimate


class PairedTest(NamedTuple):
    difference: Estimate
    p: float
    p_corrected: float


def evaluate(bootstrap: DocumentBootstrap, scores: np.ndarray) -> Evaluation:
    resampled = bootstrap.accuracies(scores), bootstrap.aucs(scores)
    return Evaluation(*map(bootstrap.balanced, resampled))


def lead(
    bootstrap: DocumentBootstrap,
    first: np.ndarray,
    second: np.ndarray,
    n_tasks: int = 1,
    *,
    measure: str = "auc",
    either_way: bool = False,
) -> PairedTest:
    """Test whether the `first` scores are ahead. If they are behind p is 1, unless `either_way`."""
    ahead, behind = bootstrap.measure(measure, first), bootstrap.measure(measure, second)
    return paired(bootstrap, ahead, behind, n_tasks, either_way=either_way)


def paired(
    bootstrap: DocumentBootstrap,
    ahead: np.ndarray,
    behind: np.ndarray,
    n_tasks: int,
    *,
    either_way: bool,
) -> PairedTest:
    """Do the same for any measure that the bootstrap has resampled."""
    p = bootstrap.p_of_lead(ahead, behind)
    if either_way:
        p = min(p, bootstrap.p_of_lead(behind, ahead))
    return PairedTest(bootstrap.difference(ahead, behind), p, corrected(p, n_tasks))


def corrected(p: float, n_tasks: int) -> float:
    """Apply Bonferroni's correction for a family of tasks, as `tasks.senses.family` lists it."""
    return min(1.0, p * n_tasks)
