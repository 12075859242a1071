import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import f1_score

import probe
from tests.helpers import TINY, write_csv, write_toy_corpus

TASK = ("--corpus", "toy.csv", "--sense", "temporal", "--json")


@pytest.fixture(autouse=True)
def toy(isolated, short_training):
    write_toy_corpus(n=800)


def test_semder_learns_a_cue_follows_the_papers_protocol_and_labels_new_pairs(cli):
    result = cli("semder", *TASK, "--split", "explicit")
    assert "training one on the train part" in result.stderr
    output = json.loads(result.stdout)
    assert {row["system"]: row["f1"] for row in output["results"]} == {
        "SeMDER": 1,
        "SCNN": 1,
        "SVM": 1,
    }
    (task,) = output["tasks"]
    (n_positive, n_negative), train = task["sizes"]["test"], task["sizes"]["train"]
    assert (train[1], n_negative) == (train[0], 3 * n_positive)
    always_yes = f1_score([1] * n_positive + [0] * n_negative, [1] * 4 * n_positive)
    assert output["results"][0]["f1_all_positive"] == pytest.approx(always_yes)

    write_csv(
        "new.csv",
        [("arg1", "arg2"), ("the ferry.", "ran jjj"), ("the ferry.", "ran qqq"), ("?", "")],
    )
    labelled = json.loads(
        cli("semder", "--load", task["saved"], "--pairs", "new.csv", "--json").stdout
    )
    assert [row["has_sense"] for row in labelled["results"][:2]] == [True, False]
    assert "jjj" in labelled["results"][0]["top_words"]

    write_csv("new.csv", [("arg1", "arg2", "connective"), ("the ferry.", "ran", "then")])
    loaded = cli("semder", "--load", task["saved"], "--pairs", "new.csv")
    assert "connective is not read" in loaded.stderr
    with pytest.raises(probe.ProbeError, match="Pair 1 has an argument that is no text"):
        probe.label_pairs(task["saved"], [("a", "b"), ("a", float("nan"))])


@pytest.mark.usefixtures("blank_figures")
def test_without_a_cue_nothing_is_learned_and_other_resources_are_kept_apart(cli):
    Path("v.txt").write_text("river 1 0\nferry 0 1\n")
    assert all(row["f1"] < 0.6 for row in json.loads(cli("semder", *TASK).stdout)["results"])
    assert "saying yes" in cli("semder", "--sense", "temporal", "--memory", "v.txt").stdout
    assert len(list(Path("probe-run").rglob("semder-table-2.csv"))) == 2


@pytest.mark.parametrize("protocol", ["thesis", "paper"])
def test_compare_puts_four_systems_on_the_same_examples(cli, protocol):
    task = (*TASK, "--model", TINY, "--split", "explicit")
    output = json.loads(cli("compare", *task, "--protocol", protocol).stdout)
    rows = {row["system"]: row for row in output["results"]}
    assert list(rows) == ["probe", "SeMDER", "SCNN", "SVM"]
    measure = {"thesis": "accuracy", "paper": "f1"}[protocol]
    assert rows["SVM"]["lead"] == pytest.approx(rows["SVM"][measure] - rows["probe"][measure])
    assert len(list(Path("probe-run").rglob("comparison.png"))) == 1
    if protocol == "thesis":
        (alone,) = json.loads(cli("lasso", *task, "--protocol", protocol).stdout)["results"]
        assert (alone["accuracy"], alone["n_test"]) == (
            rows["probe"]["accuracy"],
            sum(output["tasks"][0]["sizes"]["test"]),
        )


def test_a_corpus_without_arguments_is_refused(cli):
    write_csv("plain.csv", [("text", "label"), *((f"text {n}", n % 2) for n in range(99))])
    assert "two arguments" in cli("semder", "--corpus", "plain.csv", fails=True).stderr


def test_a_run_folder_inside_the_corpus_folder_is_not_read_as_corpus(cli):
    cli("semder", *TASK)
    assert "800 relations" in cli("corpus", "stats", "--corpus", ".").stdout


@pytest.mark.parametrize(("protocol", "leaks"), [("thesis", True), ("crossfit", False)])
def test_compare_says_what_leaks_and_names_a_balanced_accuracy(cli, protocol, leaks, blank_figures):
    task = ("--corpus", "toy.csv", "--sense", "temporal", "--model", TINY, "--system", "svm")
    flags = ["--split", "explicit", "--no-balance" if leaks else "--balance"]
    printed = " ".join(cli("compare", *task, "--protocol", protocol, *flags).stdout.split())
    assert ("share a document with train" in printed) == leaks
    assert ("Balanced" in printed) == leaks


def test_the_svm_names_only_the_features_that_it_has_and_a_script_that_it_cuts_wrongly(
    cli, blank_figures
):
    table = pd.read_csv("toy.csv")
    table.assign(arg1=table.arg1 + " नदी").to_csv("toy.csv", index=False)
    Path("clusters.txt").write_text("0101 unheard\n")
    how = "--split", "explicit", "--system", "svm", "--clusters", "clusters.txt"
    result = cli("compare", *TASK, "--model", TINY, *how)
    assert "Brown cluster pairs" not in json.loads(result.stdout)["tasks"][0]["svm_features"]
    assert "goes without Brown cluster pairs" in result.stderr
    assert "cuts this script wrongly" in result.stderr
