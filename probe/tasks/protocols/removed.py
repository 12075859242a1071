"""A protocol that can no longer be run. Its stored results are still shown as what they are."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from probe.errors import ProbeError
from probe.tasks.metrics import BALANCED_ACCURACY
from probe.tasks.protocol import Protocol, Sampling
from probe.tasks.task import Fold, Grouping

UPGRADE_STEP = (
    "The protocol strict was removed, since its verdicts were often wrong. Leave the protocol "
    "out: the default, crossfit, keeps documents apart too, and honours a table's own parts. "
    "Results that strict stored still open."
)


class Strict(Protocol):
    name = "strict"
    metric = BALANCED_ACCURACY
    standardises = equal_classes = separates_texts = True

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        raise ProbeError(UPGRADE_STEP)
