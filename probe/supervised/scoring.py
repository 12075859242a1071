"""Precision, recall and F1, with intervals that pair the systems."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from probe.evidence.intervals import DocumentBootstrap


def f1(scores: np.ndarray, y: np.ndarray) -> float:
    yes = scores > 0
    return float(2 * (yes & y).sum() / (yes.sum() + y.sum()))


def score_systems(
    scores: Mapping[str, np.ndarray], y: np.ndarray, bootstrap: DocumentBootstrap, measure: str
) -> list[dict[str, Any]]:
    """Score each system on one test part. Its `lead` in `measure` is over the first system."""

    def resampled(values: np.ndarray) -> np.ndarray:
        if measure == "accuracy":
            return bootstrap.accuracies(values)
        yes = values > 0
        return 2 * bootstrap.total(yes & y) / (bootstrap.total(yes) + bootstrap.total(y))

    reference, rows = resampled(next(iter(scores.values()))), []
    for system, values in scores.items():
        yes = values > 0
        rows.append(
            {
                "system": system,
                "precision": float((yes & y).sum() / max(yes.sum(), 1)),
                "recall": float((yes & y).sum() / y.sum()),
                "f1": f1(values, y),
                "f1_all_positive": f1(np.ones(len(y)), y),
                "accuracy": float((yes == y).mean()),
                "measure": measure,
                "estimate": asdict(bootstrap.proportion(resampled(values))),
                "lead": asdict(bootstrap.difference(resampled(values), reference)),
            }
        )
    return rows
