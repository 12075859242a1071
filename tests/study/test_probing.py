import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from threadpoolctl import threadpool_info

from probe.analyses.probes.fitting import weight_summary
from probe.analyses.probes.thesis import PROBES, correlations
from probe.heads.lasso import LassoHead
from probe.lasso.selection import GRID, select_on_grid
from probe.lasso.solver import Solver
from probe.lasso.submatrix import Submatrix
from probe.parallel import run_all
from probe.results.rows import Row, Rows
from probe.tasks.metrics import accuracy
from probe.tasks.parts import TEST
from probe.tasks.protocols import PROTOCOLS
from probe.tasks.task import TaskName
from tests.helpers import LASSO, draw_task, write_table_with_features


def planted(n=1000, scale=1.0, strength=1.5):
    y = np.arange(n) % 2 == 0
    X = np.random.default_rng(0).normal(size=(n, 40))
    X[:, 7] += strength * np.where(y, 1, -1)
    return X * scale, y


def probe_task(X, y, protocol):
    """Give the probe's row of Table 5.2, and its weights."""
    run = write_table_with_features(X, y)
    return run.lasso(protocol=protocol).iloc[0], run.table("weights", protocol=protocol)


def test_table_5_3_follows_from_table_5_2():
    published = Rows(
        Row.of("table-5.2", TaskName(*task), accuracy=percent, n_neurons=n_neurons, n_train=9)
        for task, (percent, n_neurons, _) in PROBES.items()
    )
    rows = correlations(published)
    assert [(row["split"], round(row["r"], 4), round(row["p"], 2), row["n"]) for row in rows] == [
        ("all", -0.6352, 0.36, 4),
        ("explicit", -0.2586, 0.74, 4),
        ("implicit", -0.7501, 0.25, 4),
    ]
    assert rows[0]["r_size"] is None  # All sizes are equal here, so there is no correlation.
    assert correlations(Rows(published[:6])) == []


def test_sigma_counts_by_hand():
    # The mean is 1 and the deviations are -4, 0, 0, 0, 0, 0, 1 and 3.
    spread = weight_summary(np.array([-3, 1, 1, 1, 1, 1, 2, 4]))
    assert list(spread.values())[:5] == [pytest.approx((26 / 8) ** 0.5), 2, 1, 1, 0]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_test_part_has_no_say_in_the_fit(protocol):
    X, y = planted()
    fold = draw_task(y, protocol).folds[0]
    rows, labels = fold.take(TEST)
    honest = LassoHead(X, PROTOCOLS[protocol]).fit(fold)
    assert accuracy(honest.scores(rows), labels) > 0.85
    X[rows] *= -100
    spoiled = LassoHead(X, PROTOCOLS[protocol]).fit(fold)
    assert accuracy(spoiled.scores(rows), labels) < 0.2
    assert honest.selection.fit.neurons[0] == 7
    assert spoiled.selection.fit.C == honest.selection.fit.C
    np.testing.assert_allclose(spoiled.selection.fit.coef, honest.selection.fit.coef, atol=1e-9)


def test_the_grid_gives_the_smallest_C_with_the_best_accuracy():
    X, y = planted(strength=0.3)
    chosen = select_on_grid(Solver(X[:700], y[:700]), (Submatrix(X[700:]), y[700:]), accuracy)
    oracle = LogisticRegression(solver="saga", tol=1e-6, max_iter=2000, random_state=0, **LASSO)
    figures = {
        power: accuracy_score(
            y[700:], oracle.set_params(C=2.0**power).fit(X[:700], y[:700]).predict(X[700:])
        )
        for power in GRID
    }
    best = max(figures.values())
    assert np.log2(chosen.fit.C) == min(power for power, score in figures.items() if score == best)


def test_only_the_thesis_protocol_depends_on_scale_and_its_grid_extends_within_bounds():
    def probe_at(scale, protocol):
        X, y = planted(scale=scale)
        return probe_task(X, y, protocol)

    plain, scaled = (list(probe_at(scale, "crossfit")[1].weight) for scale in (1, 1e-3))
    assert scaled == pytest.approx(plain, rel=1e-2, abs=1e-3)
    faint, loud, hopeless = (probe_at(scale, "thesis")[0] for scale in (1e-3, 300, 1e-9))
    assert loud.C < 2**-8 < 1 < faint.C
    assert min(faint.accuracy, loud.accuracy) > 0.85
    assert "extended" in faint.note
    assert "2^6" in hopeless.note


def test_crossfit_ranks_neurons_on_the_standardised_scale_and_counts_their_folds():
    X, y = planted()
    X[:, 3] = (X[:, 3] + 0.8 * y) / 1000  # A weaker cue, which needs a far larger raw weight.
    result, weights = probe_task(X, y, "crossfit")
    assert list(weights.neuron[:2]) == [7, 3]
    assert list(weights.n_folds[:2]) == [5, 5]
    assert weights.n_folds.min() < 5
    assert result.n_test == len(y)


@pytest.mark.parametrize("protocol", ["thesis", "crossfit"])
def test_a_task_may_have_several_classes(protocol):
    y = np.arange(900) % 3
    X = np.random.default_rng(0).normal(size=(900, 8)) + 4 * np.eye(3, 8)[y]
    fold = draw_task(y, protocol).folds[0]
    rows, labels = fold.take(TEST)
    scores = LassoHead(X, PROTOCOLS[protocol]).fit(fold).scores(rows)
    np.testing.assert_array_equal(labels, y[rows])
    assert accuracy_score(labels, scores.argmax(axis=1)) > 0.95


def test_jobs_get_one_blas_thread_each():
    def blas_threads(_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    assert run_all(blas_threads, range(3), 2, "") == [{1}] * 3
