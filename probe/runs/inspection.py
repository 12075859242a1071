"""A study's neurons and probes as gauges, and the relations that drive them furthest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from probe.corpora import tasks
from probe.corpora.relation import Relation
from probe.extraction.tracing import Gauge, trace
from probe.heat_maps import Trace
from probe.lasso.result import ProbeResult
from probe.models.checkpoint import ReadOut
from probe.runs.folder import Setting
from probe.runs.probing import run_probes, stored_probes
from probe.runs.study import Study


class Example(NamedTuple):
    relation: Relation
    value: float  # under the study's read-out
    trace: Trace  # of the state itself, since a running pool would smear the cause over the text


class Extremes(NamedTuple):
    label: str
    highest: list[Example]
    lowest: list[Example]


def probed_task(study: Study, sense: str, split: str | None) -> tuple[str, str]:
    """Spell the sense, and take the widest split if none is named."""
    return study.senses([sense])[0], study.splits(split, extracted_only=False)[0]


def fitted_probe(study: Study, sense: str, split: str, setting: Setting) -> ProbeResult:
    """Give the stored probe, or else fit it."""
    for result in stored_probes(study.folder).get(setting, []):
        if (result.sense, result.split) == (sense, split):
            return result
    return run_probes(study, [sense], [split], setting, None).require_results()[0]


def probe_gauge(study: Study, sense: str, split: str, setting: Setting) -> Gauge:
    """Give a probe's score, in log odds."""
    result = fitted_probe(study, sense, split, setting)
    weights = np.zeros(study.folder.model["n_neurons"])
    weights[result.neurons] = np.divide(result.weights, result.scales)
    return Gauge(f"The {sense} probe ({split})", weights, result.intercept)


def extremes(
    study: Study, wanted: Sequence[tuple[Gauge, str]], setting: Setting, n: int
) -> list[Extremes]:
    """For each gauge, trace the `n` relations of its split with the highest and lowest values."""
    X, _ = study.states(list(dict.fromkeys(split for _, split in wanted)), setting)
    picks = []
    for gauge, split in wanted:
        rows = tasks.split_rows(study.corpus, split, setting.inter_sentential)
        rows = np.array(list({study.corpus[row].text: row for row in rows}.values()))
        values = gauge(X)
        ranked = rows[np.argsort(-values[rows], kind="stable")]
        picks.append([(gauge, row, values[row]) for row in [*ranked[:n], *ranked[::-1][:n]]])
    traces = iter(
        trace(
            study.require_model().extractor,
            [study.corpus[row].text for own in picks for _, row, _ in own],
            [gauge for own in picks for gauge, _, _ in own],
            ReadOut(setting.state, "final"),
        )
    )
    found = []
    for own in picks:
        examples = [Example(study.corpus[row], float(value), next(traces)) for _, row, value in own]
        half = len(examples) // 2
        found.append(Extremes(examples[0].trace.label, examples[:half], examples[half:]))
    return found
