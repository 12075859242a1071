"""What a neuron responds to, what happens without it, and what steering along a probe did."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probe.analyses.neurons.ablation import Ablation
from probe.analyses.neurons.description import Description
from probe.analyses.neurons.intervention import Effect
from probe.options.table import ExplainOptions
from probe.results.record import Result, file_stem
from probe.stats.intervals import Estimate


@dataclass(frozen=True, kw_only=True)
class Explanation(Description, Result):
    """Its `sense` is the one that was asked about, or empty."""

    KIND = "explain"

    inquiry: ExplainOptions
    ablation: Ablation | None

    @property
    def file_stem(self) -> str:
        return file_stem(self.task, self.neuron)


@dataclass(frozen=True)
class TopNeuron:
    """One of a probe's strongest neurons."""

    task: str
    weight: float
    description: Description


@dataclass(frozen=True, kw_only=True)
class SteeringResult(Effect, Result):
    KIND = "steering"

    strength: float
    contexts_asked: int
    random: Estimate  # the median of `random_ratios`, and their middle 95%
    accuracy: float  # of the probe
    above_chance: bool | None  # None under a protocol that makes no such claim

    @property
    def file_stem(self) -> str:
        choices = self.strength, self.connectives, self.n_contexts, len(self.random_ratios)
        return file_stem(self.task, choices)


def middle(ratios: Sequence[float]) -> Estimate:
    return Estimate(*np.quantile(ratios, [0.5, 0.025, 0.975]).tolist())
