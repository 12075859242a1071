"""What can be counted in a text: its length, the shares of its characters, and its shape."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from probe.corpora.relation import Corpus, Relation
from probe.heads.head import Fitted, Head, Scored
from probe.heads.surface.cues import Cues
from probe.heads.surface.pieces import count_ngrams, count_pieces, tokens, words
from probe.heads.surface.trees import Binned, boosted, stopped_early
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.protocols import Protocol
from probe.tasks.task import Fold

_N_COMMONEST = 48

_LONG_WORD = 4
_MOST_CUES, _CLEAR_Z = 32, 4.5  # Of a hundred thousand useless cues, hardly one is that clear.


# The plainest baseline: how long a text is.


def length_features(corpus: Corpus, n_known: int) -> np.ndarray:
    """Give the log length, and its squared distance from the mean of the first texts.

    The second lets middling lengths stand out too. A marked stretch adds its position and size.
    """
    lengths = np.log1p(
        [[len(r.text), *((r.target[0], len(r.arg2)) if r.target else ())] for r in corpus]
    )
    return np.hstack([lengths, (lengths - lengths[:n_known].mean(axis=0)) ** 2])


# What a text is made of: the shares of its commonest characters and tokens.
#
# A model's mean state is close to linear in these. Trees would need many splits for a sum of them.


def share_features(relations: Sequence[Relation], n_known: int) -> np.ndarray:
    """Give shares in the text and in each argument, and counts in the text.

    The first `n_known` relations decide which pieces are the commonest.
    """
    texts = [getattr(r, field).casefold() for field in ("text", "arg1", "arg2") for r in relations]
    blocks = []
    for counts in (count_ngrams(texts, range(1, 2)), count_pieces(texts, tokens)[0]):
        known = counts[:n_known].sum(axis=0).A1
        commonest = np.argsort(-known, kind="stable")[: min(_N_COMMONEST, np.count_nonzero(known))]
        totals = np.maximum(counts.sum(axis=1).A, 1)
        table = np.hstack([totals, counts[:, commonest].toarray()])
        text, arg1, arg2 = np.split(table[:, 1:] / totals, 3)
        blocks += [text, table[: len(relations)], arg1, arg2]
    return np.hstack(blocks)


# The shape of a text: boosted trees on what can be counted in it, and in both its arguments.
#
# Trees find thresholds and combinations, which no linear model of the surface can.


def shape_features(relations: Sequence[Relation]) -> np.ndarray:
    return np.array(list(map(_measures, relations)), dtype=np.float32)


class ShapeHead(Head):
    name = "shape"

    def __init__(self, measures: np.ndarray, cues: Cues, protocol: Protocol) -> None:
        self._measures, self._cues, self._refits = measures, cues, protocol.cross_fits

    def fit(self, fold: Fold) -> Fitted:
        # The trees learn from the first rows.
        fold = fold.keep(np.argsort(fold.part, kind="stable"))
        rows, y = fold.take(TRAIN)
        counts = self._cues.of_rows(fold.rows, self._clear_cues(rows, y))
        features = Binned.of(np.column_stack([self._measures[fold.rows], counts]), len(rows))
        scores, n_trees = stopped_early(features, y, fold.take(VALIDATION)[1])
        unseen = scores[fold.part == VALIDATION]
        if self._refits:
            scores = boosted(features, fold.y[fold.part != TEST], n_trees)
        return Scored.of(fold, scores, unseen)

    def _clear_cues(self, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Find the cues whose counts go clearly with the label, and no two that are the same."""
        with_label, totals, squares = self._cues.sums(rows, y - y.mean())
        scatter = squares - totals**2 / len(rows)
        # The constant keeps out cues that are too rare for this to be a normal z.
        z = np.abs(with_label) / np.sqrt(y.var() * np.abs(scatter) + 4)
        clear = np.flatnonzero(z > _CLEAR_Z)
        return clear[np.unique(-z[clear], return_index=True)[1][:_MOST_CUES]]


def _measures(relation: Relation) -> list[float]:
    first, second = _counts(relation.arg1), _counts(relation.arg2)
    differences = [one - other for one, other in zip(first, second, strict=True)]
    ratio = (len(relation.arg1) + 1) / (len(relation.arg2) + 1)
    likeness = _likeness(relation.arg1.casefold(), relation.arg2.casefold())
    edges = *_edges(relation.arg1 or relation.text), *_edges(relation.arg2 or relation.text)
    return [*_counts(relation.text), *first, *second, *differences[:4], ratio, *likeness, *edges]


def _edges(text: str) -> list[float]:
    """Give, from each end, the sizes of two words and the distance to a mark within the text."""
    sizes = [len(word) for word in words(text)]
    measures: list[float] = []
    for step in (1, -1):
        before_a_mark = _kinds(text)[1:-1][::step].partition("P")[0]
        measures += [*[*sizes[::step], 0, 0][:2], len(before_a_mark)]
    return measures


def _counts(text: str) -> list[float]:
    """Give four measures of length, and then counts and shares of kinds of character."""
    every = words(text.casefold())
    sizes = list(map(len, every)) or [0]
    kinds = _kinds(text)
    capitals, digits, marks, symbols, spaces = map(kinds.count, "UNPSZ")
    by_kind = kinds.count("L") + capitals, capitals, digits, marks, symbols, spaces
    lengths = len(text), len(every), sum(sizes) / len(sizes), max(sizes)
    shares = (n / max(len(text), 1) for n in (capitals, digits, marks))
    return [*lengths, len(every) - len(set(every)), *by_kind, *shares]


@lru_cache(maxsize=4)  # Two measures of one relation ask in turn.
def _kinds(text: str) -> str:
    return "".join(map(_kind, text))


@cache
def _kind(character: str) -> str:
    """Give U for a capital, L another letter, N a digit, P a mark, S a symbol and Z a space."""
    category = unicodedata.category(character)
    return "U" if category == "Lu" else category[0]


def _likeness(first: str, second: str) -> list[float]:
    """Measure the words, long words and trigrams that two texts share, and compare their edges."""
    both = words(first), words(second)
    measures: list[float] = [max(map(len, {*both[0]} & {*both[1]}), default=0)]
    for ours, theirs in (
        map(set, both),
        ({word for word in every if len(word) >= _LONG_WORD} for every in both),
        (set(zip(text, text[1:], text[2:], strict=False)) for text in (first, second)),
    ):
        n_shared = len(ours & theirs)
        measures += [n_shared, n_shared / max(len(ours) + len(theirs) - n_shared, 1)]
    for edge in (slice(1), slice(-1, None)):
        measures += [first[edge] == second[edge], both[0][edge] == both[1][edge]]
    return measures
