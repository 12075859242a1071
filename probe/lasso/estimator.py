"""The lasso probe as a scikit-learn classifier."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from probe.lasso.path import lasso_path
from probe.lasso.solver import TOLERANCE


class LassoProbe(ClassifierMixin, BaseEstimator):
    """Logistic regression that minimises the mean loss + |w|_1 / (C n), with a free intercept.

    More than two classes are fitted one against the rest. See `lasso_path` for `C` and `tol`.

    Attributes:
        coef_: (1, n_neurons) for two classes, else (n_classes, n_neurons); with exact zeros.
        intercept_: (1,) or (n_classes,).
        neurons_: The columns with a non-zero weight, the largest weight first.
    """

    def __init__(self, C: float = 1.0, *, tol: float = TOLERANCE) -> None:
        self.C = C
        self.tol = tol

    def fit(self, X: ArrayLike, y: ArrayLike) -> LassoProbe:
        states, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        positives = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        paths = [lasso_path(states, labels == label, [self.C], tol=self.tol) for label in positives]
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
