"""Uncertainty on a test part whose examples come in documents.

Relations of one document share topic, style and often text. So whole documents are resampled,
and whole documents have their labels swapped.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import stats

from probe.tasks.metrics import pairs_won
from probe.tasks.task import Task

N_RESAMPLES = 1000
N_PERMUTATIONS = 9999
LEAST_DOCUMENTS = 3  # Fewer show too little of how documents differ, and rule nothing out.
FEW_OF_A_CLASS = 30  # Fewer may all fall on one side by chance, and then resamples hardly differ.
# Folds train on each other's test rows. A chance likeness of two documents in different folds
# then counts twice, once in each direction, and resampling sees it as two independent events.
# That doubles the variance if the probe is all noise and linear in its labels, and less otherwise.
CROSS_FIT_VARIANCE = 1.75
_MOST_KEPT_DOCUMENTS = 20_000  # The resamples of more take too much memory to keep for next time.

Seed = int | np.random.Generator


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


class DocumentBootstrap:
    """One set of resamples of a test part, so that systems scored on it can be paired."""

    def __init__(self, y: np.ndarray, groups: np.ndarray, seed: Seed, inflation: float = 1) -> None:
        """`inflation` multiplies every variance."""
        self._y, self._document = y, np.unique(groups, return_inverse=True)[1]
        self.n_documents = int(self._document.max()) + 1
        is_kept = isinstance(seed, int) and self.n_documents <= _MOST_KEPT_DOCUMENTS
        draw = _recent_resamples if is_kept else _resamples
        self._counts = draw(self.n_documents, seed)
        # A resample that lacks a class says nothing.
        has_classes = np.all([self.total(side) > 0 for side in (y, ~y) if side.any()], axis=0)
        if not has_classes.all():
            self._counts = self._counts[has_classes]
        # With few documents the bootstrap's spread is too small, and is itself uncertain. So it is
        # if a few of them hold most of a class: they count as fewer (Kish's effective number).
        sizes = (self._sums(side) for side in (y, ~y) if side.any())
        n_effective = max(2, min(size.sum() ** 2 / (size @ size) for size in sizes))
        self._t = stats.t(n_effective - 1)
        self._widening = math.sqrt(inflation * n_effective / (n_effective - 1))
        self._critical = float(self._t.ppf(0.975)) * self._widening

    @classmethod
    def of(
        cls, task: Task, seed: Seed, chosen: np.ndarray | slice = slice(None)
    ) -> DocumentBootstrap:
        """Resample a task's test rows, or some of them. One seed gives one set of intervals."""
        rows, y = (column[chosen] for column in task.test)
        inflation = CROSS_FIT_VARIANCE if task.is_cross_fitted else 1
        return cls(y, task.grouping.clusters[rows], seed, inflation)

    @classmethod
    def unlabelled(cls, groups: np.ndarray, seed: int, inflation: float = 1) -> DocumentBootstrap:
        """Resample for a measure that needs no classes, such as a mean."""
        return cls(np.ones(len(groups), dtype=bool), groups, seed, inflation)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum per-example values over the test part, and then over each resample."""
        return np.einsum("rd,d->r", self._counts, self._sums(values))  # with no copy as floats

    def accuracies(self, scores: np.ndarray) -> np.ndarray:
        """Give the mean of the two classes' recalls, so that chance is 0.5 in every resample."""
        right, y = (scores > 0) == self._y, self._y
        return (self.total(right & y) / self.total(y) + self.total(right & ~y) / self.total(~y)) / 2

    def plain_accuracies(self, scores: np.ndarray) -> np.ndarray:
        return self.total((scores > 0) == self._y) / self.total(np.ones(len(scores)))

    def f1s(self, scores: np.ndarray) -> np.ndarray:
        yes = scores > 0
        return 2 * self.total(yes & self._y) / (self.total(yes) + self.total(self._y))

    def aucs(self, scores: np.ndarray) -> np.ndarray:
        """Resample each example's share of rightly ranked pairs, which is exact to first order."""
        return self.mean_aucs(scores[None, None])[0]

    def mean_aucs(self, scores: np.ndarray) -> np.ndarray:
        """Do that for (n_figures, n_repeats, n_examples), and average over the repeats."""
        y = self._y
        n_pairs = np.where(y, (~y).sum(), y.sum())
        shares = [np.mean([pairs_won(one, y) for one in row], axis=0) / n_pairs for row in scores]
        by_class = []
        for side in (y, ~y):
            sums = np.array([self._sums(side), *(self._sums(share * side) for share in shares)])
            # In blocks, since a copy of all the counts as floats could take gigabytes.
            totals = np.hstack([sums @ block.T for block in np.array_split(self._counts, 20)])
            by_class.append(totals[1:] / totals[0])
        return by_class[0] + (by_class[1] - by_class[1][:, :1])

    def aucs_within_documents(self, scores: np.ndarray) -> np.ndarray | None:
        """Rank only pairs from one document, or give None if too few documents have a pair."""
        return self._share_won(*self._pairs_within(self._document, scores), self._y)

    def aucs_within(self, groups: np.ndarray, scores: np.ndarray) -> np.ndarray | None:
        """Likewise for other groups, whose two classes may come from different documents."""
        won, n_pairs = self._pairs_within(groups, scores)
        if len(set(zip(groups, self._document, strict=True))) == len(set(groups)):
            return self._share_won(won, n_pairs, self._y)  # Here they never do.
        first, second = (self._share_won(won, n_pairs, side) for side in (self._y, ~self._y))
        return None if first is None or second is None else first + (second - second[0])

    def measure(self, metric: str, scores: np.ndarray) -> np.ndarray:
        """Resample the figure that a `Metric` names. Accuracy is balanced."""
        return {"accuracy": self.accuracies, "f1": self.f1s, "auc": self.aucs}[metric](scores)

    def proportion(self, values: np.ndarray, *, n_units: int | None = None) -> Estimate:
        """Give Wilson's interval, at the sample size that the resamples' spread amounts to.

        Where they have no spread, that size is `n_units`, by default the number of examples.
        """
        return self._wilson(float(values[0]), self._effective_size(values, n_units or len(self._y)))

    def balanced(self, values: np.ndarray) -> Estimate:
        """Give `proportion` for a balanced accuracy or an AUC, where the classes count equally."""
        return self._wilson(float(values[0]), self._balanced_size(values, len(self._y)))

    def difference(self, first: np.ndarray, second: np.ndarray, luck: float = 0) -> Estimate:
        """`luck` is a further standard error, of something that resampling cannot see."""
        value = float(first[0] - second[0])
        half = self._critical * self._error(first, second, luck)
        if self.n_documents < LEAST_DOCUMENTS:
            return Estimate(value, -1.0, 1.0)
        return Estimate(value, value - half, value + half)

    def p_above_chance(self, values: np.ndarray) -> float:
        """Give the p-value that goes with `balanced`: under 0.05 if it lies above one half."""
        error = 0.5 / math.sqrt(self._balanced_size(values, self.n_documents))
        return self._p(values[0] - 0.5, error)

    def p_of_lead(self, first: np.ndarray, second: np.ndarray, luck: float = 0) -> float:
        """Give the p-value that goes with `difference`: under 0.05 if it lies above zero."""
        return self._p(first[0] - second[0], self._error(first, second, luck))

    def _error(self, first: np.ndarray, second: np.ndarray, luck: float) -> float:
        return math.hypot((first - second)[1:].std(), luck)

    def _wilson(self, value: float, size: float) -> Estimate:
        if self.n_documents < LEAST_DOCUMENTS:
            return Estimate(value, 0.0, 1.0)
        slack = self._critical**2 / size
        half = math.sqrt(slack * value * (1 - value) + slack**2 / 4)
        low, high = ((value + slack / 2 + sign * half) / (1 + slack) for sign in (-1, 1))
        return Estimate(value, max(low, 0.0), min(high, 1.0))

    def _pairs_within(
        self, groups: np.ndarray, scores: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Count each example's rightly ranked pairs in its group, and all its pairs there."""
        y = self._y
        n_yes, n_no = np.bincount(groups, y), np.bincount(groups, ~y)
        # Ranked by group first, an example wins or loses against whole other groups.
        won = pairs_won(groups * (len(y) + 1.0) + stats.rankdata(scores), y)
        no_below, yes_above = n_no.cumsum() - n_no, n_yes.sum() - n_yes.cumsum()
        won -= np.where(y, no_below[groups], yes_above[groups])
        return won, np.where(y, n_no[groups], n_yes[groups])

    def _share_won(
        self, won: np.ndarray, n_pairs: np.ndarray, side: np.ndarray
    ) -> np.ndarray | None:
        if np.count_nonzero(self._sums(n_pairs * side)) < LEAST_DOCUMENTS:
            return None
        wins, totals = self.total(won * side), self.total(n_pairs * side)
        # A resample without any pair says nothing, and so repeats the test part's own figure.
        return np.divide(wins, totals, np.full(len(totals), wins[0] / totals[0]), where=totals > 0)

    def _p(self, excess: float, error: float) -> float:
        if excess <= 0 or self.n_documents < LEAST_DOCUMENTS:
            return 1.0
        p = 2 * float(self._t.sf(excess / (self._widening * max(error, 1e-12))))
        # Were every document on the probe's side, that could still be this many tosses of a coin.
        return max(p, 0.5**self.n_documents)

    def _effective_size(self, values: np.ndarray, without_spread: int) -> float:
        value, variance = float(values[0]), float(values[1:].var())
        return (
            value * (1 - value) / variance if variance > 1e-12 and 0 < value < 1 else without_spread
        )

    def _balanced_size(self, values: np.ndarray, without_spread: int) -> float:
        size, counts = self._effective_size(values, without_spread), np.bincount(self._y)
        if counts.min() >= FEW_OF_A_CLASS:
            return size
        return min(size, float(4 * counts.prod() / counts.sum()))  # that of tossing a coin for each

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._document, values, self.n_documents)


def _resamples(n_documents: int, seed: Seed) -> np.ndarray:
    """Count how often each resample draws each document. Row 0 is the test part as it is."""
    rng, chances = np.random.default_rng(seed), np.full(n_documents, 1 / n_documents)
    counts = np.ones((1 + N_RESAMPLES, n_documents), dtype=np.uint8)  # Documents may be many.
    for block in np.array_split(counts[1:], 20):
        block[:] = rng.multinomial(n_documents, chances, len(block))
    counts.flags.writeable = False
    return counts


_recent_resamples = lru_cache(maxsize=3)(_resamples)  # Every figure of a split has the same.


def permutation_p(
    scores: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
    n_tasks: int = 1,
) -> float:
    """Test whether positives rank higher than they do when documents' labels are swapped.

    The probe never saw these labels, so it need not be fitted again for each swap.
    """
    n_swaps = max(N_PERMUTATIONS, 199 * n_tasks)  # so that a corrected p can get to 0.005
    ranks = stats.rankdata(scores)
    document = np.unique(groups, return_inverse=True)[1]
    agreement = np.bincount(document, (ranks - ranks.mean()) * (y - y.mean()))
    # Swapping a set of documents does at least as well if, together, they spoke against the probe.
    n_as_good = sum(
        int((rng.integers(2, size=(len(batch), len(agreement))) @ agreement <= 1e-9).sum())
        for batch in np.array_split(np.arange(n_swaps), 50)
    )
    # The labels as they are make one of the possible swaps, however few were drawn.
    return max((n_as_good + 1) / (n_swaps + 1), 0.5 ** len(agreement))
