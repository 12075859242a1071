"""Word vectors: read from a file, or trained on the corpus."""

from __future__ import annotations

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from scipy.special import expit

from probe.compiling import compiled
from probe.downloads import Release
from probe.errors import error_at
from probe.files import expanded

Vectors = dict[str, np.ndarray]
_Entries = Iterator[tuple[int, bytes, bytes]]  # the line, the word and its unparsed values

_MAX_DIMENSIONS = 10_000
_LONGEST_LINE = 1 << 20
_FORMATS = "Give word2vec vectors (binary or text) or GloVe's, gzipped or not."
_FASTTEXT_MAGIC = b"\xba\x16\x4f\x2f"
_SAMPLE_FILE = "word2vec_sample/pruned.word2vec.txt"
SAMPLE = Release(
    name="word2vec",
    url="https://raw.githubusercontent.com/nltk/nltk_data/"
    "550b6625bcef1f2abff2ff770a5a0d272c9c6b2a/packages/models",
    blob_ids={_SAMPLE_FILE: "e4598e6d0f837c54a3e950ea3c3e6e6e4c66200e"},
    credit="word2vec: NLTK's sample of the GoogleNews vectors. Cite Mikolov et al. (2013), "
    "Distributed Representations of Words and Phrases and their Compositionality.",
    by_hand="the folder models/word2vec_sample of nltk_data",
    archive="word2vec_sample.zip",
)

_N_EPOCHS, _WINDOW, _N_NEGATIVES = 5, 5, 5
_FIRST_RATE, _LAST_RATE = 0.025, 0.0001
_COMMON_SHARE = 1e-3  # Words that are commoner than about this are thinned out.
_BATCH_WORDS = 10_000  # The learning rate falls between batches.
_SATURATED = 6  # A pair with a larger score is not learned from.
_SIGMOID = expit(np.linspace(-_SATURATED, _SATURATED, 1000, endpoint=False)).astype(np.float32)
_SIGMOID_STEPS = len(_SIGMOID) // (2 * _SATURATED)  # for each unit of score


def locate(source: str) -> Path:
    """Resolve a path, or the name `word2vec`, which is downloaded on first use."""
    return SAMPLE.ensure() / _SAMPLE_FILE if source == SAMPLE.name else expanded(source)


def read_vectors(path: Path, words: Collection[str]) -> Vectors:
    """Stream through a file for the vectors of lower-case `words`.

    A word in lower case wins; failing that, the file's first spelling, which is its commonest.
    """
    vectors: Vectors = {}
    exact = set()
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        try:
            size, is_binary, entries = _entries(path, file)
            for line, spelling, values in entries:
                word = spelling.decode(errors="replace")
                key = word.lower()
                if key in words and key not in exact and (key == word or key not in vectors):
                    vectors[key] = _vector(path, line, values, size, is_binary)
                    exact.add(word)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise error_at(path, None, f"the file is cut short ({error}). Copy it again.") from None
    return vectors


def _entries(path: Path, file: BufferedIOBase) -> tuple[int, bool, _Entries]:
    start = file.read(1 << 16)
    if start.startswith(_FASTTEXT_MAGIC):
        raise error_at(path, None, "this is a fastText model. Give its .vec file.")
    first, _, rest = start.removeprefix(b"\xef\xbb\xbf").partition(b"\n")
    header = re.fullmatch(rb"\s*(\d{1,12})\s+(\d{1,12})\s*", first)
    size = int(header[2]) if header else len(first.split()) - 1
    if not 0 < size <= _MAX_DIMENSIONS:
        raise error_at(path, 1, f"not vectors of 1 to {_MAX_DIMENSIONS:,} dimensions. {_FORMATS}")
    file.seek(len(start) - len(rest) if header else start.index(first))
    if not header:
        return size, False, _text_entries(path, file, size, 1, 0)
    if re.match(rb"\s*\S+(?:[ \t]+[-+.\deE]+){%d}" % min(size, 3), rest):  # a word, then digits
        return size, False, _text_entries(path, file, size, 2, int(header[1]))
    return size, True, _binary_entries(file, size, int(header[1]))


def _text_entries(
    path: Path, file: BufferedIOBase, size: int, first: int, n_words: int
) -> _Entries:
    n_read = 0
    for line, content in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), first):
        if content.strip():
            word, *values = content.split(None, 1)
            n_read += 1
            # A few of GloVe's entries, such as `. . .`, hold spaces. They are no word of ours.
            if content.rstrip().count(b" ") <= size or len(content.split()) <= size + 1:
                yield line, word, b"".join(values)
    if n_read < n_words:
        raise EOFError(f"{n_read:,} of its {n_words:,} words are there")


def _binary_entries(file: BufferedIOBase, size: int, n_words: int) -> _Entries:
    buffer, at = b"", 0
    for number in range(n_words):
        while (space := buffer.find(b" ", at)) < 0 or space + 4 * size >= len(buffer):
            more = file.read(_LONGEST_LINE) if len(buffer) - at <= _LONGEST_LINE else b""
            if not more:
                raise EOFError(f"{number:,} of its {n_words:,} words are there")
            buffer, at = buffer[at:] + more, 0
        end = space + 1 + 4 * size
        yield number + 2, buffer[at:space].lstrip(b"\n"), buffer[space + 1 : end]
        at = end


def _vector(path: Path, line: int, values: bytes, size: int, is_binary: bool) -> np.ndarray:
    try:
        vector = np.frombuffer(values, "<f4") if is_binary else np.array(values.split(), np.float32)
    except ValueError:
        vector = np.empty(0)
    if len(vector) != size or not np.isfinite(vector).all():
        raise error_at(path, line, f"not a word and {size} finite numbers. {_FORMATS}")
    return vector


# Skip-gram word vectors with negative sampling (Mikolov et al. 2013), for SeMDER's defaults.
#
# The settings and the order of random draws are gensim's, so a seed gives the vectors that gensim
# gives with one worker, up to rounding. gensim itself needs a compiler on Python 3.14.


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
    outputs = np.zeros_like(vectors)
    random = np.random.RandomState(seed % 2**32)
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
