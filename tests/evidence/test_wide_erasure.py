"""LEACE on states that are wider than they are many."""

import tracemalloc

import numpy as np
import pytest

from probe.lasso.submatrix import Submatrix
from probe.stats.erasure import Whitening, standardised


def by_the_definition(X, concept, unseen):
    """Use the whole shrunk covariance of the neurons."""
    Z, (n, p) = standardised(X), X.shape
    sample = Z.T @ Z / n
    trace, squares = sample.trace(), (sample**2).sum()
    share = min((squares + trace**2) / ((n + 1) * (squares - trace**2 / p)), 1)
    covariance = (1 - share) * sample + share * trace / p * np.eye(p)
    traces = Z.T @ standardised(concept) / n
    readers = np.linalg.solve(covariance, traces)
    removed = (unseen - X.mean(axis=0)) / X.std(axis=0) @ readers
    return unseen - removed @ np.linalg.pinv(traces.T @ readers, 1e-9) @ traces.T * X.std(axis=0)


@pytest.mark.parametrize("n_rows", [30, 79, 80, 200])
@pytest.mark.parametrize("kind", ["numbers", "labels"])
def test_both_forms_erase_unseen_rows_as_the_definition_does(n_rows, kind, monkeypatch):
    monkeypatch.setattr("probe.stats.erasure._ROWS_PER_PRODUCT", 32)
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(n_rows + 20, 3))
    X = factors @ rng.normal(size=(3, 80)) + rng.normal(size=(len(factors), 80))
    X = X * rng.uniform(0.1, 9, 80) + 5
    concept = factors[:, :2] if kind == "numbers" else np.eye(3)[factors.argmax(axis=1)]
    known, unseen = np.arange(20, len(X)), np.arange(20)
    ours = Whitening(Submatrix(X, known)).eraser(concept[known])(X, unseen)[unseen]
    expected = by_the_definition(X[known], concept[known], X[unseen])
    np.testing.assert_allclose(ours, expected, atol=1e-3)
    assert np.abs(ours - X[unseen]).max() > 1


def test_memory_follows_the_size_of_the_states_and_not_the_square_of_their_width():
    rng = np.random.default_rng(0)
    X, concept = rng.standard_normal((100, 16384), "f4"), rng.normal(size=(100, 1))
    Whitening(Submatrix(X[:, :8])).eraser(concept)  # Compiling is not counted.
    tracemalloc.start()
    try:
        left = Whitening(Submatrix(X)).eraser(concept)(X, np.arange(len(X)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 8 * X.nbytes  # The neurons' covariance alone would be 164 times the states.
    assert np.abs(standardised(concept).T @ left).max() < 1e-3
