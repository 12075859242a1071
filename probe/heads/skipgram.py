"""Skip-gram word vectors with negative sampling (Mikolov et al. 2013), for SeMDER's defaults.

The settings and the order of random draws are gensim's, so a seed gives the vectors that gensim
gives with one worker, up to rounding. gensim itself needs a compiler on Python 3.14.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit

from probe.compiling import compiled
from probe.heads.vectors import Vectors

_N_EPOCHS, _WINDOW, _N_NEGATIVES = 5, 5, 5
_FIRST_RATE, _LAST_RATE = 0.025, 0.0001
_COMMON_SHARE = 1e-3  # Words that are commoner than about this are thinned out.
_BATCH_WORDS = 10_000  # The learning rate falls between batches.
_SATURATED = 6  # A pair with a larger score is not learned from.
_SIGMOID = expit(np.linspace(-_SATURATED, _SATURATED, 1000, endpoint=False)).astype(np.float32)
_SIGMOID_STEPS = len(_SIGMOID) // (2 * _SATURATED)  # for each unit of score


def train_vectors(sentences: Sequence[Sequence[str]], size: int, seed: int) -> Vectors:
    """Give every word a vector, the commonest first."""
    counter = Counter(word for sentence in sentences for word in sentence)
    words = sorted(counter, key=counter.__getitem__)[::-1]
    counts = np.array([counter[word] for word in words])
    numbers = {word: number for number, word in enumerate(words)}
    encoded = [[numbers[word] for word in sentence[:_BATCH_WORDS]] for sentence in sentences]

    rarity = _COMMON_SHARE * counts.sum() / counts
    keep_below = (np.minimum(np.sqrt(rarity) + rarity, 1) * (2**32 - 1)).astype(np.int64)
    noise = np.cumsum(counts**0.75)
    noise = np.round(noise / noise[-1] * (2**31 - 1)).astype(np.int64)

    vectors = (2 * np.random.default_rng(seed).random((len(words), size), np.float32) - 1) / size
    outputs, random = np.zeros_like(vectors), np.random.RandomState(seed % 2**32)
    for epoch in range(_N_EPOCHS):
        for batch in _batches(encoded):
            progress = (epoch + batch.start / len(encoded)) / _N_EPOCHS
            rate = np.float32(_FIRST_RATE + (_LAST_RATE - _FIRST_RATE) * progress)
            state = np.array([(random.randint(1 << 24) << 24) + random.randint(1 << 24)])
            text = np.array([word for number in batch for word in encoded[number]], np.int64)
            sentence = np.repeat(batch, [len(encoded[number]) for number in batch])
            is_kept = _draws(state, len(text)) <= keep_below[text]
            reach = _WINDOW - random.randint(_WINDOW, size=is_kept.sum())
            _learn(vectors, outputs, text[is_kept], sentence[is_kept], reach, noise, rate, state)
    return dict(zip(words, vectors, strict=True))


def _batches(sentences: Sequence[Sequence[int]]) -> Iterator[range]:
    start = n_words = 0
    for number, sentence in enumerate(sentences):
        if n_words + len(sentence) > _BATCH_WORDS:
            yield range(start, number)
            start, n_words = number, 0
        n_words += len(sentence)
    yield range(start, len(sentences))


@compiled()
def _draws(state: np.ndarray, n: int) -> np.ndarray:
    """Give 32-bit numbers from the generator of the C library's `drand48`, and advance `state`."""
    drawn = np.empty(n, np.int64)
    for index in range(n):
        drawn[index] = state[0] >> 16
        state[0] = (state[0] * 0x5DEECE66D + 11) & (2**48 - 1)
    return drawn


@compiled(fastmath=True)
def _learn(
    vectors: np.ndarray,
    outputs: np.ndarray,
    text: np.ndarray,
    sentence: np.ndarray,
    reach: np.ndarray,
    noise: np.ndarray,
    rate: float,
    state: np.ndarray,
) -> None:
    """Let each neighbour of a word tell that word from some that are drawn from `noise`."""
    change = np.empty_like(vectors[0])
    for at, word in enumerate(text):
        for near in range(max(0, at - reach[at]), min(len(text), at + reach[at] + 1)):
            if near == at or sentence[near] != sentence[at]:
                continue
            vector = vectors[text[near]]
            negatives = np.searchsorted(noise, _draws(state, _N_NEGATIVES) % noise[-1])
            change[:] = 0
            _learn_pair(vector, outputs[word], 1, rate, change)
            for negative in negatives:
                if negative != word:
                    _learn_pair(vector, outputs[negative], 0, rate, change)
            vector += change


@compiled(fastmath=True)
def _learn_pair(
    vector: np.ndarray, output: np.ndarray, label: int, rate: float, change: np.ndarray
) -> None:
    score = np.dot(vector, output)
    if abs(score) < _SATURATED:
        step = np.float32((label - _SIGMOID[int((score + _SATURATED) * _SIGMOID_STEPS)]) * rate)
        for n in range(len(vector)):
            change[n] += step * output[n]
            output[n] += step * vector[n]
