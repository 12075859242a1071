"""Uncertainty on a test part whose examples come in documents.

Relations of one document share topic, style and often text. So whole documents are resampled,
and whole documents have their labels swapped.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

N_RESAMPLES = 1000
N_PERMUTATIONS = 9999
LEAST_DOCUMENTS = 3  # Fewer show too little of how documents differ, and rule nothing out.


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


class DocumentBootstrap:
    """One set of resamples of a test part, so that systems scored on it can be paired."""

    def __init__(self, y: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> None:
        self._y, self._document = y, np.unique(groups, return_inverse=True)[1]
        self.n_documents = n = int(self._document.max()) + 1
        # Row 0 is the test part as it is. A resample that lacks a class says nothing.
        counts = np.vstack([np.ones(n), rng.multinomial(n, np.full(n, 1 / n), N_RESAMPLES)])
        self._counts = counts[(counts @ self._sums(y) > 0) & (counts @ self._sums(~y) > 0)]
        # With few documents the bootstrap's spread is too small, and is itself uncertain.
        self._critical = stats.t.ppf(0.975, max(n - 1, 1)) * math.sqrt(n / max(n - 1, 1))

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum per-example values over the test part, and then over each resample."""
        return self._counts @ self._sums(values)

    def accuracies(self, scores: np.ndarray) -> np.ndarray:
        """Give the mean of the two classes' recalls, so that chance is 0.5 in every resample."""
        right, y = (scores > 0) == self._y, self._y
        return (self.total(right & y) / self.total(y) + self.total(right & ~y) / self.total(~y)) / 2

    def aucs(self, scores: np.ndarray) -> np.ndarray:
        ranks = np.unique(scores, return_inverse=True)[1]
        aucs = []
        for counts in self._counts:
            weights = counts[self._document]
            positives, negatives = (
                np.bincount(ranks, weights * side) for side in (self._y, ~self._y)
            )
            beaten = np.cumsum(negatives) - negatives / 2  # A tie counts half.
            aucs.append(positives @ beaten / (positives.sum() * negatives.sum()))
        return np.array(aucs)

    def proportion(self, values: np.ndarray) -> Estimate:
        """Give Wilson's interval, at the sample size that the resamples' spread amounts to."""
        value, variance = float(values[0]), float(values[1:].var())
        if self.n_documents < LEAST_DOCUMENTS:
            return Estimate(value, 0.0, 1.0)
        n = value * (1 - value) / variance if variance > 1e-12 else len(self._y)
        slack = self._critical**2 / n
        half = math.sqrt(slack * value * (1 - value) + slack**2 / 4)
        low, high = ((value + slack / 2 + sign * half) / (1 + slack) for sign in (-1, 1))
        return Estimate(value, max(low, 0.0), min(high, 1.0))

    def difference(self, first: np.ndarray, second: np.ndarray) -> Estimate:
        differences = first - second
        value, half = float(differences[0]), float(self._critical * differences[1:].std())
        if self.n_documents < LEAST_DOCUMENTS:
            return Estimate(value, -1.0, 1.0)
        return Estimate(value, value - half, value + half)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._document, values, self.n_documents)


def permutation_p(
    scores: np.ndarray, y: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> float:
    """Test whether positives rank higher than they do when documents' labels are swapped.

    The probe never saw these labels, so it need not be fitted again for each swap.
    """
    ranks = stats.rankdata(scores)
    document = np.unique(groups, return_inverse=True)[1]
    agreement = np.bincount(document, (ranks - ranks.mean()) * (y - y.mean()))
    # Swapping a set of documents does at least as well if, together, they spoke against the probe.
    n_as_good = sum(
        int((rng.integers(2, size=(len(batch), len(agreement))) @ agreement <= 1e-9).sum())
        for batch in np.array_split(np.arange(N_PERMUTATIONS), 50)
    )
    return (n_as_good + 1) / (N_PERMUTATIONS + 1)
