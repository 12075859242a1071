"""Results of one setting, with the statistics over them: all that a table or a figure reads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from probe.results import evidence, probes
from probe.results.folder import StudyFolder
from probe.results.identity import NO_MODEL
from probe.results.record import Result, Skipped
from probe.results.replication import CorrelationRange, Replication, correlation_ranges
from probe.results.setting import Setting
from probe.results.storage import Kind, Shelf, shelves
from probe.results.sweep import SweepResult


@dataclass(frozen=True)
class Summary:
    correlations: list[probes.Correlation]
    overlaps: list[evidence.Overlap]
    disentanglement: list[evidence.Disentanglement]
    correlation_ranges: list[CorrelationRange]

    @classmethod
    def of(cls, records: Sequence[Result], n_neurons: int) -> Summary:
        assessed = [record for record in records if isinstance(record, evidence.EvidenceResult)]
        return cls(
            probes.correlations([r for r in records if isinstance(r, probes.ProbeResult)]),
            evidence.overlaps(assessed, n_neurons),
            evidence.disentanglement(assessed, n_neurons),
            correlation_ranges([r for r in records if isinstance(r, Replication)]),
        )


@dataclass(frozen=True)
class Results:
    shelf: Shelf
    records: Sequence[Result]  # in the order of the thesis's tables
    summary: Summary
    skipped: Sequence[Skipped] = ()

    @classmethod
    def found(
        cls, shelf: Shelf, records: Iterable[Result], skipped: Sequence[Skipped] = ()
    ) -> Results:
        """Bundle what one operation was asked for."""
        ordered = sorted(records, key=lambda record: record.order)
        return cls(shelf, ordered, Summary.of(ordered, shelf.study.model.n_neurons), skipped)

    @classmethod
    def stored(cls, shelf: Shelf) -> Results:
        records = sorted(shelf.records(), key=lambda record: record.order)
        n_neurons, inputs = shelf.study.model.n_neurons, [vars(record) for record in records]
        summary = shelf.derived("summary", Summary, inputs, lambda: Summary.of(records, n_neurons))
        return cls(shelf, records, summary)

    @property
    def study(self) -> StudyFolder:
        return self.shelf.study

    @property
    def setting(self) -> Setting:
        return self.shelf.setting

    @property
    def caption(self) -> str:
        return f"{self.study.title}; {self.setting}"

    def of(self, kind: type[Kind]) -> list[Kind]:
        return [record for record in self.records if isinstance(record, kind)]


def all_results(study: StudyFolder) -> list[Results]:
    return [Results.stored(shelf) for shelf in shelves(study)]


def sweeps(study: StudyFolder) -> list[Results]:
    """Find the sweeps of a study's corpus, the latest first. They belong to no one model."""
    found = {
        shelf.path / SweepResult.KIND: shelf for shelf in shelves(replace(study, model=NO_MODEL))
    }
    by_age = sorted(filter(Path.is_dir, found), key=lambda path: -path.stat().st_mtime_ns)
    return [Results.stored(found[path]) for path in by_age]


def with_sweeps(study: StudyFolder) -> list[Results]:
    return [own for own in all_results(study) if not own.of(SweepResult)] + sweeps(study)
