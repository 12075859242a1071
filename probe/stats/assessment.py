"""What a matrix of states shows about one task."""

from __future__ import annotations

from dataclasses import dataclass, field

from probe.stats.confirmation import Confirmation
from probe.stats.erasure import Erasure
from probe.stats.intervals import Estimate
from probe.stats.location import Location
from probe.stats.presence import Presence
from probe.stats.shares import Shares
from probe.stats.sparsity import Sparsity
from probe.stats.verdict import Verdict, is_present


@dataclass(frozen=True)
class Assessment:
    """A verdict, and the figures behind it. They are None if there was too little data to fit."""

    verdict: Verdict
    reason: str
    neurons: list[int] = field(default_factory=list)  # the stable ones, strongest first
    presence: Presence | None = field(default=None, repr=False)
    sparsity: Sparsity | None = field(default=None, repr=False)
    location: Location | None = field(default=None, repr=False)
    kind: str | None = None  # of `distributed`, if the data can tell: see `verdict.py`
    necessary: bool | None = None  # Where few suffice: does the probe fail without them?
    accuracy_without_few: Estimate | None = field(default=None, repr=False)
    # Release 0.2.0 did not measure the rest.
    confirmed: list[int] = field(default_factory=list)  # the named neurons that pass their test
    confirmation: Confirmation | None = field(default=None, repr=False)
    shares: Shares | None = field(default=None, repr=False)  # only where the label is there
    erased: Erasure | None = field(default=None, repr=False)  # if `assess` was given `erase`

    @classmethod
    def without_data(cls, cause: str) -> Assessment:
        return cls("inconclusive", f"There are {cause}.")

    @property
    def is_there(self) -> bool | None:
        """Say whether the label can be read from the states, or None if the data cannot tell."""
        if self.verdict != "inconclusive":
            return self.verdict != "absent"
        presence = self.presence
        return True if presence and not presence.shared_documents and is_present(presence) else None

    @property
    def accuracy(self) -> float | None:
        """Give the balanced accuracy on the test part."""
        return self.presence.accuracy.value if self.presence else None
