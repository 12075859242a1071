"""What do the probes, and the model's bits per byte, suffer when one neuron is held at its mean?"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from probe.corpora.excerpts import Excerpt
from probe.lasso.solver import Fit
from probe.models import intervening
from probe.models.checkpoint import ReadOut
from probe.models.intervening import Outcome
from probe.models.reading import Intervention
from probe.models.recurrent import Recurrent
from probe.stats.intervals import DocumentBootstrap, Estimate
from probe.tasks.parts import TEST
from probe.tasks.task import Task

BITS = "bits per byte"

_POOLS = {"final": lambda x: x[-1], "mean": lambda x: x.mean(0), "max": lambda x: x.max(0)}


@dataclass(frozen=True)
class Damage:
    """What holding one neuron does to one measure."""

    held_at: float
    measure: str
    intact: float
    change: Estimate  # paired, with its interval over documents
    random: list[float]  # the change for each random neuron
    p: float  # the neuron's rank among them, one-sided


class Pooled(NamedTuple):
    features: np.ndarray  # (n_texts, n_neurons) as the probes get them
    bits: np.ndarray  # (n_texts,) that the texts cost, without the markers at their ends


class _Measure(NamedTuple):
    name: str
    bootstrap: DocumentBootstrap
    resample: Callable[[Pooled], np.ndarray]
    worse: int  # the sign of a change that does harm


def measure_damage(
    network: Recurrent,
    excerpts: Mapping[int, Excerpt],
    probes: Mapping[Task, Fit],
    read_out: ReadOut,
    neurons: Sequence[int],
    n_random: int,
    seed: int,
) -> list[list[Damage]]:
    """Hold each of the `neurons` in turn, and then random ones. No probe is fitted again.

    Each task has one fold, and the `excerpts` are some of their test rows.
    """
    means = intervening.mean_states(network, [excerpt.text for excerpt in excerpts.values()])
    trials = intervening.ablations(means, [[neuron] for neuron in neurons], n_random, seed)
    read = partial(read_pooled, network, list(excerpts.values()), read_out)
    outcomes = intervening.compare(read, trials, "Holding neurons")

    aucs = (_auc(task, probe, list(excerpts), seed) for task, probe in probes.items())
    measures = list(filter(None, aucs))
    if network.predicts:
        measures.append(_bits_per_byte(network, excerpts, next(iter(probes)), seed))
    return [
        [_damage(measure, outcome, float(means[read_out.state][neuron])) for measure in measures]
        for neuron, outcome in zip(neurons, outcomes, strict=True)
    ]


def read_pooled(
    network: Recurrent, excerpts: Sequence[Excerpt], read_out: ReadOut, intervention: Intervention
) -> Pooled:
    features, bits = np.zeros((len(excerpts), network.n_neurons), "f4"), np.zeros(len(excerpts))
    texts = [excerpt.text for excerpt in excerpts]
    for n, reading in intervening.read(network, texts, intervention):
        states = reading.states[read_out.state].cpu().numpy()
        spans = sorted(network.alphabet.locate(texts[n], span) for span in excerpts[n].ranges)
        if spans:
            states = np.concatenate([states[start:end] for start, end in spans])
        features[n] = _POOLS[read_out.pool](states)
        bits[n] = -float(reading.log_probability) / math.log(2)
    return Pooled(features, bits)


def _auc(task: Task, probe: Fit, rows: list[int], seed: int) -> _Measure | None:
    tested, y = task.folds[0].take(TEST)
    is_read = np.isin(tested, rows)
    if len(set(y[is_read])) < 2:
        return None
    bootstrap, places = (
        DocumentBootstrap.of(task, seed, is_read),
        [*map(rows.index, tested[is_read])],
    )

    def resample(pooled: Pooled) -> np.ndarray:
        return bootstrap.aucs(probe.scores(pooled.features[places]))

    return _Measure(f"AUC for {task.name.sense}", bootstrap, resample, worse=-1)


def _bits_per_byte(
    network: Recurrent, excerpts: Mapping[int, Excerpt], task: Task, seed: int
) -> _Measure:
    bootstrap = DocumentBootstrap.unlabelled(task.grouping.clusters[list(excerpts)], seed)
    cleaned = (network.alphabet.clean(excerpt.text) for excerpt in excerpts.values())
    n_bytes = bootstrap.total(np.array([len(text.encode(errors="replace")) for text in cleaned]))
    return _Measure(BITS, bootstrap, lambda pooled: bootstrap.total(pooled.bits) / n_bytes, worse=1)


def _damage(measure: _Measure, outcome: Outcome[Pooled], held_at: float) -> Damage:
    intact = measure.resample(outcome.intact)
    change = measure.bootstrap.difference(measure.resample(outcome.changed), intact)
    random = [float(measure.resample(each)[0] - intact[0]) for each in outcome.random]
    _, p = intervening.rank(measure.worse * change.value, measure.worse * np.array(random))
    return Damage(held_at, measure.name, float(intact[0]), change, random, p)
