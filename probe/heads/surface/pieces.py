"""Cutting texts into pieces in any script, and counting those into sparse matrices."""

from __future__ import annotations

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import count, groupby
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from probe.corpora.relation import Relation

# Chinese and Japanese lack spaces. Indic, Thai and accented words hold marks that are not \w.
_TOKEN = re.compile(r"[\u3040-\u9fff]|(?:[^\W\u3040-\u9fff]++|[\u0300-\u036f\u0900-\u0eff])++|\S")
_NEAR = 12  # characters


def fields(relations: Sequence[Relation]) -> list[list[str]]:
    """Give each Arg1, each Arg2, and what lies outside them: the connective, or the whole text."""
    rest = [r.text.replace(r.arg1, "", 1).replace(r.arg2, "", 1) for r in relations]
    columns = [[r.arg1 for r in relations], [r.arg2 for r in relations], rest]
    if any(r.target for r in relations):  # Of a stretch's context, the nearest tells most.
        ends = (
            (r.arg1[-_NEAR:], r.arg2, after[:_NEAR])
            for r, after in zip(relations, rest, strict=True)
        )
        columns.append(list(map("\x01".join, ends)))
    return columns


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


@lru_cache(maxsize=64)  # Several measures of one relation ask in turn.
def words(text: str) -> tuple[str, ...]:
    return tuple([token for token in tokens(text) if token[0].isalnum()])


@lru_cache(maxsize=1 << 16)
def outline(token: str) -> str:
    """Give the runs of Unicode categories: "Paris" is LuLl, and "1990s" NdLl."""
    return "".join(category for category, _ in groupby(map(unicodedata.category, token)))


# Counting pieces of many texts into sparse matrices.


def count_ngrams(texts: Sequence[str], sizes: range) -> sparse.csr_matrix:
    """Count character n-grams. Each is numbered from the shorter one, so none is spelled out."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    characters, alphabet = pd.factorize(codes)
    lengths = np.array(list(map(len, texts)))
    room = np.repeat(lengths.cumsum(), lengths) - np.arange(len(codes))  # to the end of its text
    ngrams, blocks = characters, []
    for size in range(1, sizes.stop):
        if size > 1:
            ngrams = pd.factorize(ngrams[:-1] * len(alphabet) + characters[size - 1 :])[0]
        if size in sizes:
            within_texts = ngrams[room[: len(ngrams)] >= size]
            blocks.append(_matrix(within_texts, np.maximum(lengths - size + 1, 0)))
    return sparse.hstack(blocks, format="csr")


def count_pieces(
    items: Iterable[Any], cut: Callable[[Any], Iterable[object]]
) -> tuple[sparse.csr_matrix, list[Any]]:
    """Count what `cut` gives for each item. Also list the pieces, in their order of appearance."""
    numbers: dict[object, int] = defaultdict(count().__next__)
    columns, ends = array("i"), [0]
    for item in items:
        columns.extend(map(numbers.__getitem__, cut(item)))
        ends.append(len(columns))
    return _matrix(np.array(columns), np.diff(ends)), list(numbers)


def with_values(matrix: sparse.spmatrix, values: np.ndarray) -> sparse.spmatrix:
    """Give other values in the same places, which are not copied."""
    return type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape)


def _matrix(columns: np.ndarray, row_sizes: np.ndarray) -> sparse.csr_matrix:
    entries = np.ones(len(columns), np.float32), columns, np.append(0, row_sizes.cumsum())
    matrix = sparse.csr_matrix(entries, (len(row_sizes), int(columns.max(initial=-1)) + 1))
    matrix.sum_duplicates()
    return matrix
