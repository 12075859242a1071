"""What a sweep will read, and on which tasks."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from probe.corpora.excerpts import Excerpt
from probe.corpora.spans import SPANS
from probe.errors import ProbeError, check_choice
from probe.extraction.cache import StateCache
from probe.models.checkpoint import POOLS, STATES, Checkpoint, Layer
from probe.models.layers import choose_layers
from probe.models.loading import ModelSource, load_checkpoint
from probe.models.summary import check_on_sample
from probe.results.identity import NO_MODEL
from probe.results.record import Skipped, TaskName
from probe.results.slugs import digest
from probe.results.sweep import Grid, Place
from probe.study import inputs
from probe.study.request import Options, Request
from probe.study.study import Study
from probe.tasks.task import Task

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Axes:
    """What a user asks to cross. An empty axis leaves the choice to each model."""

    models: Sequence[ModelSource] = ()
    layers: Sequence[Layer] = ()
    states: Sequence[str] = ()
    pools: Sequence[str] = ()
    spans: Sequence[str] = ()
    seeds: Sequence[int] = ()


class Draw(NamedTuple):
    """A task under one seed."""

    name: TaskName
    seed: int


@dataclass(frozen=True, eq=False)
class SweptModel:
    name: str
    source: str  # how to load it again
    cache: StateCache
    layers: Mapping[Layer, Checkpoint]
    places: list[Place]


@dataclass(frozen=True, eq=False)
class Plan:
    request: Request  # of the corpus's study without a model, where the results go
    grid: Grid
    models: list[SweptModel]
    draws: dict[Draw, Task]
    skipped: list[Skipped]

    def excerpts(self, span: str) -> dict[int, Excerpt]:
        rows = {row for task in self.draws.values() for row in task.test[0].tolist()}
        return self.request.study.excerpts(sorted(rows), span)


def make_plan(current: Study, axes: Axes, options: Options) -> Plan:
    for what, asked, known in (
        ("state", axes.states, STATES),
        ("pool", axes.pools, POOLS),
        ("span", axes.spans, SPANS),
    ):
        for value in asked:
            check_choice(what, value, known)
    spans = [span for span in SPANS if span in axes.spans] or ["text"]
    seeds = [int(replace(options, seed=seed).seed) for seed in dict.fromkeys(axes.seeds or [0])]

    study = Study(replace(current.folder, model=NO_MODEL), current.computing, current.corpus)
    options = replace(options, protocol="crossfit", seed=seeds[0])
    request = Request.of(study, options, reads_states=False).within_spans(spans)
    draws, skipped = _draw(request, seeds)

    axes = _with_a_model(current, replace(axes, spans=spans))
    models = _load(study, axes)
    layers = [layer if isinstance(layer, str) else int(layer) for layer in axes.layers]
    sources = [model.source for model in models]
    grid = Grid(sources, layers, list(axes.states), list(axes.pools), spans, seeds)
    fingerprints = [model.cache.extractor.checkpoint.fingerprint for model in models]
    content = fingerprints, [model.places for model in models], list(draws)
    setting = replace(
        request.setting,
        precision=study.computing.precision,
        variant=f"sweep {digest(repr(content), 6)}" + "".join(f" and seed {n}" for n in seeds[1:]),
    )
    return Plan(replace(request, setting=setting), grid, models, draws, skipped)


def _draw(request: Request, seeds: Sequence[int]) -> tuple[dict[Draw, Task], list[Skipped]]:
    """Draw the tasks that every seed allows."""
    drawn = {}
    skipped: dict[TaskName, Skipped] = {}
    for seed in seeds:
        drawn[seed], lost = request.study.draw_all(
            request.tasks, replace(request.setting, seed=seed)
        )
        skipped |= {TaskName(skip.sense, skip.split): skip for skip in lost}
    if not (names := [name for name in request.tasks if name not in skipped]):
        advice = "Nothing could be swept. Give more examples, or other spans."
        raise ProbeError("\n".join([*map(str, skipped.values()), advice]))
    draws = {Draw(name, seed): drawn[seed][name] for name, seed in product(names, seeds)}
    return draws, list(skipped.values())


def _with_a_model(current: Study, axes: Axes) -> Axes:
    if axes.models:
        return axes
    if not current.folder.has_model or current.folder.model.features:
        return replace(axes, models=[inputs.default_model()])
    model, layer = inputs.remembered_model(current.folder)
    return replace(axes, models=[model], layers=axes.layers or [-1 if layer is None else layer])


def _load(study: Study, axes: Axes) -> list[SweptModel]:
    models: dict[str, SweptModel] = {}
    for source in axes.models:
        top = load_checkpoint(source)
        if top.fingerprint in models:
            raise ProbeError(f"{top.name} is given twice. Name each model once.")
        is_taken = any(other.name == top.name for other in models.values())
        name = f"{top.name} {top.fingerprint[:6]}" if is_taken else top.name
        check_on_sample(top)  # A bad load would pass for a null result.
        cache, layers = study.cache_for(top), choose_layers(top, axes.layers)
        inputs.warn_of_unknown_characters(cache.extractor, study.corpus)
        offered = [state for state in STATES if state in cache.extractor.runner.states]
        states = [state for state in offered if state in axes.states] or [top.read_out.state]
        if lacking := set(axes.states) - set(offered):
            log.warning("%s has no %s state. Its %s state is read.", name, *lacking, states[0])
        pools = [pool for pool in POOLS if pool in axes.pools] or [top.read_out.pool]
        places = [
            Place(name, layer.layer, layer.description, layer.depth, *read_out)
            for layer in layers
            for read_out in product(states, pools, axes.spans)
        ]
        by_layer = {layer.layer: layer.checkpoint for layer in layers}
        models[top.fingerprint] = SweptModel(
            name, inputs.model_source(source), cache, by_layer, places
        )
    return list(models.values())
