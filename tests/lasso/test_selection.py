"""The search for C takes short cuts. It must still end where the whole path is best."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from probe.lasso import selection, solver
from probe.lasso.solver import equal_class_weights
from probe.lasso.submatrix import Submatrix

IS_VALIDATION = np.arange(1500) >= 1000


def problem(n_planted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(len(IS_VALIDATION), 300)).astype(np.float32)
    return X, 3 * X[:, :n_planted].sum(axis=1) / n_planted**0.5 + rng.logistic(size=len(X)) > 0


def liblinears_loss(X, y, C):
    X, train = (X - X.mean(axis=0)) / X.std(axis=0), ~IS_VALIDATION
    model = LogisticRegression(
        C=C, l1_ratio=1, solver="liblinear", intercept_scaling=100, random_state=0
    )
    model.fit(X[train], y[train], equal_class_weights(y[train]))
    labels, chances = y[IS_VALIDATION], model.predict_proba(X[IS_VALIDATION])
    return log_loss(labels, chances, sample_weight=equal_class_weights(labels))


@pytest.mark.parametrize("cached_values", [0, 1 << 24], ids=["as if large", "small"])
@pytest.mark.parametrize(("n_planted", "is_smooth"), [(2, False), (100, True)])
def test_no_other_step_has_a_lower_loss(n_planted, is_smooth, cached_values, monkeypatch):
    monkeypatch.setattr(selection, "_CACHED_VALUES", cached_values)
    monkeypatch.setattr(solver, "_FEW_COLUMNS", 4)  # so that the lookahead limits what is held
    X, y = problem(n_planted)
    fit = selection.select_by_loss(Submatrix(X), y, IS_VALIDATION, refits=False).fit
    assert (len(fit.neurons) >= selection._SMOOTH_PATH) == is_smooth
    losses = {step: liblinears_loss(X, y, fit.C * 2 ** (step / 2)) for step in range(-4, 5)}
    assert min(losses, key=losses.get) == 0
