"""The CNN and the seq2seq as heads, each in its two variants."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from probe.heads.head import Fitted
from probe.heads.networks import FittedNetwork, NetworkHead
from probe.heads.neural import training
from probe.heads.neural.classifier import Classifier, SavedClassifier
from probe.tasks.task import Fold


class _NeuralHead(NetworkHead):
    options = ("embeddings",)

    def fit(self, fold: Fold, n_steps: int | None = None) -> Fitted:
        given, protocol = self.materials, self.materials.protocol
        (pairs, y), (held_out, labels) = given.train_and_validation(fold)

        def validate() -> float:
            return protocol.metric.compute(classifier.scores(held_out), labels)

        with _repeatably(given.seed, given.device):
            n_classes = int(y.max()) + 1
            classifier = training.untrained(self.name, pairs, given.given_embeddings, n_classes)
            classifier.network.to(given.device)
            epoch = training.fit(classifier, pairs, y, validate, protocol.equal_classes, n_steps)
        return _Trained(self.name, given, classifier, epoch)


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


class _Trained(FittedNetwork[Classifier]):
    def save(self, path: Path, labels: Sequence[str], offsets: Sequence[float] = (0, 0)) -> bool:
        SavedClassifier(self.classifier, list(labels), list(offsets)).save(path)
        return True
