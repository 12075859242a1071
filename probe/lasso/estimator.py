"""The lasso for users: `lasso_path`, and `LassoProbe`, a scikit-learn classifier."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from probe.errors import ProbeError
from probe.lasso.solver import TOLERANCE, Solver

_LARGEST = 1e15  # Each tenfold scale adds steps to the path, and float32 resolves none of them.


@dataclass(frozen=True, eq=False)
class LassoPath:
    """One fit per value of C, in the order in which they were given."""

    Cs: np.ndarray  # (n_Cs,)
    coef: np.ndarray  # (n_Cs, n_neurons) with exact zeros
    intercept: np.ndarray  # (n_Cs,)
    violation: np.ndarray  # (n_Cs,) of the optimality condition, as a share of the penalty


def lasso_path(
    X: ArrayLike,
    y: ArrayLike,
    Cs: ArrayLike,
    *,
    tol: float = TOLERANCE,
    sample_weight: ArrayLike | None = None,
) -> LassoPath:
    """Minimise the mean logistic loss + |w|_1 / (C n) for each C, with a free intercept.

    Args:
        X: (n, n_neurons), used as given: nothing is scaled.
        y: (n,) with two distinct labels. The greater is the positive class.
        Cs: Positive numbers, as in scikit-learn: the larger, the more active neurons.
        tol: The violation of the optimality condition to accept, as a share of the penalty.
            A fit that does not get there gives a `ConvergenceWarning`.
        sample_weight: (n,) multiplies each row's loss.
    """
    values = np.atleast_1d(np.asarray(Cs, dtype=np.float64))
    if values.ndim != 1 or not values.size or not (np.isfinite(values) & (values > 0)).all():
        raise ProbeError(f"C takes the values {Cs!r:.60}. Give positive, finite numbers.")
    states, labels = check_data(X, y)
    weights = _check_weights(sample_weight, len(labels))
    if not (weights[labels].any() and weights[~labels].any()):
        raise ProbeError("Only one class has any weight, and two are needed.")
    solver = Solver(states, labels, row_weights=weights, tol=tol)
    with _scipys_own_blas().limit(limits=1):
        by_C = {C: solver.fit(C) for C in np.unique(values).tolist()}
    fits = [by_C[C] for C in values.tolist()]
    return LassoPath(
        Cs=values,
        coef=np.stack([fit.coef for fit in fits]),
        intercept=np.array([fit.intercept for fit in fits]),
        violation=np.array([fit.violation for fit in fits]),
    )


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
        weights = _check_weights(sample_weight, len(labels))
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        if self.class_weight != "balanced":
            weights = weights * compute_sample_weight(self.class_weight, labels)
        states, numbers, weights = _merged(states, numbers, weights)
        paths = []
        first = 1 if len(self.classes_) == 2 else 0  # Of two classes, one fit serves both.
        for number in range(first, len(self.classes_)):
            y_binary = numbers == number
            factors = np.ones(2)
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


def check_matrix(X: ArrayLike) -> np.ndarray:
    try:
        matrix = np.asarray(X)
        if matrix.dtype != np.float32:
            casting: Any = "unsafe" if matrix.dtype == object else "same_kind"
            matrix = matrix.astype(np.float64, casting=casting, copy=False)
    except (TypeError, ValueError):
        raise ProbeError("X is not numeric. Give a dense array of real numbers.") from None
    if matrix.ndim != 2 or not matrix.size:
        raise ProbeError(f"X has shape {matrix.shape}. Give one row per example: (n, n_neurons).")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise ProbeError(
            f"X has NaN or infinity, first in row {row}, column {column}. Drop or fill those rows."
        )
    if max(matrix.max(), -matrix.min()) > _LARGEST:
        row, column = np.argwhere(np.abs(matrix) > _LARGEST)[0]
        raise ProbeError(
            f"X has {matrix[row, column]:g} in row {row}, column {column}, and the limit is "
            f"{_LARGEST:g}. Scale that column, or drop the row if the value marks a gap."
        )
    return np.ascontiguousarray(matrix)


def check_data(X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return a finite matrix, and `y` as booleans that mark the greater of its two labels."""
    matrix, labels = check_matrix(X), np.asarray(y)
    if labels.shape != (len(matrix),):
        raise ProbeError(
            f"y has shape {labels.shape}. Give one label for each of {len(matrix)} rows."
        )
    missing = [row for row, label in enumerate(labels.tolist()) if label is None or label != label]
    if missing:
        raise ProbeError(f"y has a missing label (NaN or None) in row {missing[0]}. Drop that row.")
    classes = np.unique(labels)
    if len(classes) != 2:
        raise ProbeError(
            f"y has {len(classes)} class{'es' if len(classes) > 1 else ''}, and two are needed. "
            "Compare one with the rest, as in y == label."
        )
    return matrix, labels == classes[1]


def _check_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weights.shape != (n_rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ProbeError(f"Give a sample_weight of zero or more for each of {n_rows} rows.")
    if not weights.any():
        raise ProbeError("Every sample_weight is zero. Give some rows a weight.")
    return weights


@cache
def _scipys_own_blas() -> ThreadpoolController:
    """SciPy's wheels bring a second BLAS, whose idle threads would take the cores from NumPy's."""
    pools = ThreadpoolController()
    paths = [pool["filepath"] for pool in pools.info()]
    return pools.select(filepath=[path for path in paths if Path(path).parent.name == "scipy.libs"])


def _merged(X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give each distinct example once, with its whole weight, in an order of their own."""
    rows = np.ascontiguousarray(X).view(f"V{X.itemsize * X.shape[1]}").ravel()
    texts = np.unique(rows, return_inverse=True)[1]
    _, firsts, example = np.unique(
        texts * (y.max() + 1) + y, return_index=True, return_inverse=True
    )
    totals = np.bincount(example, weights)
    return X[firsts[totals > 0]], y[firsts[totals > 0]], totals[totals > 0]
