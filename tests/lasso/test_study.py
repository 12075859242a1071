from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from probe.corpora.parts import TEST
from probe.corpora.tasks import draw_task
from probe.lasso.result import ProbeResult, correlations, probe_task
from probe.lasso.selection import select
from probe.parallel import run_all
from probe.report import thesis


def planted(n=1000, scale=1.0, strength=1.5):
    rng = np.random.default_rng(0)
    y = np.arange(n) % 2 == 0
    X = rng.normal(size=(n, 40))
    X[:, 7] += strength * np.where(y, 1, -1)
    return X * scale, y, draw_task(np.flatnonzero(y), np.flatnonzero(~y), rng)


def result(sense="TEMPORAL", split="all", accuracy=0.5, weights=()):
    blank = ProbeResult(sense, split, accuracy, 0, 1, 0.5, 0.5, 1, "", 9, 9, 9, [], [], [], 0)
    return replace(blank, neurons=list(range(len(weights))), weights=list(weights))


def thesis_results():
    return [
        result(sense, split, percent / 100, [1.0] * n_neurons)
        for (sense, split), (percent, n_neurons) in thesis.PUBLISHED.items()
    ]


def test_table_5_3_follows_from_table_5_2():
    rows = correlations(thesis_results())
    assert [(row["split"], round(row["r"], 4), round(row["p"], 2), row["n"]) for row in rows] == [
        ("all", -0.6352, 0.36, 4),
        ("explicit", -0.2586, 0.74, 4),
        ("implicit", -0.7501, 0.25, 4),
    ]
    assert rows[0]["r_size"] is None  # All sizes are equal here, so there is no correlation.
    assert correlations(thesis_results()[:6]) == []


def test_the_thesiss_figures_stand_beside_pdtb_2_only():
    assert "67.90%, 57" in thesis.accuracies(thesis_results(), "PDTB 2").to_text()
    assert "Thesis" not in thesis.accuracies(thesis_results(), "PDTB 3").to_text()


def test_sigma_counts_by_hand():
    # The mean is 1 and the deviations are -4, 0, 0, 0, 0, 0, 1 and 3.
    assert result(weights=[-3, 1, 1, 1, 1, 1, 2, 4]).spread() == {
        "sigma": pytest.approx((26 / 8) ** 0.5),
        "beyond_1_sigma": 2,
        "beyond_2_sigma": 1,
        "above_1_sigma": 1,
        "above_2_sigma": 0,
    }


@pytest.mark.parametrize("protocol", ["thesis", "strict"])
def test_the_test_part_has_no_say_in_the_fit(protocol):
    X, _, task = planted()
    honest = probe_task(X, task, protocol, "S", "all")
    X[task.take(TEST)[0]] *= -100
    spoiled = probe_task(X, task, protocol, "S", "all")
    assert honest.neurons[0] == 7
    assert honest.accuracy_low < honest.accuracy < honest.accuracy_high
    assert (spoiled.C, spoiled.weights) == (honest.C, honest.weights)
    assert spoiled.accuracy < 0.2 < 0.85 < honest.accuracy


def test_thesis_takes_the_smallest_best_C_and_strict_one_within_a_standard_error():
    X, y, _ = planted(strength=0.3)
    for protocol, n_errors in (("thesis", 0), ("strict", 1)):
        fit, accuracies, _ = select((X[:700], y[:700]), (X[700:], y[700:]), protocol)
        best = max(accuracies.values())
        floor = best - n_errors * (best * (1 - best) / 300) ** 0.5
        assert np.log2(fit.C) == min(power for power, a in accuracies.items() if a >= floor)


def test_only_the_thesis_protocol_depends_on_scale_and_its_grid_extends_within_bounds():
    def probe_at(scale, protocol):
        X, _, task = planted(scale=scale)
        return probe_task(X, task, protocol, "S", "all")

    assert probe_at(1e-3, "strict").weights == pytest.approx(
        probe_at(1, "strict").weights, rel=1e-3
    )
    faint, loud, hopeless = (probe_at(scale, "thesis") for scale in (1e-3, 30, 1e-9))
    assert loud.C < 2**-8 < 1 < faint.C
    assert min(faint.accuracy, loud.accuracy) > 0.85
    assert "extended" in faint.note
    assert "2^6" in hopeless.note


def test_jobs_get_one_blas_thread_each():
    def blas_threads(_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    assert run_all(blas_threads, range(3), 2, "") == [{1}] * 3
