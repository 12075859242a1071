"""The evidence about one task, and what several tasks' neurons have in common."""

from __future__ import annotations

import itertools
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, median_low
from typing import Any, Self

from probe.analyses.probes.record import is_point, pearson
from probe.corpora.reference import REFERENCE_SPLIT
from probe.heat_maps import Snippet
from probe.results.cache import file_digest
from probe.results.record import NamesNeurons, Result
from probe.stats import separation
from probe.stats.assessment import Assessment
from probe.stats.breakdown import Breakdown
from probe.stats.compression import Compression
from probe.stats.erasure import Erasure
from probe.stats.intervals import Estimate
from probe.stats.rankings import Rankings
from probe.stats.testing import ALPHA, LEAST_GAIN
from probe.tasks.senses import SPLITS
from probe.tasks.task import Task

log = logging.getLogger(__name__)

# A model is credited with learning only if it beats all of these.
BASELINES = ("length", "ngrams", "random-weights")


@dataclass(frozen=True)
class ControlResult:
    accuracy: Estimate
    lead: Estimate  # of the model over this control, paired
    # The rest is missing from the results of some earlier release.
    auc: Estimate | None = None
    auc_lead: Estimate | None = None
    p: float | None = None  # for the lead in AUC
    p_corrected: float | None = None

    @property
    def is_beaten(self) -> bool:
        return self.p_corrected is not None and self.p_corrected < ALPHA


@dataclass(frozen=True)
class ErasedConcept(Erasure):
    source: str  # what `--erase` was given
    digest: str  # of its values, which can change while the corpus keeps its fingerprint
    file_digest: str = ""  # of the source, if that is a file

    @property
    def has_changed(self) -> bool:
        """A file that is gone cannot contradict it."""
        return bool(self.file_digest) and file_digest(Path(self.source)) not in (
            "",
            self.file_digest,
        )


def beats_baselines(controls: Mapping[str, ControlResult], task: Task) -> bool | None:
    """Say whether every baseline is clearly beaten; None if that hangs on one that was not run.

    Since all must be beaten, their number needs no correction.
    """
    if not controls:
        return None
    were_run = (controls[name] for name in BASELINES if name in controls)
    if task.leak().documents or not all(control.is_beaten for control in were_run):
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
    marks_words: bool = False  # Its examples are stretches of texts, as in CoNLL-U.
    # These two are computed only when they are asked for.
    compression: Compression | None = None
    rankings: Rankings | None = None
    archive: dict[str, Any] = field(default_factory=dict)  # see `results.migrate`

    def up_to_date(self) -> Self:
        changed = [name for name, erasure in self.erasures.items() if erasure.has_changed]
        for name in changed:
            source = self.erasures[name].source
            log.warning("%s has changed, so its erasure is out of date. Repeat --erase.", source)
        return replace(self, erasures={k: e for k, e in self.erasures.items() if k not in changed})

    @property
    def is_of_earlier_release(self) -> bool:
        return bool(self.archive)

    @property
    def has_perfect_surface(self) -> bool:
        """Say whether the surface alone leaves no room for a gain that would count."""
        surface = self.controls.get("conditional")
        return bool(surface and surface.auc and surface.auc.value >= 1 - LEAST_GAIN)

    @property
    def is_reference(self) -> bool:
        return self.split == REFERENCE_SPLIT

    @property
    def is_beyond_surface(self) -> bool | None:
        """Say whether the states add to the surface, or None if there is no test of that."""
        added = self.controls.get("conditional")
        if not added or self.has_perfect_surface:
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


@dataclass(frozen=True)
class NeededCorrelation:
    """Table 5.3 with two counts of neurons, over the senses of a split that have both."""

    split: str
    n: int
    r_needed: float | None  # of the neurons needed with accuracy; None if either is constant
    p_needed: float | None
    r_active: float | None  # of the active neurons, which the thesis counts
    p_active: float | None


def needed_correlations(results: Sequence[EvidenceResult]) -> list[NeededCorrelation]:
    by_split = []
    for split in SPLITS:
        points = [
            (r.presence.accuracy.value, r.neurons_needed.value, median_low(r.presence.n_active))
            for r in results
            if r.split == split and is_point(r.sense) and r.presence and r.neurons_needed
            if math.isfinite(r.neurons_needed.value)
        ]
        if len(points) >= 3:
            accuracies, needed, active = zip(*points, strict=True)
            figures = *pearson(needed, accuracies), *pearson(active, accuracies)
            by_split.append(NeededCorrelation(split, len(points), *figures))
    return by_split


def overlaps(results: Sequence[EvidenceResult], n_neurons: int) -> list[Overlap]:
    """Pair the senses of one split, and the splits of one sense. `all` holds the others."""
    active = {r.task: r.location.active for r in results if r.location and r.rankings}
    return [
        Overlap(" ".join(a), " ".join(b), *separation.overlap(active[a], active[b], n_neurons))
        for a, b in itertools.combinations(active, 2)
        if a.split == b.split or (a.sense == b.sense and "all" not in (a.split, b.split))
    ]


def disentanglement(results: Sequence[EvidenceResult], n_neurons: int) -> list[Disentanglement]:
    by_split = []
    for split in SPLITS:
        ranked = [r for r in results if r.rankings and r.split == split]
        locations = [r.location for r in ranked if r.location]
        weights = [dict(zip(where.active, where.weights, strict=True)) for where in locations]
        if scores := separation.dci(weights, n_neurons):
            gap = fmean(r.rankings.information_gap for r in ranked if r.rankings)
            by_split.append(Disentanglement(split, len(locations), *scores, gap))
    return by_split
