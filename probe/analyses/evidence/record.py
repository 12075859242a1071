"""The evidence about one task, and what several tasks' neurons have in common."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from probe.corpora.reference import REFERENCE_SPLIT
from probe.heat_maps import Snippet
from probe.results.record import NamesNeurons, Plain, Result
from probe.stats import separation
from probe.stats.assessment import Assessment
from probe.stats.breakdown import Breakdown
from probe.stats.erasure import Erasure
from probe.stats.intervals import Estimate, spread
from probe.stats.testing import ALPHA, LEAST_GAIN
from probe.tasks.senses import SPLITS

# A model is credited with learning only if it beats all of these.
BASELINES = ("length", "ngrams", "random-weights")


@dataclass(frozen=True)
class ControlResult:
    accuracy: Estimate
    lead: Estimate  # of the model over this control, paired
    compression: float | None = None  # only for a hold-out, and for a control that is one probe
    # Release 0.1.0 did not measure the rest.
    auc: Estimate | None = None
    auc_lead: Estimate | None = None
    p: float | None = None  # for the lead in the protocol's own measure
    p_corrected: float | None = None

    @property
    def is_beaten(self) -> bool:
        return self.p_corrected is not None and self.p_corrected < ALPHA


@dataclass(frozen=True)
class ErasedConcept(Erasure):
    source: str  # what `--erase` was given
    digest: str  # of its values, which can change while the corpus keeps its fingerprint


def beats_baselines(controls: Mapping[str, ControlResult]) -> bool | None:
    """Say whether every baseline is clearly beaten; None if that hangs on one that was not run.

    Since all must be beaten, their number needs no correction.
    """
    if not all(controls[name].is_beaten for name in BASELINES if name in controls):
        return False
    return True if controls.keys() >= set(BASELINES) else None


@dataclass(frozen=True, kw_only=True)
class EvidenceResult(Assessment, NamesNeurons):
    KIND = "evidence"

    precision: str  # of the states
    controls: dict[str, ControlResult] = field(default_factory=dict)
    beats_controls: bool | None = None  # None if that hangs on one that was not run
    breakdowns: dict[str, Breakdown] = field(default_factory=dict)  # by column of the corpus
    erasures: dict[str, ErasedConcept] = field(default_factory=dict)
    heat_maps: dict[str, Snippet] = field(default_factory=dict)  # of a reference task's best neuron
    lacks_documents: bool = False  # Each row was then taken as its own.
    likely_documents: str = ""  # a column that may name them

    @property
    def is_reference(self) -> bool:
        return self.split == REFERENCE_SPLIT

    @property
    def is_beyond_surface(self) -> bool | None:
        """Say whether the states add to the surface, or None if that was not tested."""
        if not (added := self.controls.get("conditional")):
            return None
        is_large = added.auc_lead and added.auc_lead.value > LEAST_GAIN
        return bool(self.is_there and added.is_beaten and is_large)

    @property
    def units_of_confirmation(self) -> str:
        if self.confirmation and self.confirmation.is_within_documents:
            return "within documents"
        return "over rows" if self.lacks_documents else "with whole documents as the units"

    @property
    def has_predictions(self) -> bool:
        return self.presence is not None

    @classmethod
    def from_version_1(cls, plain: Plain) -> Plain:
        if not plain["presence"]:
            return plain
        draws, counts = plain["presence"]["accuracy_by_draw"], plain["sparsity"]["counts_by_size"]
        over_draws = {"draws_mean": fmean(draws), "draws_sd": spread(draws)}
        over_counts = {
            "count_means": {size: fmean(n_active) for size, n_active in counts.items()},
            "count_sds": {size: spread(n_active) for size, n_active in counts.items()},
        }
        return plain | {
            "presence": plain["presence"] | over_draws,
            "sparsity": plain["sparsity"] | over_counts,
        }


@dataclass(frozen=True, kw_only=True)
class Transfer(Result):
    """A probe of one split on the test rows of another."""

    KIND = "transfer"

    tested_on: str
    accuracy: Estimate
    auc: Estimate


@dataclass(frozen=True)
class Overlap:
    first: str
    second: str
    shared: int  # active neurons
    expected: float
    p: float


@dataclass(frozen=True)
class Disentanglement:
    split: str
    n_senses: int
    disentanglement: float
    completeness: float
    mig: float  # the mean gap in information between the two best neurons


def overlaps(results: Sequence[EvidenceResult], n_neurons: int) -> list[Overlap]:
    """Pair the senses of one split, and the splits of one sense. `all` holds the others."""
    active = {result.task: result.location.active for result in results if result.location}
    return [
        Overlap(" ".join(a), " ".join(b), *separation.overlap(active[a], active[b], n_neurons))
        for a, b in itertools.combinations(active, 2)
        if a.split == b.split or (a.sense == b.sense and "all" not in (a.split, b.split))
    ]


def disentanglement(results: Sequence[EvidenceResult], n_neurons: int) -> list[Disentanglement]:
    by_split = []
    for split in SPLITS:
        locations = [r.location for r in results if r.location and r.split == split]
        weights = [dict(zip(where.active, where.weights, strict=True)) for where in locations]
        if scores := separation.dci(weights, n_neurons):
            gap = fmean(where.information_gap for where in locations)
            by_split.append(Disentanglement(split, len(locations), *scores, gap))
    return by_split
