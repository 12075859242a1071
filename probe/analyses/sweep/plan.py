"""What a sweep will read, on which tasks, and at what cost."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from probe.analyses.evidence.controls import Control, Length, Ngrams, Surface
from probe.corpora.excerpts import Excerpt
from probe.corpora.spans import SPANS
from probe.errors import ProbeError
from probe.extraction.store import StateCache
from probe.files import digest
from probe.heads.head import FoldScores
from probe.models.checkpoint import POOLS, STATES, Checkpoint, Layer
from probe.models.loading import choose_layers, load_checkpoint, model_source
from probe.models.summary import check_on_sample
from probe.options.commands import Options
from probe.results.folder import NO_MODEL
from probe.results.rows import Cells, flat
from probe.stats.intervals import DocumentBootstrap
from probe.stats.testing import PairedTest, evaluate, lead, paired
from probe.study.multi_class import MultiClassProblem, with_one_split
from probe.study.opening import model_record
from probe.study.sources import (
    Sources,
    as_stored,
    default_model,
    remembered_model,
    warn_of_unknown_characters,
)
from probe.study.study import Study, require_tasks, spans_of
from probe.study.systems import Probe, System, example_rows
from probe.tasks.metrics import auc
from probe.tasks.parts import VALIDATION
from probe.tasks.task import Skipped, Task
from probe.terminal import about_duration

log = logging.getLogger(__name__)

_BASELINES: dict[str, type[Control]] = {"ngrams": Ngrams, "length": Length, "surface": Surface}
_SECONDS_PER_STATE_VALUE = 4e-7  # to fit five folds, on one core; for estimates only
_BYTES_PER_EXAMPLE = 22  # in a stored fit
_READINGS_FOR_CONTROLS = 3  # random weights, the exchanged Arg1, and the two arguments apart


@dataclass(frozen=True)
class Grid:
    """What a sweep crosses, as it was asked for. An empty list leaves the choice to each model."""

    models: list[str]  # how to load each again
    layers: list[Layer]
    states: list[str]
    pools: list[str]
    spans: list[str]
    seeds: list[int]
    level: str | None = None  # of the classes, if one is chosen among them


@dataclass(frozen=True)
class LayerReadOut:
    """One layer of one model, and how its states are read."""

    model: str
    layer: Layer
    layer_name: str
    depth: float  # from 0 at the input to 1 at the top
    state: str
    pool: str
    span: str


class OfOneSense:
    """Judges by AUC. An outcome is the test rows' scores."""

    def __init__(self, task: Task, seed: int) -> None:
        self._task, self._bootstrap = task, DocumentBootstrap.of(task, seed)

    def validation(self, fit: FoldScores) -> list[float]:
        """A fold's figure owes nothing to that fold's test part."""
        labels = (fold.take(VALIDATION)[1] for fold in self._task.folds)
        return list(map(auc, fit.validation, labels))

    def outcome(self, fit: FoldScores) -> np.ndarray:
        return fit.on_test

    def figures(self, outcome: np.ndarray) -> Cells:
        return flat(**evaluate(self._bootstrap, outcome)._asdict())

    def lead(
        self, first: np.ndarray, second: np.ndarray, n_tasks: int, either_way: bool
    ) -> PairedTest:
        return lead(self._bootstrap, first, second, n_tasks, either_way=either_way)


class OfClasses:
    """Judges by macro-F1. An outcome is the test rows' classes."""

    def __init__(self, problem: MultiClassProblem) -> None:
        self._scorer = problem.scorer
        self.validation, self.outcome = problem.validation, problem.choices

    def figures(self, outcome: np.ndarray) -> Cells:
        scores = self._scorer.scores(outcome)
        return flat(accuracy=scores.accuracy, macro_f1=scores.macro_f1)

    def lead(
        self, first: np.ndarray, second: np.ndarray, n_tasks: int, either_way: bool
    ) -> PairedTest:
        resampled = self._scorer.macro_f1s(first), self._scorer.macro_f1s(second)
        return paired(self._scorer.bootstrap, *resampled, n_tasks, either_way=either_way)


Judge = OfOneSense | OfClasses


@dataclass(frozen=True, eq=False)
class SweptModel:
    name: str
    top: Sources  # of its last layer
    layers: Mapping[Layer, Checkpoint]
    places: list[LayerReadOut]

    @property
    def cache(self) -> StateCache:
        return self.top.require_model()


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study  # of the corpus's study without a model, where the results go
    grid: Grid
    models: list[SweptModel]
    tasks: dict[int, list[Task]]  # by seed
    skipped: list[Skipped]
    judges: dict[Task, Judge]

    @cached_property
    def all_tasks(self) -> list[Task]:
        return [task for tasks in self.tasks.values() for task in tasks]

    @cached_property
    def rows(self) -> list[int]:
        return example_rows(self.all_tasks)

    def at(self, place: LayerReadOut) -> Study:
        """Ask what the other commands would, of that layer as a study of its own."""
        (model,) = (model for model in self.models if model.name == place.model)
        layer, top = model.layers[place.layer], model.top
        number = None if layer is top.extractor.checkpoint else place.layer
        folder = replace(top.folder, model=model_record(layer, top.folder.model.source, number))
        read_out = {"state": place.state, "pool": place.pool, "span": place.span}
        study = self.study.with_setting(**read_out, variant="")
        return replace(study, sources=Sources(folder, top.options, top.corpus, layer))

    def probe(self, place: LayerReadOut) -> Probe:
        """Give a new one each time, so that only one matrix of states is held."""
        return Probe(self.at(place), self.rows)

    def seen(self, place: LayerReadOut) -> str:
        """Say how much of the text the model has read there, unless that is all of it."""
        study = self.at(place)
        if study.seen.fingerprint == study.with_setting(span="text").seen.fingerprint:
            return ""
        is_forward = study.extractor.checkpoint.network.direction == "forward"
        return f" {'up to the end' if is_forward else 'from the start'} of {place.span}"

    @cached_property
    def baselines(self) -> dict[str, System]:
        """Give them by name: those of the whole text, and those that see what a model has."""
        studies = {"": self.study.with_setting(span="text")}
        for place in {(p.model, p.span): p for m in self.models for p in m.places}.values():
            studies.setdefault(self.seen(place), self.at(place))
        kinds = {n: k for n, k in _BASELINES.items() if k is not Surface or not self.grid.level}
        pairs = product(studies.items(), kinds.items())
        return {name + seen: kind(study) for (seen, study), (name, kind) in pairs}

    def systems(self) -> Iterator[System]:
        yield from self.baselines.values()
        yield from (self.probe(place) for model in self.models for place in model.places)

    def excerpts(self, span: str) -> list[Excerpt]:
        return list(self.study.dataset.excerpts(self.rows, span).values())

    def unread(self) -> Iterator[tuple[SweptModel, list[Checkpoint], list[str], list[Excerpt]]]:
        """Yield the layers, pools and texts that each model's missing cells need."""
        for model in self.models:
            probes = {place: self.probe(place) for place in model.places}
            places = [p for p in probes if not all(map(probes[p].is_stored, self.all_tasks))]
            if places:
                layers, pools, spans = (
                    dict.fromkeys(getattr(place, key) for place in places)
                    for key in ("layer", "pool", "span")
                )
                excerpts = [excerpt for span in spans for excerpt in self.excerpts(span)]
                yield model, [model.layers[layer] for layer in layers], list(pools), excerpts

    def cost(self, *, with_evidence: bool) -> str:
        """Say what is left to do, in time and in disk."""
        cells = list(product(self.systems(), self.all_tasks))
        missing = [(s.n_features or 0, len(t.test[0])) for s, t in cells if not s.is_stored(t)]
        lines = [f"{len(cells):,} cells, baselines included; {len(missing):,} are not yet stored."]
        for model, layers, pools, excerpts in self.unread():
            extractor, stored_pools = model.top.extractor, list({"final", *pools})
            sides = [side for excerpt in excerpts for side in excerpt.sides()]
            passages = dict(zip(extractor.prepare(sides), sides, strict=True))
            unread = model.cache.missing(list(passages), stored_pools, layers)
            if unread:
                seconds = extractor.seconds(passages[passage].text for passage in unread)
                width = sum(layer.network.n_neurons for layer in layers) * len(stored_pools)
                size = 4 * len(unread) * width * len(extractor.runner.states)
                time = "an unknown time" if seconds is None else about_duration(seconds)
                lines.append(f"Extracting {model.name}: {time}, and {size / 1e6:,.0f} MB of disk.")
        if missing:
            seconds = _SECONDS_PER_STATE_VALUE * sum(width * n for width, n in missing)
            disk = f"{_BYTES_PER_EXAMPLE * sum(n for _, n in missing) / 1e6:,.0f} MB of disk"
            lines.append(f"Fitting: {about_duration(seconds)} on one core, and {disk}.")
        for model in self.models if with_evidence else ():
            once = model.top.extractor.seconds(e.text for e in self.excerpts("text"))
            if once:
                time = about_duration(_READINGS_FOR_CONTROLS * once)
                lines.append(f"The controls of {model.name}: {time} to extract, unless stored.")
        return "\n".join(lines)


def make_plan(current: Sources, options: Options) -> Plan:
    spans = sorted(spans_of(current, options.spans), key=SPANS.index)
    seeds = list(dict.fromkeys(options.seeds or [0]))
    sources = Sources(replace(current.folder, model=NO_MODEL), options, current.corpus)
    level = options.level if "level" in options.given else None
    if level:
        options.refuse("senses", "evidence", reason="with --level, which chooses among all classes")
        options = with_one_split(sources, options)
    study = Study.of(sources, replace(options, seed=seeds[0]), reads_states=False)
    study = study.within_spans(spans)
    judges: dict[Task, Judge]
    if level:
        problems = [MultiClassProblem(study.with_setting(seed=seed)) for seed in seeds]
        study, by_seed = problems[0].study, [[problem.task] for problem in problems]
        skipped: list[Skipped] = []
        judges = {problem.task: OfClasses(problem) for problem in problems}
    else:
        settings = [replace(study.setting, seed=seed) for seed in seeds]
        by_seed, skipped = study.dataset.make_tasks(study.task_names, *settings)
        require_tasks(by_seed[0], skipped)
        judges = {
            t: OfOneSense(t, seed)
            for seed, tasks in zip(seeds, by_seed, strict=True)
            for t in tasks
        }

    options = _with_a_model(current, options)
    models = _load(sources, options, spans)
    layers = [layer if isinstance(layer, str) else int(layer) for layer in options.layers]
    names = [model.top.folder.model.source for model in models]
    grid = Grid(names, layers, list(options.states), list(options.pools), spans, seeds, level)
    variant = f"sweep {_identify(models, by_seed[0], seeds)}"
    variant += "".join(f" and seed {seed}" for seed in seeds[1:])
    study = study.with_setting(precision=options.precision, variant=variant)
    return Plan(study, grid, models, dict(zip(seeds, by_seed, strict=True)), skipped, judges)


def _identify(models: Sequence[SweptModel], tasks: Sequence[Task], seeds: Sequence[int]) -> str:
    """Name a sweep's folder. Stored sweeps are found by this name, so its text must stay."""
    fingerprints = [model.top.folder.model.fingerprint for model in models]
    places = repr([model.places for model in models]).replace("LayerReadOut(", "Place(")
    draws = (f"Draw(name={task.name!r}, seed={seed})" for task, seed in product(tasks, seeds))
    return digest(f"({fingerprints}, {places}, [{', '.join(draws)}])", 6)


def _with_a_model(current: Sources, options: Options) -> Options:
    if options.models:
        return options
    if not current.folder.has_model or current.folder.model.features:
        return replace(options, models=(default_model(),))
    model, layer = remembered_model(current.folder)
    layers = options.layers or (-1 if layer is None else layer,)
    return replace(options, models=(model,), layers=layers)


def _load(sources: Sources, options: Options, spans: Sequence[str]) -> list[SweptModel]:
    models: dict[str, SweptModel] = {}
    for source in options.models:
        top = as_stored(load_checkpoint(source), sources.folder.run)
        if top.fingerprint in models:
            raise ProbeError(f"{top.name} is given twice. Name each model once.")
        is_taken = any(other.name == top.name for other in models.values())
        name = f"{top.name} {top.fingerprint[:6]}" if is_taken else top.name
        check_on_sample(top)  # A bad load would pass for a null result.
        record = model_record(top, model_source(source), None)
        of_model = Sources(replace(sources.folder, model=record), options, sources.corpus, top)
        layers = choose_layers(top, options.layers)
        warn_of_unknown_characters(of_model.extractor, sources.corpus)
        offered = [state for state in STATES if state in of_model.extractor.runner.states]
        states = [state for state in offered if state in options.states] or [top.read_out.state]
        lacking = set(options.states) - set(offered)
        if lacking:
            log.warning("%s has no %s state. Its %s state is read.", name, *lacking, states[0])
        usual = "final" if sources.corpus.has_targets else top.read_out.pool
        pools = [
            of_model.extractor.read_out(None, p).pool for p in POOLS if p in options.pools
        ] or [usual]
        places = [
            LayerReadOut(name, layer.layer, layer.description, layer.depth, *read_out)
            for layer in layers
            for read_out in product(states, pools, spans)
        ]
        by_layer = {
            layer.layer: as_stored(layer.checkpoint, sources.folder.run) for layer in layers
        }
        models[top.fingerprint] = SweptModel(name, of_model, by_layer, places)
    return list(models.values())
