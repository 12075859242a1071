"""SeMDER and SCNN as heads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from probe.heads.head import Attended, Details, Fitted, Head
from probe.heads.materials import Materials
from probe.heads.semder import training
from probe.heads.semder.classifier import Classifier, SavedClassifier
from probe.heads.vectors import Vectors
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.task import Fold

_N_ATTENTION_EXAMPLES = 3


@dataclass(frozen=True, eq=False)
class SeMDER(Head):
    name = "SeMDER"
    options: ClassVar[tuple[str, ...]] = ("memory", "embeddings", "attention_size")

    materials: Materials

    def memory(self, fold: Fold) -> Vectors:
        return self.materials.memory(fold)

    def fit(self, fold: Fold) -> Fitted:
        given, protocol = self.materials, self.materials.protocol
        train, validation = (
            training.Labelled([given.pairs[row] for row in rows], y)
            for rows, y in map(fold.take, (TRAIN, VALIDATION))
        )
        d_a, n_classes = given.resources.attention_size, int(train.y.max()) + 1
        classifier = training.untrained(
            train.pairs, given.embeddings(fold), self.memory(fold), d_a, given.seed, n_classes
        )
        classifier.network.to(given.device)
        iteration = training.fit(
            classifier, train, validation, protocol.metric.compute, protocol.equal_classes
        )
        return _FittedNetwork(self.name, given, classifier, iteration)


class SCNN(SeMDER):
    name = "SCNN"
    options = ("embeddings",)

    def memory(self, fold: Fold) -> Vectors:
        return {}


@dataclass(frozen=True, eq=False)
class _FittedNetwork(Fitted):
    name: str
    materials: Materials
    classifier: Classifier
    iteration: int

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.classifier.scores([self.materials.pairs[row] for row in rows])

    def save(self, path: Path, labels: Sequence[str], offsets: Sequence[float] = (0, 0)) -> bool:
        if not self.classifier.memory or len(labels) > 1:  # The format is for SeMDER and one sense.
            return False
        source = self.materials.resources.memory or ""
        SavedClassifier(self.classifier, labels[0], source).save(path)
        return True

    def add_details(self, details: Details, fold: Fold) -> None:
        details.iterations[self.name] = self.iteration
        if not (memory := self.classifier.memory):
            return
        tokens = self.materials.words(fold.rows)
        details.coverage = {
            "tokens": sum(word in memory for word in tokens) / len(tokens),
            "words": len(set(tokens) & memory.keys()) / len(set(tokens)),
        }
        rows, y = fold.take(TEST)
        order = np.argsort(-np.where(y, self.scores(rows), -np.inf))
        surest = rows[order[: min(_N_ATTENTION_EXAMPLES, y.sum())]]
        top_words = self.classifier.top_words([self.materials.pairs[row] for row in surest])
        for row, words in zip(surest, top_words, strict=True):
            relation = self.materials.corpus[row]
            details.attention.append(Attended(relation.arg1, relation.arg2, words))
