"""Following a study's neurons and probes through texts, and finding what drives them furthest."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from probe.analyses.probes.fitting import fitted_probe
from probe.extraction.extractor import Extractor
from probe.extraction.tracing import Direction, trace
from probe.heat_maps import Trace
from probe.models.checkpoint import ReadOut
from probe.options.commands import SAMPLING
from probe.study.study import Study

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Example:
    doc: str
    type: str
    senses: list[str]
    text: str
    value: float  # under the study's read-out
    trace: Trace  # of the state itself, since a running pool would smear the cause over the text
    marked: str = ""  # the stretch that the value is of, if the corpus marks one


@dataclass(frozen=True)
class Extremes:
    label: str
    highest: list[Example]
    lowest: list[Example]

    def captioned(self) -> list[tuple[str, Trace]]:
        def caption(end: str, example: Example) -> str:
            facts = filter(
                None,
                [
                    example.marked and repr(example.marked),
                    example.type,
                    *example.senses,
                    example.doc,
                ],
            )
            return f"{end}, {example.value:+.3g}: {', '.join(facts)}"

        ends = {"High": self.highest, "Low": self.lowest}
        return [(caption(end, example), example.trace) for end in ends for example in ends[end]]


def probe_direction(study: Study) -> Direction:
    """Give the score of a sense's probe, in log odds."""
    summary, fit = fitted_probe(study)
    assert fit.mean
    weights = np.zeros(study.n_neurons)
    weights[fit.mean.neurons] = fit.mean.weights / fit.mean.scales
    return Direction("The {sense} probe ({split})".format_map(summary), weights, fit.mean.intercept)


def trace_neuron(
    extractor: Extractor, neuron: int, texts: Sequence[str], state: str | None, pool: str | None
) -> list[Trace]:
    direction = Direction.of_neuron(extractor.checkpoint, neuron)
    read_out = extractor.read_out(state, pool)
    if read_out.pool != "final" and not pool:
        log.info("This model's feature is the %s. --pool final shows the state itself.", read_out)
    return trace(extractor, texts, direction, read_out)


def trace_probe(study: Study, texts: Sequence[str]) -> list[Trace]:
    extractor = study.extractor
    return trace(extractor, texts, _direction(study, None), study.setting.read_out)


def find_extremes(study: Study, neuron: int | None, n: int) -> Extremes:
    """Trace the ends of the widest split, by a neuron or else by the sense's probe."""
    if neuron is not None:
        study.options.warn_unused(*SAMPLING, "refit", reason="on a neuron")
    study = replace(study, splits=study.splits[:1])
    direction, extractor = _direction(study, neuron), study.extractor
    corpus, setting = study.dataset.corpus, study.setting
    values = direction(study.states()[0])
    study.mark_extracted()
    rows = np.array(list({corpus[row].example: row for row in study.rows}.values()))
    ranked = rows[np.argsort(-values[rows], kind="stable")]
    ends = {row: corpus[row] for row in [*ranked[:n], *ranked[::-1][:n]]}
    texts = [relation.text for relation in ends.values()]
    traces = trace(extractor, texts, direction, ReadOut(setting.state, "final"))
    examples = {
        row: Example(
            r.doc,
            r.type,
            list(r.senses),
            r.text,
            float(values[row]),
            traced,
            r.text[slice(*r.target or [0])],
        )
        for (row, r), traced in zip(ends.items(), traces, strict=True)
    }
    highest, lowest = ([examples[row] for row in order[:n]] for order in (ranked, ranked[::-1]))
    return Extremes(traces[0].label, highest, lowest)


def _direction(study: Study, neuron: int | None) -> Direction:
    study.require_one_side("A trace")
    checkpoint = study.extractor.checkpoint
    if neuron is None:
        return probe_direction(study)
    return Direction.of_neuron(checkpoint, neuron)
