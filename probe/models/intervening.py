"""Reading texts under an `Intervention`, and setting that against random ones like it.

This serves `ablate`, the ablation of `explain` and the steering of `generate`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from probe.devices import full_float32
from probe.models.checkpoint import STATES
from probe.models.reading import INTACT, Intervention, walk
from probe.models.recurrent import Recurrent
from probe.models.transformer import HuggingFace

LanguageModel = Recurrent | HuggingFace
Measured = TypeVar("Measured")

_VALUES_PER_BATCH = 1 << 24  # of one state, over all positions
_TOKENS_PER_BATCH = 512  # Each has a score for every entry of the vocabulary.
_GRADIENT_COST = 4  # A batch is so many times smaller if all its steps have to be remembered.


class Reading(NamedTuple):
    """One text."""

    log_probability: Tensor  # in nats, without the markers at its ends
    of_ending: Tensor  # that of the space which a recurrent model reads after it, or else zero
    states: Mapping[str, Tensor]  # (n_positions, n_neurons) by state, with the markers


class Trial(NamedTuple):
    intervention: Intervention
    random: Sequence[Intervention]  # of the same size


class Outcome(NamedTuple, Generic[Measured]):
    intact: Measured
    changed: Measured
    random: list[Measured]


def compare(
    measure: Callable[[Intervention], Measured], trials: Sequence[Trial], description: str
) -> list[Outcome[Measured]]:
    """Measure the intact model, and under each intervention. One that trials share runs once."""
    every = [each for trial in trials for each in (trial.intervention, *trial.random)]
    distinct = tqdm(dict.fromkeys([INTACT, *every]), description, delay=2, leave=False)
    measured = {each: measure(each) for each in distinct}
    return [
        Outcome(measured[INTACT], measured[intervention], [measured[each] for each in random])
        for intervention, random in trials
    ]


def rank(effect: float, by_chance: Sequence[float] | np.ndarray) -> tuple[int, float]:
    """Give an effect's place among random ones, from the largest, and that as a one-sided p."""
    place = 1 + int(np.sum(np.asarray(by_chance) >= effect))
    return place, place / (1 + len(by_chance))


def ablations(
    means: Mapping[str, Tensor], sets: Sequence[Sequence[int]], n_random: int, seed: int
) -> list[Trial]:
    """Hold each set of neurons at its means, and `n_random` times as many of the others.

    A narrow model gives fewer, since a random set that was drawn twice would count twice.
    """
    rng, n_neurons = np.random.default_rng(seed), len(means["hidden"])
    orders = [rng.permutation(n_neurons) for _ in range(n_random)]
    by_set: dict[frozenset[int], Intervention] = {}

    def holding(neurons: frozenset[int]) -> Intervention:
        return by_set.setdefault(neurons, Intervention.holding(sorted(neurons), means))

    trials = []
    for neurons in sets:
        size = len(neurons)
        drawn = (
            frozenset(others[start : start + size].tolist())
            for others in (order[~np.isin(order, neurons)] for order in orders)
            for start in range(0, len(others) - size + 1, size)
        )
        random = list(dict.fromkeys(drawn))[:n_random]
        trials.append(Trial(holding(frozenset(neurons)), list(map(holding, random))))
    return trials


def mean_states(network: LanguageModel, texts: Sequence[str]) -> dict[str, Tensor]:
    """Average each state over every position of the texts."""
    sums: dict[str, Tensor] = {}
    n_positions = 0
    for _, reading in read(network, texts):
        for state, values in reading.states.items():
            sums[state] = values.sum(0, dtype=torch.float64) + sums.get(state, 0)
        n_positions += len(reading.states["hidden"])
    return {state: (total / n_positions).float() for state, total in sums.items()}


def log_probabilities(
    network: LanguageModel, texts: Sequence[str], intervention: Intervention
) -> np.ndarray:
    """Score each text with its ending, without which a text would beat all that continue it."""
    scores = np.zeros(len(texts))
    for number, reading in read(network, texts, intervention):
        scores[number] = float(reading.log_probability + reading.of_ending)
    return scores


@torch.enable_grad()
def screen(
    network: LanguageModel, texts: Sequence[str], weights: Sequence[float], means: Tensor
) -> np.ndarray:
    """Estimate how holding each neuron would change a weighted sum of `log_probabilities`.

    The derivative by how far a neuron is held is the gradient times the change, over all positions.
    A cell reaches the other neurons only through its hidden state, so `means` are of that alone.
    """
    held = torch.zeros_like(means, requires_grad=True)
    intervention, change = (
        Intervention(held=held, values={"hidden": means}),
        torch.zeros_like(means),
    )
    for numbers in _batches(network, texts, _GRADIENT_COST):
        readings = _read_together(network, [texts[number] for number in numbers], intervention)
        scores = torch.stack([each.log_probability + each.of_ending for each in readings])
        total = scores @ scores.new_tensor([weights[number] for number in numbers])
        with full_float32():
            change += torch.autograd.grad(total, held)[0]
    return change.cpu().numpy()


def read(
    network: LanguageModel, texts: Sequence[str], intervention: Intervention = INTACT
) -> Iterator[tuple[int, Reading]]:
    """Yield the readings in any order, each with the number of its text."""
    for numbers in _batches(network, texts):
        with torch.no_grad():
            readings = _read_together(network, [texts[number] for number in numbers], intervention)
        yield from zip(numbers, readings, strict=True)


def _batches(network: LanguageModel, texts: Sequence[str], cost: int = 1) -> Iterator[list[int]]:
    """Group texts of like length. The longest go first, so that a lack of memory shows early."""
    if isinstance(network, Recurrent):
        lengths = [len(network.alphabet.frame(text)) for text in texts]
        room = _VALUES_PER_BATCH // (cost * network.start.shape[-1])
    else:
        lengths, room = [len(network.opened(text)) for text in texts], _TOKENS_PER_BATCH // cost
    waiting = sorted(range(len(texts)), key=lambda number: -lengths[number])
    with tqdm(desc="Reading", total=len(texts), delay=2, leave=False) as bar:
        while waiting:
            size = max(1, room // lengths[waiting[0]])
            batch, waiting = waiting[:size], waiting[size:]
            yield batch
            bar.update(len(batch))


@full_float32()
def _read_together(
    network: LanguageModel, texts: Sequence[str], intervention: Intervention
) -> list[Reading]:
    if isinstance(network, HuggingFace):
        predicted = network.predict(texts, lambda neurons: intervention.apply("hidden", neurons))
        return [Reading(logs.sum(), logs.new_zeros(()), {"hidden": x}) for logs, x in predicted]
    alphabet = network.alphabet
    steps = list(walk(network, list(map(alphabet.pack, texts)), intervention))
    rows = torch.cat([step.rows for step in steps])
    by_text, lengths = rows.argsort(stable=True), rows.bincount().tolist()
    logs = torch.cat([step.log_probabilities(network) for step in steps])
    states = torch.cat([network.neurons(step.after) for step in steps], dim=1)
    pieces = logs[by_text].split(lengths), states[:, by_text].split(lengths, dim=1)
    return [
        Reading(each[len(alphabet.start) : -1].sum(), each[-1], dict(zip(STATES, x, strict=True)))
        for each, x in zip(*pieces, strict=True)
    ]
