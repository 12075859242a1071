"""Running a recurrent model one symbol at a time, to watch it, score a text or interfere."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pack_sequence

from probe.devices import full_float32
from probe.models.recurrent import Recurrent


@dataclass(frozen=True, eq=False)
class Intervention:
    """What is done to the neurons at every position. Each tensor is (n_neurons,)."""

    pushes: Mapping[str, Tensor] = field(default_factory=dict)  # by state; they are added
    held: Tensor | None = None  # and then a neuron goes this share of the way
    values: Mapping[str, Tensor] = field(default_factory=dict)  # to these, by state

    @classmethod
    def holding(cls, neurons: Sequence[int], values: Mapping[str, Tensor]) -> Intervention:
        held = torch.zeros_like(next(iter(values.values())))
        held[list(neurons)] = 1
        return cls(held=held, values=values)

    def with_clamps(
        self, network: Recurrent, state: str, clamps: Mapping[int, float]
    ) -> Intervention:
        values = network.by.new_zeros(network.n_neurons)
        values[list(clamps)] = values.new_tensor(list(clamps.values()))
        return replace(self.holding(list(clamps), {state: values}), pushes=self.pushes)

    def apply(self, state: str, neurons: Tensor) -> Tensor:
        if state in self.pushes:
            neurons = neurons + self.pushes[state]
        if self.held is not None and state in self.values:
            neurons = neurons.lerp(self.values[state], self.held)
        return neurons

    def step(self, network: Recurrent, symbol: Tensor, states: Tensor) -> Tensor:
        """Advance `states` (2, n_rows, width), hidden before cell."""

        def changed(state: str, layers: Tensor) -> Tensor:
            top = self.apply(state, network.neurons(layers))
            below = layers[..., : -network.n_neurons]
            return torch.cat([below, top], dim=-1) if below.numel() else top

        output, cell = network.advance(symbol, *states)
        cell = changed("cell", cell)
        return torch.stack([changed("hidden", output * cell.tanh()), cell])


INTACT = Intervention()


class Step(NamedTuple):
    rows: Tensor  # (n,) the texts that have not ended
    symbols: Tensor  # (n,) what each has just read
    before: Tensor  # (2, n, width)
    after: Tensor  # (2, n, width)

    def log_probabilities(self, network: Recurrent) -> Tensor:
        """Give (n,), in nats: how well each symbol was predicted."""
        predicted = network.logits(self.before[0]).log_softmax(-1)
        return predicted.gather(1, self.symbols[:, None])[:, 0]


def walk(
    network: Recurrent,
    texts: Sequence[bytes],
    intervention: Intervention = INTACT,
    start: Tensor | None = None,
) -> Iterator[Step]:
    """Read non-empty texts side by side, from `start` (2, n_texts, width) or from the beginning."""
    rows = [torch.from_numpy(network.alphabet.unpack(text)) for text in texts]
    packed = pack_sequence([row.to(network.by.device) for row in rows], enforce_sorted=False)
    order, done = packed.sorted_indices, 0
    assert order is not None
    states = network.start[:, None].expand(-1, len(texts), -1) if start is None else start[:, order]
    for n in packed.batch_sizes.tolist():
        symbols, before = packed.data[done : done + n], states[:, :n]
        states, done = intervention.step(network, symbols, before), done + n
        yield Step(order[:n], symbols, before, states)


@full_float32()
def score(
    network: Recurrent,
    texts: Sequence[bytes],
    intervention: Intervention = INTACT,
    start: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return each text's log-probability in nats, and the states (2, n_texts, width) after it."""
    total = network.by.new_zeros(len(texts))
    final = network.start[:, None].repeat(1, len(texts), 1)
    for step in walk(network, texts, intervention, start):
        total[step.rows] += step.log_probabilities(network)
        final[:, step.rows] = step.after
    return total, final


def score_openings(
    network: Recurrent, texts: Sequence[str], intervention: Intervention = INTACT
) -> tuple[float, Tensor]:
    """Read non-empty texts after the start marker; return their bits per byte and last states."""
    alphabet = network.alphabet
    start = opened(network, "", intervention).expand(-1, len(texts), -1)
    total, final = score(network, [alphabet.encode(text) for text in texts], intervention, start)
    n_bytes = sum(len(text.encode(errors="replace")) for text in texts)
    return -float(total.sum()) / math.log(2) / n_bytes, final


def opened(network: Recurrent, prompt: str, intervention: Intervention) -> Tensor:
    """Give the states (2, 1, width) after the start marker and a prompt."""
    data = network.alphabet.encode(network.alphabet.start + prompt)
    return score(network, [data], intervention)[1] if data else network.start[:, None]


@full_float32()
def sample(
    network: Recurrent,
    prompt: str,
    intervention: Intervention,
    *,
    n_samples: int,
    length: int,
    temperature: float,
    seed: int,
) -> list[str]:
    """Continue a prompt by `length` symbols. At temperature 0, take the likeliest each time."""
    states = opened(network, prompt, intervention).expand(-1, n_samples, -1)
    # A stream of its own, so that a sample is the same however many are drawn beside it.
    streams = [np.random.default_rng([seed, number]) for number in range(n_samples)]
    drawn = []
    for _ in range(length):
        logits = network.logits(states[0]).double().cpu().numpy()
        logits[:, list(network.alphabet.unwritten)] = -np.inf
        noise = np.array([stream.gumbel(size=logits.shape[1]) for stream in streams])
        drawn.append((logits + temperature * noise).argmax(axis=1))
        states = intervention.step(network, torch.from_numpy(drawn[-1]).to(states.device), states)
    return [network.alphabet.decode(symbols) for symbols in np.transpose(drawn).tolist()]
