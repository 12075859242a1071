"""What the networks share: the loop that keeps the best step, and the wrapper of a trained one."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
import torch

from probe.heads.head import Details, Fitted, Head
from probe.heads.materials import Materials
from probe.heads.words import Pair
from probe.tasks.task import Fold


class PairScorer(Protocol):
    def scores(self, pairs: Sequence[Pair]) -> np.ndarray: ...


Scorer = TypeVar("Scorer", bound=PairScorer)


@dataclass(frozen=True, eq=False)
class FittedNetwork(Fitted, Generic[Scorer]):
    name: str
    materials: Materials
    classifier: Scorer
    n_steps: int  # the epoch or iteration that was kept

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.classifier.scores([self.materials.pairs[row] for row in rows])

    def add_details(self, details: Details, fold: Fold) -> None:
        details.iterations[self.name] = self.n_steps


@dataclass(frozen=True, eq=False)
class NetworkHead(Head):
    """All that a network chooses on validation is when to stop."""

    materials: Materials

    @abstractmethod
    def fit(self, fold: Fold, n_steps: int | None = None) -> Fitted: ...

    def refit(self, fold: Fold, chosen: Fitted) -> Fitted:
        assert isinstance(chosen, FittedNetwork)
        return self.fit(fold, chosen.n_steps)


def keep_best(
    network: torch.nn.Module,
    step: Callable[[], object],
    validate: Callable[[], float],
    most_steps: int,
    patience: int,
    n_steps: int | None,
) -> int:
    """Train in place, and give the step that is kept: `n_steps`, or else the best on validation."""
    if n_steps:
        for _ in range(n_steps):
            step()
        return n_steps
    best_figure, best_step, best_state = -np.inf, 0, {}
    for number in range(1, most_steps + 1):
        step()
        if (figure := validate()) > best_figure:
            best_figure, best_step, best_state = figure, number, copy.deepcopy(network.state_dict())
        if number - best_step >= patience:
            break
    network.load_state_dict(best_state)
    return best_step
