"""The lasso probe as a scikit-learn classifier."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from probe.lasso.path import check_weights, lasso_path
from probe.lasso.solver import TOLERANCE


class LassoProbe(ClassifierMixin, BaseEstimator):
    """Logistic regression that minimises the mean loss + |w|_1 / (C n), with a free intercept.

    More than two classes are fitted one against the rest. See `lasso_path` for `C` and `tol`.
    `class_weight` is a dictionary by class, or `"balanced"` to make the two sides of each fit
    count equally, as they do under the protocol `crossfit`.

    Attributes:
        coef_: (1, n_neurons) for two classes, else (n_classes, n_neurons); with exact zeros.
        intercept_: (1,) or (n_classes,).
        neurons_: The columns with a non-zero weight, the largest weight first.
    """

    def __init__(
        self, C: float = 1.0, *, tol: float = TOLERANCE, class_weight: dict | str | None = None
    ) -> None:
        self.C = C
        self.tol = tol
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> LassoProbe:
        """A `sample_weight` of 2 gives exactly the fit that repeating the row would."""
        states, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        weights = check_weights(sample_weight, len(labels))
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        if self.class_weight != "balanced":
            weights = weights * compute_sample_weight(self.class_weight, labels)
        states, numbers, weights = _merged(states, numbers, weights)
        paths = []
        for number in range(len(self.classes_) == 2, len(self.classes_)):
            y_binary, factors = numbers == number, np.ones(2)
            if self.class_weight == "balanced":
                factors = weights.sum() / np.maximum(2 * np.bincount(y_binary, weights, 2), 1e-300)
            by_row = weights * factors[y_binary.astype(int)]
            paths.append(lasso_path(states, y_binary, [self.C], tol=self.tol, sample_weight=by_row))
        self.coef_ = np.concatenate([path.coef for path in paths])
        self.intercept_ = np.concatenate([path.intercept for path in paths])
        strength = np.abs(self.coef_).max(axis=0)
        self.neurons_ = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        scores = validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_
        return scores.ravel() if len(self.coef_) == 1 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return softmax(log_expit(self._class_scores(X)), axis=1)

    def _class_scores(self, X: ArrayLike) -> np.ndarray:
        scores = self.decision_function(X)
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def _merged(X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give each distinct example once, with its whole weight, in an order of their own."""
    rows = np.ascontiguousarray(X).view(f"V{X.itemsize * X.shape[1]}").ravel()
    texts = np.unique(rows, return_inverse=True)[1]
    _, firsts, example = np.unique(
        texts * (y.max() + 1) + y, return_index=True, return_inverse=True
    )
    totals = np.bincount(example, weights)
    return X[firsts[totals > 0]], y[firsts[totals > 0]], totals[totals > 0]
