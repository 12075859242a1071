"""A trained CNN or seq2seq: its scores, its attention, and its file format.

The file has the parameters by torch's names. Its metadata are `format`, `version`, `network`,
`vocabulary`, `labels`, and the `offsets` that are added to the logits.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from scipy.special import softmax

from probe.errors import error_at
from probe.files import check_version, write_bytes
from probe.float32 import full_float32
from probe.heads.head import ClassifiedPair, LabelledPair, from_logits
from probe.heads.neural import cnn, seq2seq
from probe.heads.neural.network import Network
from probe.heads.neural.tokens import Batch, Vocabulary
from probe.heads.words import Pair, tokenise
from probe.models.formats.native import read_tensors

FORMAT = "probe-pair-classifier"
VERSION = 1
NETWORKS: dict[str, type[Network]] = {
    "CNN": cnn.Apart,
    "CNN-joined": cnn.Joined,
    "seq2seq": seq2seq.LastState,
    "seq2seq-sequence": seq2seq.WholeSequence,
}
_BATCH_SIZE = 128
_N_TOP_WORDS = 5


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
        for start in range(0, len(order), _BATCH_SIZE):
            rows = order[start : start + _BATCH_SIZE]
            batch = Batch.of([encoded[row] for row in rows], self.device)
            logits[rows] = self.network(batch).cpu().numpy()
        return logits

    def scores(self, pairs: Sequence[Pair]) -> np.ndarray:
        return from_logits(self.logits(pairs))

    @torch.no_grad()
    @full_float32()
    def attention(self, pair: Pair) -> np.ndarray | None:
        """Give (n_arg2, n_arg1), the start symbol first; or None if it has no attention."""
        if not isinstance(self.network, seq2seq.EncoderDecoder):
            return None
        batch = Batch.of([self.vocabulary.encode(pair)], self.device)
        return self.network.eval().decode(batch).weights[0].cpu().numpy()

    def top_words(self, pair: Pair) -> list[str]:
        """List the words of Arg1 that get the most attention over all of Arg2."""
        if (weights := self.attention(pair)) is None or not pair[0]:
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
            name, embeddings = metadata["network"], tensors["embedding.weight"]
            network = NETWORKS[name](embeddings, max(len(labels), 2))
            network.load_state_dict(tensors)
            vocabulary, offsets = Vocabulary(words), list(map(float, offsets))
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
