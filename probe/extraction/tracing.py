"""Following a neuron or a probe through a text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from probe.errors import ProbeError
from probe.extraction.encoders import line_up, read_checked
from probe.extraction.extractor import Extractor, checked_texts
from probe.heat_maps import Trace
from probe.models.alphabets import Alphabet
from probe.models.checkpoint import STATES, Checkpoint, ReadOut
from probe.models.encoder import Encoder
from probe.models.loading import RADFORD_FINGERPRINT
from probe.models.radford import SENTIMENT_NEURON
from probe.models.reading import walk
from probe.models.recurrent import Recurrent

_READ_TOGETHER, _ENCODED_TOGETHER = 256, 32  # texts; an Encoder gives all their states at once
_MOST_CHARACTERS = 100_000


@dataclass(frozen=True, eq=False)
class Direction:
    """A linear function of the state: one neuron, or a probe's score."""

    label: str
    weights: np.ndarray  # (n_neurons,)
    intercept: float = 0.0

    @classmethod
    def of_neuron(cls, checkpoint: Checkpoint, neuron: int) -> Direction:
        check_neuron(checkpoint, neuron)
        is_famous = (checkpoint.fingerprint, neuron) == (RADFORD_FINGERPRINT, SENTIMENT_NEURON)
        label = f"Neuron {neuron} (the sentiment neuron)" if is_famous else f"Neuron {neuron}"
        return cls(label, np.eye(1, checkpoint.network.n_neurons, neuron)[0])

    def __call__(self, states: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(self.weights)
        return states[:, used] @ self.weights[used] + self.intercept


def check_neuron(checkpoint: Checkpoint, neuron: int) -> None:
    last = checkpoint.network.n_neurons - 1
    if not isinstance(neuron, int | np.integer) or not 0 <= neuron <= last:
        raise ProbeError(f"{checkpoint.name} has no neuron {neuron!r}. Choose from 0 to {last}.")


def trace(
    extractor: Extractor, texts: Sequence[str], direction: Direction, read_out: ReadOut
) -> list[Trace]:
    """Follow a direction through each text. Every value is the read-out of the text so far."""
    network, texts = extractor.runner.network, [excerpt.text for excerpt in checked_texts(texts)]
    if isinstance(network, Recurrent):
        with extractor.arithmetic():
            traced = list(_trace_recurrent(network, texts, direction, read_out))
    else:
        traced = list(_trace_encoder(network, texts, direction, read_out))
    running = "" if read_out.pool == "final" else f", running {read_out.pool}"
    where = f"{extractor.checkpoint.name}, {read_out.state} state{running}"
    return [
        Trace(f"{direction.label} of {where}", tuple(pieces), values.astype(np.float32), feature)
        for pieces, values, feature in traced
    ]


def follow_neurons(
    extractor: Extractor, texts: Sequence[str], neurons: Sequence[int], state: str
) -> list[tuple[str, np.ndarray]]:
    """Give each text as the model cleans it, with the neurons' values (n_characters, n_neurons)."""
    network, by_length = extractor.runner.network, sorted(dict.fromkeys(texts), key=len)
    by_text: dict[str, tuple[str, np.ndarray]] = {}
    size = _READ_TOGETHER if isinstance(network, Recurrent) else _ENCODED_TOGETHER
    bar = tqdm(desc="Tracing", total=sum(map(len, by_length)), delay=2, leave=False)
    with bar, extractor.arithmetic():
        for batch in (by_length[n : n + size] for n in range(0, len(by_length), size)):
            if isinstance(network, Recurrent):
                read = _neurons_of_recurrent(network, batch, list(neurons), STATES.index(state))
            else:
                read = _neurons_of_encoder(network, batch, list(neurons))
            by_text.update(zip(batch, read, strict=True))
            bar.update(sum(map(len, batch)))
    return [by_text[text] for text in texts]


def every_state(extractor: Extractor, text: str, state: str) -> np.ndarray:
    """Give (len(text), n_neurons). A character that the model's cleaning drops has the last's."""
    network = extractor.runner.network
    if len(next(checked_texts([text])).text) > _MOST_CHARACTERS:
        raise ProbeError(f"The text has over {_MOST_CHARACTERS:,} characters. Give it in parts.")
    if not text.strip():
        raise ProbeError("The text is empty, or only spaces. Give one with characters to read.")
    ((read, values),) = follow_neurons(extractor, [text], range(network.n_neurons), state)
    if not isinstance(network, Recurrent) or len(read) == len(text):
        return values
    clean = network.alphabet.clean  # The mark keeps a space at the end from being trimmed.
    lengths = np.array([len(clean(f"{text[: n + 1]}\0")) - 1 for n in range(len(text))])
    lengths = np.minimum.accumulate(lengths[::-1])[::-1]  # Half an HTML entity is not yet shrunk.
    return values[np.clip(lengths, 1, len(read)) - 1]


def _neurons_of_recurrent(
    network: Recurrent, texts: Sequence[str], neurons: list[int], state: int
) -> Iterator[tuple[str, np.ndarray]]:
    alphabet = network.alphabet
    data = list(map(alphabet.pack, texts))
    n_steps = max(map(len, data)) // alphabet.dtype.itemsize
    values = network.by.new_zeros(n_steps, len(texts), len(neurons))
    for t, step in enumerate(walk(network, data)):
        values[t, step.rows] = network.neurons(step.after[state])[:, neurons]
    for text, by_symbol in zip(texts, values.cpu().numpy().swapaxes(0, 1), strict=True):
        body = by_symbol[_last_symbols(alphabet, alphabet.frame(text))][len(alphabet.start) : -1]
        yield alphabet.clean(text), body[::-1] if alphabet.is_backward else body


def _neurons_of_encoder(
    encoder: Encoder, texts: Sequence[str], neurons: list[int]
) -> Iterator[tuple[str, np.ndarray]]:
    for text, states in zip(texts, read_checked(encoder, texts), strict=True):
        pieces, positions = _pieces(encoder, text, len(states))
        yield text, states[:, neurons][np.repeat(positions, list(map(len, pieces)))]


def _last_symbols(alphabet: Alphabet, characters: str) -> np.ndarray:
    """Find the place of each character's last symbol."""
    size = alphabet.dtype.itemsize
    widths = {character: len(alphabet.encode(character)) // size for character in set(characters)}
    return np.cumsum([widths[character] for character in characters]) - 1


def _pieces(encoder: Encoder, text: str, n_states: int) -> tuple[list[str], list[int]]:
    """Cut a text where its positions end. Of those within one character, the last speaks for it."""
    ends = list(encoder.ends(text))
    states = line_up(encoder, len(ends), n_states).tolist()
    by_end = dict(zip([*ends[:-1], len(text)], states, strict=True))
    if len(by_end) > 1:
        by_end.pop(0, None)
    return [text[start:end] for start, end in pairwise([0, *by_end])], list(by_end.values())


_Found = Iterator[tuple[Sequence[str], np.ndarray, float]]


def _trace_recurrent(
    network: Recurrent, texts: Sequence[str], direction: Direction, read_out: ReadOut
) -> _Found:
    alphabet, state = network.alphabet, STATES.index(read_out.state)
    frames = [alphabet.frame(text) for text in texts]
    data = list(map(alphabet.encode, frames))
    steps = ((step.rows, network.neurons(step.after[state])) for step in walk(network, data))
    size = alphabet.dtype.itemsize
    values = _follow(steps, max(map(len, data)) // size, len(texts), direction, read_out.pool)
    for row, frame in enumerate(frames):
        by_character = values[_last_symbols(alphabet, frame), row]
        order = -1 if alphabet.is_backward else 1
        yield frame[::order], by_character[::order], float(by_character[-1])


def _trace_encoder(
    encoder: Encoder, texts: Sequence[str], direction: Direction, read_out: ReadOut
) -> _Found:
    for text, states in zip(texts, read_checked(encoder, texts), strict=True):
        pieces, positions = _pieces(encoder, text, len(states))
        order = -1 if encoder.direction == "backward" else 1
        steps = ((torch.tensor([0]), torch.from_numpy(row)[None]) for row in states[::order])
        values = _follow(steps, len(states), 1, direction, read_out.pool)[:, 0]
        yield pieces, values[::order][positions], float(values[-1])


def _follow(
    steps: Iterable[tuple[Tensor, Tensor]],
    n_steps: int,
    n_texts: int,
    direction: Direction,
    pool: str,
) -> np.ndarray:
    """Turn each step's rows and states into values (n_steps, n_texts). No state is kept."""
    pooled = np.full((n_texts, len(direction.weights)), -np.inf if pool == "max" else 0.0)
    values = np.zeros((n_steps, n_texts))
    for t, step in enumerate(tqdm(steps, "Tracing", n_steps, delay=2, leave=False)):
        rows, states = (tensor.cpu().numpy() for tensor in step)
        if pool == "mean":
            states = pooled[rows] + (states - pooled[rows]) / (t + 1)
        elif pool == "max":
            states = np.maximum(pooled[rows], states)
        elif pool == "first" and t:
            states = pooled[rows]
        pooled[rows] = states
        values[t, rows] = direction(states)
    return values
