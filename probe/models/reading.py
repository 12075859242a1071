"""Running a recurrent model one symbol at a time, to watch it, score a text or interfere."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pack_sequence

from probe.devices import full_float32
from probe.models.recurrent import Recurrent


@dataclass(frozen=True, eq=False)
class Steering:
    """What is done to one of the two states after every symbol."""

    state: str = "hidden"
    push: Tensor | None = None  # (n_neurons,) is added
    clamps: Mapping[int, float] = field(default_factory=dict)  # and then these neurons are set

    def step(self, network: Recurrent, symbol: Tensor, states: Tensor) -> Tensor:
        """Advance `states` (2, n_rows, width), hidden before cell."""
        output, cell = network.advance(symbol, *states)
        if self.state == "cell":
            self._change(network.neurons(cell))
        hidden = output * cell.tanh()
        if self.state == "hidden":
            self._change(network.neurons(hidden))
        return torch.stack([hidden, cell])

    def _change(self, neurons: Tensor) -> None:
        if self.push is not None:
            neurons += self.push
        for neuron, value in self.clamps.items():
            neurons[..., neuron] = value


UNSTEERED = Steering()


class Step(NamedTuple):
    rows: Tensor  # (n,) the texts that have not ended
    symbols: Tensor  # (n,) what each has just read
    before: Tensor  # (2, n, width)
    after: Tensor  # (2, n, width)


def walk(
    network: Recurrent,
    texts: Sequence[bytes],
    steering: Steering = UNSTEERED,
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
        states, done = steering.step(network, symbols, before), done + n
        yield Step(order[:n], symbols, before, states)


@full_float32()
def score(
    network: Recurrent,
    texts: Sequence[bytes],
    steering: Steering = UNSTEERED,
    start: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return each text's log-probability in nats, and the states (2, n_texts, width) after it."""
    total = network.by.new_zeros(len(texts))
    final = network.start[:, None].repeat(1, len(texts), 1)
    for step in walk(network, texts, steering, start):
        predicted = network.logits(step.before[0]).log_softmax(-1)
        total[step.rows] += predicted.gather(1, step.symbols[:, None])[:, 0]
        final[:, step.rows] = step.after
    return total, final


def score_openings(
    network: Recurrent, texts: Sequence[str], steering: Steering = UNSTEERED
) -> tuple[float, Tensor]:
    """Read non-empty texts after the start marker; return their bits per byte and last states."""
    alphabet = network.alphabet
    start = opened(network, "", steering).expand(-1, len(texts), -1)
    total, final = score(network, [alphabet.encode(text) for text in texts], steering, start)
    n_bytes = sum(len(text.encode(errors="replace")) for text in texts)
    return -float(total.sum()) / math.log(2) / n_bytes, final


def opened(network: Recurrent, prompt: str, steering: Steering) -> Tensor:
    """Give the states (2, 1, width) after the start marker and a prompt."""
    data = network.alphabet.encode(network.alphabet.start + prompt)
    return score(network, [data], steering)[1] if data else network.start[:, None]


@full_float32()
def sample(
    network: Recurrent,
    prompt: str,
    steering: Steering,
    *,
    n_samples: int,
    length: int,
    temperature: float,
    seed: int,
) -> list[str]:
    """Continue a prompt by `length` symbols. At temperature 0, take the likeliest each time."""
    states = opened(network, prompt, steering).expand(-1, n_samples, -1)
    # A stream of its own, so that a sample is the same however many are drawn beside it.
    streams = [np.random.default_rng([seed, number]) for number in range(n_samples)]
    drawn = []
    for _ in range(length):
        logits = network.logits(states[0]).double().cpu().numpy()
        logits[:, list(network.alphabet.unwritten)] = -np.inf
        noise = np.array([stream.gumbel(size=logits.shape[1]) for stream in streams])
        drawn.append((logits + temperature * noise).argmax(axis=1))
        states = steering.step(network, torch.from_numpy(drawn[-1]).to(states.device), states)
    return [network.alphabet.decode(symbols) for symbols in np.transpose(drawn).tolist()]
