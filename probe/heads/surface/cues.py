"""The sparse surface: single cues, and the identity of a marked word.

A ridge spreads its weight over thousands of n-grams, and so dilutes one that is decisive.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np
from scipy import sparse

from probe.compiling import compiled
from probe.corpora.relation import Relation
from probe.heads.head import Fitted, Head, Scored
from probe.heads.surface.pieces import (
    count_ngrams,
    count_pieces,
    fields,
    outline,
    tokens,
    with_values,
    words,
)
from probe.lasso.selection import select_by_loss
from probe.lasso.solver import equal_class_weights
from probe.lasso.submatrix import Submatrix
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.protocols import Protocol
from probe.tasks.task import Fold, numbered

_N_CANDIDATES = 512
_LONGEST_NGRAM = 4
_EDGE = 3  # characters, and tokens


class Cues:
    """How often each relation has each cue: in a field, anywhere, at an edge, or in both."""

    def __init__(self, relations: Sequence[Relation]) -> None:
        by_field, whole = fields(relations), [relation.text for relation in relations]
        contents = _by_column(_count_contents, by_field)
        if any(relation.arg1 for relation in relations):
            contents.append(sum(contents))
        edges = _by_column(lambda texts: count_pieces(texts, _edges)[0], [*by_field, whole])
        blocks = [*contents, *edges, count_pieces(relations, _shared)[0]]
        self.counts = sparse.hstack(blocks, format="csr").tocsc()
        self.present = with_values(self.counts, np.sign(self.counts.data))

    def of_rows(self, rows: np.ndarray, cues: np.ndarray) -> np.ndarray:
        return self.counts[:, cues][rows].toarray()

    def sums(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Sum over some rows each cue's counts times `values`, its counts, and their squares."""
        n_rows, n_cues = self.counts.shape
        row_values = np.bincount(rows, values, n_rows).astype(np.float32)
        row_uses = np.bincount(rows, minlength=n_rows).astype(np.float32)
        sums = np.empty((3, n_cues))
        counts = self.counts
        _sum_columns(counts.indptr, counts.indices, counts.data, row_values, row_uses, sums)
        return sums


@compiled(nogil=True)
def _sum_columns(
    starts: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    row_values: np.ndarray,
    row_uses: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Take all three sums in one pass over a matrix that is stored by columns."""
    for cue in range(len(starts) - 1):
        weighted = total = squares = 0.0
        for entry in range(np.uintp(starts[cue]), np.uintp(starts[cue + 1])):
            count, row = counts[entry], np.uintp(rows[entry])
            weighted += count * row_values[row]
            total += count * row_uses[row]
            squares += count * count * row_uses[row]
        sums[0, cue], sums[1, cue], sums[2, cue] = weighted, total, squares


@dataclass(frozen=True, eq=False)
class CueHead(Head):
    name = "cues"

    cues: Cues
    protocol: Protocol

    def fit(self, fold: Fold) -> Fitted:
        rows, y = fold.take(TRAIN)
        # A lasso takes cues in about the order of this gradient, and never needs the rest.
        centred = np.bincount(rows, y - y.mean(), self.cues.present.shape[0])
        pull = np.abs(self.cues.present.T @ centred.astype(np.float32))
        least_pull = np.sort(pull)[-_N_CANDIDATES:].min(initial=np.inf)
        strong = np.flatnonzero(pull >= least_pull)
        candidates = strong[np.argsort(-pull[strong], kind="stable")[:_N_CANDIDATES]]
        X, is_seen = np.sign(self.cues.of_rows(fold.rows, candidates)), fold.part != TEST
        selection = select_by_loss(
            *(Submatrix(X).take(is_seen), fold.y[is_seen], fold.part[is_seen] == VALIDATION),
            refits=self.protocol.cross_fits,
            standardise=False,  # That would favour rare cues, whose weights are mostly luck.
        )
        return Scored.of(fold, selection.fit.scores(X), selection.validation_scores)


def _by_column(
    count: Callable[[list[str]], sparse.csr_matrix], columns: Sequence[Sequence[str]]
) -> list[sparse.csr_matrix]:
    """Count cues in several columns of texts, numbered alike."""
    counts, n_rows = count(list(chain(*columns))), len(columns[0])
    return [counts[n * n_rows : (n + 1) * n_rows] for n in range(len(columns))]


def _count_contents(texts: list[str]) -> sparse.csr_matrix:
    """Count short n-grams, and tokens with their outlines, endings and neighbours."""
    folded = [tokens(text.casefold()) for text in texts]
    by_token, vocabulary = count_pieces(folded, iter)
    blocks = (
        count_ngrams(texts, range(1, _LONGEST_NGRAM + 1)),
        by_token,
        by_token @ count_pieces(vocabulary, _endings)[0],
        count_pieces(folded, pairwise)[0],
        count_pieces(texts, lambda text: map(outline, tokens(text)))[0],
    )
    return sparse.hstack(blocks, format="csr")


def _endings(token: str) -> list[str]:
    return [token[-size:] for size in range(1, _EDGE + 1) if len(token) > size]


def _edges(text: str) -> list[str]:
    cues: list[str] = []
    for side, step in (("first", 1), ("last", -1)):
        cues += _of_edge_characters(side, text.strip()[::step][:_EDGE])
        for place, word in enumerate(words(text)[::step][:_EDGE]):
            cues += _of_edge_word(side, place, word)
    return cues


@lru_cache(maxsize=1 << 14)
def _of_edge_characters(side: str, characters: str) -> tuple[str, ...]:
    cues = [f"{side} characters {characters[:n]}" for n in range(1, _EDGE + 1)]
    return *cues, f"{side} category {outline(characters[:1])}"


@lru_cache(maxsize=1 << 14)
def _of_edge_word(side: str, place: int, word: str) -> tuple[str, ...]:
    folded = word.casefold()
    forms = f"is {folded}", f"begins {folded[0]}", f"ends {folded[-1]}", outline(word)
    return *(f"{side} word {place} {form}" for form in forms), f"{side} words {folded}"


def _shared(relation: Relation) -> list[str]:
    first, second = (set(tokens(text.casefold())) for text in (relation.arg1, relation.arg2))
    return sorted(first & second)


# Which word is it? A marked stretch is scored by the labels that the same characters had.


class IdentityHead(Head):
    name = "identity"

    def __init__(self, relations: Sequence[Relation], protocol: Protocol) -> None:
        """The stretch is each relation's Arg2, as `variants.around_target` leaves it."""
        self._last_part = protocol.last_fitted_part
        self._forms = [numbered(fold(r.arg2) for r in relations) for fold in (str.casefold, str)]

    def fit(self, fold: Fold) -> Fitted:
        unseen = self._scores(fold.keep(fold.part == TRAIN))[fold.take(VALIDATION)[0]]
        scores = self._scores(fold.keep(fold.part <= self._last_part))
        return Scored.of(fold, scores[fold.rows], unseen)

    def _scores(self, known: Fold) -> np.ndarray:
        """Give each form's mean label, drawn by one example towards that of any letter case."""
        weights, scores = equal_class_weights(known.y), np.zeros(len(self._forms[0]))
        for forms in self._forms:
            totals, sizes = (
                np.bincount(forms[known.rows], values, forms.max() + 1)[forms]
                for values in (weights * (known.y - 0.5), weights)
            )
            scores = (totals + scores) / (sizes + 1)
        return scores
