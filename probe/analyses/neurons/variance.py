"""How much of a neuron's variance do length, position, punctuation and genre explain?"""

from __future__ import annotations

import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_predict

TOGETHER = "together"
_N_FOLDS = 3
_MOST_CHARACTERS = 20_000
_OPENERS = {"“": "”", "(": ")", "[": "]", "«": "»"}
_ANY = "any mark"

_Features = dict[str, float | str]  # A string is a category.


def of_relations(
    texts: Sequence[str], genres: np.ndarray, documents: np.ndarray, values: np.ndarray
) -> list[dict[str, float]]:
    """Explain the read-out: `values` is (n_texts, n_neurons). Give each neuron's shares."""
    factors: dict[str, list[_Features]] = {
        "length": [_graded("length", len(text)) for text in texts],
        "punctuation": list(map(_punctuation_of, texts)),
        "genre": [{"genre": genre} for genre in genres],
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
    factors: dict[str, list[_Features]] = {
        "length": [_graded("length", len(texts[n])) for n, _ in places],
        "position": [_graded("position", place + 1) for _, place in places],
        "punctuation": [marks[n].after(place + 1) for n, place in places],
        "genre": [{"genre": genres[n]} for n, _ in places],
    }
    return _shares(factors, documents[owners], np.concatenate(values)[sample])


def _shares(
    factors: Mapping[str, Sequence[_Features]], documents: np.ndarray, values: np.ndarray
) -> list[dict[str, float]]:
    """Give R² on unseen documents, so that a factor gains nothing by having many levels."""
    shares: list[dict[str, float]] = [{} for _ in values.T]
    varied = {
        name: column for name, column in factors.items() if any(row != column[0] for row in column)
    }
    if not varied or len(set(documents)) < _N_FOLDS:
        return shares
    by_row = zip(*varied.values(), strict=True)
    varied[TOGETHER] = [{key: row[key] for row in rows for key in row} for rows in by_row]
    y, folds = values.astype(np.float64), GroupKFold(_N_FOLDS)
    for name, features in varied.items():
        X = DictVectorizer().fit_transform(features)
        predicted = cross_val_predict(Ridge(), X, y, groups=documents, cv=folds).reshape(y.shape)
        errors = ((y - predicted) ** 2).mean(axis=0)
        for by_factor, error, variance in zip(shares, errors, y.var(axis=0), strict=True):
            by_factor[name] = max(0.0, float(1 - error / variance)) if variance > 1e-12 else 0.0
    return shares


def _graded(name: str, size: int) -> _Features:
    """Give a trend, and steps of half an octave for whatever departs from it."""
    octaves = float(np.log2(size))
    return {name: octaves, f"{name} step": str(round(2 * octaves))}


def _punctuation_of(text: str) -> _Features:
    counts = Counter(filter(_is_mark, text))
    rates = {f"rate of {mark}": 100 * count / len(text) for mark, count in counts.items()}
    return _Marks(text).after(len(text)) | rates | {f"has {mark}": 1 for mark in counts}


class _Marks:
    """Where a text's marks stand, so that no place has to search back for them."""

    def __init__(self, text: str) -> None:
        self._text, self._places = text, defaultdict(list)
        for place, character in enumerate(text):
            if _is_mark(character):
                self._places[character].append(place)
                self._places[_ANY].append(place)

    def after(self, n_read: int) -> _Features:
        """Describe the last mark, how far back it lies, and what is open."""

        def last(mark: str) -> int:
            n_before = bisect_left(self._places[mark], n_read)
            return self._places[mark][n_before - 1] if n_before else -1

        text, place, quote = self._text, last(_ANY), last('"')
        nearest = "none" if place < 0 else f"{text[place]} {(n_read - 1 - place).bit_length()}"
        features: _Features = {"last mark": nearest}
        for opening, closing in _OPENERS.items():
            features[f"open {opening}"] = float(last(opening) > last(closing))
        return features | {'open "': float(quote == 0 or (quote > 0 and text[quote - 1].isspace()))}


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("P")
