"""What the supervised heads share: the corpus as words, word vectors, and the user's files."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import torch

from probe.corpora.relation import Corpus
from probe.errors import ProbeError, error_at
from probe.heads import vectors
from probe.heads.skipgram import train_vectors
from probe.heads.words import Labelled, word_pair
from probe.tasks.parts import TRAIN, VALIDATION
from probe.tasks.task import Fold

if TYPE_CHECKING:  # A network's stored fit depends on the code of neither.
    from probe.options.table import Resources
    from probe.tasks.protocol import Protocol

D1, D2 = 128, 300  # the widths of trained embeddings and of a trained memory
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
        return self.given_embeddings or self._trained(_train_rows(fold), D1, self.seed)

    def memory(self, fold: Fold) -> vectors.Vectors:
        return self._memory or self._train(_train_rows(fold), D2, self.seed ^ 1)

    def _train(self, rows: Iterable[int], width: int, seed: int) -> vectors.Vectors:
        return train_vectors([self.words([row]) for row in rows], width, seed)


def _given_vectors(source: str | None, words: Collection[str]) -> vectors.Vectors:
    """Read the vectors of `words`, or return none if the user gave no source."""
    if not source:
        return {}
    path = vectors.locate(source)
    if not (given := vectors.read_vectors(path, words)):
        raise error_at(
            path, None, "it has none of the corpus's words. Give vectors of its language."
        )
    return given


def _train_rows(fold: Fold) -> tuple[int, ...]:
    return tuple(np.unique(fold.take(TRAIN)[0]).tolist())
