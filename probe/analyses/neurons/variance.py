"""How much of a neuron's variance do length, position, punctuation and genre explain?"""

from __future__ import annotations

import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import accumulate
from typing import TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from sklearn.feature_extraction import DictVectorizer
from sklearn.model_selection import GroupKFold

TOGETHER = "together"
_N_FOLDS = 3
_MOST_CHARACTERS = 20_000
_OPENERS = {"“": "”", "(": ")", "[": "]", "«": "»"}
_ANY = "any mark"

_Features = dict[str, float | str]  # A string is a category.
Key = TypeVar("Key", bound=Hashable)


def of_relations(
    texts: Sequence[str], genres: np.ndarray, documents: np.ndarray, values: np.ndarray
) -> list[dict[str, float]]:
    """Explain the read-out: `values` is (n_texts, n_neurons). Give each neuron's shares."""
    factors = {
        "length": _columns(map(len, texts), _graded),
        "punctuation": _columns(texts, _punctuation_of),
        "genre": _columns(genres, _category),
    }
    return _shares(factors, documents, values)


def of_characters(
    texts: Sequence[str],
    genres: np.ndarray,
    documents: np.ndarray,
    values: Sequence[np.ndarray],
    is_backward: bool = False,
) -> list[dict[str, float]]:
    """Explain the state along the texts, on a sample of their characters."""
    if is_backward:
        texts, values = [text[::-1] for text in texts], [trace[::-1] for trace in values]
    starts = np.array([0, *accumulate(map(len, texts))])
    sample = np.random.default_rng(0).permutation(starts[-1])[:_MOST_CHARACTERS]
    owners = np.searchsorted(starts, sample, side="right") - 1
    places = list(zip(owners.tolist(), (sample - starts[owners]).tolist(), strict=True))
    marks = {n: _Marks(texts[n]) for n in set(owners.tolist())}
    factors = {
        "length": _columns((len(texts[n]) for n, _ in places), _graded),
        "position": _columns((place + 1 for _, place in places), _graded),
        "punctuation": _columns((marks[n].after(place + 1) for n, place in places), dict),
        "genre": _columns(genres[owners], _category),
    }
    return _shares(factors, documents[owners], np.concatenate(values)[sample])


def _columns(keys: Iterable[Key], features_of: Callable[[Key], _Features]) -> sparse.csr_matrix:
    """Give a row of features for each key. Most keys repeat, and are described only once."""
    numbers: dict[Key, int] = {}
    rows = [numbers.setdefault(key, len(numbers)) for key in keys]
    return DictVectorizer().fit_transform(map(features_of, numbers))[rows]


def _shares(
    factors: Mapping[str, sparse.csr_matrix], documents: np.ndarray, values: np.ndarray
) -> list[dict[str, float]]:
    """Give R² on unseen documents, so that a factor gains nothing by having many levels."""
    shares: list[dict[str, float]] = [{} for _ in values.T]
    varied = {name: X for name, X in factors.items() if (X.max(axis=0) != X.min(axis=0)).nnz}
    if not varied or len(set(documents)) < _N_FOLDS:
        return shares
    varied[TOGETHER] = sparse.hstack(list(varied.values()), format="csr")
    y = values.astype(np.float64)
    folds = list(GroupKFold(_N_FOLDS).split(y, groups=documents))
    for name, X in varied.items():
        predicted = np.empty(y.shape)
        for train, test in folds:
            predicted[test] = ridge_predictions(X[train], y[train], X[test])
        errors = ((y - predicted) ** 2).mean(axis=0)
        for by_factor, error, variance in zip(shares, errors, y.var(axis=0), strict=True):
            by_factor[name] = max(0.0, float(1 - error / variance)) if variance > 1e-12 else 0.0
    return shares


def ridge_predictions(X: sparse.csr_matrix, y: np.ndarray, new: sparse.csr_matrix) -> np.ndarray:
    """Do as scikit-learn's `Ridge()`, which for sparse rows iterates anew for each column of y."""
    X, new = (sparse.hstack([rows, np.ones((rows.shape[0], 1))], "csr") for rows in (X, new))
    penalties = sparse.diags([1.0] * (X.shape[1] - 1) + [0.0])  # The intercept is free.
    return new @ splu((X.T @ X + penalties).tocsc()).solve(X.T @ y)


def _graded(size: int) -> _Features:
    """Give a trend, and steps of half an octave for whatever departs from it."""
    octaves = float(np.log2(size))
    return {"trend": octaves, "step": str(round(2 * octaves))}


def _category(name: str) -> _Features:
    return {"is": name}


def _punctuation_of(text: str) -> _Features:
    counts = Counter(filter(_is_mark, text))
    rates = {f"rate of {mark}": 100 * count / len(text) for mark, count in counts.items()}
    return dict(_Marks(text).after(len(text))) | rates | {f"has {mark}": 1 for mark in counts}


class _Marks:
    """Where a text's marks stand, so that no place has to search back for them."""

    def __init__(self, text: str) -> None:
        self._text, self._places = text, defaultdict(list)
        for place, character in enumerate(text):
            if _is_mark(character):
                self._places[character].append(place)
                self._places[_ANY].append(place)

    def after(self, n_read: int) -> tuple[tuple[str, float | str], ...]:
        """Describe the last mark, how far back it lies, and what is open."""

        def last(mark: str) -> int:
            n_before = bisect_left(self._places[mark], n_read)
            return self._places[mark][n_before - 1] if n_before else -1

        text, place, quote = self._text, last(_ANY), last('"')
        nearest = "none" if place < 0 else f"{text[place]} {(n_read - 1 - place).bit_length()}"
        features: _Features = {"last mark": nearest}
        for opening, closing in _OPENERS.items():
            features[f"open {opening}"] = float(last(opening) > last(closing))
        features['open "'] = float(quote == 0 or (quote > 0 and text[quote - 1].isspace()))
        return tuple(features.items())


@cache
def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("P")
