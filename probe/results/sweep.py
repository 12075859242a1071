"""Models and read-outs side by side, on one task's examples and folds."""

from __future__ import annotations

from dataclasses import dataclass, field

from probe.evidence.intervals import Estimate
from probe.models.checkpoint import Layer
from probe.results.evidence import EvidenceResult
from probe.results.record import Result


@dataclass(frozen=True)
class Grid:
    """What a sweep crosses, as it was asked for. An empty list leaves the choice to each model."""

    models: list[str]  # how to load each again
    layers: list[Layer]
    states: list[str]
    pools: list[str]
    spans: list[str]
    seeds: list[int]


@dataclass(frozen=True)
class Place:
    """Where states are read."""

    model: str
    layer: Layer
    layer_name: str
    depth: float  # from 0 at the input to 1 at the top
    state: str
    pool: str
    span: str


@dataclass(frozen=True, kw_only=True)
class Score:
    seed: int
    accuracy: Estimate  # balanced
    auc: Estimate


@dataclass(frozen=True, kw_only=True)
class Cell(Score):
    place: Place
    n_active: list[int]  # by fold


@dataclass(frozen=True, kw_only=True)
class Baseline(Score):
    name: str


@dataclass(frozen=True, kw_only=True)
class Best(Score):
    """One model on one span, where each fold takes the cell that is best on its validation part."""

    places: list[Place]  # by fold
    n_active: list[int]  # likewise


@dataclass(frozen=True)
class Lead:
    """Of a model's `Best` over something else, in AUC."""

    question: str  # ngrams, conditional, model or span
    model: str
    span: str
    against: str  # a baseline, a model or a span
    seed: int
    auc: Estimate
    p: float
    p_corrected: float


@dataclass(frozen=True)
class Choice:
    """The one place that stands for a model on all tasks of the split, under the first seed."""

    place: Place
    n_folds: int  # that chose it, each by its own validation part
    auc: float  # there, on this task
    auc_by_fold: float  # where each fold keeps its own choice, which flatters nothing
    evidence: EvidenceResult | None = None


@dataclass(frozen=True, kw_only=True)
class SweepResult(Result):
    KIND = "sweep"

    grid: Grid
    n_examples: int
    n_positive: int
    cells: list[Cell]
    baselines: list[Baseline]
    best: list[Best]
    leads: list[Lead]
    choices: list[Choice] = field(default_factory=list)

    @property
    def has_predictions(self) -> bool:
        return True
