"""A trained SeMDER: labelling pairs, showing its attention, and its file format.

The file has the paper's parameters, and the `memory` rows of the corpus's words. Its metadata are
`format`, `version`, `sense`, `vocabulary`, `memory_words` and `memory_source`.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from scipy.special import expit

from probe.errors import error_at
from probe.files import check_version, write_bytes
from probe.float32 import full_float32
from probe.heads.head import LabelledPair, from_logits
from probe.heads.semder.network import Batch, Network
from probe.heads.vectors import Vectors, locate, read_vectors
from probe.heads.words import Pair, tokenise
from probe.models.formats.native import read_tensors

FORMAT = "probe-semder"
VERSION = 1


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
        return [
            [
                batch.memory_words[cell]
                for cell in cells[np.argsort(-alpha, kind="stable")[:n_words]]
            ]
            for cells, alpha in by_pair
        ]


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
            words, rows = json.loads(metadata["memory_words"]), tensors.pop("memory").numpy()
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
        if not (path := locate(source)).is_file():
            raise error_at(path, None, "the model's memory is not here. Name it with --memory.")
        witnesses = list(known.memory)[:20]  # These show whether the file is still the same.
        vectors = read_vectors(path, unmet.union(witnesses))
        if not all(np.array_equal(vectors.get(word, ()), known.memory[word]) for word in witnesses):
            raise error_at(
                path, None, "not the memory that the model was trained with. Name that one."
            )
        return Classifier(known.network, known.vocabulary, vectors | known.memory)
