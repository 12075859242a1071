"""Continuing a text while steering along a probe, and measuring what that does."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np
import torch

from probe.analyses.neurons.intervention import measure_effect
from probe.analyses.neurons.record import SteeringResult, middle
from probe.analyses.probes.fitting import fitted_probe
from probe.corpora.connectives import typical_connectives
from probe.corpora.labels import top_level
from probe.errors import ProbeError
from probe.extraction.extractor import Extractor, checked_texts
from probe.extraction.tracing import Direction, check_neuron, trace
from probe.models import reading
from probe.models.checkpoint import ReadOut
from probe.models.reading import Steering
from probe.models.recurrent import Recurrent
from probe.options.commands import DRAWING, STEERING, Options
from probe.report.exports import publish
from probe.results.bundle import Results
from probe.stats.intervals import LEAST_DOCUMENTS, DocumentBootstrap
from probe.study.request import Request
from probe.study.systems import Probe
from probe.tasks.parts import TRAIN
from probe.tasks.senses import default_senses
from probe.tasks.task import task_rng

log = logging.getLogger(__name__)

_N_SCALING_TEXTS = 32
_REMEDY = "or add --no-measure."


def continue_text(
    extractor: Extractor, prompt: str, asked: Options, steering: Steering
) -> list[str]:
    network = generating_network(extractor)
    for neuron in asked.clamps:
        check_neuron(extractor.checkpoint, neuron)
    return reading.sample(
        network,
        next(checked_texts([prompt])).text,
        replace(steering, clamps=dict(asked.clamps)),
        n_samples=asked.samples,
        length=asked.length,
        temperature=asked.temperature,
        seed=asked.seed,
    )


def check_generation(asked: Options) -> None:
    if not asked.sense:
        asked.refuse(*STEERING, reason="without --sense, whose probe gives the direction")
        asked.pass_over("measure", "pool", "refit", *DRAWING, reason="without --sense")
        if not asked.clamps:
            asked.pass_over("state", reason="without --sense or --clamp")
    elif not asked.measure:
        asked.pass_over(*STEERING[1:], reason="with --no-measure")


def generating_network(extractor: Extractor) -> Recurrent:
    """Give the network, if it can continue a text."""
    network, name = extractor.runner.network, extractor.checkpoint.name
    if not isinstance(network, Recurrent):
        raise ProbeError(f"{name} is no mLSTM or LSTM, and only those generate. Change --model.")
    if network.alphabet.is_backward:
        raise ProbeError(f"{name} reads backward, so it cannot continue a text. Change --model.")
    if not network.predicts:
        raise ProbeError(
            f"{name} has no output layer. Use a whole language model, without --layer."
        )
    return network


def along_probe(request: Request) -> Steering:
    """Push along the probe, by `strength` times the state's standard deviation along it.

    It is the first fold's probe, which has seen none of the rows that the effect is measured on.
    The deviation is over characters. A pooled feature's is far smaller, and would hardly push.
    """
    dataset, setting, strength = request.dataset, request.setting, request.options.strength
    extractor = request.study.extractor
    generating_network(extractor)  # A model that cannot generate is refused before the fit.
    request.require_one_side("Steering")
    probe = fitted_probe(request)
    task = dataset.draw(probe.task, setting)
    weights = Probe(request).fit(task).probes[0].coef
    if not weights.any():
        raise ProbeError(
            f"The {probe.sense} probe ({probe.split}) has no active neuron, so it gives no "
            "direction. Try another --split, --pool or --protocol."
        )
    direction = weights / np.linalg.norm(weights)
    rows = task.folds[0].take(TRAIN)[0]
    texts = [dataset.corpus[row].text for row in rows[:: -(-len(rows) // _N_SCALING_TEXTS)]]
    traces = trace(extractor, texts, Direction("", direction), ReadOut(setting.state))
    push = strength * np.concatenate([traced.values for traced in traces]).std() * direction
    return Steering(setting.state, torch.tensor(push, dtype=torch.float32, device=extractor.device))


def run_steering(request: Request, steering: Steering) -> Results:
    """Measure and store the effect of `along_probe` on Arg1s that the probe has not seen."""
    dataset, asked, probe = request.dataset, request.options, fitted_probe(request)
    corpus, network = dataset.corpus, generating_network(request.study.extractor)
    if asked.clamps:
        log.info("The effect is measured for the steering alone, without the clamps.")
    named = [connective.strip() for connective in asked.connectives if connective.strip()]
    if not (connectives := named or typical_connectives(corpus, probe.sense)):
        raise ProbeError(
            f"No connective is typical of {probe.sense}. Name some with --connective, {_REMEDY}"
        )
    task = dataset.draw(probe.task, request.setting).first_fold()
    rows, y = task.test
    rng = task_rng(request.setting.seed, *probe.task, "steering")
    has_context = [bool(corpus[r].arg2 and network.alphabet.clean(corpus[r].arg1)) for r in rows]
    candidates = (np.flatnonzero(side & has_context) for side in (y, ~y))
    sides = [rng.permutation(places)[: asked.contexts // 2] for places in candidates]
    if not all(map(len, sides)):
        raise ProbeError(
            f"The effect is measured after Arg1. Give a corpus with arguments, {_REMEDY}"
        )
    chosen = np.concatenate(sides)
    bootstrap = DocumentBootstrap.of(task, rng, chosen)
    if bootstrap.n_documents < LEAST_DOCUMENTS:
        raise ProbeError(
            f"An interval takes Arg1s from {LEAST_DOCUMENTS} documents. Give more, {_REMEDY}"
        )
    others = [sense for sense in default_senses(corpus) if sense != top_level(probe.sense)]
    effect = measure_effect(
        network,
        steering,
        [corpus[row].arg1 for row in rows[chosen]],
        connectives,
        [connective for sense in others for connective in typical_connectives(corpus, sense)],
        bootstrap,
        asked.directions,
        rng,
        toward=asked.strength >= 0,
    )
    result = SteeringResult(
        **vars(effect),
        sense=probe.sense,
        split=probe.split,
        strength=float(asked.strength),
        contexts_asked=asked.contexts,
        random=middle(effect.random_ratios),
        accuracy=probe.accuracy,
        above_chance=probe.above_chance if probe.makes_claims else None,
    )
    request.store.save(result)
    publish(request.store)
    return Results(request.store, [result])
