"""What feeds no answer is computed only when it is asked for."""

import numpy as np
import pandas as pd
import pytest

import probe
from probe.analyses.evidence import details
from tests.helpers import write_table_with_features

TABLES = [
    f"evidence-{name}" for name in ("presence", "neurons", "overlap", "disentanglement", "transfer")
]

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture
def computed(monkeypatch):
    """Collect the names of the costly functions as they run."""
    names = []

    def watch(name):
        function = getattr(details, name)
        monkeypatch.setattr(details, name, lambda *given: names.append(name) or function(*given))

    watch("compress")
    watch("rank_neurons")
    return names


def two_senses_in_two_splits():
    """Neuron 0 holds TEMPORAL in both splits. COMPARISON has another neuron in each."""
    rng = np.random.default_rng(0)
    senses = rng.choice(["Temporal", "Comparison", "Expansion"], 400)
    is_explicit, X = np.arange(400) % 2 == 0, rng.normal(size=(400, 16))
    X[:, 0] += 4 * (senses == "Temporal")
    X[np.arange(400), 1 + is_explicit] += 4 * (senses == "Comparison")
    kinds = np.where(is_explicit, "Explicit", "Implicit")
    return write_table_with_features(X, senses, type=kinds, doc=np.arange(400) // 8)


def test_a_plain_request_computes_no_detail_and_a_table_computes_its_own_once(computed):
    y, X = np.arange(200) % 2 == 0, np.random.default_rng(0).normal(size=(200, 16))
    X[:, 3] += 3 * y
    run = write_table_with_features(X, y)
    run.evidence(controls="none")
    run.table("answer")
    run.report()
    assert computed == []
    assert run.table("evidence-presence").compression.item() > 1.2
    assert computed == ["compress"]
    for _ in range(2):
        assert run.table("evidence-neurons").top_by_lasso.item().split()[0] == "3"
    assert computed == ["compress", "rank_neurons"]


def test_full_computes_every_detail_and_they_are_those_that_the_tables_compute(computed):
    senses, lazy = ["temporal", "comparison"], two_senses_in_two_splits()
    full = probe.open_run("full", corpus="table.csv", features="features.npy")
    full.evidence(senses, controls="none", full=True)
    assert set(computed) == {"compress", "rank_neurons"}
    computed.clear()
    tables = {name: full.table(name) for name in TABLES}
    assert computed == []

    lazy.evidence(senses, controls="none")
    for name, table in tables.items():
        assert len(table)
        pd.testing.assert_frame_equal(lazy.table(name), table)
    transfers = tables["evidence-transfer"].groupby("sense").auc
    assert transfers.min()["TEMPORAL"] > 0.95 > 0.75 > transfers.max()["COMPARISON"]
