"""The lasso probe of one task, under one seed or many, and the thesis's statistics over several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np
from scipy import stats

from probe.corpora.labels import CLASSES, pdtb_sense
from probe.options.setting import Setting
from probe.results.record import NamesNeurons, Result
from probe.stats.intervals import Estimate
from probe.tasks.protocols import STORED_PROTOCOLS
from probe.tasks.senses import SPLITS
from probe.tasks.task import Leak


@dataclass(frozen=True)
class WeightSpread:
    """Sigma of the active weights, and how many lie far from their mean.

    `beyond` counts both sides, and `above` only the upper, as the thesis seems to.
    """

    sigma: float
    beyond_1_sigma: int
    beyond_2_sigma: int
    above_1_sigma: int
    above_2_sigma: int

    @classmethod
    def of(cls, weights: Sequence[float]) -> WeightSpread:
        values = np.array(weights or [0.0])
        deviations, sigma = values - values.mean(), float(values.std())
        limits = [k * sigma * (1 + 1e-9) for k in (1, 2)]  # Two weights lie at exactly 1 sigma.
        sides = abs(deviations), deviations
        return cls(sigma, *(int((side > limit).sum()) for side in sides for limit in limits))


def has_balanced_accuracy(setting: Setting) -> bool:
    return STORED_PROTOCOLS[setting.protocol].equal_classes or bool(setting.test_name)


def author_counts(weights: Sequence[float]) -> list[int]:
    """Count the signed weights above one and two sigma. Cianflone's code subtracts no mean."""
    sigma = np.std(weights or [0.0])
    return [sum(bool(weight > k * sigma) for weight in weights) for k in (1, 2)]


@dataclass(frozen=True, kw_only=True)
class ProbeResult(NamesNeurons):
    """Under cross-fitting, the weights are the mean of the folds', and C is their median."""

    KIND = "lasso"

    accuracy: float  # on the test part; balanced, if the protocol weighs the classes equally
    accuracy_low: float
    accuracy_high: float
    above_chance: bool  # by `stats.presence.against_chance`
    val_accuracy: float
    majority: float  # the plain accuracy of always giving the commoner label
    C: float
    note: str
    n_train: int
    n_val: int
    n_test: int
    n_active: int  # neurons with a weight; the median over folds
    neurons: list[int]  # active in any fold, strongest first
    weights: list[float]  # theirs, on the scale that the protocol penalises
    scales: list[float]  # A weight over its scale applies to the raw state.
    intercept: float  # for the raw states
    spread: WeightSpread
    precision: str  # of the states
    makes_claims: bool = True  # Otherwise its intervals and tests are never shown.
    # The rest is missing from the results of some earlier release.
    p_corrected: float | None = None
    balanced_accuracy: Estimate | None = None
    auc: Estimate | None = None
    leak: Leak | None = None
    n_active_by_fold: list[int] = field(default_factory=list)  # empty for a hold-out
    n_folds_chosen: list[int] = field(default_factory=list)  # for each of `neurons`, likewise
    author_counts: list[int] = field(default_factory=list)

    @property
    def has_predictions(self) -> bool:
        return True

    @property
    def usual_neurons(self) -> list[int]:
        """List those that most folds use."""
        pairs = zip(self.neurons, self.n_folds_chosen or [1] * len(self.neurons), strict=True)
        return [neuron for neuron, n_folds in pairs if n_folds > len(self.n_active_by_fold) / 2]


@dataclass(frozen=True)
class Outcome:
    """What the thesis's tables say of one probe."""

    sense: str
    split: str
    accuracy: float
    n_active: int
    n_train: int


@dataclass(frozen=True)
class Correlation:
    """Of the number of active neurons with accuracy, and with the training size."""

    split: str
    r: float | None  # None if either is constant
    p: float | None
    n: int
    r_size: float | None
    p_size: float | None


def correlations(results: Sequence[ProbeResult | Outcome]) -> list[Correlation]:
    """Correlate within each split that has three points."""
    classes = [r for r in results if is_point(r.sense)]
    by_split = []
    for split in SPLITS:
        if len(points := [r for r in classes if r.split == split]) >= 3:
            counts = [r.n_active for r in points]
            with_accuracy = pearson(counts, [r.accuracy for r in points])
            with_size = pearson(counts, [r.n_train for r in points])
            by_split.append(Correlation(split, *with_accuracy, len(points), *with_size))
    return by_split


def is_point(sense: str) -> bool:
    """As in Table 5.3, take the four classes: not EntRel, and no deeper sense. Own labels count."""
    return sense in CLASSES or not pdtb_sense(sense)


def pearson(a: Sequence[float], b: Sequence[float]) -> tuple[float | None, float | None]:
    if len(set(a)) == 1 or len(set(b)) == 1:
        return None, None
    r, p = stats.pearsonr(a, b)
    return float(r), float(p)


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
            accuracy=Range.of([outcome.accuracy for outcome in outcomes]),
            n_active=Range.of([outcome.n_active for outcome in outcomes]),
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
        for correlation in correlations(outcomes):
            if correlation.r is not None:
                by_split.setdefault(correlation.split, []).append(correlation.r)
    return [CorrelationRange(split, len(rs), Range.of(rs)) for split, rs in by_split.items()]
