"""How much of the whole probe do a few neurons keep, and how much of that do any directions?

One partition and one rotation can be lucky. So the shares are measured over several of each, and
their intervals hold what luck is left, besides that of the documents.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from probe.stats.curves import Curves, Draw, Pick
from probe.stats.intervals import CROSS_FIT_VARIANCE, DocumentBootstrap, Estimate, spread
from probe.stats.sparsity import pooled
from probe.tasks.metrics import auc


@dataclass(frozen=True)
class Shares:
    """Of the AUC above chance. A share is None where there is none to divide."""

    few: Estimate | None  # the few neurons', of the whole probe's
    directions: Estimate | None  # as many rotated directions', of the few neurons'
    most: Estimate | None  # as `few`, with the most neurons that count as few
    n_draws: int


def measure_shares(draws: Sequence[Draw], seed: int) -> Shares:
    first = draws[0][0]
    rows, y = map(np.concatenate, zip(*(task.test for task, _ in draws), strict=True))
    # A document is resampled for all draws at once, so repeating it is no new evidence.
    inflation = CROSS_FIT_VARIANCE if first.is_cross_fitted or len(draws) > 1 else 1
    rng = np.random.default_rng(seed)
    bootstrap = DocumentBootstrap(y, first.grouping.clusters[rows], rng, inflation)

    @cache
    def above_chance(pick: Pick) -> tuple[np.ndarray, np.ndarray]:
        """Give the AUC less one half: by resample, and by draw."""
        scores = [pooled(map(pick, folds)) for _, folds in draws]
        by_draw = [auc(one, task.test[1]) for one, (task, _) in zip(scores, draws, strict=True)]
        return bootstrap.aucs(np.concatenate(scores)) - 0.5, np.array(by_draw) - 0.5

    def share(of_part: Pick, of_whole: Pick) -> Estimate | None:
        (part, part_by_draw), (whole, whole_by_draw) = map(above_chance, (of_part, of_whole))
        if whole[0] <= 0:
            return None
        ratio = part[0] / whole[0]
        luck = (spread(part_by_draw - ratio * whole_by_draw) or 0) / math.sqrt(len(draws))
        half = math.hypot(bootstrap.difference(part, ratio * whole).high, 1.96 * luck) / whole[0]
        return Estimate(float(ratio), float(ratio - half), float(ratio + half))

    few, most = (share(pick, Curves.whole) for pick in (Curves.few_chosen, Curves.most_chosen))
    return Shares(few, share(Curves.few_rotated, Curves.few_chosen), most, len(draws))
