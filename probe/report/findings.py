"""What the results say, in plain sentences."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from probe.evidence.verdict import ALPHA
from probe.lasso.result import ProbeResult, correlations
from probe.models.loading import RADFORD_FINGERPRINT
from probe.report import steering, thesis
from probe.runs.folder import Record, Setting, StudyFolder
from probe.runs.probing import stored_probes

_THESIS_SETTING = Setting("thesis", "hidden", "final")
_VERDICTS = {
    "localized": "A few neurons suffice, though others may hold the sense too,",
    "distributed": "The sense is there, but spread over many neurons,",
    "absent": "The sense is absent",
    "inconclusive": "The data cannot tell",
}


def findings(folder: StudyFolder, setting: Setting) -> list[str]:
    def stored(kind: str) -> list[dict[str, Any]]:
        return folder.load(kind).get(setting, [])

    sentences: list[str] = []
    if probes := stored_probes(folder).get(setting):
        sentences += _of_probes(probes, folder.model["n_neurons"])
        ours = folder.model["fingerprint"], folder.corpus["edition"], replace(setting, seed=0)
        if ours == (RADFORD_FINGERPRINT, "PDTB 2", _THESIS_SETTING):
            sentences += _against_thesis(probes)
    sentences += _of_evidence(stored("evidence"))
    sentences += map(steering.finding, stored("steering"))
    return sentences + [_of_systems(r) for kind in ("semder", "compare") for r in stored(kind)]


def _of_probes(results: Sequence[ProbeResult], n_neurons: int) -> Iterator[str]:
    def described(r: ProbeResult) -> str:
        return f"{r.sense} ({r.split}), at {r.accuracy:.1%} with {r.n_neurons:,}"

    n_above = sum(result.accuracy_low > result.majority for result in results)
    yield (
        f"Accuracy is clearly above chance in {n_above} of {len(results)} "
        f"{'task' if len(results) == 1 else 'tasks'}, by its 95% interval."
    )
    ranked = sorted(results, key=lambda result: result.accuracy - result.majority)
    worst = f"; the worst is {described(ranked[0])}" * (len(results) > 1)
    yield f"The best probe is {described(ranked[-1])} of the {n_neurons:,} neurons{worst}."
    if rows := [row for row in correlations(results) if row["r"] is not None]:
        is_clear = any(row["p"] < ALPHA / len(rows) for row in rows)
        figures = "; ".join(
            f"{row['split']}: r = {row['r']:.2f}, p = {row['p']:.2g}, n = {row['n']}"
            for row in rows
        )
        link = "a correlation" if is_clear else "no clear correlation"
        yield f"The number of active neurons shows {link} with accuracy ({figures})."


def _against_thesis(results: Sequence[ProbeResult]) -> Iterator[str]:
    pairs = [
        (100 * r.accuracy, thesis.PUBLISHED[r.sense, r.split][0])
        for r in results
        if (r.sense, r.split) in thesis.PUBLISHED
    ]
    if pairs:
        ours, theirs = map(fmean, zip(*pairs, strict=True))
        yield f"On the thesis's tasks, accuracy averages {ours:.1f}%, against its {theirs:.1f}%."


def _of_evidence(results: Sequence[Record]) -> Iterator[str]:
    for verdict, words in _VERDICTS.items():
        if found := [result for result in results if result["verdict"] == verdict]:
            yield f"{words} for {_tasks(found)}."
    fitted = [result for result in results if result["presence"]]
    controls = "all of the controls (length, character n-grams and random weights)"
    if won := [result for result in fitted if result["beats_controls"]]:
        yield f"The model beats {controls} for {_tasks(won)}."
    if lost := [result for result in fitted if result["beats_controls"] is False]:
        where = "any task that was examined" if len(lost) == len(fitted) else _tasks(lost)
        yield f"The model is not shown to beat {'them' if won else controls} for {where}."
    if untested := [result for result in fitted if result["beats_controls"] is None]:
        yield f"Not every control has been run for {_tasks(untested)}."


def _of_systems(record: Record) -> str:
    systems = sorted(record["systems"], key=lambda system: -system["estimate"]["value"])
    figures = [f"{system['system']} {system['estimate']['value']:.1%}" for system in systems]
    is_f1 = systems[0]["measure"] == "f1"
    floor = f" Always saying yes gives {systems[0]['f1_all_positive']:.1%}." * is_f1
    return f"{'F1' if is_f1 else 'Accuracy'} for {_tasks([record])}: {_listed(figures)}.{floor}"


def _tasks(results: Sequence[Record]) -> str:
    splits: dict[str, list[str]] = {}
    for result in results:
        splits.setdefault(result["sense"], []).append(result["split"])
    return _listed(f"{sense} ({', '.join(names)})" for sense, names in splits.items())


def _listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last
