"""A named neuron's p: small where it holds the label, and calibrated where it does not."""

import numpy as np
import pytest
from scipy import stats

import probe
from probe.stats.confirmation import p_between, p_within
from tests.helpers import write_table_with_features

DOCUMENTS = np.arange(1200) // 20

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_over_independent_rows_it_is_the_rank_sum_test(rng):
    y = rng.random(2000) < 0.5
    values = np.round(rng.normal(size=2000) + 0.12 * y, 1)
    z = stats.norm.isf(stats.mannwhitneyu(values[y], values[~y]).pvalue / 2)
    assert z > 2
    assert stats.norm.isf(p_between(values, y, np.arange(2000)) / 2) == pytest.approx(z, rel=0.02)


@pytest.mark.parametrize("trap", ["documents", "runs", "sparse"])
def test_a_neuron_without_the_label_passes_one_time_in_twenty_at_most(rng, trap):
    within, over_rows = [], []
    for _ in range(300):
        leaning = rng.uniform(0.1, 0.9, 60)[DOCUMENTS]
        y, values = rng.random(1200) < leaning, rng.normal(size=1200) + 2 * leaning
        if trap == "runs":  # Neighbours share their label, and their state.
            y, values = y[::5].repeat(5), values[::5].repeat(5)
        if trap == "sparse":
            values = np.maximum(values - 3, 0)
        within.append(p_within(values, y, DOCUMENTS) < 0.05)
        over_rows.append(p_between(values, y, np.arange(1200)) < 0.05)
    assert np.mean(within) < 0.075
    assert np.mean(over_rows) > 0.5


def test_a_sparse_neuron_does_not_pass_by_telling_the_size_of_a_document(rng):
    documents = np.arange(200).repeat(np.tile([12, 2], 100))
    y, sparse = documents % 2 == 0, np.maximum(rng.normal(size=(300, len(documents))) - 1.3, 0)
    assert np.mean([p_between(values, y, documents) < 0.05 for values in sparse]) < 0.075
    assert p_between(sparse[0] * y, y, documents) < 1e-6


def answer(cli, X, y, documents=DOCUMENTS, **columns):
    run = write_table_with_features(X, y, doc=documents, **columns)
    printed = cli("evidence", "--control", "none").stdout
    return " ".join(printed.split()), run.table("evidence-confirmed").set_index("neuron")


@pytest.mark.parametrize("holds_the_label", [True, False])
def test_a_neuron_that_only_follows_the_document_is_said_to(rng, cli, holds_the_label):
    leaning = rng.choice([0.15, 0.85], 60)[DOCUMENTS]
    y, X = rng.random(1200) < leaning, rng.normal(size=(1200, 64))
    X[:, 5] += 4 * (y if holds_the_label else leaning)
    printed, table = answer(cli, X, y)
    assert table.frequency[5] == 1
    assert table.confirmed[5] == (table.p_corrected[5] < 0.05) == holds_the_label
    assert ("Confirmed within documents: neuron 5 (p = " in printed) == holds_the_label
    assert ("Only shown to follow the document: neuron 5." in printed) != holds_the_label


def test_documents_with_one_label_each_are_the_units(rng, cli):
    y, X = DOCUMENTS % 2 == 0, rng.normal(size=(1200, 64))
    X[:, 5] += 3 * y
    printed, table = answer(cli, X, y)
    assert "Confirmed with whole documents as the units: neuron 5" in printed
    assert 1e-14 < table.p_corrected[5] < 0.05  # Sixty documents cannot say more.


def test_too_few_documents_confirm_no_neuron_and_blame_none(rng, cli):
    y, X = (rng.random(1200) < 0.7) & (DOCUMENTS < 9), rng.normal(size=(1200, 64))
    X[:, 5] += 6 * y
    printed, table = answer(cli, X, y, DOCUMENTS * 7 % 60)
    assert "It needs 1 neuron" in printed
    assert "too little data to confirm any neuron within documents" in printed
    assert not table.follows_document.any()


@pytest.mark.parametrize("counter", ["length", "place"])
def test_a_counter_is_not_confirmed_and_a_true_neuron_beside_it_is(rng, cli, counter):
    lengths = rng.integers(10, 200, size=1200)
    counted = np.log(lengths if counter == "length" else 1 + np.arange(1200) % 20)
    counted = (counted - counted.mean()) / counted.std()
    y, X = counted + rng.normal(size=1200) > 0, rng.normal(size=(1200, 32))
    X[:, 5] += y
    X[:, 9] = counted + 0.3 * X[:, 9]
    texts = [str(row).ljust(length, "x") for row, length in enumerate(lengths)]
    printed, table = answer(cli, X, y, text=texts)
    assert 32 * p_within(X[:, 9], y, DOCUMENTS) < 0.001
    assert table.p_corrected[5] < 0.001 < 0.05 < table.p_corrected[9]
    assert "Confirmed within documents: neuron 5 (p = " in printed
    assert "Not confirmed once length and place are taken out: neuron 9." in printed


def test_a_table_that_is_sorted_by_label_keeps_its_true_neuron(rng):
    y, X = np.arange(600) < 300, rng.normal(size=(600, 16))
    X[:, 5] += y
    assert probe.assess(X, y, np.arange(600) % 60).confirmed == [5]


def test_the_p_is_corrected_for_every_neuron(rng, cli):
    y, X = rng.random(1200) < 0.5, rng.normal(size=(1200, 64))
    X[:, 5] += y
    texts = [f"{row:04}" for row in range(1200)]
    wide, narrow = (answer(cli, X[:, :width], y, text=texts)[1] for width in (64, 8))
    assert wide.index[wide.confirmed].tolist() == [5]
    assert wide.p_corrected[5] / narrow.p_corrected[5] == pytest.approx(64 / 8)


@pytest.mark.parametrize(("holds_the_label", "step"), [(True, 200), (True, 10), (False, 200)])
def test_outliers_that_drown_a_neuron_are_named(rng, cli, holds_the_label, step):
    y, X = rng.random(1200) < 0.5, rng.normal(size=(1200, 64))
    X[:, 7] += 3 * y * holds_the_label
    wild = np.sort([*np.flatnonzero(y)[::step], *np.flatnonzero(~y)[::step]])
    X[wild, 7] = 1000
    printed, _ = answer(cli, X, y)
    assert (f"counted from 0: {', '.join(map(str, wild[:10]))}" in printed) == holds_the_label
    assert ("is not found" in printed) != holds_the_label
