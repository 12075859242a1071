"""Steering a study's model along one of its probes, and measuring what that does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from probe.corpora import tasks
from probe.corpora.connectives import typical_connectives
from probe.corpora.labels import top_level
from probe.corpora.parts import TEST, TRAIN
from probe.errors import ProbeError
from probe.evidence.intervals import LEAST_DOCUMENTS, DocumentBootstrap
from probe.evidence.intervention import measure_effect
from probe.extraction.extractor import Extractor
from probe.extraction.tracing import Gauge, trace
from probe.models.checkpoint import ReadOut
from probe.models.reading import Steering
from probe.models.recurrent import Recurrent
from probe.runs.folder import Setting
from probe.runs.inspection import fitted_probe, probe_gauge
from probe.runs.study import Study

KIND = "steering"
_N_SCALING_TEXTS = 32


def generating_network(extractor: Extractor) -> Recurrent:
    """Give the network, if it can continue a text."""
    network, name = extractor.runner.network, extractor.checkpoint.name
    if not isinstance(network, Recurrent):
        raise ProbeError(f"{name} is no mLSTM or LSTM, and only those generate. Change --model.")
    if network.alphabet.is_backward:
        raise ProbeError(f"{name} reads backward, so it cannot continue a text. Use its twin.")
    if not network.predicts:
        raise ProbeError(
            f"{name} has no output layer. Use a whole language model, without --layer."
        )
    return network


def along_probe(
    study: Study, sense: str, split: str, setting: Setting, strength: float
) -> Steering:
    """Push along the probe, by `strength` times the state's standard deviation along it.

    That is taken over characters. A pooled feature's is far smaller, and would hardly push at all.
    """
    extractor = study.require_model().extractor
    weights = probe_gauge(study, sense, split, setting).weights
    if not weights.any():
        raise ProbeError(
            f"The {sense} probe ({split}) has no active neuron, so it gives no direction. "
            "Try another --split, --pool or --protocol."
        )
    direction = weights / np.linalg.norm(weights)
    rows = study.draw(sense, split, setting).take(TRAIN)[0]
    texts = [study.corpus[row].text for row in rows[:: -(-len(rows) // _N_SCALING_TEXTS)]]
    traces = trace(extractor, texts, [Gauge("", direction)] * len(texts), ReadOut(setting.state))
    push = strength * np.concatenate([found.values for found in traces]).std() * direction
    return Steering(setting.state, torch.tensor(push, dtype=torch.float32, device=extractor.device))


def run_steering(
    study: Study,
    sense: str,
    split: str,
    setting: Setting,
    steering: Steering,
    *,
    strength: float,
    connectives: Sequence[str],
    n_contexts: int,
    n_directions: int,
) -> dict[str, Any]:
    """Measure and store the effect on Arg1s that the probe has not seen, half of each class.

    `steering` is what `along_probe` gave for this `strength`.
    """
    network = generating_network(study.require_model().extractor)
    remedy = "or add --no-measure."
    if not (connectives := connectives or typical_connectives(study.corpus, sense)):
        raise ProbeError(
            f"No connective is typical of {sense}. Name some with --connective, {remedy}"
        )
    rows, y = study.draw(sense, split, setting).take(TEST)
    arguments = (study.corpus[row] for row in rows)
    has_context = np.array([bool(r.arg2 and network.alphabet.clean(r.arg1)) for r in arguments])
    sides = [np.flatnonzero(has_context & side)[: n_contexts // 2] for side in (y, ~y)]
    if not all(map(len, sides)):
        raise ProbeError(
            f"The effect is measured after Arg1. Give a corpus with arguments, {remedy}"
        )
    rows, y = rows[np.concatenate(sides)], y[np.concatenate(sides)]
    if len(set(study.documents[rows])) < LEAST_DOCUMENTS:
        raise ProbeError(
            f"An interval takes Arg1s from {LEAST_DOCUMENTS} documents. Give more, {remedy}"
        )
    others = [other for other in study.senses([]) if other != top_level(sense)]
    rng = tasks.task_rng(setting.seed, sense, split, KIND)
    effect = measure_effect(
        network,
        steering,
        [study.corpus[row].arg1 for row in rows],
        connectives,
        [c for other in others for c in typical_connectives(study.corpus, other)],
        DocumentBootstrap(y, study.documents[rows], rng),
        n_directions,
        rng,
        toward=strength >= 0,
    )
    record = {
        "sense": sense,
        "split": split,
        "strength": strength,
        "contexts_asked": n_contexts,
        **asdict(effect),
    }
    fitted = fitted_probe(study, sense, split, setting)
    record |= {"accuracy": fitted.accuracy, "above_chance": fitted.accuracy_low > fitted.majority}
    choices = strength, effect.connectives, effect.n_contexts, n_directions
    study.folder.save(KIND, setting, record, tag=repr(choices))
    return record
