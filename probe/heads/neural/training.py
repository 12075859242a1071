"""Training by Adam, keeping the epoch that is best on validation."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from probe.float32 import full_float32
from probe.heads.networks import keep_best
from probe.heads.neural.classifier import NETWORKS, Classifier
from probe.heads.neural.tokens import N_SYMBOLS, PAD, Batch, Encoded, Vocabulary
from probe.heads.vectors import Vectors
from probe.heads.words import Pair

MAX_EPOCHS, PATIENCE = 20, 6
_WIDTH = 64  # of embeddings that are learned with the network
_BATCH_SIZE, _LEARNING_RATE = 64, 3e-3
_LEAST_STEPS = 50  # in an epoch. A small train part is gone through several times.
_N_BY_ARG1, _N_BY_ARG2 = 4, 8  # ranges of length that batches are drawn from


def untrained(name: str, pairs: Sequence[Pair], given: Vectors, n_classes: int) -> Classifier:
    """Embeddings that are `given` stay frozen, as in the thesis. Otherwise they are learned."""
    vocabulary = Vocabulary.of(pairs, given or None)
    width = len(next(iter(given.values()))) if given else _WIDTH
    embeddings = 0.1 * torch.randn(len(vocabulary), width)
    embeddings[PAD] = 0
    for row, word in enumerate(vocabulary.words if given else (), N_SYMBOLS):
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
