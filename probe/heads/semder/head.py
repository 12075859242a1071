"""SeMDER and SCNN as heads."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from probe.heads.head import Attended, Details, Fitted
from probe.heads.networks import FittedNetwork, NetworkHead
from probe.heads.semder import training
from probe.heads.semder.classifier import Classifier, SavedClassifier
from probe.heads.vectors import Vectors
from probe.tasks.parts import TEST
from probe.tasks.task import Fold

_N_ATTENTION_EXAMPLES = 3


class SeMDER(NetworkHead):
    name = "SeMDER"
    options: ClassVar[tuple[str, ...]] = ("memory", "embeddings", "attention_size")

    def memory(self, fold: Fold) -> Vectors:
        return self.materials.memory(fold)

    def fit(self, fold: Fold, n_steps: int | None = None) -> Fitted:
        given, protocol = self.materials, self.materials.protocol
        train, validation = given.train_and_validation(fold)
        d_a, n_classes = given.resources.attention_size, int(train.y.max()) + 1
        classifier = training.untrained(
            train.pairs, given.embeddings(fold), self.memory(fold), d_a, given.seed, n_classes
        )
        classifier.network.to(given.device)
        iteration = training.fit(
            classifier, train, validation, protocol.metric.compute, protocol.equal_classes, n_steps
        )
        return _Trained(self.name, given, classifier, iteration)


class SCNN(SeMDER):
    name = "SCNN"
    options = ("embeddings",)

    def memory(self, fold: Fold) -> Vectors:
        return {}


class _Trained(FittedNetwork[Classifier]):
    def save(self, path: Path, labels: Sequence[str], offsets: Sequence[float] = (0, 0)) -> bool:
        if not self.classifier.memory or len(labels) > 1:  # The format is for SeMDER and one sense.
            return False
        source = self.materials.resources.memory or ""
        SavedClassifier(self.classifier, labels[0], source).save(path)
        return True

    def add_details(self, details: Details, fold: Fold) -> None:
        super().add_details(details, fold)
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
