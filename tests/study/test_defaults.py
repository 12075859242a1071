"""The plain command gives the answer to quote."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import probe
from tests.corpora import writers
from tests.helpers import TINY, write_table_with_features

N_BETWEEN, N_INSIDE = 60, 20
CLAIMS = ["above_chance", "p_corrected", "accuracy_low", "accuracy_high"]

pytestmark = pytest.mark.usefixtures("blank_figures")


def planted(n=300, **columns):
    y = np.arange(n) % 2 == 0
    X = np.random.default_rng(0).normal(size=(n, 30))
    X[:, 7] += 2 * y
    return write_table_with_features(X, y, **columns)


@pytest.mark.parametrize("protocol", [None, "thesis", "author"])
def test_only_the_default_claims_that_anything_was_found(cli, protocol):
    run, makes_claims = planted(), protocol is None
    printed = cli("lasso", "--full", *(["--protocol", protocol] if protocol else [])).stdout
    page = run.report().read_text("utf-8")
    for text in (printed, page):
        for words in ("Above", "interval", "Corrected", "can be read from"):
            assert (words in text) == makes_claims, words
        assert ("makes no claim" in " ".join(text.split())) != makes_claims
    (path,) = Path("probe-run").rglob("table-5.2.csv")
    for table in (run.table(), pd.read_csv(path)):
        assert table.accuracy.item() > 0.7
        assert list(table[CLAIMS].notna().iloc[0]) == [makes_claims] * len(CLAIMS)


def test_the_count_of_active_neurons_comes_with_its_range_where_there_are_folds(cli):
    run = planted()
    printed = cli("lasso").stdout
    (row,) = run.table().itertuples()
    assert row.n_neurons_min <= row.n_neurons <= row.n_neurons_max
    assert row.n_neurons_min < run.table("weights").n_folds.sum() / 5 < row.n_neurons_max
    assert f" {row.n_neurons_min} to {row.n_neurons_max}" in printed
    assert "n_neurons_min" not in run.lasso(protocol="thesis")


def test_a_tables_own_parts_are_the_one_fold_unless_random_ones_are_asked_for():
    """Twins share their states and their random label, and only the parts keep them together."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 80)), rng.permutation(60) < 30
    parts = np.repeat(["train", "dev", "test"], [180, 60, 60])
    twins = X.repeat(5, axis=0) + 0.01 * rng.normal(size=(300, 80))
    run = write_table_with_features(twins, y.repeat(5), part=parts)
    (plain,) = run.lasso().itertuples()
    assert (plain.n_train, plain.n_val, plain.n_test) == (180, 60, 60)
    rows = run.predictions("yes", "all").sort_values("row")
    assert list(rows.part.replace("validation", "dev")) == list(parts)
    (mixed,) = run.lasso(parts="random").itertuples()
    assert mixed.n_test == 300
    assert plain.accuracy < 0.7 < 0.85 < mixed.accuracy


def implicit_pairs():
    senses = ["Temporal", "Expansion"] * ((N_BETWEEN + N_INSIDE) // 2)
    between = [(f"We left at {n}.", "It rained") for n in range(N_BETWEEN)]
    inside = [(f"We left at {n}", "to rest") for n in range(N_INSIDE)]
    table = pd.DataFrame(between + inside, columns=["arg1", "arg2"])
    return table.assign(type="Implicit", sense=senses)


def write_annotations():
    """Write those pairs in PDTB 3's format, whose articles show where sentences end."""
    for n, pair in enumerate(implicit_pairs().itertuples()):
        raw = f"{pair.arg1} {pair.arg2}."
        arg1, arg2 = f"0..{len(pair.arg1.rstrip('.'))}", f"{len(pair.arg1) + 1}..{len(raw) - 1}"
        cells = {0: "Implicit", 7: "so", 8: pair.sense, 14: arg1, 20: arg2}
        writers.put(Path(f"told/raw/story_{n}"), raw)
        writers.put(Path(f"told/gold/story_{n}"), writers.pipe(34, cells))
    return "told"


@pytest.fixture
def probed(cli):
    """Give the number of implicit relations that `lasso` tests, and its notices."""

    def lasso(corpus, *flags):
        task = "--sense", "temporal", "--split", "implicit", "--run", "+".join([corpus, *flags, ""])
        notices = cli("lasso", "--corpus", corpus, "--model", TINY, *task, *flags).stderr
        return probe.open_run(task[-1]).table().n_test.item(), notices

    return lasso


def test_implicit_means_between_sentences_where_the_corpus_tells(probed):
    n_tested, notices = probed(write_annotations())
    assert n_tested == N_BETWEEN
    assert notices.count(f"{N_INSIDE} implicit relations inside a sentence") == 1
    n_tested, notices = probed("told", "--no-inter-sentential")
    assert n_tested == N_BETWEEN + N_INSIDE
    assert "inside a sentence" not in notices


def test_a_table_is_not_guessed_at_unless_that_is_asked_for(probed):
    implicit_pairs().to_csv("table.csv", index=False)
    n_tested, notices = probed("table.csv")
    assert n_tested == N_BETWEEN + N_INSIDE
    assert "inside a sentence" not in notices
    n_tested, notices = probed("table.csv", "--inter-sentential")
    assert n_tested == N_BETWEEN
    assert "by a guess" in notices


def test_an_exported_table_still_tells(probed, cli):
    cli("corpus", "export", "--corpus", write_annotations(), "-o", "exported.csv")
    assert probed("exported.csv")[0] == N_BETWEEN
    pd.read_csv("exported.csv").drop(columns="inter_sentential").to_csv("mute.csv", index=False)
    assert probed("mute.csv")[0] == N_BETWEEN + N_INSIDE
