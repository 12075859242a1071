"""Following a study's neurons and probes through texts, and finding what drives them furthest."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from probe.extraction.extractor import Extractor
from probe.extraction.tracing import Gauge, trace
from probe.heat_maps import Trace
from probe.models.checkpoint import ReadOut
from probe.results.bundle import Results
from probe.results.examples import Example, Extremes, TopNeuron
from probe.results.probes import ProbeResult
from probe.results.setting import Setting
from probe.study.probing import fitted_probe
from probe.study.request import Request
from probe.study.study import Study

log = logging.getLogger(__name__)

_N_NEURONS, _N_EXAMPLES = 2, 2  # in the report: for each task; from each end


def probe_gauge(result: ProbeResult, n_neurons: int) -> Gauge:
    """Give a probe's score, in log odds."""
    weights = np.zeros(n_neurons)
    weights[result.neurons] = np.divide(result.weights, result.scales)
    return Gauge(f"The {result.sense} probe ({result.split})", weights, result.intercept)


def trace_neuron(
    extractor: Extractor, neuron: int, texts: Sequence[str], state: str | None, pool: str | None
) -> list[Trace]:
    gauge, read_out = Gauge.of_neuron(extractor.checkpoint, neuron), extractor.read_out(state, pool)
    if read_out.pool != "final" and not pool:
        log.info("This model's feature is the %s. --pool final shows the state itself.", read_out)
    return trace(extractor, texts, [gauge] * len(texts), read_out)


def trace_probe(request: Request, texts: Sequence[str]) -> list[Trace]:
    extractor = request.study.require_model().extractor
    return trace(extractor, texts, [_gauge(request, None)] * len(texts), request.setting.read_out)


def find_extremes(request: Request, neuron: int | None, n: int) -> Extremes:
    """Trace the ends of the widest split, by a neuron or else by the sense's probe."""
    wanted = [(_gauge(request, neuron), request.splits[0])]
    return _extremes(request.study, wanted, request.setting, n)[0]


def top_neurons(study: Study, every: Sequence[Results]) -> dict[Setting, list[TopNeuron]]:
    """Illustrate the probes' strongest neurons, for each read-out under its plainest setting."""
    plainest: dict[object, Results] = {}
    for results in (own for own in every if own.of(ProbeResult)):
        setting = results.setting
        reading = study.as_read_by(setting.rules)
        plainest.setdefault((reading, setting.state, setting.pool, setting.span), results)
    found = {}
    for results in plainest.values():
        probes = [r for r in results.of(ProbeResult) if r.split != "all"] or results.of(ProbeResult)
        tops = [(r, n) for r in probes for n in range(min(_N_NEURONS, len(r.neurons)))]
        # Loading the model and the corpus shows that they are still the study's.
        inputs = study.require_model().extractor.checkpoint.name, study.corpus.name, tops
        compute = partial(_illustrate, study, tops, results.setting)
        found[results.setting] = results.shelf.derived("neurons", list[TopNeuron], inputs, compute)
    return found


def _gauge(request: Request, neuron: int | None) -> Gauge:
    checkpoint = request.study.require_model().extractor.checkpoint
    if neuron is None:
        return probe_gauge(fitted_probe(request), checkpoint.network.n_neurons)
    return Gauge.of_neuron(checkpoint, neuron)


def _illustrate(
    study: Study, tops: Sequence[tuple[ProbeResult, int]], setting: Setting
) -> list[TopNeuron]:
    study = study.as_read_by(setting.rules)
    checkpoint = study.require_model().extractor.checkpoint
    wanted = [(Gauge.of_neuron(checkpoint, r.neurons[n]), r.split) for r, n in tops]
    found = _extremes(study, wanted, setting, _N_EXAMPLES) if wanted else []
    return [
        TopNeuron(str(result.task), gauge.label, result.weights[n], examples)
        for (result, n), (gauge, _), examples in zip(tops, wanted, found, strict=True)
    ]


def _extremes(
    study: Study, wanted: Sequence[tuple[Gauge, str]], setting: Setting, n: int
) -> list[Extremes]:
    """For each gauge, trace the `n` relations of its split with the highest and lowest values."""
    X, _ = study.states(list(dict.fromkeys(split for _, split in wanted)), setting)
    picks = []
    for gauge, split in wanted:
        by_text = {study.corpus[row].text: row for row in study.rows(split, setting)}
        rows = np.array(list(by_text.values()))
        values = gauge(X)
        ranked = rows[np.argsort(-values[rows], kind="stable")]
        ends = [*ranked[:n], *ranked[::-1][:n]]
        picks.append([(gauge, study.corpus[row], float(values[row])) for row in ends])
    traces = iter(
        trace(
            study.require_model().extractor,
            [relation.text for own in picks for _, relation, _ in own],
            [gauge for own in picks for gauge, _, _ in own],
            ReadOut(setting.state, "final"),
        )
    )
    found = []
    for own in picks:
        examples = [
            Example(r.doc, r.type, list(r.senses), r.text, value, next(traces))
            for _, r, value in own
        ]
        half = len(examples) // 2
        found.append(Extremes(examples[0].trace.label, examples[:half], examples[half:]))
    return found
