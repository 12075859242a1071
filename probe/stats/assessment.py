"""What a matrix of states shows about one task."""

from __future__ import annotations

from dataclasses import dataclass, field

from probe.stats.confirmation import Confirmation
from probe.stats.erasure import Erasure
from probe.stats.intervals import Estimate
from probe.stats.presence import Presence
from probe.stats.sparsity import BestNeuron, Sparsity
from probe.stats.stability import Location
from probe.stats.verdict import Verdict


@dataclass(frozen=True)
class Assessment:
    """A verdict, and the figures behind it. They are None if there was too little data to fit.

    Attributes:
        neurons_needed: The fewest neurons that keep 75% of the probe's AUC above chance, with a
            95% interval. Past the curve's end, at 256, it is infinite. It is None, as are the next
            two, unless the label is there.
        directions_needed: The same for arbitrary directions.
        beats_directions: Whether a paired test shows that neurons do better than as many
            directions.
        neurons: The stable ones, which the lasso chooses on most subsamples.
        confirmed: Those of them, and the best one, that go with the label within documents.
    """

    verdict: Verdict
    reason: str
    neurons_needed: Estimate | None = None
    directions_needed: Estimate | None = None
    beats_directions: bool | None = None
    neurons: list[int] = field(default_factory=list)
    confirmed: list[int] = field(default_factory=list)
    kind: str | None = None  # of `distributed`: see `verdict.py`
    necessary: bool | None = None  # Where few suffice: does the probe fail without them?
    accuracy_without_few: Estimate | None = field(default=None, repr=False)
    presence: Presence | None = field(default=None, repr=False)
    sparsity: Sparsity | None = field(default=None, repr=False)
    best: BestNeuron | None = field(default=None, repr=False)
    location: Location | None = field(default=None, repr=False)
    confirmation: Confirmation | None = field(default=None, repr=False)
    erased: Erasure | None = field(default=None, repr=False)  # if `assess` was given `erase`

    @classmethod
    def without_data(cls, cause: str) -> Assessment:
        return cls("inconclusive", f"There are {cause}.")

    @property
    def is_there(self) -> bool | None:
        """Say whether the label can be read from the states, or None if the data cannot tell."""
        if self.verdict != "inconclusive":
            return self.verdict != "absent"
        return True if self.presence and self.presence.is_above_chance else None

    @property
    def accuracy(self) -> float | None:
        """Give the balanced accuracy on the test part."""
        return self.presence.accuracy.value if self.presence else None
