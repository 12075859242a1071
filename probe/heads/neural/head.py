"""The CNN and the seq2seq as heads, each in its two variants."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from probe.heads.head import Details, Fitted, Head, from_logits
from probe.heads.materials import Materials
from probe.heads.neural import training
from probe.heads.neural.classifier import Classifier, SavedClassifier
from probe.tasks.parts import TRAIN, VALIDATION
from probe.tasks.task import Fold


@dataclass(frozen=True, eq=False)
class _NeuralHead(Head):
    options = ("embeddings",)

    materials: Materials

    def fit(self, fold: Fold) -> Fitted:
        given, protocol = self.materials, self.materials.protocol
        (rows, y), (held_out, labels) = fold.take(TRAIN), fold.take(VALIDATION)
        pairs, n_classes = [given.pairs[row] for row in rows], int(y.max()) + 1
        with _repeatably(given.seed, given.device):
            classifier = training.untrained(self.name, pairs, given.given_embeddings, n_classes)
            classifier.network.to(given.device)
            fitted = _FittedNetwork(given, classifier)

            def validate() -> float:
                return protocol.metric.compute(fitted.scores(held_out), labels)

            fitted.epoch = training.fit(classifier, pairs, y, validate, protocol.equal_classes)
        return fitted


@contextmanager
def _repeatably(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch and use one thread, for a while. The steps are too small to gain from more."""
    n_threads = torch.get_num_threads()
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(n_threads)


class CNN(_NeuralHead):
    name = "CNN"


class JoinedCNN(_NeuralHead):
    name = "CNN-joined"


class Seq2seq(_NeuralHead):
    name = "seq2seq"


class SequenceSeq2seq(_NeuralHead):
    name = "seq2seq-sequence"


@dataclass(eq=False)
class _FittedNetwork(Fitted):
    materials: Materials
    classifier: Classifier
    epoch: int = 0  # that was kept

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return from_logits(self.classifier.logits([self.materials.pairs[row] for row in rows]))

    def save(self, path: Path, labels: Sequence[str], offsets: Sequence[float] = (0, 0)) -> bool:
        SavedClassifier(self.classifier, list(labels), list(offsets)).save(path)
        return True

    def add_details(self, details: Details, fold: Fold) -> None:
        details.iterations[self.classifier.name] = self.epoch
