"""The surface's boosted trees, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from probe.heads.surface import trees
from probe.lasso.solver import equal_class_weights


def problem(effect):
    """Every value of a feature stands in train, so that both libraries have the same bins."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(12, size=(900, 6)), np.ones(900)]
    has_both = (X[:, 0] > 6) & (X[:, 1] < 5)
    return X, effect * (has_both + X[:, 2] / 12) + rng.logistic(size=900) > 1 + effect / 2


def oracle(n_trees, early_stopping):
    return HistGradientBoostingClassifier(
        max_iter=n_trees,
        max_leaf_nodes=5,
        l2_regularization=5,
        early_stopping=early_stopping,
        n_iter_no_change=8,
        tol=1e-3,
    )


def test_rows_that_were_not_fitted_get_scikit_learns_scores():
    X, y = problem(effect=3)
    theirs = oracle(20, early_stopping=False).fit(X[:600], y[:600], equal_class_weights(y[:600]))
    ours = trees.boosted(trees.Binned.of(X, 600), y[:600], 20)
    np.testing.assert_allclose(ours, theirs.decision_function(X), atol=1e-5)
    assert ours.std() > 0.5


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 8, 8), (3, 15, 99)])
def test_boosting_ends_where_scikit_learns_does(effect, least, most):
    X, y = problem(effect)
    theirs = oracle(100, early_stopping=True).fit(
        *(X[:600], y[:600], equal_class_weights(y[:600])),
        X_val=X[600:],
        y_val=y[600:],
        sample_weight_val=equal_class_weights(y[600:]),
    )
    scores, n_trees = trees.stopped_early(trees.Binned.of(X, 600), y[:600], y[600:])
    assert least <= n_trees == theirs.n_iter_ <= most
    np.testing.assert_allclose(scores, theirs.decision_function(X), atol=1e-5)


def test_too_few_rows_for_two_leaves_give_no_score():
    X, y = np.arange(39.0)[:, None], np.arange(39) > 10
    np.testing.assert_allclose(trees.boosted(trees.Binned.of(X, 39), y, 5), 0, atol=1e-12)


def test_bins_keep_the_order_and_come_from_the_known_rows_alone():
    values = np.append(np.random.default_rng(0).normal(size=2000), [-99, 99])
    bins, starts = trees.Binned.of(values[:, None], 2000)
    assert (starts.tolist(), bins[-2:, 0].tolist()) == ([0, 250], [0, 249])
    assert (np.diff(bins[np.argsort(values), 0].astype(int)) >= 0).all()
    assert np.bincount(bins[:, 0]).max() < 16


def test_a_cue_that_is_rarer_than_a_quantile_is_still_used():
    counts, y = np.zeros((12_000, 1)), np.arange(12_000) % 2 == 0
    counts[:40], counts[0], y[:40] = 1, 3, True
    scores = trees.boosted(trees.Binned.of(counts, len(y)), y, 20)
    assert scores[:40].min() > 1
    assert np.abs(scores[40:]).max() < 0.1
