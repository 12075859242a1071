"""Forward selection and the rotation, against plain linear algebra."""

import numpy as np
import pytest
from scipy import linalg, stats
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from probe.lasso.submatrix import Submatrix
from probe.stats.forward import forward_selection
from probe.stats.rotation import Covariance, Rotation, Scatter
from probe.stats.sparsity import curve_sizes, fit_curves
from probe.tasks.parts import TEST, VALIDATION
from probe.tasks.task import Fold
from tests.helpers import draw_task


def correlated(n_rows=300):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 12)) @ rng.normal(size=(12, 12))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, X[:, :4].sum(axis=1) + rng.normal(size=n_rows) > 0


def select(X, y, ridge, k):
    return select_for_each(X, [y], [ridge], k)[0]


def select_for_each(X, labels, ridges, k):
    gram, with_labels = X.T @ X, np.array([X.T @ (y - y.mean()) for y in labels])
    rows_of = gram.astype(np.float32).__getitem__
    return forward_selection(with_labels, ridges, gram.diagonal(), rows_of, k)


def by_brute_force(X, y, ridge, k):
    """Fit a ridge regression for every column that could come next."""

    def loss(columns):
        fit = Ridge(ridge).fit(X[:, columns], y)
        return np.sum((fit.predict(X[:, columns]) - y) ** 2) + ridge * fit.coef_ @ fit.coef_

    chosen = []
    for _ in range(k):
        candidates = ([*chosen, n] for n in range(X.shape[1]) if n not in chosen)
        chosen = min(candidates, key=loss)
    return chosen


@pytest.mark.parametrize("ridge", [0.01, 300])
def test_each_step_takes_the_column_that_most_helps_a_ridge_regression(ridge):
    X, y = correlated()
    selected, expected = select(X, y, ridge, 6), by_brute_force(X, y, ridge, 6)
    assert selected.columns.tolist() == expected
    assert expected != np.argsort(-np.abs(X.T @ y))[:6].tolist()
    for k, scores in enumerate(selected.scores(X, np.arange(1, 7)), 1):
        columns = X[:, expected[:k]]
        predicted = Ridge(ridge).fit(columns, y).predict(columns)
        np.testing.assert_allclose(scores, predicted - y.mean(), atol=1e-3)


def test_labels_in_lockstep_get_what_each_gets_alone():
    X, _ = correlated()
    labels, ridges = list(X[:, :7].T > 0), 10.0 ** np.arange(-2, 5)
    together = select_for_each(X, labels, ridges, 9)
    assert len({tuple(selected.columns) for selected in together}) == 7
    for y, ridge, selected in zip(labels, ridges, together, strict=True):
        np.testing.assert_equal(tuple(selected), tuple(select(X, y, ridge, 9)))


def test_copies_and_constant_columns_are_passed_over():
    X, y = correlated()
    chosen = select(np.c_[X, -X, np.zeros(len(X))], y, 0.01, 5).columns
    assert (chosen % 12).tolist() == select(X, y, 0.01, 5).columns.tolist()
    assert 24 not in chosen


@pytest.mark.parametrize("width", [100, 256])
def test_the_rotation_is_orthogonal_and_spreads_a_neuron_as_a_dense_one_does(width):
    matrix = Rotation.random(width, np.random.default_rng(0)).turn(np.eye(width))
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(width), atol=1e-12)
    assert stats.kstest(np.sqrt(width) * matrix[::16].ravel(), "norm").pvalue > 0.01


@pytest.mark.parametrize("width", [100, 2048])
def test_the_rotated_covariance_is_that_of_the_rotated_states(width):
    rng = np.random.default_rng(0)
    X, rotation = rng.standard_normal((20, width), np.float32), Rotation.random(width, rng)
    variances, rows_of = Covariance(Submatrix(X)).rotated(rotation)
    turned = rotation.turn(stats.zscore(X))
    np.testing.assert_allclose(rows_of(np.arange(width)), turned.T @ turned, atol=1e-3)
    np.testing.assert_allclose(variances, (turned**2).sum(axis=0), atol=1e-3)


def test_a_wide_rotation_is_signs_and_scipys_hadamard_matrix():
    rng = np.random.default_rng(0)
    X, rotation = rng.normal(size=(3, 2048)), Rotation.random(2048, rng)
    (first, second), hadamard = rotation.signs, linalg.hadamard(2048) / np.sqrt(2048)
    expected = (X * first @ hadamard) * second @ hadamard
    np.testing.assert_allclose(rotation.turn(X), expected, atol=1e-5)
    shares_of_a_neuron = rotation.turn(np.eye(1, 2048))[0]
    assert abs(stats.kurtosis(shares_of_a_neuron)) < 0.3  # One round would give -2.


def test_a_rotation_keeps_the_label_but_takes_it_off_the_axes():
    y, X = np.arange(2000) % 2 == 0, np.random.default_rng(0).normal(size=(2000, 64))
    X[:, 3] += 3 * y
    fold = draw_task(y, "crossfit").folds[0]
    (curves,) = fit_curves(X, [fold], [1], VALIDATION, seed=0)
    y_test = fold.take(TEST)[1]
    assert curves.order[0] == 3
    assert roc_auc_score(y_test, curves.neurons[0]) > 0.95
    for by_size in curves.directions:
        assert roc_auc_score(y_test, by_size[0]) < 0.85
        np.testing.assert_allclose(by_size[-1], curves.neurons[-1], atol=1e-3)


def test_a_curve_is_fitted_without_its_test_rows():
    X, y = correlated()
    fold = draw_task(y, "crossfit").folds[0]

    def with_wrong_labels(is_wrong):
        relabelled = Fold(fold.rows, fold.y ^ is_wrong, fold.part)
        return fit_curves(X, [relabelled], [1], VALIDATION, seed=0)[0].neurons

    intact = with_wrong_labels(False)
    np.testing.assert_array_equal(with_wrong_labels(fold.part == TEST), intact)
    assert not np.allclose(with_wrong_labels(fold.part == VALIDATION), intact)


def test_a_covariance_that_is_joined_from_pieces_is_numpys(monkeypatch):
    monkeypatch.setattr("probe.stats.rotation._BAND", 5)
    X = correlated()[0].astype(np.float32)
    X[:100] += 3  # The pieces differ in their means too.
    pieces = [Scatter.of(Submatrix(X, rows)) for rows in np.split(np.arange(300), [100, 220])]
    monkeypatch.delattr(Scatter, "of")
    joined = Covariance(Submatrix(X, np.arange(220)), pieces)
    _, rows_of = joined.rotated(Rotation(np.empty((0, X.shape[1]))))
    rows = rows_of(np.arange(X.shape[1]))
    np.testing.assert_allclose(rows / 220, np.corrcoef(X[:220].T), atol=1e-4)


def test_states_too_wide_for_their_covariance_give_the_same_curves(monkeypatch):
    y, X = np.arange(60) % 2 == 0, np.random.default_rng(0).normal(size=(60, 80))
    fold = draw_task(y, "crossfit").folds[0]
    (usual,) = fit_curves(X, [fold], [30], VALIDATION, seed=0)
    monkeypatch.setattr("probe.stats.rotation._WIDEST_COVARIANCE", 8)
    (wide,) = fit_curves(X, [fold], [30], VALIDATION, seed=0)
    np.testing.assert_allclose(wide.neurons, usual.neurons, atol=1e-3)
    np.testing.assert_allclose(wide.directions, usual.directions, atol=1e-3)


@pytest.mark.parametrize(("width", "last"), [(1, 1), (50, 50), (4096, 256)])
def test_a_curve_runs_to_256_neurons_or_to_all(width, last):
    sizes = curve_sizes(width)
    assert (sizes[0], sizes[-1]) == (1, last)
    assert sizes == sorted(set(sizes))
