"""Erasing a concept, on planted truths."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import probe
from benchmarks.planted import COLUMN_TRUTHS, with_column
from probe.lasso.submatrix import Submatrix
from probe.stats import erasure
from probe.stats.erasure import Whitening
from tests.helpers import write_table_with_features

N = 1500
DOCUMENTS = np.arange(N) // 10
CONTROLS = "--control", "none"

pytestmark = pytest.mark.usefixtures("blank_figures")


def planted(through, apart, seed=0, n=N, width=24):
    """The states hold a concept and another factor. The label follows each so strongly."""
    rng = np.random.default_rng(seed)
    concept, other, noise = rng.normal(size=(3, n))
    X = rng.normal(size=(n, width)) + np.c_[concept, other] @ rng.normal(size=(2, width))
    return X, through * concept + apart * other + noise > 0, concept


def erased(X, y, concept):
    return probe.assess(X, y, DOCUMENTS, erase=concept).erased


@pytest.mark.parametrize("kind", ["numbers", "labels"])
def test_the_eraser_is_that_of_the_authors_library(kind):
    X, _, z = planted(1, 1, n=4000)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    concept = np.c_[z, z**2 + X[:, 0]] if kind == "numbers" else np.eye(3)[np.digitize(z, [-1, 0])]
    ours = Whitening(Submatrix(X)).eraser(concept)(X, np.arange(len(X)))
    with warnings.catch_warnings(action="ignore"):  # that torch.jit is deprecated
        from concept_erasure import LeaceEraser
    states = torch.tensor(X)
    theirs = LeaceEraser.fit(states, torch.tensor(concept), constrain_cov_trace=False)(states)
    np.testing.assert_allclose(ours, theirs, atol=0.01)
    assert np.abs(X - ours).max() > 1


@pytest.mark.parametrize("n_rows", [12, 400])
def test_no_covariance_is_left_whatever_the_scales_and_even_with_few_rows(n_rows):
    X, _, z = planted(1, 1, n=n_rows)
    X = np.c_[X * np.logspace(-3, 3, 24) + 7, np.ones(n_rows), X[:, 0]].astype(np.float32)
    left = Whitening(Submatrix(X)).eraser(z[:, None])(X, np.arange(n_rows))
    correlations = (z - z.mean()) @ (left - left.mean(axis=0)) / n_rows / (X.std(axis=0) + 1e-9)
    assert np.abs(correlations).max() < 1e-3


@pytest.mark.parametrize(
    ("through", "apart", "outcome"), [(1.5, 0, "gone"), (0, 1.5, "survives"), (1.5, 1.5, "reduced")]
)
def test_a_label_held_through_the_concept_apart_from_it_and_both(through, apart, outcome):
    # The bins of a number take ten directions with them, which narrow states cannot spare.
    result = erased(*planted(through, apart, width=96))
    assert result.outcome == outcome
    assert (result.loss.low > 0.05) == bool(through)
    assert (result.auc.low > 0.6) == bool(apart)
    assert abs(result.shuffled_loss.value) < 0.05
    assert result.read_before.low > 0.9 > 0.3 > result.read_after.value


@pytest.mark.parametrize("kind", COLUMN_TRUTHS)
def test_the_outcome_is_what_was_planted(kind):
    sample, column = with_column(kind, 1200, np.random.default_rng(0), n_neurons=24)
    result = probe.assess(*sample, erase=column).erased
    assert result.outcome == COLUMN_TRUTHS[kind]
    if kind == "merely correlated":  # By LEACE alone, it would be called reduced.
        assert result.loss.low > 0


def test_erasing_what_the_states_lack_costs_nothing_and_is_said_to_show_nothing(cli):
    X, y, _ = planted(1.5, 0)
    write_table_with_features(X, y, doc=DOCUMENTS, mood=np.random.default_rng(1).normal(size=N))
    printed = " ".join(cli("evidence", "--erase", "mood", *CONTROLS).stdout.split())
    assert "crossfit protocol" in printed
    assert "It survives without the column mood" in printed
    assert "that column is not shown to be in the states" in printed


def test_no_test_row_has_a_say_in_its_eraser_and_senses_share_one(monkeypatch):
    X, _, z = planted(1, 1, n=300)
    known = []
    monkeypatch.setattr(erasure, "Whitening", lambda s: known.append(s.rows) or Whitening(s))
    run = write_table_with_features(X, np.arange(300) % 3, doc=DOCUMENTS[:300], z=z)
    run.evidence(controls="none", erase="z")
    folds = run.predictions("0", "all").groupby("fold").row
    assert sorted(np.setdiff1d(np.arange(300), rows).tolist() for rows in known) == sorted(
        folds.agg(list)
    )


def test_labels_lengths_and_files_are_erased_kept_and_dropped_when_edited(cli):
    X, y, z = planted(1.5, 0, n=600)
    write_table_with_features(X, y, doc=DOCUMENTS[:600], genre=np.where(z > 0, "news", "Fiction"))
    texts = pd.read_csv("table.csv").text
    pd.DataFrame({"text": texts, "score": z})[::-1].to_csv("mood.csv")
    cli("evidence", "--erase", "Genre", "--erase", "length", *CONTROLS)
    printed = " ".join(cli("evidence", "--erase", "mood.csv", *CONTROLS).stdout.split())
    assert "It is gone without the column mood" in printed
    assert printed.count("the column") - printed.count("If the column") == 1
    table = probe.open_run().table("evidence-erasure").set_index("concept")
    assert table.loss["genre"] > 0.1 > abs(table.loss["length"])
    assert f"--erase {Path('mood.csv').resolve()}" in Path(cli("report").stdout.strip()).read_text()
    pd.DataFrame({"score": -z[::-1]}).to_csv("mood.csv")
    assert "mood is out of date" in cli("evidence", *CONTROLS).stderr
    assert set(probe.open_run().table("evidence-erasure").concept) == {"genre", "length"}
    pd.DataFrame({"score": z}).to_csv("genre.csv")
    assert "replaces genre" in cli("evidence", "--erase", "genre.csv", *CONTROLS).stderr


def test_a_report_leaves_out_an_erasure_whose_file_has_changed(cli):
    X, y, z = planted(1.5, 0, n=300)
    run = write_table_with_features(X, y, doc=DOCUMENTS[:300])
    pd.DataFrame({"score": z}).to_csv("mood.csv")
    run.evidence(controls="none", erase="mood.csv")
    assert "the column mood" in run.report().read_text("utf-8")
    pd.DataFrame({"score": z[::-1]}).to_csv("mood.csv")
    result = cli("report")
    assert "its rows of evidence-erasure are out of date" in result.stderr
    assert "the column mood" not in Path(result.stdout.strip()).read_text("utf-8")


def test_bad_concepts_are_explained(cli):
    X, y, z = planted(1, 1, n=200)
    write_table_with_features(
        X,
        y,
        blank=["a", ""] * 100,
        gappy=np.where(z > 1, np.nan, z),
        name=[f"n{n}" for n in range(200)],
    )
    pd.DataFrame({"text": ["text 0"], "score": [1]}).to_csv("few.csv")
    pd.DataFrame({"score": [1, 2]}).to_csv("short.csv")
    pd.DataFrame({"score": [1, "high"]}).to_csv("word.csv")
    pd.DataFrame({"text": ["text 0"] * 2, "score": [1, 9]}).to_csv("twice.csv")
    for name, cause in {
        "twice.csv": "line 2: a later row",
        "blank": "has no label for 100",
        "gappy": "has no number for",
        "name": "200 labels",
        "gapy": "Did you mean gappy",
        "few.csv": "no score for 199",
        "short.csv": "2 scores for 200",
        "word.csv": "line 3",
        "table.csv": "no scores found",
        "none.csv": "no such file or column",
    }.items():
        assert cause in cli("evidence", "--erase", name, *CONTROLS, fails=True).stderr
    for concept, cause in (
        (z[1:], "one value for each"),
        (np.where(z > 1, np.nan, z), "no finite"),
    ):
        with pytest.raises(probe.ProbeError, match=cause):
            probe.assess(X, y, erase=concept)
