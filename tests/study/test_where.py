"""`--where` gives the results of a file that has only those rows."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import probe
from probe.options.setting import Setting
from tests.helpers import TINY, write_toy_corpus

TASK = "temporal", "explicit"
ONE = "--split", "explicit", "--sense", "temporal"
NEWS = "genre=news"

pytestmark = pytest.mark.usefixtures("blank_figures", "short_training")


@pytest.fixture(autouse=True)
def table(isolated):
    rows = pd.read_csv(write_toy_corpus(n=640))
    rows["genre"] = np.array(["blog", "News", "fiction", "News"])[rows.index // 8 % 4]
    rows["year"] = 2000.0 + rows.index // 32 % 2
    rows.to_csv("toy.csv", index=False)
    rows[rows.genre == "News"].to_csv("news.csv", index=False)
    return rows


@pytest.fixture
def run():
    return probe.open_run(corpus="toy.csv", model=TINY)


def assert_same_figures(first, second):
    settings = [field.name for field in fields(Setting)]
    first, second = (frame.drop(columns=settings, errors="ignore") for frame in (first, second))
    assert len(first)
    pd.testing.assert_frame_equal(first.select_dtypes("number"), second.select_dtypes("number"))


@pytest.mark.parametrize(
    ("conditions", "query"),
    [
        (["genre=news"], "genre == 'News'"),
        (["Genre = NEWS", "genre=blog"], "genre != 'fiction'"),
        (["genre!=news", "genre!=blog"], "genre == 'fiction'"),
        (["genre=news", "year=2001"], "genre == 'News' and year == 2001"),
        (["sense!=temporal", "type=explicit"], "sense != 'Temporal' and type == 'Explicit'"),
    ],
)
def test_conditions_keep_the_rows_that_pandas_does(cli, table, conditions, query):
    flags = ["--corpus", "toy.csv", *(f"--where={condition}" for condition in conditions)]
    expected, printed = table.query(query), cli("corpus", "export", *flags)
    assert [json.loads(line)["arg1"] for line in printed.stdout.splitlines()] == list(expected.arg1)
    assert f"keeps {len(expected)} of the 640 relations" in printed.stderr
    figures = json.loads(cli("corpus", "stats", *flags, "--json").stdout)
    assert figures["n_relations"] == figures["n_rows"] == len(expected)


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        (["gnere=news"], "Did you mean genre"),
        (["genre=nwes"], "Did you mean News"),
        (["genre!=nwes"], "Did you mean News"),
        (["sense=temproal"], "Did you mean TEMPORAL"),
        (["genre=news", "genre!=news"], "leaves no row"),
        *(([odd], "is no condition") for odd in ("genre", "=news", "genre==news", "year>=2001")),
    ],
)
def test_a_wrong_condition_is_refused(run, conditions, message):
    with pytest.raises(probe.ProbeError, match=message):
        run.lasso(where=conditions)


def test_every_analysis_sees_only_those_rows(run):
    alone = probe.open_run("alone", corpus="news.csv", model=TINY)
    write_toy_corpus("other.csv", seed=1)
    for each, where in ((run, NEWS), (alone, None)):
        controls = ["ngrams", "exchanged-arg1"]
        each.evidence(*TASK, controls, positive_control=True, by="year", where=where)
        each.lasso(*TASK, test_corpus="other.csv", where=where)
        each.classify(systems="svm", split="explicit", where=where)
        each.explain(1, *TASK, relations=20, ablation=False, where=where)
    for name in (
        *("table-5.2", "evidence-presence", "evidence-controls", "evidence-breakdown"),
        *("classify", "explain-variance"),
    ):
        assert_same_figures(run.table(name, where=NEWS), alone.table(name))
    how = {"senses": "temporal", "split": "implicit"}
    assert_same_figures(probe.sweep(where=NEWS, **how), probe.sweep("alone", **how))
    assert run.lasso(*TASK).n_test.item() == 2 * alone.lasso(*TASK).n_test.item()


def test_rows_keep_their_numbers_in_the_whole_corpus(run, table):
    expected = table.query("genre == 'News' and type == 'Explicit'").index
    run.lasso(*TASK, where=NEWS)
    assert list(run.predictions(*TASK, where={"genre": "news"}).row) == list(expected)
    X, about = run.states("explicit", where=NEWS)
    assert list(about.row) == list(expected)
    np.testing.assert_allclose(X, run.states()[0][expected], atol=1e-6)
    run.classify(systems="svm", split="explicit", where=NEWS)
    run.explain(1, *TASK, relations=20, ablation=False, where=NEWS)
    for name in ("classify-predictions", "explain-contexts"):
        assert set(run.table(name).row) <= set(expected)


def test_features_and_scores_are_those_of_the_whole_corpus(table):
    rng, is_news = np.random.default_rng(0), table.genre == "News"
    scores = (table.sense == "Temporal") + rng.normal(size=len(table)) / 2
    X = rng.normal(size=(len(table), 4)) + scores.to_numpy()[:, None]
    erasures = []
    for name, rows, where in (("toy", table.index, NEWS), ("news", table.index[is_news], None)):
        np.save(f"{name}.npy", X[rows])
        pd.DataFrame({"score": scores[rows]}).to_csv("scores.csv", index=False)
        run = probe.open_run(name, corpus=f"{name}.csv", features=f"{name}.npy")
        run.evidence(*TASK, "none", erase="scores.csv", where=where)
        erasures.append(run.table("evidence-erasure"))
    assert_same_figures(*erasures)


def test_each_selection_has_a_folder_and_its_words(run, cli):
    for where in (None, NEWS, "GENRE=News", "genre!=news", ["genre!=blog", "genre!=fiction"]):
        run.lasso(*TASK, where=where)
    folders = sorted(path.parent for path in Path("probe-run").glob("*/*/methods.md"))
    assert len(folders) == 4
    assert folders[0].name == "crossfit-final-hidden-seed0"
    plain, *others = ((folder / "methods.md").read_text("utf-8") for folder in folders)
    assert "only the rows" not in plain
    for words in ("was 'news'", "was not 'news'", "was not 'blog' or 'fiction'"):
        assert sum(f"only the rows whose genre {words}." in text for text in others) == 1
    assert list(run.table(where=())["where"]) == [()]
    assert "--where genre=news" in run.report().read_text("utf-8")
    slugs = {Setting(where=("a=" + "x" * 300 + end,)).slug for end in ("", "+", "-")}
    assert len(slugs) == 3
    assert max(map(len, slugs)) < 100


def test_a_selection_neither_marks_a_split_as_extracted_nor_follows_such_a_mark(cli, run):
    cli("lasso", "--sense", "temporal", "--where", "type=explicit")
    assert "Extracted splits: none" in cli("status").stdout
    cli("extract", "--split", "explicit")
    assert "implicit" in cli("lasso", "--sense", "temporal", "--where", NEWS).stdout


def test_results_are_left_out_once_an_edited_column_selects_other_rows(cli, run, table):
    cli("run", *ONE, "--where", NEWS)
    cli("lasso", *ONE)
    table.assign(genre=table.genre.replace("blog", "diary")).to_csv("toy.csv", index=False)
    assert "other rows" not in cli("plot").stderr
    assert list(Path("probe-run").glob("*/*where*/figures/*.png"))

    table.assign(genre=table.genre.replace("blog", "News")).to_csv("toy.csv", index=False)
    assert "other rows" in cli("plot").stderr
    assert not list(Path("probe-run").glob("*/*where*/figures/*.png"))
    assert "other rows" in " ".join(cli("rerun", fails=True).stdout.split())
    cli("lasso", *ONE, "--where", NEWS)
    assert list(probe.open_run().table(where=NEWS).n_test) == [240]
