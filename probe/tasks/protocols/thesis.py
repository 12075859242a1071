"""The protocol of Cianflone (2017): a balanced sample, divided at random."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from probe.tasks.protocol import Protocol, Sampling
from probe.tasks.sampling import hold_out
from probe.tasks.task import Fold, Grouping


class Thesis(Protocol):
    name = "thesis"
    makes_claims = False

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        return [hold_out(classes, sampling.rng, grouping.parts, sampling.balance)]
