"""A CNN or seq2seq as a head: its scores, its file format, and its training.

The file has the parameters by torch's names. Its metadata are `format`, `version`, `network`,
`vocabulary`, `labels`, and the `offsets` that are added to the logits.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from scipy.special import softmax
from torch.nn.functional import cross_entropy

from probe.devices import full_float32
from probe.errors import error_at
from probe.files import check_version, write_bytes
from probe.heads.head import ClassifiedPair, Fitted, LabelledPair, from_logits
from probe.heads.materials import FittedNetwork, NetworkHead, Pair, keep_best, tokenise
from probe.heads.neural import networks
from probe.heads.neural.networks import N_SYMBOLS, PAD, Batch, Encoded, Network, Vocabulary
from probe.heads.vectors import Vectors
from probe.models.formats.native import read_tensors
from probe.tasks.task import Fold

FORMAT = "probe-pair-classifier"
VERSION = 1
NETWORKS: dict[str, type[Network]] = {
    "CNN": networks.Apart,
    "CNN-joined": networks.Joined,
    "seq2seq": networks.LastState,
    "seq2seq-sequence": networks.WholeSequence,
}
_SCORED_TOGETHER = 128
_N_TOP_WORDS = 5

MAX_EPOCHS, PATIENCE = 20, 6
_WIDTH = 64  # of embeddings that are learned with the network
_BATCH_SIZE, _LEARNING_RATE = 64, 3e-3
_LEAST_STEPS = 50  # in an epoch. A small train part is gone through several times.
_N_BY_ARG1, _N_BY_ARG2 = 4, 8  # ranges of length that batches are drawn from


@dataclass(frozen=True, eq=False)
class Classifier:
    name: str  # among `NETWORKS`
    network: Network
    vocabulary: Vocabulary

    @property
    def device(self) -> torch.device:
        return self.network.embedding.weight.device

    @torch.no_grad()
    @full_float32()
    def logits(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Give (n, n_classes). Pairs of like length go together, which only saves time."""
        self.network.eval()
        encoded = list(map(self.vocabulary.encode, pairs))
        order = np.argsort([len(arg2) for _, arg2 in encoded], kind="stable")
        logits = np.empty((len(pairs), self.network.n_classes))
        for start in range(0, len(order), _SCORED_TOGETHER):
            rows = order[start : start + _SCORED_TOGETHER]
            batch = Batch.of([encoded[row] for row in rows], self.device)
            logits[rows] = self.network(batch).cpu().numpy()
        return logits

    def scores(self, pairs: Sequence[Pair]) -> np.ndarray:
        return from_logits(self.logits(pairs))

    @torch.no_grad()
    @full_float32()
    def attention(self, pair: Pair) -> np.ndarray | None:
        """Give (n_arg2, n_arg1), the start symbol first; or None if it has no attention."""
        if not isinstance(self.network, networks.EncoderDecoder):
            return None
        batch = Batch.of([self.vocabulary.encode(pair)], self.device)
        return self.network.eval().decode(batch).weights[0].cpu().numpy()

    def top_words(self, pair: Pair) -> list[str]:
        """List the words of Arg1 that get the most attention over all of Arg2."""
        weights = self.attention(pair)
        if weights is None or not pair[0]:
            return []
        order = np.argsort(-weights.sum(axis=0), kind="stable")
        return list(dict.fromkeys(pair[0][n] for n in order))[:_N_TOP_WORDS]


@dataclass(frozen=True, eq=False)
class SavedClassifier:
    classifier: Classifier
    labels: list[str]  # the classes, or the one sense that stands against the rest
    offsets: list[float]  # added to the logits

    def save(self, path: Path) -> None:
        model = self.classifier
        tensors = {name: value.cpu() for name, value in model.network.state_dict().items()}
        lists = {
            "labels": self.labels,
            "offsets": self.offsets,
            "vocabulary": model.vocabulary.words,
        }
        metadata = {"format": FORMAT, "version": str(VERSION), "network": model.name}
        metadata |= {name: json.dumps(values) for name, values in lists.items()}
        write_bytes(path, safetensors.torch.save(tensors, metadata))

    @classmethod
    def load(cls, path: Path) -> SavedClassifier:
        tensors, metadata = read_tensors(path)
        check_version(path, metadata.get("version"), VERSION)
        try:
            labels, offsets, words = (
                json.loads(metadata[name]) for name in ("labels", "offsets", "vocabulary")
            )
            name = metadata["network"]
            embeddings = tensors["embedding.weight"]
            network = NETWORKS[name](embeddings, max(len(labels), 2))
            network.load_state_dict(tensors)
            vocabulary = Vocabulary(words)
            offsets = list(map(float, offsets))
            if (len(vocabulary), len(offsets)) != (len(embeddings), network.n_classes):
                raise ValueError("its lists do not fit its weights")
            if not all(tensor.isfinite().all() for tensor in tensors.values()):
                raise ValueError("it holds NaN or infinity")
        except (KeyError, TypeError, ValueError, RuntimeError, AssertionError) as error:
            raise error_at(path, None, f"the model is damaged ({error}). Train it again.") from None
        return cls(Classifier(name, network, vocabulary), labels, offsets)

    def label(self, texts: Sequence[tuple[str, str]]) -> list[LabelledPair | ClassifiedPair]:
        pairs = [(tokenise(arg1), tokenise(arg2)) for arg1, arg2 in texts]
        probabilities = softmax(self.classifier.logits(pairs) + self.offsets, axis=1).tolist()
        labelled: list[LabelledPair | ClassifiedPair] = []
        for text, pair, p in zip(texts, pairs, probabilities, strict=True):
            words = self.classifier.top_words(pair)
            if len(self.labels) == 1:
                labelled.append(LabelledPair(*text, p[1] > 0.5, p[1], words))
            else:
                labelled.append(ClassifiedPair(*text, self.labels[np.argmax(p)], max(p), words))
        return labelled


# Training by Adam, keeping the epoch that is best on validation.


def untrained(name: str, pairs: Sequence[Pair], given: Vectors, n_classes: int) -> Classifier:
    """Embeddings that are `given` stay frozen, as in the thesis. Otherwise they are learned."""
    vocabulary = Vocabulary.of(pairs, given or None)
    width = len(next(iter(given.values()))) if given else _WIDTH
    embeddings = 0.1 * torch.randn(len(vocabulary), width)
    embeddings[PAD] = 0
    if given:
        for row, word in enumerate(vocabulary.words, N_SYMBOLS):
            embeddings[row] = torch.tensor(given[word])
    network = NETWORKS[name](embeddings, n_classes)
    network.embedding.requires_grad_(not given)
    return Classifier(name, network, vocabulary)


@full_float32()
def fit(
    classifier: Classifier,
    pairs: Sequence[Pair],
    y: np.ndarray,
    validate: Callable[[], float],
    equal_classes: bool,
    n_epochs: int | None = None,
) -> int:
    """Train in place, and return the number of the epoch that was kept."""
    network, device = classifier.network, classifier.device
    encoded = list(map(classifier.vocabulary.encode, pairs))
    labels = torch.tensor(y, dtype=torch.long, device=device)
    weights = len(y) / (network.n_classes * torch.bincount(labels)) if equal_classes else None
    parameters = [tensor for tensor in network.parameters() if tensor.requires_grad]
    optimiser = torch.optim.Adam(parameters, _LEARNING_RATE, fused=True)

    def train_epoch() -> None:
        network.train()
        for rows in _batches(encoded):
            logits = network(Batch.of([encoded[row] for row in rows], device))
            optimiser.zero_grad()
            cross_entropy(logits, labels[rows], weights, reduction="none").mean().backward()
            torch.nn.utils.clip_grad_value_(parameters, 1.0)
            optimiser.step()

    return keep_best(network, train_epoch, validate, MAX_EPOCHS, PATIENCE, n_epochs)


def _batches(encoded: Sequence[Encoded]) -> list[list[int]]:
    """Shuffle into batches whose arguments are of like length, so that little is padding."""
    batches: list[list[int]] = []
    while len(batches) < _LEAST_STEPS:
        shuffled = torch.randperm(len(encoded)).tolist()
        for pool in _pieces(shuffled, _N_BY_ARG2 * _N_BY_ARG1 * _BATCH_SIZE):
            pool.sort(key=lambda row: len(encoded[row][1]))
            for alike in _pieces(pool, _N_BY_ARG1 * _BATCH_SIZE):
                alike.sort(key=lambda row: len(encoded[row][0]))
                batches += _pieces(alike, _BATCH_SIZE)
    return [batches[n] for n in torch.randperm(len(batches)).tolist()]


def _pieces(rows: list[int], size: int) -> list[list[int]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


# The heads: each network in its two variants.


class _NeuralHead(NetworkHead):
    options = ("embeddings",)

    def fit(self, fold: Fold, n_steps: int | None = None) -> Fitted:
        materials = self.materials
        protocol = materials.protocol
        train, validation = materials.train_and_validation(fold)

        def validate() -> float:
            return protocol.metric.compute(classifier.scores(validation.pairs), validation.y)

        with _repeatably(materials.seed, materials.device):
            n_classes = int(train.y.max()) + 1
            classifier = untrained(self.name, train.pairs, materials.given_embeddings, n_classes)
            classifier.network.to(materials.device)
            epoch = fit(classifier, train.pairs, train.y, validate, protocol.equal_classes, n_steps)
        return _Trained(self.name, materials, classifier, epoch)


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
