"""The probe of one task, and the thesis's statistics over several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from probe.corpora.labels import CLASSES, pdtb_sense
from probe.corpora.tasks import SPLITS, Task
from probe.lasso.selection import accuracy, select


@dataclass(frozen=True)
class ProbeResult:
    sense: str
    split: str
    accuracy: float  # on the test part
    accuracy_low: float  # its 95% Wilson interval
    accuracy_high: float
    val_accuracy: float
    majority: float  # the test accuracy of always giving the commoner label
    C: float
    note: str
    n_train: int
    n_val: int
    n_test: int
    neurons: list[int]  # the active ones, strongest first
    weights: list[float]  # theirs, on the scale that the protocol penalises
    scales: list[float]  # a weight over its scale applies to the raw state
    intercept: float  # for the raw states

    @property
    def n_neurons(self) -> int:
        return len(self.neurons)

    def spread(self) -> dict[str, float]:
        """Give sigma of the non-zero weights, and count those far from their mean.

        `beyond` counts both sides, and `above` only the upper, as the thesis seems to.
        """
        deviations = np.array(self.weights) - np.mean(self.weights or [0.0])
        sigma = float(np.std(self.weights or [0.0]))
        limits = {k: k * sigma * (1 + 1e-9) for k in (1, 2)}  # Two weights lie at exactly 1 sigma.
        return {
            "sigma": sigma,
            **{f"beyond_{k}_sigma": int((abs(deviations) > x).sum()) for k, x in limits.items()},
            **{f"above_{k}_sigma": int((deviations > x).sum()) for k, x in limits.items()},
        }


def probe_task(X: np.ndarray, task: Task, protocol: str, sense: str, split: str) -> ProbeResult:
    """Fit on train, choose C on validation, and only then look at test."""
    train, validation, test = task.examples(X)
    fit, _, note = select(train, validation, protocol)
    active = np.flatnonzero(fit.coef)
    scales = (
        train[0][:, active].std(axis=0, dtype=np.float64)
        if protocol == "strict"
        else np.ones(len(active))
    )
    weights = fit.coef[active] * scales
    order = np.argsort(-np.abs(weights), kind="stable")
    n_test, share_positive = len(test[1]), float(test[1].mean())
    test_accuracy = accuracy(fit.scores(test[0]), test[1])
    interval = stats.binomtest(round(test_accuracy * n_test), n_test).proportion_ci(method="wilson")
    return ProbeResult(
        sense=sense,
        split=split,
        accuracy=test_accuracy,
        accuracy_low=float(interval.low),
        accuracy_high=float(interval.high),
        val_accuracy=accuracy(fit.scores(validation[0]), validation[1]),
        majority=max(share_positive, 1 - share_positive),
        C=fit.C,
        note=note,
        n_train=len(train[1]),
        n_val=len(validation[1]),
        n_test=n_test,
        neurons=active[order].tolist(),
        weights=weights[order].tolist(),
        scales=scales[order].tolist(),
        intercept=fit.intercept,
    )


def correlations(results: Sequence[ProbeResult]) -> list[dict[str, Any]]:
    """Correlate the neuron count with accuracy, and with the training size, within each split.

    As in Table 5.3, the points are the four classes: not EntRel, and no deeper sense. A user's
    own labels count too. It takes three points.
    """
    rows = []
    for split in SPLITS:
        points = [
            (result.n_neurons, result.accuracy, result.n_train)
            for result in results
            if result.split == split and (result.sense in CLASSES or not pdtb_sense(result.sense))
        ]
        if len(points) >= 3:
            counts, accuracies, sizes = zip(*points, strict=True)
            (r, p), (r_size, p_size) = _pearson(counts, accuracies), _pearson(counts, sizes)
            rows.append(
                {
                    "split": split,
                    "r": r,
                    "p": p,
                    "n": len(points),
                    "r_size": r_size,
                    "p_size": p_size,
                }
            )
    return rows


def _pearson(a: Sequence[float], b: Sequence[float]) -> tuple[float | None, float | None]:
    if len(set(a)) == 1 or len(set(b)) == 1:
        return None, None
    r, p = stats.pearsonr(a, b)
    return float(r), float(p)
