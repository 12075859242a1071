"""Is the label held apart from a column, such as the genre or a score of sentiment?

The outcome is decided within strata: the probe ranks only examples that agree in the column. LEACE
alone could not decide it. It leaves what is not linear in the column, and it takes out whatever
merely goes with the column, the label included. A probe that is fitted again after LEACE is a
second try at the label, since the first may have leant on the column only because that was easiest.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.linear_model import Ridge, RidgeCV

from probe.errors import ProbeError
from probe.heads.lasso import LassoHead
from probe.lasso.submatrix import Submatrix
from probe.parallel import parallel_map
from probe.stats.intervals import DocumentBootstrap, Estimate
from probe.stats.testing import ALPHA, LEAST_GAIN, corrected, evaluate, lead, paired
from probe.tasks.parts import TEST, partition_groups
from probe.tasks.task import Fold, Task

_ROWS_PER_PRODUCT = 2048
_LEAST_CORRELATION = 1e-3  # A direction of the concept that the states hold less of is left alone.

Outcome = Literal["survives", "reduced", "gone", "cannot tell"]

MOST_LABELS = 100  # Each takes one direction out of the states.
_MOST_KEPT_IF_GONE = 0.5  # of the AUC above chance
_LEAST_KEPT_IF_THERE = 0.1  # Even a narrow stratum leaves a little of a number.
_ROWS_PER_STRATUM, _FEWEST_STRATA = 30, 5
_LEAST_COMPARED = 30  # examples of the rarer class of their stratum
_N_ERASED_BINS, _MOST_BINNED_COLUMNS = 10, 10
_N_SHUFFLES = 10
_MOST_READER_ROWS = 1000
_READER_PENALTIES = 4.0 ** np.arange(-4, 5)  # for each neuron


@dataclass(frozen=True)
class Erasure:
    """What is left of a label without a column. Losses are in AUC, and paired."""

    outcome: Outcome
    auc: Estimate  # of the probe that is fitted again after LEACE
    loss: Estimate  # of that probe
    p_corrected: float  # of the loss that decides the outcome
    shuffled_loss: Estimate  # of erasing a copy of the column that is dealt out at random
    # The concept's correlation with its prediction, by a ridge on rows that the eraser did not see
    # The column's correlation with its ridge regression, on rows that the eraser never saw
    read_before: Estimate
    read_after: Estimate
    # The probe among examples that agree in the column; None if the column all but fixes the label
    auc_within: Estimate | None = None
    loss_within: Estimate | None = None

    @property
    def was_held(self) -> bool:
        return self.read_before.low > 0


class ErasedScores(NamedTuple):
    """Of test rows."""

    erased: np.ndarray
    shuffled: np.ndarray
    readings: np.ndarray  # (n, 3, k): the concept, and its predictions before and after


def as_concept(values: ArrayLike, n_rows: int) -> np.ndarray:
    """Give (n_rows, k): numbers as they are, and a column for each of some labels."""
    array = np.asarray(values)
    if array.ndim not in (1, 2) or len(array) != n_rows or not array.size:
        raise ProbeError(
            f"erase has shape {array.shape}. Give one value for each of {n_rows} rows."
        )
    is_missing = pd.isna(array) | (np.isinf(array) if array.dtype.kind == "f" else False)
    if is_missing.any():
        raise ProbeError(f"erase has no finite value in row {np.argwhere(is_missing)[0, 0]}.")
    if array.ndim == 2:
        if array.dtype.kind not in "biuf":
            raise ProbeError("erase has several columns, and not only numbers. Give numbers.")
        return array.astype(np.float64)
    numbers, labels = pd.factorize(array)
    if array.dtype.kind == "f" or (array.dtype.kind in "iu" and len(labels) > MOST_LABELS):
        return array.astype(np.float64)[:, None]
    if len(labels) > MOST_LABELS:
        raise ProbeError(
            f"The concept has {len(labels):,} labels, and the limit is {MOST_LABELS}. Merge some."
        )
    return np.eye(len(labels))[numbers]


def erased_scores(
    head: LassoHead, tasks: Sequence[Task], concept: np.ndarray, seed: int
) -> list[ErasedScores]:
    """Fit each task without the concept. Folds with the same rows share their eraser."""
    groups: dict[tuple[bytes, ...], list[Fold]] = {}
    for fold in (fold for task in tasks for fold in task.folds):
        groups.setdefault(fold.division(), []).append(fold)
    documents = tasks[0].grouping.clusters
    fitted = parallel_map(
        lambda folds: _erase(head, folds, concept, documents, seed), groups.values()
    )
    by_fold = {fold: scores for of_group in fitted for fold, scores in of_group.items()}
    by_task = (zip(*(by_fold[fold] for fold in task.folds), strict=True) for task in tasks)
    return [ErasedScores(*map(np.concatenate, columns)) for columns in by_task]


def judge(
    task: Task,
    intact: np.ndarray,
    scores: ErasedScores,
    concept: np.ndarray,
    seed: int,
    n_tasks: int,
) -> Erasure:
    """`intact` has the test scores of the probe on the states as they are."""
    bootstrap, strata = DocumentBootstrap.of(task, seed), _strata(task, concept)
    loss = lead(bootstrap, intact, scores.erased, n_tasks)
    truth, *predictions = scores.readings.swapaxes(0, 1)
    read_before, read_after = (_correlation(bootstrap, truth, read) for read in predictions)
    erasure = Erasure(
        outcome="cannot tell",
        auc=evaluate(bootstrap, scores.erased).auc,
        loss=loss.difference,
        p_corrected=loss.p_corrected,
        shuffled_loss=lead(bootstrap, intact, scores.shuffled).difference,
        read_before=read_before,
        read_after=read_after,
    )
    whole, y = bootstrap.aucs(intact), task.test[1]
    above_chance = whole[0] - 0.5

    def is_left(aucs: np.ndarray) -> bool:
        p = corrected(bootstrap.p_above_chance(aucs), n_tasks)
        return p < ALPHA and aucs[0] - 0.5 > _LEAST_KEPT_IF_THERE * above_chance

    def is_little(auc: Estimate) -> bool:
        return auc.high - 0.5 < _MOST_KEPT_IF_GONE * above_chance

    within = bootstrap.aucs_within(strata, intact)
    refitted = bootstrap.aucs_within(strata, scores.erased)
    n_compared = np.minimum(np.bincount(strata, y), np.bincount(strata, ~y)).sum()
    if within is None or refitted is None or n_compared < min(_LEAST_COMPARED, _rarer(y) / 2):
        # The column all but fixes the label, so only the erasure has anything to say.
        is_gone = loss.p_corrected < ALPHA and is_little(erasure.auc)
        return replace(erasure, outcome="gone" if is_gone else "cannot tell")

    loss = paired(bootstrap, whole, within, n_tasks, either_way=False)
    has_lost = loss.p_corrected < ALPHA and loss.difference.value > LEAST_GAIN
    auc_within, outcome = bootstrap.balanced(within), erasure.outcome
    if is_left(within) or is_left(refitted):
        is_reduced = has_lost and _costs_more_than_a_tag(bootstrap, task, strata, intact, seed)
        outcome = "reduced" if is_reduced else "survives"
    elif has_lost:
        is_at_chance = auc_within.value - 0.5 < _LEAST_KEPT_IF_THERE * above_chance
        outcome = "gone" if is_at_chance or is_little(auc_within) else "reduced"
    return replace(
        erasure,
        outcome=outcome,
        p_corrected=loss.p_corrected,
        auc_within=auc_within,
        loss_within=loss.difference,
    )


def _rarer(y: np.ndarray) -> int:
    return int(min(y.sum(), (~y).sum()))


def _costs_more_than_a_tag(
    bootstrap: DocumentBootstrap, task: Task, strata: np.ndarray, scores: np.ndarray, seed: int
) -> bool:
    """Any tag on documents makes more of the pairs come from one document, which can cost AUC."""
    documents, rng = task.grouping.clusters[task.test[0]], np.random.default_rng(seed)
    if not _follows_documents(strata, documents) or len(set(strata)) == len(set(documents)):
        return True
    tags = (_shuffled(strata, documents, rng) for _ in range(_N_SHUFFLES))
    resampled = (bootstrap.aucs_within(tag, scores) for tag in tags)
    by_tag = np.array([aucs for aucs in resampled if aucs is not None])
    within = bootstrap.aucs_within(strata, scores)
    if within is None or len(by_tag) < 2:
        return True
    luck = float(by_tag[:, 0].std(ddof=1))
    return bootstrap.p_of_lead(by_tag.mean(axis=0), within, luck) < ALPHA


def _strata(task: Task, concept: np.ndarray) -> np.ndarray:
    """Number the test rows, so that those of one number agree in the column or nearly do."""
    rows = task.test[0]
    if _is_labels(concept[rows]):
        return concept[rows].argmax(axis=1)
    n_strata = int(np.clip(len(rows) // _ROWS_PER_STRATUM, _FEWEST_STRATA, MOST_LABELS))
    if concept.shape[1] == 1:
        return _bins(concept[rows, 0], n_strata)
    # Few rows agree in several numbers. They need only agree in what those say of the label.
    by_fold = []
    for number, fold in enumerate(task.folds):
        columns, is_test = _with_bins(concept[fold.rows]), fold.part == TEST
        ridge = Ridge().fit(standardised(columns)[~is_test], fold.y[~is_test])
        n_bins = max(_FEWEST_STRATA, n_strata // len(task.folds))
        bins = _bins(ridge.predict(standardised(columns)[is_test]), n_bins)
        by_fold.append(number * n_bins + bins)
    return np.concatenate(by_fold)


def _bins(numbers: np.ndarray, n_bins: int) -> np.ndarray:
    """Number each value's bin, of at most `n_bins` equally full ones."""
    values, places = np.unique(numbers, return_inverse=True)
    if len(values) <= n_bins:
        return places
    return np.searchsorted(np.quantile(numbers, np.arange(1, n_bins) / n_bins), numbers)


def _with_bins(concept: np.ndarray) -> np.ndarray:
    """Add the bins of each number, so that what is not linear in it is erased too."""
    if _is_labels(concept) or concept.shape[1] > _MOST_BINNED_COLUMNS:
        return concept
    bins = (np.eye(_N_ERASED_BINS)[_bins(column, _N_ERASED_BINS)] for column in concept.T)
    return np.column_stack([concept, *bins])


def _is_labels(concept: np.ndarray) -> bool:
    return bool(np.isin(concept, (0, 1)).all() and (concept.sum(axis=1) == 1).all())


def _follows_documents(values: np.ndarray, documents: np.ndarray) -> bool:
    _, first_rows, document = np.unique(documents, return_index=True, return_inverse=True)
    return bool((values == values[first_rows][document]).all())


def _shuffled(values: np.ndarray, documents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Deal a column out at random: to whole documents, if it is a column of theirs."""
    if not _follows_documents(values, documents):
        return rng.permutation(values)
    _, first_rows, document = np.unique(documents, return_index=True, return_inverse=True)
    return values[rng.permutation(first_rows)][document]


def _erase(
    head: LassoHead, folds: Sequence[Fold], concept: np.ndarray, documents: np.ndarray, seed: int
) -> dict[Fold, ErasedScores]:
    """The eraser learns from the rows that a probe may learn from, and from no others."""
    first = folds[0].keep(np.argsort(folds[0].rows))
    known = first.rows[first.part <= head.protocol.last_fitted_part]
    whitening, tested = Whitening(Submatrix(head.X, known)), first.take(TEST)[0]

    def without(values: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        erased = LassoHead(whitening.eraser(values)(head.X, first.rows), head.protocol)
        scores = parallel_map(lambda fold: erased.fit(fold).scores(fold.take(TEST)[0]), folds)
        return scores, erased.X[tested]

    columns = _with_bins(concept[known])
    erased, left = without(columns)
    shuffled, _ = without(_shuffled(columns, documents[known], np.random.default_rng(seed)))
    is_first = partition_groups(documents[tested], seed, cuts=[50]) == 0
    before, after = (_read(X, concept[tested], is_first) for X in (head.X[tested], left))
    readings = np.stack([before[0], before[1], after[1]], axis=1)
    return {
        fold: ErasedScores(real, dealt, readings[np.searchsorted(tested, fold.take(TEST)[0])])
        for fold, real, dealt in zip(folds, erased, shuffled, strict=True)
    }


def _read(X: np.ndarray, concept: np.ndarray, is_first: np.ndarray) -> np.ndarray:
    """Predict each half of some rows from the other. Give the truth and that, centred by half.

    On the eraser's own rows, a linear reader would fail by construction.
    """
    states, truth = standardised(X).astype(np.float32), standardised(concept)
    readings = np.zeros((2, *concept.shape))
    for is_read in (is_first, ~is_first):
        known = np.flatnonzero(~is_read)
        known = known[:: len(known) // _MOST_READER_ROWS + 1]
        if len(known) > 2 and is_read.any():
            ridge = RidgeCV(_READER_PENALTIES * X.shape[1]).fit(states[known], truth[known])
            both = np.array(
                [truth[is_read], ridge.predict(states[is_read]).reshape(-1, truth.shape[1])]
            )
            readings[:, is_read] = both - both.mean(axis=1, keepdims=True)
    return readings


def _correlation(
    bootstrap: DocumentBootstrap, truth: np.ndarray, predicted: np.ndarray
) -> Estimate:
    products = truth * predicted, truth**2, predicted**2
    shared, *sizes = (bootstrap.total(values.sum(axis=1)) for values in products)
    r = shared / np.sqrt(np.maximum(sizes[0] * sizes[1], 1e-300))
    estimate = bootstrap.difference(r, np.zeros(len(r)))
    return Estimate(estimate.value, max(estimate.low, -1), min(estimate.high, 1))


# LEACE (Belrose et al. 2023): the least change that leaves no covariance with a concept.


@dataclass(frozen=True, eq=False)
class Eraser:
    """Each direction of the concept is read from a state, and its trace taken out."""

    means: np.ndarray  # (n_neurons,)
    readers: np.ndarray  # (n_neurons, n_directions)
    traces: np.ndarray  # (n_directions, n_neurons)

    def __call__(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Give a matrix like `X` with some rows erased. The others are zero."""
        erased = np.zeros(X.shape, X.dtype)
        for start in range(0, len(rows), _ROWS_PER_PRODUCT):
            chosen = rows[start : start + _ROWS_PER_PRODUCT]
            states = X[chosen]
            states -= (states - self.means) @ self.readers @ self.traces
            erased[chosen] = states
        return erased


class Whitening:
    """The covariance of some standardised states. Factorised once, it serves every concept.

    With fewer rows than neurons it is held in the span of the rows, as their products with each
    other. So its side is the smaller of the two counts, and it never outgrows the states.
    """

    def __init__(self, states: Submatrix) -> None:
        self._states = states
        n, p = len(states), states.X.shape[1]
        self._is_by_rows = n < p
        products = np.zeros((min(n, p),) * 2, np.float32)
        for block in self._blocks():
            products += block.T @ block
        whole = products.astype(np.float64)
        del products
        whole /= n
        # Shrunk as Chen et al. (2010) advise, since it may be singular. Both forms of it have the
        # same eigenvalues, zeros apart, and so the same trace and squares.
        trace, squares = whole.trace(), np.vdot(whole, whole)
        share = (squares + trace**2) / max((n + 1) * (squares - trace**2 / p), 1e-12)
        share = min(max(share, 1e-4), 1)
        whole *= 1 - share
        np.einsum("ii->i", whole)[:] += share * max(trace / p, 1e-12)
        # It is symmetric, and LAPACK works in place on the transpose.
        self._factor = linalg.cho_factor(whole.T, lower=True, overwrite_a=True, check_finite=False)

    def eraser(self, concept: np.ndarray) -> Eraser:
        """`concept` is (n, k), for the same rows as the states."""
        means, scales, factors = self._states.scaling
        basis = linalg.orth(standardised(concept), rcond=1e-8) * np.sqrt(len(concept))
        covariances = self._covariances(basis)
        if self._is_by_rows:  # (aZ'Z + bI)^-1 Z' = Z' (aZZ' + bI)^-1
            readers = self._covariances(linalg.cho_solve(self._factor, basis, check_finite=False))
        else:
            readers = linalg.cho_solve(self._factor, covariances, check_finite=False)
        squared_correlations, directions = np.linalg.eigh(covariances.T @ readers)
        directions = directions[:, squared_correlations > _LEAST_CORRELATION**2]
        traces, readers = (covariances @ directions).T, readers @ directions
        readers = readers @ np.linalg.inv(traces @ readers)  # Each reads 1 from its own trace.
        return Eraser(means, readers * factors[:, None], traces * scales)

    def _covariances(self, columns: np.ndarray) -> np.ndarray:
        """Give (n_neurons, k), for (n, k)."""
        return self._states.times(np.ascontiguousarray(columns.T)).T / len(columns)

    def _blocks(self) -> Iterator[np.ndarray]:
        """Yield the standardised states in slices along their longer axis, with that axis first."""
        X, rows = self._states.X, self._states.rows
        means, _, factors = self._states.scaling
        for start in range(0, max(len(rows), X.shape[1]), _ROWS_PER_PRODUCT):
            part = slice(start, start + _ROWS_PER_PRODUCT)
            if self._is_by_rows:
                yield ((X[rows, part] - means[part]) * factors[part]).astype(np.float32).T
            else:
                yield ((X[rows[part]] - means) * factors).astype(np.float32)


def standardised(columns: np.ndarray) -> np.ndarray:
    scales = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
    return (columns - columns.mean(axis=0)) / scales
