"""SeMDER or SCNN as a head: its scores, its file format, and its training.

The file has the paper's parameters, and the `memory` rows of the corpus's words. Its metadata are
`format`, `version`, `sense`, `vocabulary`, `memory_words` and `memory_source`.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import safetensors.torch
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import cross_entropy

from probe.devices import full_float32
from probe.errors import error_at
from probe.files import check_version, write_bytes
from probe.heads.head import Attended, Details, Fitted, LabelledPair, from_logits
from probe.heads.materials import FittedNetwork, Labelled, NetworkHead, Pair, keep_best, tokenise
from probe.heads.semder.network import SIGMA, Batch, Network
from probe.heads.vectors import Vectors, locate, read_vectors
from probe.models.formats.native import read_tensors
from probe.tasks.parts import TEST
from probe.tasks.task import Fold

FORMAT = "probe-semder"
VERSION = 1

MAX_ITERATIONS = 100
_PATIENCE = 30  # iterations without a better validation figure
_HISTORY = 6  # libLBFGS's default, which the paper used

_N_ATTENTION_EXAMPLES = 3


@dataclass(frozen=True, eq=False)
class Classifier:
    network: Network
    vocabulary: dict[str, int]
    memory: Vectors  # empty for SCNN

    def batch(self, pairs: Sequence[Pair]) -> Batch:
        return Batch.of(pairs, self.vocabulary, self.memory, self.network.L)

    @torch.no_grad()
    @full_float32()
    def scores(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Give each pair's log odds of having the sense, or its logits for more classes."""
        return from_logits(self.network(self.batch(pairs)).cpu().numpy())

    @torch.no_grad()
    @full_float32()
    def top_words(self, pairs: Sequence[Pair], n_words: int = 5) -> list[list[str]]:
        """List each pair's words by falling attention, as in the paper's Table 3."""
        batch = self.batch(pairs)
        if not len(batch.cells):
            return [[] for _ in pairs]
        weights = self.network.attention(batch, self.network.surface(batch)).cpu().numpy()
        cuts = batch.bounds[1:-1].tolist()
        by_pair = zip(
            np.split(batch.cells.cpu().numpy(), cuts), np.split(weights, cuts), strict=True
        )
        top_words = []
        for cells, alpha in by_pair:
            most_attended = cells[np.argsort(-alpha, kind="stable")[:n_words]]
            top_words.append([batch.memory_words[cell] for cell in most_attended])
        return top_words


@dataclass(frozen=True, eq=False)
class SavedClassifier:
    classifier: Classifier
    sense: str
    memory_source: str  # a path or a name; "" if the memory was trained

    def save(self, path: Path) -> None:
        memory = self.classifier.memory
        tensors = {
            name: value.cpu() for name, value in self.classifier.network.state_dict().items()
        }
        tensors["memory"] = torch.tensor(np.array(list(memory.values())))
        metadata = {
            "format": FORMAT,
            "version": str(VERSION),
            "sense": self.sense,
            "memory_source": self.memory_source,
            "vocabulary": json.dumps(list(self.classifier.vocabulary)),
            "memory_words": json.dumps(list(memory)),
        }
        write_bytes(path, safetensors.torch.save(tensors, metadata))

    @classmethod
    def load(cls, path: Path) -> SavedClassifier:
        tensors, metadata = read_tensors(path)
        remedy = "Name a file that `probe semder` wrote."
        check_version(path, metadata.get("version"), VERSION)
        try:
            words = json.loads(metadata["memory_words"])
            rows = tensors.pop("memory").numpy()
            d_a, d2 = tensors["W_m"].shape
            network = Network(tensors["L"], d2, d_a, torch.Generator())
            network.load_state_dict(tensors)
            vocabulary = {word: row for row, word in enumerate(json.loads(metadata["vocabulary"]))}
            classifier = Classifier(network, vocabulary, dict(zip(words, rows, strict=True)))
            return cls(classifier, metadata["sense"], metadata["memory_source"])
        except (KeyError, ValueError, RuntimeError) as error:
            raise error_at(path, None, f"the model is damaged ({error}). {remedy}") from None

    def label(self, texts: Sequence[tuple[str, str]], source: str | None) -> list[LabelledPair]:
        """Label pairs of arguments. The probabilities assume the classes of training."""
        pairs = [(tokenise(arg1), tokenise(arg2)) for arg1, arg2 in texts]
        classifier = self.recall(pairs, source)
        rows = zip(
            texts,
            expit(classifier.scores(pairs)).tolist(),
            classifier.top_words(pairs),
            strict=True,
        )
        return [LabelledPair(arg1, arg2, p > 0.5, p, words) for (arg1, arg2), p, words in rows]

    def recall(self, pairs: Sequence[Pair], source: str | None = None) -> Classifier:
        """Return the classifier, with the memory read again for words that it has not met."""
        known = self.classifier
        unmet = {word for first, second in pairs for word in first + second} - known.memory.keys()
        source = source or self.memory_source
        if not unmet or not source:
            return known
        path = locate(source)
        if not path.is_file():
            raise error_at(path, None, "the model's memory is not here. Name it with --memory.")
        sample = list(known.memory)[:20]  # These show whether the file is still the same.
        vectors = read_vectors(path, unmet.union(sample))
        if not all(np.array_equal(vectors.get(word, ()), known.memory[word]) for word in sample):
            raise error_at(
                path, None, "not the memory that the model was trained with. Name that one."
            )
        return Classifier(known.network, known.vocabulary, vectors | known.memory)


# Training SeMDER or SCNN by full-batch L-BFGS, keeping the iterate that is best on validation.


def objective(
    network: Network, batch: Batch, y: Tensor, class_weights: Tensor | None = None
) -> Tensor:
    """Equations 14 and 15."""
    return cross_entropy(network(batch), y, class_weights) + network.regulariser()


def untrained(
    pairs: Sequence[Pair],
    embeddings: Vectors,
    memory: Vectors,
    d_a: int,
    seed: int,
    n_classes: int = 2,
) -> Classifier:
    """Give each training word its pretrained embedding, or a random one if it has none."""
    words = Counter(word for first, second in pairs for word in first + second)
    generator = torch.Generator().manual_seed(seed)
    L = SIGMA * torch.randn(len(words), _width(embeddings), generator=generator)
    for row, word in enumerate(words):
        if word in embeddings:
            L[row] = torch.tensor(embeddings[word])
    vocabulary = {word: row for row, word in enumerate(words)}
    return Classifier(Network(L, _width(memory), d_a, generator, n_classes), vocabulary, memory)


@full_float32()
def fit(
    classifier: Classifier,
    train: Labelled,
    validation: Labelled,
    metric: Callable[[np.ndarray, np.ndarray], float],
    equal_classes: bool = False,
    n_iterations: int | None = None,
) -> int:
    """Train in place, and return the number of the iteration that was kept."""
    network = classifier.network
    batch, held_out = classifier.batch(train.pairs), classifier.batch(validation.pairs)
    y = torch.tensor(train.y, dtype=torch.long, device=network.L.device)
    is_weighted = equal_classes and np.ptp(np.bincount(train.y)) > 0
    class_weights = 1 / torch.bincount(y).to(network.L.dtype) if is_weighted else None
    parameters = [parameter for parameter in network.parameters() if parameter.numel()]
    optimiser = torch.optim.LBFGS(
        parameters, max_iter=1, max_eval=20, history_size=_HISTORY, line_search_fn="strong_wolfe"
    )
    last: tuple[Tensor, Tensor] | None = None

    def evaluate() -> Tensor:
        nonlocal last
        point = torch.nn.utils.parameters_to_vector(parameters).detach()
        # Each call of `step` first asks for the point where the last one ended.
        if last is None or not torch.equal(point, last[0]):
            optimiser.zero_grad()
            loss = objective(network, batch, y, class_weights)
            loss.backward()
            last = point, loss.detach()
        return last[1]

    @torch.no_grad()
    def validate() -> float:
        return metric(from_logits(network(held_out).cpu().numpy()), validation.y)

    step = partial(optimiser.step, evaluate)
    return keep_best(network, step, validate, MAX_ITERATIONS, _PATIENCE, n_iterations)


def _width(vectors: Vectors) -> int:
    return len(next(iter(vectors.values()), ()))


# The heads.


class SeMDER(NetworkHead):
    name = "SeMDER"
    options: ClassVar[tuple[str, ...]] = ("memory", "embeddings", "attention_size")

    def memory(self, fold: Fold) -> Vectors:
        return self.materials.memory(fold)

    def fit(self, fold: Fold, n_steps: int | None = None) -> Fitted:
        materials = self.materials
        protocol = materials.protocol
        train, validation = materials.train_and_validation(fold)
        classifier = untrained(
            train.pairs,
            materials.embeddings(fold),
            self.memory(fold),
            d_a=materials.resources.attention_size,
            seed=materials.seed,
            n_classes=int(train.y.max()) + 1,
        )
        classifier.network.to(materials.device)
        iteration = fit(
            classifier, train, validation, protocol.metric.compute, protocol.equal_classes, n_steps
        )
        return _Trained(self.name, materials, classifier, iteration)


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
        memory = self.classifier.memory
        if not memory:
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
