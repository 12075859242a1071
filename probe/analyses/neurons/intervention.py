"""The causal check: does pushing the state along a probe make its sense's connectives likelier?

A context is the last 200 characters of a test relation's Arg1; half of them have the sense. The
connectives are the eight commonest that have the sense in 70% of their uses, and three times. The
probability is exact: that one of them comes next, followed by a space or a comma. Where Arg1 lacks
closing punctuation, as in the PDTB, a comma or a full stop may come first. A random direction has
the probe's weights on other neurons and with random signs, so the same length and sparsity.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from probe.float32 import full_float32
from probe.models.reading import UNSTEERED, Steering, score, score_openings
from probe.models.recurrent import Recurrent
from probe.stats.intervals import DocumentBootstrap, Estimate
from probe.stats.testing import ALPHA

_CONTEXT_LENGTH = 200  # characters, from the end of Arg1


@dataclass(frozen=True)
class Effect:
    """A ratio is the geometric mean, over contexts, of the steered probability over the plain."""

    connectives: list[str]
    n_contexts: int
    probability: float  # the mean, without steering
    steered_probability: float
    ratio: Estimate  # with its interval over documents
    random_ratios: list[float]  # one for each random direction
    p: float  # the probe's rank among them, one-sided
    others_ratio: float | None  # for the connectives of the other senses
    bits_per_byte: float  # on the contexts, without steering
    cost: float  # in bits per byte
    random_cost: float
    has_effect: bool  # The probability moves as pushed, further than random directions explain.


def measure_effect(
    network: Recurrent,
    steering: Steering,
    contexts: Sequence[str],
    connectives: Sequence[str],
    others: Sequence[str],
    bootstrap: DocumentBootstrap,
    n_directions: int,
    rng: np.random.Generator,
    *,
    toward: bool = True,
) -> Effect:
    """Compare a push with none, and with pushes of the same weights on other neurons.

    A push that is not `toward` the sense is expected to lower the probability.
    """
    assert steering.push is not None
    texts = [network.alphabet.clean(text)[-_CONTEXT_LENGTH:] for text in contexts]
    distinct = _without_extensions(connectives)
    random = [Steering(steering.state, _scattered(steering.push, rng)) for _ in range(n_directions)]
    outcomes = [
        score_connectives(network, texts, distinct, each)
        for each in tqdm([UNSTEERED, steering, *random], "Steering", delay=2, leave=False)
    ]
    logs, bits = (np.array(column) for column in zip(*outcomes, strict=True))
    changes, costs = logs[1:] - logs[0], bits[1:] - bits[0]
    means = bootstrap.total(changes[0]) / bootstrap.total(np.ones(len(texts)))
    change = bootstrap.difference(means, np.zeros_like(means))
    by_chance = changes[1:].mean(axis=1)
    as_far = by_chance >= change.value if toward else by_chance <= change.value
    p = (1 + int(as_far.sum())) / (1 + n_directions)
    others_ratio = None
    if rest := _without_extensions([c for c in others if c not in connectives]):
        plain, steered = (
            score_connectives(network, texts, rest, s)[0] for s in (UNSTEERED, steering)
        )
        others_ratio = float(np.exp((steered - plain).mean()))
    return Effect(
        connectives=distinct,
        n_contexts=len(texts),
        probability=float(np.exp(logs[0]).mean()),
        steered_probability=float(np.exp(logs[1]).mean()),
        ratio=Estimate(*np.exp([change.value, change.low, change.high]).tolist()),
        random_ratios=np.exp(by_chance).tolist(),
        p=p,
        others_ratio=others_ratio,
        bits_per_byte=float(bits[0]),
        cost=float(costs[0]),
        random_cost=float(costs[1:].mean()),
        has_effect=(change.low > 0 if toward else change.high < 0) and p <= ALPHA,
    )


@full_float32()
def score_connectives(
    network: Recurrent, contexts: Sequence[str], connectives: Sequence[str], steering: Steering
) -> tuple[np.ndarray, float]:
    """Give the log-probability of any connective after each context, and their bits per byte.

    A connective is followed by a space or a comma.
    """
    encode = network.alphabet.encode
    bits, states = score_openings(network, contexts, steering)
    sequels = [[encode(s) for c in connectives for s in _sequels(text, c)] for text in contexts]
    sizes = torch.tensor(list(map(len, sequels)), device=states.device)
    starts = states.repeat_interleave(sizes, dim=1)
    logs, states = score(network, [s for group in sequels for s in group], steering, starts)
    boundaries = network.alphabet.unpack(encode(" ,")).tolist()
    logs += network.logits(states[0]).log_softmax(-1)[:, boundaries].logsumexp(-1)
    return np.array([float(group.logsumexp(0)) for group in logs.cpu().split(sizes.tolist())]), bits


def _without_extensions(connectives: Sequence[str]) -> list[str]:
    """Drop "so that" beside "so", whose probability includes it."""
    distinct = dict.fromkeys(connectives)
    return [c for c in distinct if not any(c.startswith(f"{other} ") for other in distinct)]


def _sequels(context: str, connective: str) -> list[str]:
    """Spell the ways to go on with a connective. The PDTB's Arg1 lacks its closing punctuation."""
    ending, opening = context.rstrip("\"'”’)")[-1:], connective[0].upper() + connective[1:]
    if ending in (".", "?", "!"):
        return [f" {opening}"]
    if ending in (",", ";", ":"):
        return [f" {connective}"]
    return [f" {connective}", f", {connective}", f". {opening}"]


def _scattered(push: Tensor, rng: np.random.Generator) -> Tensor:
    """Keep the length and the sparsity, and draw the neurons and the signs."""
    values = rng.permutation(push.cpu().numpy()) * rng.choice([-1, 1], len(push))
    return torch.from_numpy(values).to(push)
