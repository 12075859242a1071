"""What happens without a neuron? It is held at its mean while a recurrent model reads."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from probe.devices import full_float32
from probe.extraction.engine import Passage
from probe.lasso.solver import Fit
from probe.models.checkpoint import STATES, ReadOut
from probe.models.reading import Steering, walk
from probe.models.recurrent import Recurrent
from probe.stats.intervals import DocumentBootstrap, Estimate
from probe.tasks.parts import TEST
from probe.tasks.task import Task

_READ_TOGETHER = 256


@dataclass(frozen=True)
class Damage:
    """What holding one neuron does to one measure."""

    intact: float
    change: Estimate  # paired, with its interval over documents
    random: list[float]  # the change for each random neuron
    p: float  # the neuron's rank among them, one-sided


@dataclass(frozen=True)
class Ablation:
    n_relations: int
    held_at: float
    bits_per_byte: Damage | None  # None if the model has no output layer
    aucs: dict[str, Damage]  # by sense


class Reading(NamedTuple):
    features: np.ndarray  # (n_texts, n_neurons) as the probes get them
    bits: np.ndarray  # (n_texts,) that the texts cost, without the markers at their ends
    means: np.ndarray  # (n_neurons,) of the state, over all symbols


def ablate(
    network: Recurrent,
    passages: Mapping[int, Passage],
    n_bytes: np.ndarray,
    probes: Mapping[str, tuple[Task, Sequence[Fit]]],
    read_out: ReadOut,
    neurons: Sequence[int],
    n_random: int,
    seed: int,
) -> list[Ablation]:
    """Hold each of the `neurons` in turn, and then random ones. No probe is fitted again.

    `passages` are test rows of the tasks, by row, and `n_bytes` has the size of each.
    """
    rng, texts = np.random.default_rng(seed), list(passages.values())
    order = rng.permutation(network.n_neurons).tolist()
    rivals = {neuron: [n for n in order if n != neuron][:n_random] for neuron in neurons}
    intact = read(network, texts, read_out, {})
    wanted = dict.fromkeys([*neurons, *(n for others in rivals.values() for n in others)])
    held = {
        n: read(network, texts, read_out, {n: float(intact.means[n])})
        for n in tqdm(wanted, "Holding neurons", delay=2, leave=False)
    }

    # Each measure, resampled: when intact, and with each neuron held.
    any_task, _ = next(iter(probes.values()))
    bootstrap = DocumentBootstrap.unlabelled(any_task.grouping.clusters[list(passages)], seed)
    size = bootstrap.total(n_bytes)
    bits = {
        n: bootstrap.total(reading.bits) / size for n, reading in [(None, intact), *held.items()]
    }
    aucs = {}
    for sense, (task, fitted) in probes.items():
        is_read = np.isin(task.test[0], list(passages))
        if len(set(task.test[1][is_read])) == 2:
            task_bootstrap = DocumentBootstrap.of(task, seed, is_read)
            by_neuron = {
                n: task_bootstrap.aucs(_scores(reading.features, list(passages), task, fitted))
                for n, reading in [(None, intact), *held.items()]
            }
            aucs[sense] = task_bootstrap, by_neuron
    return [
        Ablation(
            n_relations=len(passages),
            held_at=float(intact.means[n]),
            bits_per_byte=_damage(bootstrap, bits, n, rivals[n], +1) if network.predicts else None,
            aucs={sense: _damage(*measure, n, rivals[n], -1) for sense, measure in aucs.items()},
        )
        for n in neurons
    ]


@full_float32()
def read(
    network: Recurrent, passages: Sequence[Passage], read_out: ReadOut, held: Mapping[int, float]
) -> Reading:
    steering = Steering(read_out.state, clamps=held)
    order = np.argsort([len(passage.data) for passage in passages], kind="stable")
    batches = np.array_split(order, math.ceil(len(order) / _READ_TOGETHER))
    parts = [
        _read_batch(network, [passages[n] for n in batch], read_out, steering) for batch in batches
    ]
    features, nats, sums = (torch.cat(pieces).cpu().numpy() for pieces in zip(*parts, strict=True))
    n_symbols = sum(len(passage.data) for passage in passages) / network.alphabet.dtype.itemsize
    back = np.argsort(order)
    return Reading(features[back], nats[back] / math.log(2), sums.sum(axis=0) / n_symbols)


def _read_batch(
    network: Recurrent, passages: Sequence[Passage], read_out: ReadOut, steering: Steering
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Give each text's features, its cost in nats, and the sum of its states."""
    alphabet, device = network.alphabet, network.by.device
    lengths = [len(passage.data) // alphabet.dtype.itemsize for passage in passages]
    masks = torch.zeros(2, max(lengths), len(passages), dtype=torch.bool)
    for row, (passage, length) in enumerate(zip(passages, lengths, strict=True)):
        masks[0, len(alphabet.start) : length - 1, row] = True
        for start, end in passage.ranges or [(0, length)]:
            masks[1, start:end, row] = True
    is_scored, is_pooled = masks.to(device)
    sums, features = network.by.new_zeros(2, len(passages), network.n_neurons)
    nats = network.by.new_zeros(len(passages))
    if read_out.pool == "max":
        features.fill_(-torch.inf)
    for t, step in enumerate(walk(network, [passage.data for passage in passages], steering)):
        rows, states = step.rows, network.neurons(step.after[STATES.index(read_out.state)])
        predicted = network.logits(step.before[0]).log_softmax(-1)
        nats[rows] -= predicted.gather(1, step.symbols[:, None])[:, 0] * is_scored[t, rows]
        sums[rows] += states
        before = features[rows]
        if read_out.pool != "final":
            states = before + states if read_out.pool == "mean" else before.maximum(states)
        features[rows] = torch.where(is_pooled[t, rows, None], states, before)
    if read_out.pool == "mean":
        features /= is_pooled.sum(0)[:, None]
    return features, nats, sums


def _scores(
    features: np.ndarray, rows: Sequence[int], task: Task, probes: Sequence[Fit]
) -> np.ndarray:
    """Score the rows that were read, each by its own fold's probe, in the order of `task.test`."""
    place = {row: n for n, row in enumerate(rows)}
    by_fold = ([place[row] for row in fold.take(TEST)[0] if row in place] for fold in task.folds)
    pairs = zip(probes, by_fold, strict=True)
    return np.concatenate([probe.scores(features[places]) for probe, places in pairs])


def _damage(
    bootstrap: DocumentBootstrap,
    resampled: Mapping[int | None, np.ndarray],
    neuron: int,
    rivals: Sequence[int],
    worse: int,
) -> Damage:
    """`worse` is the sign of a change that does harm."""
    intact = resampled[None]
    change = bootstrap.difference(resampled[neuron], intact)
    random = [float(resampled[rival][0] - intact[0]) for rival in rivals]
    n_as_bad = sum(worse * by_rival >= worse * change.value for by_rival in random)
    return Damage(float(intact[0]), change, random, (1 + n_as_bad) / (1 + len(random)))
