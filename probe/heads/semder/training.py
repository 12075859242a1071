"""Training SeMDER or SCNN by full-batch L-BFGS, keeping the iterate that is best on validation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from probe.float32 import full_float32
from probe.heads.head import from_logits
from probe.heads.networks import keep_best
from probe.heads.semder.classifier import Classifier
from probe.heads.semder.network import SIGMA, Batch, Network
from probe.heads.vectors import Vectors
from probe.heads.words import Labelled, Pair

MAX_ITERATIONS = 100
_PATIENCE = 30  # iterations without a better validation figure
_HISTORY = 6  # libLBFGS's default, which the paper used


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
