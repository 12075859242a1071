"""From scores to one class among several.

Heads learn with equal classes, which suits the rare ones, and costs accuracy. So a share of each
class's log frequency is added back to its score, and validation chooses that share.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_SHARES = (0, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1)


@dataclass(frozen=True, eq=False)
class Chooser:
    log_frequencies: np.ndarray  # (n_classes,) in train
    measure: str  # macro_f1 or accuracy

    def best(self, scores: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
        """Give the best figure over the shares, and the offsets that reach it."""
        measure = macro_f1 if self.measure == "macro_f1" else _accuracy
        offsets = [share * self.log_frequencies for share in _SHARES]
        figures = [measure(choose(scores, offset), y.astype(int)) for offset in offsets]
        return max(figures), offsets[int(np.argmax(figures))]

    def figure(self, scores: np.ndarray, y: np.ndarray) -> float:
        return self.best(scores, y)[0]


def choose(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Give the number of each row's class. A single score is the second class's, of two."""
    by_class = np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores
    return (by_class + offsets).argmax(axis=1)


def macro_f1(chosen: np.ndarray, y: np.ndarray) -> float:
    """Average F1 over the classes that `y` has."""
    size = max(chosen.max(), y.max()) + 1
    n_right, n_chosen, n_gold = (
        np.bincount(classes, minlength=size) for classes in (y[chosen == y], chosen, y)
    )
    has = n_gold > 0
    return float(np.mean(2 * n_right[has] / (n_chosen + n_gold)[has]))


def _accuracy(chosen: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean(chosen == y))
