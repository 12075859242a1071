"""Lasso probes: the tables and figures of Cianflone (2017), and what they say."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from probe.analyses.probes import plots, published, tables
from probe.analyses.probes.record import ProbeResult, correlations
from probe.report import methods
from probe.report.view import View, by_split, name_task, noun_for, spell_tasks
from probe.results.bundle import Results
from probe.stats.testing import ALPHA


def findings(results: Results) -> Iterator[str]:
    def described(r: ProbeResult) -> str:
        return f"{r.sense} ({r.split}), at {r.accuracy:.1%} with {r.n_active:,}"

    probes = results.of(ProbeResult)
    yield from headline(results)
    yield from tables.leak_notes(probes)
    ranked = sorted(probes, key=_merit)
    worst = f"; the worst is {described(ranked[0])}" if len(probes) > 1 else ""
    best = f"{described(ranked[-1])} of the {results.n_neurons:,} neurons"
    yield f"The best probe is {best}{worst}."
    rows = [row for row in correlations(probes) if row.r is not None]
    if rows and all(probe.makes_claims for probe in probes):
        is_clear = any(row.p is not None and row.p < ALPHA / len(rows) for row in rows)
        figures = "; ".join(f"{c.split}: r = {c.r:.2f}, p = {c.p:.2g}, n = {c.n}" for c in rows)
        link = "a correlation" if is_clear else "no clear correlation"
        yield f"The number of active neurons shows {link} with accuracy ({figures})."
    known = [r for r in probes if r.task in published.PROBES]
    if known and published.is_like_the_thesis(results):
        ours = fmean(r.accuracy for r in known)
        theirs = fmean(published.PROBES[r.task].percent for r in known)
        yield f"On the thesis's tasks, accuracy averages {ours:.1%}, against its {theirs:.1f}%."


def headline(results: Results) -> Iterator[str]:
    """Say in one sentence what the probes show."""
    probes = results.of(ProbeResult)
    first, n_found = probes[0], sum(probe.above_chance for probe in probes)
    if not all(probe.makes_claims for probe in probes):
        yield (
            f"The {results.setting.protocol} protocol repeats a published set-up, and makes no "
            "claim that anything was found."
        )
    elif len(probes) > 1:
        noun, count = noun_for(probes), n_found or "none"
        yield f"A probe reads the {noun} better than chance in {count} of {len(probes)} tasks."
    elif first.leak and first.leak.documents > first.leak.texts and not first.above_chance:
        yield f"{name_task(first)} cannot be judged, since train and test share documents."
    else:
        accuracy = first.balanced_accuracy.value if first.balanced_accuracy else first.accuracy
        outcome = "can be read from the states" if first.above_chance else "was not found"
        yield f"{name_task(first)} {outcome}: {accuracy:.0%} accuracy, where chance is 50%."


def paragraphs(results: Results) -> Iterator[str]:
    by_task = [(r.n_train, r.n_val, r.n_test) for r in results.of(ProbeResult)]
    yield f"{methods.sizes(results, by_task)} A neuron is active if its weight is not zero."


def commands(results: Results) -> Iterator[list[str]]:
    for probes in by_split(results.of(ProbeResult)).values():
        yield spell_tasks("lasso", results, probes)


def as_json(results: Results) -> dict[str, Any]:
    probes = results.of(ProbeResult)
    lists = ("neurons", "weights", "n_folds_chosen", "n_active_by_fold")
    return {
        "precision": probes[0].precision,
        "results": [tables.row(r) | {name: getattr(r, name) for name in lists} for r in probes],
        "correlations": tables.correlation_rows(results),
    }


def _merit(result: ProbeResult) -> float:
    balanced = result.balanced_accuracy
    return balanced.value - 0.5 if balanced else result.accuracy - result.majority


VIEW = View(
    kind=ProbeResult,
    section="probes",
    heading="Probes: the tables of Cianflone (2017)",
    tables=tables.tables,
    figures=plots.figures,
    findings=findings,
    headline=headline,
    methods=paragraphs,
    commands=commands,
    as_json=as_json,
)
