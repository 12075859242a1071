"""The dense surface: ridge regression on the tf-idf of each argument's character 2-5-grams.

The folds of a task differ only in the weights of rows and n-grams. So they are fitted together, a
column each, and share every pass over the counts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from probe.corpora.relation import Relation
from probe.heads.head import Fitted, Head, Scored
from probe.heads.surface.pieces import count_ngrams, fields, with_values
from probe.lasso.solver import equal_class_weights
from probe.parallel import parallel_map
from probe.tasks.metrics import auc
from probe.tasks.parts import TRAIN, VALIDATION
from probe.tasks.protocols import Protocol
from probe.tasks.task import Fold, Task

_PENALTIES = (32.0, 4.0)
_TOLERANCE, _MAX_STEPS = 2e-3, 200

Kernel = Callable[[np.ndarray], np.ndarray]  # multiplies (n_rows, n_fits) by the rows' similarities


class NgramHead(Head):
    name = "ngrams"

    def __init__(self, relations: Sequence[Relation], protocol: Protocol) -> None:
        self._refits = protocol.cross_fits  # as the probe does
        self._counts = list(map(_log_counts, fields(relations)))

    def fit(self, fold: Fold) -> Fitted:
        return self._fit_together([fold])[0]

    def fit_folds(self, task: Task) -> Sequence[Fitted]:
        return self._fit_together(task.folds)

    def _fit_together(self, folds: Sequence[Fold]) -> list[Fitted]:
        rows = np.unique(np.concatenate([fold.rows for fold in folds]))
        last_part = VALIDATION if self._refits else TRAIN
        stages = [(part, p) for part in dict.fromkeys([TRAIN, last_part]) for p in _PENALTIES]

        def by_row(fold: Fold, values: np.ndarray) -> np.ndarray:
            return np.bincount(np.searchsorted(rows, fold.rows), values, len(rows))

        known = np.column_stack([by_row(fold, fold.part <= last_part) for fold in folds])
        # Stored by n-gram, a product jumps about only among the rows, which fit in the cache.
        kernels = [_tf_idf_kernel(c[rows].tocsc(), known, len(stages)) for c in self._counts]
        fitted = [fold.keep(fold.part <= part) for fold in folds for part, _ in stages]
        scores = ridge_scores(
            lambda columns: np.sum(parallel_map(lambda kernel: kernel(columns), kernels), axis=0),
            np.column_stack([np.sign(by_row(fold, fold.y - 0.5)) for fold in fitted]),
            np.column_stack([by_row(fold, equal_class_weights(fold.y)) for fold in fitted]),
            np.tile([penalty for _, penalty in stages], len(folds)),
        )
        by_fold = zip(folds, np.split(scores, len(folds), axis=1), strict=True)
        return [_choose(fold, tried[np.searchsorted(rows, fold.rows)]) for fold, tried in by_fold]


def ridge_scores(
    kernel: Kernel, targets: np.ndarray, row_weights: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Fit a weighted ridge with a free intercept for each column, and score every row.

    This is the method of conjugate gradients on the dual problem.
    """
    roots, shares = np.sqrt(row_weights), row_weights / row_weights.sum(axis=0)

    def centred(values: np.ndarray) -> np.ndarray:
        return roots * (values - _dots(shares, values))

    direction = residual = centred(targets)
    scores, size = np.zeros(targets.shape), _dots(residual, residual)
    small_enough = _TOLERANCE**2 * size
    for _ in range(_MAX_STEPS):
        is_open = size > small_enough
        if not is_open.any():
            break
        change = kernel((roots * direction).astype(np.float32))
        bent = centred(change) + penalties * direction
        step = np.divide(size, _dots(direction, bent), np.zeros(len(size)), where=is_open)
        scores, residual = scores + step * change, residual - step * bent
        previous, size = size, _dots(residual, residual)
        kept = np.divide(size, previous, np.zeros(len(size)), where=is_open)
        direction = residual + kept * direction
    return scores + _dots(shares, targets - scores)


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)


def _choose(fold: Fold, tried: np.ndarray) -> Fitted:
    """The first columns were fitted on train, and the last on all that the fold may learn from."""
    labels, on_validation = fold.take(VALIDATION)[1], tried[fold.part == VALIDATION]
    if labels.all() or not labels.any():  # A rare one of several classes may be missing.
        return Scored.of(fold, tried[:, -len(_PENALTIES)], on_validation[:, 0])
    best = int(np.argmax([auc(scores, labels) for scores in on_validation.T[: len(_PENALTIES)]]))
    scores, unseen = tried[:, best - len(_PENALTIES)], on_validation[:, best]
    # A ridge fits its train part too well to show where the threshold lies on unseen rows.
    middle, scale = (unseen[labels].mean() + unseen[~labels].mean()) / 2, unseen.std() + 1e-6
    return Scored.of(fold, (scores - middle) / scale, (unseen - middle) / scale)


def _tf_idf_kernel(counts: sparse.csc_matrix, known: np.ndarray, n_per_fold: int) -> Kernel:
    """Weight n-grams by their rarity in each fold's `known` rows. Each row gets unit length."""
    frequency = with_values(counts, np.sign(counts.data)).T @ known.astype(np.float32)
    idf = np.log((1 + known.sum(axis=0, dtype=np.float32)) / (1 + frequency)) + 1
    squares = np.where(frequency > 1, idf**2, 0)
    lengths = np.sqrt(with_values(counts, counts.data**2) @ squares)
    lengths = np.where(lengths > 0, lengths, np.inf).repeat(n_per_fold, axis=1)

    def kernel(columns: np.ndarray) -> np.ndarray:
        by_ngram = (counts.T @ (columns / lengths)).reshape(*squares.shape, n_per_fold)
        by_ngram *= squares[..., None]
        return counts @ by_ngram.reshape(len(squares), columns.shape[1]) / lengths

    return kernel


def _log_counts(texts: Sequence[str]) -> sparse.csr_matrix:
    counts = count_ngrams([f"\x02{text}\x03" for text in texts], range(2, 6))  # with its two ends
    counts = counts[:, counts.getnnz(axis=0) > 1]
    counts.data = 1 + np.log(counts.data)
    return counts
