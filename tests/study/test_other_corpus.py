import json

import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

import probe
from tests.helpers import TINY, write_toy_corpus

TASK = ("temporal", "explicit")


@pytest.fixture
def run():
    write_toy_corpus("other.csv", n=400, seed=1)
    pd.read_csv("other.csv").assign(doc=lambda t: "o" + t.doc).to_csv("other.csv", index=False)
    return probe.open_run(corpus=write_toy_corpus(), model=TINY)


@pytest.mark.parametrize("protocol", ["thesis", "crossfit", "paper"])
def test_the_probe_is_the_same_whatever_it_is_tested_on(run, protocol):
    other = pd.read_csv("other.csv")
    mislabelled = other[:200].assign(sense=other.sense[::-1][:200].to_numpy())
    good, bad = (
        run.lasso(*TASK, protocol=protocol, test_corpus=tested).iloc[0]
        for tested in ("other.csv", mislabelled)
    )
    assert (good.n_test, bad.n_test) == (200, 100)
    assert bad.accuracy < 0.55 < 0.9 < good.accuracy
    first, second = (own for _, own in run.table("weights").groupby("test_name"))
    assert list(first.weight) == list(second.weight) != []
    assert len(run.predictions(*TASK, test_corpus=mislabelled).query("part == 'test'")) == 100
    if protocol == "crossfit":
        assert good.n_train + good.n_val == 240
    else:
        assert run.lasso(*TASK, protocol=protocol).intercept.item() == good.intercept


def test_predictions_count_rows_in_the_test_corpus_and_accuracy_is_balanced(run):
    (result,) = run.lasso("temporal", "implicit", test_corpus="other.csv").itertuples()
    test = run.predictions("temporal", "implicit", test_corpus="other.csv").query("part == 'test'")
    assert list(test.label) == list(pd.read_csv("other.csv").sense[test.row] == "Temporal")
    assert balanced_accuracy_score(test.label, test.score > 0) == pytest.approx(result.accuracy)


@pytest.mark.usefixtures("blank_figures")
def test_evidence_and_compare_take_a_test_corpus_and_the_report_repeats_it(run, cli, monkeypatch):
    monkeypatch.setattr("probe.heads.semder.classifier._PATIENCE", 3)
    flags = ["--sense", "temporal", "--split", "explicit", "--test-corpus", "other.csv"]
    cli("evidence", *flags)
    assert run.table("answer").is_there.item() == "yes"
    assert run.table("evidence-presence").n_test.item() == 200
    assert run.table("evidence-controls").set_index("control").auc["ngrams"] == 1
    (task,) = json.loads(cli("compare", *flags, "--json").stdout)["tasks"]
    assert task["sizes"]["test"] == [50, 150]
    assert "--test-corpus" in run.report().read_text("utf-8")


def test_texts_that_both_corpora_have_are_not_tested(run, cli):
    pd.concat(map(pd.read_csv, ["toy.csv", "other.csv"])).to_csv("both.csv", index=False)
    result = cli("lasso", "--split", "explicit", "--test-corpus", "both.csv", "--json")
    assert "480 relations of both are not tested" in result.stderr
    assert json.loads(result.stdout)["results"][0]["n_test"] == 200
    assert "Every text of toy" in cli("lasso", "--test-corpus", "toy.csv", fails=True).stderr


def test_a_second_corpus_without_parts_is_not_dropped(run, cli):
    pd.read_csv("toy.csv").assign(part=["train", "dev", "test"] * 160).to_csv("parted.csv")
    both = ("--corpus", "parted.csv", "--corpus", "other.csv", "--parts", "given")
    message = cli("lasso", *both, fails=True).stderr
    assert "other.csv has no parts" in message
    assert "--test-corpus" in message
