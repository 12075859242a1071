"""The dense surface: ridge regression on the tf-idf of each argument's character 2-5-grams."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from probe.corpora.relation import Relation
from probe.heads.head import Fitted, Head, Scored
from probe.heads.surface.pieces import fields
from probe.lasso.solver import equal_class_weights
from probe.tasks.metrics import auc
from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.protocol import Protocol
from probe.tasks.task import Fold

_PENALTIES = (32.0, 4.0)


class NgramHead(Head):
    name = "ngrams"

    def __init__(self, relations: Sequence[Relation], protocol: Protocol) -> None:
        self._refits = protocol.cross_fits  # as the probe does
        self._counts = list(map(_log_counts, fields(relations)))

    def fit(self, fold: Fold) -> Fitted:
        is_train, is_validation = fold.part == TRAIN, fold.part == VALIDATION
        is_fitted = (fold.part != TEST) if self._refits else is_train
        labels = fold.y[is_validation]
        X = self._tf_idf(fold.rows, fold.rows[is_fitted])
        tried = {p: _ridge(X[is_train], fold.y[is_train], p).predict(X) for p in _PENALTIES}
        penalty = max(tried, key=lambda p: auc(tried[p][is_validation], labels))
        scores, unseen = tried[penalty], tried[penalty][is_validation]
        if self._refits:
            scores = _ridge(X[is_fitted], fold.y[is_fitted], penalty).predict(X)
        # A ridge fits its train part too well to show where the threshold lies on unseen rows.
        middle, scale = (unseen[labels].mean() + unseen[~labels].mean()) / 2, unseen.std() + 1e-6
        return Scored.of(fold, (scores - middle) / scale, (unseen - middle) / scale)

    def commonest(self, fold: Fold, n: int) -> np.ndarray:
        """Mark, for each example, which of the train part's `n` commonest n-grams it has."""
        present = sparse.hstack([counts[fold.rows] > 0 for counts in self._counts], format="csr")
        frequency = present[fold.part == TRAIN].getnnz(axis=0)
        return present[:, np.argsort(-frequency, kind="stable")[:n]].toarray().astype(np.float32)

    def _tf_idf(self, rows: np.ndarray, known: np.ndarray) -> sparse.csr_matrix:
        """Weight n-grams by their rarity in the `known` rows. Each field gets unit length."""
        blocks = []
        for counts in self._counts:
            frequency = counts[known].getnnz(axis=0)
            idf = np.log((1 + len(known)) / (1 + frequency)).astype(np.float32) + 1
            block = counts[rows]
            block.data *= np.where(frequency > 1, idf, 0)[block.indices]
            block.eliminate_zeros()
            blocks.append(normalize(block, copy=False))
        return sparse.hstack(blocks, format="csr")


def _log_counts(texts: Sequence[str]) -> sparse.csr_matrix:
    hasher = HashingVectorizer(
        analyzer="char",
        ngram_range=(2, 5),
        lowercase=False,
        alternate_sign=False,
        norm=None,
        n_features=1 << 21,
        dtype=np.float32,
    )
    counts = hasher.transform(f"\x02{text}\x03" for text in texts)  # These mark its two ends.
    counts.data = 1 + np.log(counts.data)
    return counts[:, np.flatnonzero(counts.getnnz(axis=0))]


def _ridge(X: sparse.csr_matrix, y: np.ndarray, penalty: float) -> Ridge:
    model = Ridge(alpha=penalty, solver="lsqr", tol=1e-3, copy_X=False)
    return model.fit(X, np.where(y, 1.0, -1.0), sample_weight=equal_class_weights(y))
