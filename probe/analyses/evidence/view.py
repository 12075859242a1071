"""The evidence: its tables and figures, and what they say."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from probe.analyses.evidence import methods, plots, tables
from probe.analyses.evidence.record import (
    EvidenceResult,
    Transfer,
    disentanglement,
    needed_correlations,
    overlaps,
)
from probe.options.commands import spell
from probe.report.view import View, by_split, name_tasks, spell_tasks
from probe.results.bundle import Results

_BASELINES = "all three baselines (length, character n-grams and random weights)"


def findings(results: Results) -> Iterator[str]:
    fitted = [r for r in results.of(EvidenceResult) if r.presence and not r.is_reference]
    if won := [result for result in fitted if result.beats_controls]:
        yield f"The model beats {_BASELINES} for {name_tasks(won)}."
    if lost := [result for result in fitted if result.beats_controls is False]:
        where = "any task that was examined" if len(lost) == len(fitted) else name_tasks(lost)
        yield f"The model is not shown to beat {'them' if won else _BASELINES} for {where}."
    if untested := [result for result in fitted if result.beats_controls is None]:
        yield f"Not every control has been run for {name_tasks(untested)}."
    if tested := [result for result in fitted if "exchanged-arg1" in result.controls]:
        if related := [r for r in tested if r.controls["exchanged-arg1"].is_beaten]:
            yield f"The probe needs the relation's own Arg1 for {name_tasks(related)}."
        else:
            yield "For no task is it shown that the probe needs the relation's own Arg1."


def commands(results: Results) -> Iterator[list[str]]:
    every, setting = results.of(EvidenceResult), results.setting
    of_senses = [result for result in every if not result.is_reference]
    groups = list(by_split(of_senses).values())
    if results.of(Transfer):  # It takes the splits together.
        groups = [of_senses]
        if not results.study.model.features:
            yield spell("extract", setting, spans=setting.span)
    for records in groups:
        controls = list(dict.fromkeys(name for result in records for name in result.controls))
        yield spell_tasks(
            *("evidence", results, records),
            controls=controls or "none",
            erase=list(dict.fromkeys(e.source for r in records for e in r.erasures.values())),
            by=list(dict.fromkeys(name for result in records for name in result.breakdowns)),
            positive_control=len(of_senses) < len(every),
            full=bool(results.of(Transfer)) or any(r.rankings or r.compression for r in records),
        )


def as_json(results: Results) -> dict[str, Any]:
    assessed, n_neurons = results.of(EvidenceResult), results.n_neurons
    lists: dict[str, Sequence[Any]] = {
        "results": assessed,
        "correlations": needed_correlations(assessed),
        "transfers": results.of(Transfer),
        "overlap": overlaps(assessed, n_neurons),
        "disentanglement": disentanglement(assessed, n_neurons),
    }
    return {name: list(map(asdict, records)) for name, records in lists.items()}


VIEW = View(
    kind=EvidenceResult,
    section="evidence",
    heading="Evidence",
    tables=tables.tables,
    figures=plots.figures,
    findings=findings,
    methods=methods.paragraphs,
    commands=commands,
    as_json=as_json,
)
