"""Word vectors: read from a file, keeping only the words that are needed."""

from __future__ import annotations

import gzip
import re
import zlib
from collections.abc import Collection, Iterator
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from probe.downloads import Release
from probe.errors import error_at
from probe.files import expanded

Vectors = dict[str, np.ndarray]

MAX_DIMENSIONS = 10_000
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


_Entries = Iterator[tuple[int, bytes, bytes]]  # the line, the word and its unparsed values


def _entries(path: Path, file: BufferedIOBase) -> tuple[int, bool, _Entries]:
    start = file.read(1 << 16)
    if start.startswith(_FASTTEXT_MAGIC):
        raise error_at(path, None, "this is a fastText model. Give its .vec file.")
    first, _, rest = start.removeprefix(b"\xef\xbb\xbf").partition(b"\n")
    header = re.fullmatch(rb"\s*(\d{1,12})\s+(\d{1,12})\s*", first)
    size = int(header[2]) if header else len(first.split()) - 1
    if not 0 < size <= MAX_DIMENSIONS:
        raise error_at(path, 1, f"not vectors of 1 to {MAX_DIMENSIONS:,} dimensions. {_FORMATS}")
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
            if len(buffer) - at > _LONGEST_LINE or not (more := file.read(_LONGEST_LINE)):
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
