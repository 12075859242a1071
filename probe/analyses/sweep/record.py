"""Models and read-outs side by side, on one task's examples and folds."""

from __future__ import annotations

from dataclasses import dataclass, field

from probe.analyses.evidence.record import EvidenceResult
from probe.models.checkpoint import Layer
from probe.results.record import Result
from probe.stats.intervals import Estimate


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


class _Measured:
    auc: Estimate | None
    macro_f1: Estimate | None

    @property
    def merit(self) -> Estimate:
        merit = self.auc or self.macro_f1
        assert merit
        return merit


@dataclass(frozen=True, kw_only=True)
class Score(_Measured):
    seed: int
    accuracy: Estimate  # balanced, for one sense
    auc: Estimate | None
    macro_f1: Estimate | None = None  # in its place, for a choice among classes


@dataclass(frozen=True, kw_only=True)
class Cell(Score):
    place: LayerReadOut
    n_active: list[int]  # by fold
    seen: str = ""  # what ends the names of its baselines, if they see only part of the text


@dataclass(frozen=True, kw_only=True)
class Baseline(Score):
    name: str


@dataclass(frozen=True, kw_only=True)
class Best(Score):
    """One model on one span, where each fold takes the cell that is best on its validation part."""

    places: list[LayerReadOut]  # by fold
    n_active: list[int]  # likewise


@dataclass(frozen=True)
class Lead(_Measured):
    """Of a model's `Best` over something else."""

    question: str  # ngrams, conditional, model or span
    model: str
    span: str
    against: str  # a baseline, a model or a span
    seed: int
    auc: Estimate | None
    p: float
    p_corrected: float
    macro_f1: Estimate | None = None


@dataclass(frozen=True)
class Choice:
    """The one place that stands for a model on all tasks of the split, under the first seed."""

    place: LayerReadOut
    n_folds: int  # that chose it, each by its own validation part
    auc_by_fold: float | None  # on this task, where each fold keeps its own choice
    evidence: EvidenceResult | None = None  # likewise
    by_fold: list[LayerReadOut] = field(default_factory=list)
    auc: float | None = None  # at `place`, which saw the test rows. Only old results have it.


@dataclass(frozen=True, kw_only=True)
class SweepResult(Result):
    KIND, IS_OF_SEVERAL_MODELS = "sweep", True

    grid: Grid
    n_examples: int
    n_positive: int | None
    cells: list[Cell]
    baselines: list[Baseline]
    best: list[Best]
    leads: list[Lead]
    choices: list[Choice] = field(default_factory=list)

    def baselines_of(self, cell: Cell) -> dict[str, Estimate]:
        """Give the merits of the baselines that have seen what the cell's model has."""
        aucs = {
            baseline.name: baseline.merit
            for baseline in self.baselines
            if baseline.seed == cell.seed
        }
        names = "ngrams", "length", "surface"  # Release 0.2.0 lacks the last.
        return {name: aucs[name + cell.seen] for name in names if name + cell.seen in aucs}

    @property
    def has_predictions(self) -> bool:
        return not self.grid.level

    @property
    def measure(self) -> str:
        return "macro-F1" if self.grid.level else "AUC"
