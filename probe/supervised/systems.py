"""SeMDER, SCNN and the SVM, trained on one task after another."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from probe.corpora.parts import TEST, TRAIN, VALIDATION
from probe.corpora.relation import Corpus
from probe.corpora.tasks import Task
from probe.errors import ProbeError
from probe.lasso.selection import Metric
from probe.supervised import svm, training, vectors
from probe.supervised.classifier import Classifier
from probe.supervised.resources import Resources, given_vectors
from probe.supervised.words import word_pair

log = logging.getLogger(__name__)

D1, D2 = 128, 300  # the widths of trained embeddings and of a trained memory
_N_ATTENTION_EXAMPLES = 3

Scores = tuple[np.ndarray, np.ndarray]  # of validation and of test


@dataclass(frozen=True, eq=False)
class Trained:
    semder: Classifier
    scores: dict[str, Scores]  # by system
    details: dict[str, Any]  # iterations, coverage, features and attention, for the record


class Systems:
    """Reads once the files that all tasks share. `rows` are the relations that they will use."""

    def __init__(
        self, corpus: Corpus, rows: Sequence[int], resources: Resources, device: torch.device
    ) -> None:
        relations = [corpus[row] for row in rows]
        if not all(relation.arg1 and relation.arg2 for relation in relations):
            raise ProbeError(
                f"SeMDER reads two arguments, and {corpus.name} lacks them. Add arg1, arg2."
            )
        self._corpus, self._device, self._d_a = corpus, device, resources.attention_size
        self._pairs = [word_pair(relation) for relation in corpus]
        words = set(self._words(range(len(corpus))))
        self._memory = given_vectors(resources.memory, words)
        self._embeddings = given_vectors(resources.embeddings, words)
        self._families = resources.svm_families(relations)
        if not self._memory:
            log.info("No --memory: training one on the train part. The paper's is like word2vec.")

    def train(self, task: Task, metric: Metric, seed: int) -> Trained:
        train, validation, test = (
            training.Labelled([self._pairs[row] for row in rows], y)
            for rows, y in map(task.take, (TRAIN, VALIDATION, TEST))
        )
        text = [self._words([row]) for row in np.unique(task.take(TRAIN)[0])]
        embeddings = self._embeddings or vectors.train_vectors(text, D1, seed)
        memory = self._memory or vectors.train_vectors(text, D2, seed ^ 1)
        networks = {
            "SeMDER": training.untrained(train.pairs, embeddings, memory, self._d_a, seed),
            "SCNN": training.untrained(train.pairs, embeddings, {}, self._d_a, seed),
        }
        scores, iterations = {}, {}
        for name, classifier in networks.items():
            classifier.network.to(self._device)
            iterations[name] = training.fit(classifier, train, validation, metric)
            scores[name] = classifier.scores(validation.pairs), classifier.scores(test.pairs)
        scores["SVM"] = svm.svm_scores(self._corpus.relations, task, self._families, metric)

        surest = np.argsort(-np.where(test.y, scores["SeMDER"][1], -np.inf))[:_N_ATTENTION_EXAMPLES]
        details = {
            "iterations": iterations,
            "coverage": _coverage(self._words(task.rows), memory),
            "svm_features": list(self._families),
            "attention": self._attention(networks["SeMDER"], task.take(TEST)[0][surest]),
        }
        return Trained(networks["SeMDER"], scores, details)

    def _words(self, rows: Iterable[int]) -> list[str]:
        return [word for row in rows for argument in self._pairs[row] for word in argument]

    def _attention(self, semder: Classifier, rows: np.ndarray) -> list[dict[str, Any]]:
        top_words = semder.top_words([self._pairs[row] for row in rows])
        return [
            {"arg1": self._corpus[row].arg1, "arg2": self._corpus[row].arg2, "top_words": words}
            for row, words in zip(rows, top_words, strict=True)
        ]


def _coverage(tokens: Sequence[str], memory: vectors.Vectors) -> dict[str, float]:
    distinct = set(tokens)
    return {
        "tokens": sum(word in memory for word in tokens) / len(tokens),
        "words": len(distinct & memory.keys()) / len(distinct),
    }
