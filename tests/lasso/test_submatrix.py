import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from probe.lasso.solver import Solver, equal_class_weights
from probe.lasso.submatrix import Submatrix
from tests.lasso.test_path import problem


@given(st.integers(2, 300), st.integers(1, 600), st.sampled_from(["f4", "f8"]), st.integers(0, 9))
def test_it_is_the_standardised_copy_that_it_does_not_make(n, p, dtype, seed):
    rng = np.random.default_rng(seed)
    X, rows = (3 * rng.normal(size=(400, p)) + 50).astype(dtype), rng.permutation(400)[:n]
    copy = X[rows].astype(float)
    copy = (copy - copy.mean(axis=0)) / copy.std(axis=0)
    vectors = rng.normal(size=(3, n)) * (rng.random(n) < 0.7)
    states, neurons = Submatrix(X, rows), rng.permutation(p)[:5]
    np.testing.assert_allclose(states.columns(neurons), copy[:, neurons].T, atol=1e-5)
    np.testing.assert_allclose(states.times(vectors), vectors @ copy, atol=1e-7)


def test_a_vectors_products_do_not_depend_on_its_company():
    rng = np.random.default_rng(0)
    states, vectors = Submatrix(rng.normal(size=(999, 700)).astype("f4")), rng.normal(size=(7, 999))
    vectors = vectors.astype("f4")
    np.testing.assert_array_equal(states.times(vectors)[4], states.times(vectors[4:5])[0])


def test_rows_outside_it_change_nothing_at_all():
    X, y = problem(n=300, p=200)
    wild = np.where(np.arange(300)[:, None] < 200, X, 1e14)
    fits = [Solver(Submatrix(states, np.arange(200)), y[:200]).fit(0.3) for states in (X, wild)]
    assert fits[0].coef.any()
    np.testing.assert_array_equal(fits[0].coef, fits[1].coef)


@pytest.mark.parametrize("C", [0.02, 0.3, 3.0])
def test_columns_that_are_not_held_meet_the_optimality_condition_too(C):
    X, y = problem(n=400, p=900)
    X, weights = X.astype(np.float32), equal_class_weights(y) * (np.arange(400) % 4 > 0)
    fit = Solver(X, y, standardise=True, row_weights=weights).fit(C)
    residuals = weights * (expit(fit.scores(X.astype(float))) - y)
    gradient = C * residuals @ ((X - X.mean(axis=0, dtype=float)) / X.std(axis=0, dtype=float))
    assert 0 < len(fit.neurons) < 300
    assert np.abs(gradient).max() < 1.0011
    assert np.abs(gradient + np.sign(fit.coef))[fit.neurons].max() < 0.0011


def test_a_copy_is_used_once_its_original_is_left_out():
    X, _ = problem(p=4)
    states = Submatrix(np.c_[X, X[:, 0], np.ones(len(X))])
    assert states.distinct_neurons().tolist() == [0, 1, 2, 3]
    assert states.only(np.arange(1, 6)).distinct_neurons().tolist() == [1, 2, 3, 4]
