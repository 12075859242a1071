"""Assigning relations to train, validation and test before any task is drawn."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from probe.corpora.labels import PARTS
from probe.corpora.relation import Corpus
from probe.errors import ProbeError

TRAIN, VALIDATION, TEST, UNUSED = 0, 1, 2, -1
HELD_OUT_PERCENT = 15
_LEAST_VALIDATION_ROWS = 30  # that are set aside from a small train part, so as to have each class
_CUTS = (100 - 2 * HELD_OUT_PERCENT, 100 - HELD_OUT_PERCENT)

# Wall Street Journal sections for train, validation and test.
SECTIONS = {
    "ji": (range(2, 21), range(2), range(21, 23)),
    "lin": (range(2, 22), range(22, 23), range(23, 24)),
    "conll": (range(2, 22), range(22, 23), range(23, 24)),
}


def has_own_parts(corpus: Corpus) -> bool:
    return {relation.part for relation in corpus} >= set(PARTS)


def holds_rows_out(corpus: Corpus) -> bool:
    """Say whether the corpus has a train part, and at least one of the other two."""
    parts = {relation.part for relation in corpus} & set(PARTS)
    return PARTS[TRAIN] in parts and len(parts) > 1


def partition_groups(groups: np.ndarray, seed: int, cuts: Sequence[float] = _CUTS) -> np.ndarray:
    """Give each row a part, keeping groups whole. `cuts` are where parts end, in percent."""
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.random.default_rng([seed, 0]).permutation(len(sizes))
    midpoints = 100 * (np.cumsum(sizes[order]) - sizes[order] / 2) / len(groups)
    parts = np.empty(len(sizes), dtype=int)
    parts[order] = np.digitize(midpoints, cuts)
    return parts[group_of_row]


def standard_parts(corpus: Corpus, scheme: str, documents: np.ndarray) -> np.ndarray:
    """Give each relation the corpus's own part, or that of its WSJ section."""
    if scheme == "given":
        parts = [PARTS.index(r.part) if r.part else UNUSED for r in corpus]
        if holds_rows_out(corpus) and not has_own_parts(corpus):
            return _with_third_part(np.array(parts), documents)
        remedy = "Add a `part` column, or name the files train, dev and test"
    else:
        by_section = {s: part for part, sections in enumerate(SECTIONS[scheme]) for s in sections}
        matches = (re.match(r"wsj_(\d\d)\d\d", relation.doc) for relation in corpus)
        parts = [by_section.get(int(match[1]), UNUSED) if match else UNUSED for match in matches]
        remedy = "It needs documents named wsj_SSNN from those sections"
    missing = [name for part, name in enumerate(PARTS) if part not in parts]
    if missing:
        raise ProbeError(
            f"With --parts {scheme}, {corpus.name} has no {' or '.join(missing)} part. "
            f"{remedy}; or use --parts random."
        )
    return np.array(parts)


def _with_third_part(parts: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """Test on the one part that is held out, and set documents of train aside for validation."""
    is_train = parts == TRAIN
    parts = np.where(parts == VALIDATION, TEST, parts)
    percent = np.clip(100 * _LEAST_VALIDATION_ROWS / is_train.sum(), HELD_OUT_PERCENT, 40)
    parts[is_train] = partition_groups(documents[is_train], 0, [100 - percent])
    return parts
