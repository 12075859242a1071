"""The features of each control, and what it costs to get them."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from probe.corpora.relation import Relation
from probe.corpora.tasks import Task
from probe.errors import ProbeError
from probe.evidence import controls
from probe.evidence.trial import Trial
from probe.extraction.cache import StateCache
from probe.extraction.extractor import Extractor
from probe.models.checkpoint import Checkpoint, ReadOut
from probe.models.untrained import untrained_twin
from probe.runs.folder import Setting
from probe.runs.study import Study

log = logging.getLogger(__name__)

NAMES = (*controls.BASELINES, *controls.ABLATIONS)
# Nominal rates, for estimates only. A measured one would make the default depend on the load.
_FLOP_PER_SECOND = {"cpu": 1e11, "cuda": 2e13}
_UNASKED_SECONDS = 300

MakeTrial = Callable[[Task], Trial]


class _Reading(NamedTuple):
    """Texts that a control has a model read."""

    texts: dict[int, str]
    twin: Checkpoint | None = None  # the model that reads them, if not the study's own


def prepare_controls(
    study: Study, drawn: dict[tuple[str, str], Task], setting: Setting, asked: Sequence[str]
) -> dict[str, MakeTrial]:
    """Announce the costs, compute the features, and return each control's way to a trial.

    With nothing `asked`, every control that takes less than five minutes is run.
    """
    corpus, groups = study.corpus, study.documents
    wanted = NAMES if not asked or "all" in asked else [name for name in NAMES if name in asked]
    readings = _readings(study, drawn, "random-weights" in wanted)
    chosen = []
    for name in wanted:
        if name in ("length", "ngrams"):
            chosen.append(name)
        elif name in readings and isinstance(study.source, StateCache):
            chosen += [name] * _announce(name, readings[name], study.source.extractor, bool(asked))
        elif name in asked:
            raise ProbeError(
                f"The control {name} needs a model rather than --features, "
                "and a corpus with arguments. "
                "Removing connectives needs explicit relations that mark theirs, and random "
                "weights need an Encoder's `untrained`. Leave it out."
            )

    makers: dict[str, MakeTrial] = {}
    texts = [relation.text for relation in corpus]
    for name in chosen:
        if name == "ngrams":
            makers[name] = partial(
                controls.ngram_trial, controls.ngram_presence(texts), groups=groups
            )
        else:
            X = (
                controls.length_features(texts)
                if name == "length"
                else _read(study, readings[name], setting)
            )
            makers[name] = partial(Trial.of, X, groups=groups)
    return makers


def applies(name: str, split: str) -> bool:
    return name != "no-connective" or split == "explicit"


def _readings(
    study: Study, drawn: dict[tuple[str, str], Task], wants_twin: bool
) -> dict[str, _Reading]:
    def relations(name: str) -> dict[int, Relation]:
        tasks = (task for (_, split), task in drawn.items() if applies(name, split))
        return {row: study.corpus[row] for task in tasks for row in task.rows.tolist()}

    every, explicit = relations("random-weights"), relations("no-connective")
    readings = {}
    if wants_twin and isinstance(study.source, StateCache):
        if twin := untrained_twin(study.source.extractor.checkpoint):
            readings["random-weights"] = _Reading({n: r.text for n, r in every.items()}, twin)
        else:
            log.info("Control random-weights: left out, since the model has no `untrained`.")
    if all(r.arg2 for r in every.values()):
        readings["arg2"] = _Reading({n: r.arg2 for n, r in every.items()})
    if any(r.text_without_connective for r in explicit.values()):
        bare = {n: r.text_without_connective or r.text for n, r in explicit.items()}
        readings["no-connective"] = _Reading(bare)
    return readings


def _announce(name: str, reading: _Reading, extractor: Extractor, is_asked: bool) -> bool:
    texts = list(set(reading.texts.values()))
    if (flop := extractor.runner.flop(texts)) is None:
        return True
    n_bytes = sum(len(text.encode(errors="replace")) for text in texts)
    seconds = flop / _FLOP_PER_SECOND[extractor.device.type]
    duration = f"{seconds / 60:.0f} minutes" if seconds > 90 else f"{max(seconds, 1):.0f} s"
    cost = f"Control {name}: {n_bytes / 1e6:.1f} MB to extract unless stored, roughly {duration}."
    is_run = is_asked or seconds <= _UNASKED_SECONDS
    log.info(cost if is_run else f"{cost} Left out; --control {name} or --control all runs it.")
    return is_run


def _read(study: Study, reading: _Reading, setting: Setting) -> np.ndarray:
    cache = study.require_model()
    if reading.twin:
        cache = cache.for_model(reading.twin)
    return cache.states(reading.texts, len(study.corpus), ReadOut(setting.state, setting.pool))[0]
