"""One task's probe under several seeds, since the thesis's own sampling was unseeded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from probe.results.probes import Outcome, correlations
from probe.results.record import Result


@dataclass(frozen=True)
class Range:
    median: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Range:
        return cls(median(values), min(values), max(values))


@dataclass(frozen=True, kw_only=True)
class Replication(Result):
    KIND = "replication"

    outcomes: list[Outcome]  # by seed, from the setting's own upwards
    accuracy: Range
    n_active: Range

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Replication:
        return cls(
            sense=outcomes[0].sense,
            split=outcomes[0].split,
            outcomes=list(outcomes),
            accuracy=Range.of([own.accuracy for own in outcomes]),
            n_active=Range.of([own.n_active for own in outcomes]),
        )


@dataclass(frozen=True)
class CorrelationRange:
    split: str
    n_seeds: int  # under which it is defined
    r: Range


def correlation_ranges(records: Sequence[Replication]) -> list[CorrelationRange]:
    """Compute Table 5.3 for each seed that all tasks have."""
    by_split: dict[str, list[float]] = {}
    for outcomes in zip(*(record.outcomes for record in records), strict=False):
        for found in correlations(outcomes):
            if found.r is not None:
                by_split.setdefault(found.split, []).append(found.r)
    return [CorrelationRange(split, len(rs), Range.of(rs)) for split, rs in by_split.items()]
