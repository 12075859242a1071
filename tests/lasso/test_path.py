import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

import probe
from probe.lasso.solver import Solver
from tests.helpers import LASSO


def problem(n=200, p=30, seed=0):
    """Correlated columns on unequal scales, off centre. Columns 0 and 1 carry the label."""
    rng = np.random.default_rng(seed)
    X = 0.5 * rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) + rng.normal(size=(n, p))
    y = X[:, 0] - X[:, min(1, p - 1)] * (p > 1) + 0.5 * rng.normal(size=n) > 0.3
    y[:2] = True, False
    return X * rng.uniform(0.5, 2, p) + rng.normal(size=p), y


def violation(X, y, w, b, C):
    """The optimality condition, from its definition, in float64."""
    residuals = expit(X.astype(float) @ w + b) - y
    gradient = C * (X - X.mean(0, dtype=float)).T @ residuals
    excess = np.where(w == 0, np.abs(gradient) - 1, np.abs(gradient + np.sign(w)))
    return max(excess.max(), abs(residuals.mean()))


def oracle(X, y, C):
    """L-BFGS-B on the positive and negative parts of w."""
    p = X.shape[1]

    def objective(v):
        margins = X @ (v[:p] - v[p:-1]) + v[-1]
        residuals = expit(margins) - y
        loss = np.logaddexp(0, np.where(y, -margins, margins)).sum() + v[:-1].sum() / C
        return loss, np.r_[X.T @ residuals + 1 / C, 1 / C - X.T @ residuals, residuals.sum()]

    bounds = [(0, None)] * 2 * p + [(None, None)]
    options = {"ftol": 0, "gtol": 1e-10, "maxiter": 5000}
    v = minimize(objective, np.zeros(2 * p + 1), jac=True, bounds=bounds, options=options).x
    return v[:p] - v[p:-1], v[-1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_path_matches_an_independent_solver(dtype):
    X, y = problem()
    Cs = [1.0, 0.03, 20.0, 0.2]
    path = probe.lasso_path(X.astype(dtype), y, Cs, tol=1e-4)
    for C, coef, intercept in zip(Cs, path.coef, path.intercept, strict=True):
        w, b = oracle(X, y, C)
        assert coef.any()
        np.testing.assert_array_equal(coef != 0, np.abs(w) > 1e-7)
        np.testing.assert_allclose(np.r_[coef, intercept], np.r_[w, b], atol=2e-4)


@given(
    n=st.integers(4, 80),
    p=st.integers(1, 120),
    seed=st.integers(0, 99),
    log_C=st.integers(-3, 3),
    log_scale=st.integers(-3, 3),
)
def test_any_shape_and_scale_reaches_the_optimum(n, p, seed, log_C, log_scale):
    X, y = problem(n, p, seed)
    X = (X * 10.0**log_scale).astype(np.float32)
    path = probe.lasso_path(X, y, [10.0**log_C])
    assert violation(X, y, path.coef[0], path.intercept[0], 10.0**log_C) < 1.1e-3


def test_weights_vanish_exactly_below_the_critical_C():
    X, y = problem()
    critical = 1 / np.abs(X.T @ (y - y.mean())).max()
    path = probe.lasso_path(X, y, [0.999 * critical, 1.002 * critical])
    assert np.count_nonzero(path.coef, axis=1).tolist() == [0, 1]
    assert expit(path.intercept[0]) == pytest.approx(y.mean())


def test_constant_and_repeated_columns_change_nothing():
    X, y = problem()
    plain = probe.lasso_path(X, y, [0.5])
    padded = probe.lasso_path(np.c_[X, X[:, :5], np.full(len(X), 0.1), np.zeros(len(X))], y, [0.5])
    np.testing.assert_allclose(padded.coef[0], np.r_[plain.coef[0], np.zeros(7)], atol=1e-5)
    assert not padded.coef[0, 30:].any()
    assert not probe.lasso_path(np.ones((len(y), 3)), y, [1.0]).coef.any()


def test_separable_data_has_a_finite_optimum():
    X, _ = problem()
    y = X[:, 4] > np.median(X[:, 4])
    path = probe.lasso_path(X, y, [1e6])
    assert violation(X, y, path.coef[0], path.intercept[0], 1e6) < 1.1e-3
    assert np.abs(path.coef[0]).argmax() == 4


def test_standardising_inside_equals_standardising_first():
    X, y = problem()
    inside = Solver(X, y, standardise=True, tol=1e-5).fit(0.1)
    first = probe.lasso_path((X - X.mean(0)) / X.std(0), y, [0.1], tol=1e-5)
    np.testing.assert_allclose(inside.coef * X.std(0), first.coef[0], atol=1e-4)


def test_a_fit_that_stalls_in_float32_finishes_in_float64(monkeypatch):
    monkeypatch.setattr(Solver, "_widen_if_needed", lambda *_: None)  # so that it is not foreseen
    X, y = problem()
    fit = Solver(X, y, tol=1e-8).fit(10.0)
    assert violation(X, y, fit.coef, fit.intercept, 10.0) < 1e-7


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        assert Solver(*problem(), max_steps=1).fit(1.0).violation > 1e-3


def test_bad_input_is_explained():
    X, y = problem()
    holed = X.copy()
    holed[7, 3] = np.nan
    cases = [
        ((holed, y, [1]), "row 7, column 3"),
        ((X, y[1:], [1]), "one label for each"),
        ((X, np.ones(len(y)), [1]), "1 class"),
        ((X, np.arange(len(y)) % 3, [1]), "3 classes"),
        ((X, np.where(y, 1, np.nan), [1]), "missing label"),
        ((X[:, 0], y, [1]), "one row per example"),
        ((X.astype(str), y, [1]), "not numeric"),
        ((X, y, [0]), "positive"),
    ]
    for arguments, cause in cases:
        with pytest.raises(probe.ProbeError, match=cause):
            probe.lasso_path(*arguments)


def test_the_estimator_finds_planted_neurons_and_nothing_in_shuffled_labels():
    X, y = problem(n=1200)
    labels = np.where(y, "yes", "no")
    fitted = probe.LassoProbe(C=0.05).fit(X[:600], labels[:600])
    assert set(fitted.neurons_[:2]) == {0, 1}
    assert fitted.score(X[600:], labels[600:]) > 0.85
    shuffled = np.random.default_rng(0).permutation(len(y)) % 2
    assert probe.LassoProbe().fit(X[:600], shuffled[:600]).score(X[600:], shuffled[600:]) < 0.57


@parametrize_with_checks([probe.LassoProbe(), probe.LassoProbe(class_weight="balanced")])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_it_converges_on_columns_that_only_one_or_two_rows_use():
    rng, y = np.random.default_rng(2), np.arange(210) % 2 == 0
    X = np.eye(200)[np.where(y, 7, rng.integers(200, size=210))]
    X += 0.01 * rng.normal(size=X.shape)
    X = ((X - X.mean(axis=0)) / X.std(axis=0))[:, rng.permutation(200)[:16]]
    assert Solver(X.astype(np.float32), y, tol=1e-2).fit(1.0).violation <= 1e-2


@pytest.mark.parametrize("class_weight", ["balanced", {True: 3.0, False: 0.5}])
def test_class_and_sample_weights_are_scikit_learns(class_weight):
    X, y = problem(p=8)
    weights = np.random.default_rng(0).integers(4, size=len(y))
    ours = probe.LassoProbe(0.1, tol=1e-6, class_weight=class_weight).fit(X, y, weights)
    peer = LogisticRegression(
        C=0.1, solver="saga", tol=1e-9, max_iter=10**5, random_state=0, **LASSO
    )
    peer.set_params(class_weight=class_weight).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-4)
    assert not np.allclose(ours.coef_, probe.LassoProbe(0.1).fit(X, y).coef_, atol=0.01)
