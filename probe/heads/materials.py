"""What the supervised heads share: the corpus as words, word vectors, and the training loop."""

from __future__ import annotations

import copy
import logging
import re
import typing
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import numpy as np
import torch

from probe.corpora.relation import Corpus, Relation
from probe.errors import ProbeError, error_at
from probe.heads import vectors
from probe.heads.head import Details, Fitted, Head
from probe.heads.vectors import train_vectors
from probe.tasks.parts import TRAIN, VALIDATION
from probe.tasks.task import Fold

if TYPE_CHECKING:  # A network's stored fit depends on the code of neither.
    from probe.options.table import Resources
    from probe.tasks.protocols import Protocol

log = logging.getLogger(__name__)

Pair = tuple[list[str], list[str]]
_TOKEN = re.compile(r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w+(?:[-.,]\d+|-\w+)*|\S")
# Chinese or Japanese without spaces, and the scripts whose vowel marks are not \w.
_OTHER_SCRIPT = re.compile(r"[\u3040-\u9fff]{8}|[\u0900-\u0eff]")

_D1, _D2 = 128, 300  # the widths of trained embeddings and of a trained memory
_N_KEPT_VECTORS = 16  # sets of trained embeddings, for the next head on the same rows


class Materials:
    """Reads once the files that all tasks share. `rows` are the relations that they will use."""

    def __init__(
        self,
        corpus: Corpus,
        rows: Sequence[int],
        resources: Resources,
        protocol: Protocol,
        seed: int,
        device: torch.device,
    ) -> None:
        self.corpus, self.resources, self.protocol = corpus, resources, protocol
        self.seed, self.device = seed, device
        self.relations = [corpus[row] for row in rows]
        if not all(relation.arg1 and relation.arg2 for relation in self.relations):
            raise ProbeError(
                f"The supervised systems read two arguments, and {corpus.name} lacks them. "
                "Add the columns arg1 and arg2."
            )
        self.pairs = [word_pair(relation) for relation in corpus]
        words = set(self.words(range(len(corpus))))
        self._memory = _given_vectors(resources.memory, words)
        self.given_embeddings = _given_vectors(resources.embeddings, words)
        self._trained = lru_cache(_N_KEPT_VECTORS)(self._train)

    def words(self, rows: Iterable[int]) -> list[str]:
        return [word for row in rows for argument in self.pairs[row] for word in argument]

    def train_and_validation(self, fold: Fold) -> list[Labelled]:
        parts = map(fold.take, (TRAIN, VALIDATION))
        return [Labelled([self.pairs[row] for row in rows], y) for rows, y in parts]

    def embeddings(self, fold: Fold) -> vectors.Vectors:
        """Give the user's, or else train them."""
        return self.given_embeddings or self._trained(_train_rows(fold), _D1, self.seed)

    def memory(self, fold: Fold) -> vectors.Vectors:
        return self._memory or self._train(_train_rows(fold), _D2, self.seed ^ 1)

    def _train(self, rows: Iterable[int], width: int, seed: int) -> vectors.Vectors:
        return train_vectors([self.words([row]) for row in rows], width, seed)


class Labelled(NamedTuple):
    pairs: Sequence[Pair]
    y: np.ndarray


def tokenise(text: str) -> list[str]:
    """Split in the Treebank's manner, in lower case as in the paper's examples."""
    return _TOKEN.findall(text.lower().replace("’", "'"))


def word_pair(relation: Relation) -> Pair:
    """Give both arguments. A connective that the language model reads, these systems read too."""
    arg1, arg2 = tokenise(relation.arg1), tokenise(relation.arg2)
    first, second, connective = relation.spans
    is_inside = any(
        start < connective_end and connective_start < end
        for start, end in first + second
        for connective_start, connective_end in connective
    )
    if not is_inside:
        arg2 = tokenise(relation.connective) + arg2
    return arg1, arg2


def warn_of_other_scripts(corpus: Corpus) -> None:
    if sum(bool(_OTHER_SCRIPT.search(relation.text)) for relation in corpus) > len(corpus) / 2:
        log.warning(
            "The supervised systems split words as in English, which cuts this script wrongly. "
            "They are weaker here than they could be."
        )


def _given_vectors(source: str | None, words: Collection[str]) -> vectors.Vectors:
    """Read the vectors of `words`, or return none if the user gave no source."""
    if not source:
        return {}
    path = vectors.locate(source)
    given = vectors.read_vectors(path, words)
    if not given:
        raise error_at(
            path, None, "it has none of the corpus's words. Give vectors of its language."
        )
    return given


def _train_rows(fold: Fold) -> tuple[int, ...]:
    return tuple(np.unique(fold.take(TRAIN)[0]).tolist())


# What the networks share: the loop that keeps the best step, and the wrapper of a trained one.


class _PairScorer(typing.Protocol):
    def scores(self, pairs: Sequence[Pair]) -> np.ndarray: ...


Scorer = TypeVar("Scorer", bound=_PairScorer)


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
        figure = validate()
        if figure > best_figure:
            best_figure, best_step = figure, number
            best_state = copy.deepcopy(network.state_dict())
        if number - best_step >= patience:
            break
    network.load_state_dict(best_state)
    return best_step
