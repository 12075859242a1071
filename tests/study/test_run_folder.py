"""What a run folder keeps, reuses and hands out."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score

import probe
from probe.extraction.extractor import Extractor
from probe.heads.lasso import LassoHead
from probe.heads.semder import classifier
from probe.heads.semder.classifier import SeMDER
from probe.results.cache import Cache
from tests.helpers import TINY, save_network, write_table_with_features, write_toy_corpus

TOY = ("--corpus", "toy.csv", "--model", TINY)
ONE = ("--split", "explicit", "--sense", "temporal")


@pytest.fixture(autouse=True)
def toy(isolated, monkeypatch):
    monkeypatch.setattr(classifier, "_PATIENCE", 3)
    write_toy_corpus()


@pytest.fixture
def run():
    return probe.open_run(corpus="toy.csv", model=TINY)


def forbid(monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, lambda *_: pytest.fail(f"{method} was called."))


def written(pattern="*"):
    files = (path for path in Path("probe-run").rglob(pattern) if path.is_file())
    return {path: path.stat().st_mtime_ns for path in files}


def test_states_come_from_the_store_in_the_order_of_the_corpus(run, cli, monkeypatch):
    corpus = probe.load_corpus("toy.csv")
    rows = [n for n, relation in enumerate(corpus) if relation.type == "Explicit"]
    expected = probe.load_model(TINY).encode([corpus[row].text for row in rows], state="cell")
    cli("extract")
    forbid(monkeypatch, Extractor, "stream")
    X, about = run.states("explicit", state="cell")
    np.testing.assert_allclose(X, expected, atol=1e-5)
    assert list(about) == ["row", "doc", "type", "senses", "text"]
    assert list(about.row) == rows

    cli("extract", "--split", "explicit", "--state", "cell", "-o", "X.npy")
    np.testing.assert_array_equal(np.load("X.npy"), X)
    assert list(pd.read_csv("X.rows.csv").text) == list(about.text)
    assert "End the name in .npy" in cli("extract", "-o", "X.csv", fails=True).stderr


def test_predictions_give_back_the_results_figures(run):
    (result,) = run.lasso("temporal", "all", protocol="thesis").itertuples()
    found = run.predictions("temporal", "all")
    sizes = {"train": result.n_train, "validation": result.n_val, "test": result.n_test}
    assert found.part.value_counts().to_dict() == sizes
    test = found[found.part == "test"]
    assert accuracy_score(test.label, test.score > 0) == result.accuracy
    corpus = probe.load_corpus("toy.csv")
    assert list(found.label) == ["Temporal" in corpus[row].senses for row in found.row]
    weights, X = run.table("weights"), run.states()[0][found.row]
    by_hand = X[:, weights.neuron] @ (weights.weight / weights.scale) + result.intercept
    np.testing.assert_allclose(found.score, by_hand, atol=1e-4)
    (path,) = written("predictions.csv")
    np.testing.assert_allclose(pd.read_csv(path).score, found.score)

    (result,) = run.lasso("temporal", "all").itertuples()
    found = run.predictions("temporal", "all")
    assert list(found.row) == list(range(len(corpus)))
    assert set(found.groupby("doc").fold.nunique()) == {1}
    assert balanced_accuracy_score(found.label, found.score > 0) == pytest.approx(result.accuracy)
    assert roc_auc_score(found.label, found.score) == pytest.approx(result.auc)


def test_every_system_has_predictions_on_the_same_examples(run):
    systems = run.compare("temporal", "explicit", protocol="crossfit", attention_size=4)
    assert list(systems.system) == ["probe", "SeMDER", "SCNN", "SVM"]
    for row in systems.itertuples():
        own = run.predictions("temporal", "explicit", system=row.system)
        assert len(own) == 240
        assert roc_auc_score(own.label, own.score) == pytest.approx(row.estimate)


@pytest.mark.parametrize("command", ["lasso", "evidence", "semder", "compare"])
@pytest.mark.usefixtures("blank_figures")
def test_an_interrupted_command_goes_on_from_its_finished_tasks(cli, monkeypatch, command):
    words = [command, *TOY[: 2 if command == "semder" else 4], *ONE, "--sense", "expansion"]
    words += ["--jobs", 1, "--json"]
    if command == "evidence":
        words += ["--control", "none"]
    kept, keep = [], Cache._keep

    def keep_and_stop(cache, kind, inputs, value):
        keep(cache, kind, inputs, value)
        kept.append(inputs)
        if len(kept) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Cache, "_keep", keep_and_stop)
    assert "repeat the command" in cli(*words, fails=True).stderr
    resumed = cli(*words)
    assert re.search(r"1 of 2 \w+ results are stored", resumed.stderr)
    n_fits = 2 * {"lasso": 1, "evidence": 2, "semder": 3, "compare": 4}[command]
    assert len(kept) == len(set(map(repr, kept))) == n_fits
    assert cli(*words, "--refit").stdout == resumed.stdout
    assert len(kept) == 2 * n_fits
    forbid(monkeypatch, LassoHead, "fit_binary")
    forbid(monkeypatch, SeMDER, "fit")
    assert cli(*words).stdout == resumed.stdout


def test_a_result_is_not_reused_once_its_method_or_its_inputs_change(cli, monkeypatch):
    def is_reused(*words):
        return bool(re.search("(lasso|SeMDER) results are stored", cli(*words, *ONE).stderr))

    Path("v.txt").write_text("river 1 0\nferry 0 1\n")
    semder = ("semder", "--corpus", "toy.csv", "--memory", "v.txt")
    assert [is_reused(*semder), is_reused(*semder)] == [False, True]
    Path("v.txt").write_text("river 1 0\nferry 1 1\n")
    assert not is_reused(*semder)

    assert [is_reused("lasso", *TOY), is_reused("lasso", *TOY)] == [False, True]
    write_toy_corpus(seed=1)
    assert [is_reused("lasso", *TOY), is_reused("lasso", *TOY)] == [False, True]
    monkeypatch.setattr("probe.results.cache.package_digest", lambda: "a later release")
    assert not is_reused("lasso", *TOY)


def test_a_report_redraws_only_what_changed(cli):
    cli("run", *TOY, *ONE)
    assert written("*.png")
    assert not written("*.pdf")
    cli("report")
    figures = written("*.p[nd][gf]")
    assert {path.with_suffix(".pdf") for path in written("*.png")} == set(written("*.pdf"))
    cli("report")
    assert written("*.p[nd][gf]") == figures
    cli("run", "--split", "explicit", "--sense", "expansion")
    redrawn = {path.stem for path, time in written("*.png").items() if figures.get(path) != time}
    assert "weights-expansion" in redrawn
    assert "weights-temporal" in {path.stem for path in figures} - redrawn


def test_status_lists_studies_and_results(cli):
    assert "holds no study" in cli("status", fails=True).stderr
    cli("lasso", *TOY, "--split", "explicit")
    cli("lasso", *ONE, "--model", save_network("other"), "--protocol", "crossfit")
    assert "other on toy (current)" in cli("status").stdout
    first, second = json.loads(cli("status", "--json").stdout)["studies"]
    assert (first["model"], first["current"], first["extracted"]) == ("openai", False, ["explicit"])
    assert second["results"][0]["tasks"] == ["TEMPORAL, explicit"]
    assert list(probe.open_run().status().n_results) == [4, 1]


def test_lasso_says_when_it_takes_only_the_extracted_split(cli):
    cli("extract", *TOY, "--split", "explicit")
    assert "has been extracted: explicit." in cli("lasso", "--sense", "temporal").stderr
    assert "has been extracted" not in cli("lasso", *ONE).stderr


def test_remembered_features_have_no_layer(cli):
    write_table_with_features(np.arange(200.0).reshape(100, 2), np.arange(100) % 2)
    assert "--layer has no effect on one matrix" in cli("lasso", "--layer", 3, fails=True).stderr


def test_a_renamed_corpus_keeps_its_study(cli):
    cli("lasso", *TOY, *ONE)
    Path("elsewhere").mkdir()
    shutil.move("toy.csv", "elsewhere/renamed.csv")
    assert "are reused" in cli("lasso", "--corpus", "elsewhere/renamed.csv", *ONE).stderr
    assert len(written("study.json")) == 1
    assert "renamed" in cli("lasso", *ONE).stdout


def test_a_read_only_folder_is_traced_and_reported_elsewhere(cli, monkeypatch):
    cli("lasso", *TOY, *ONE)
    before = written()
    # Permissions would not bind the root user, who may be running this.
    monkeypatch.setattr(
        "os.access", lambda path, how: how != os.W_OK or "probe-run" not in str(path)
    )
    assert cli("trace", "the ferry jjj", *ONE, "--json").stdout
    assert "read-only" in cli("report", fails=True).stderr
    cli("report", "-o", "out/page.html")
    assert "High, " in Path("out/page.html").read_text("utf-8")
    assert list(Path("out/page-files").rglob("table-5.2.csv"))
    assert written() == before


def test_semder_loads_no_language_model_and_its_results_join_a_later_study(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("probe.study.opening.load_checkpoint", lambda *_: pytest.fail("A model."))
        cli("semder", "--corpus", "toy.csv", *ONE)
        cli("report")
    cli("lasso", "--model", TINY, *ONE)
    assert len(probe.open_run().table("semder-table-2")) == 3
    assert set(probe.open_run().predictions("temporal", "explicit", system="SVM").system) == {"SVM"}


def test_a_data_frame_is_a_corpus_that_the_commands_can_return_to(cli):
    from_frame = probe.open_run(corpus=pd.read_csv("toy.csv"), model=TINY).lasso(split="explicit")
    from_file = probe.open_run("other", corpus="toy.csv", model=TINY).lasso(split="explicit")
    pd.testing.assert_frame_equal(from_frame, from_file)
    assert "4 of 4 lasso results are stored" in cli("lasso", "--split", "explicit").stderr
    dated = pd.read_csv("toy.csv").assign(doc=pd.date_range("2020", periods=480), part=np.nan)
    probe.open_run(corpus=dated)
    assert len(probe.open_run().states()[0]) == 480


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("lasso", "--model", "a", "--model", "b"), "--model takes one value"),
        (("lasso", "--run", "a", "--run-dir=b"), "was given a and b"),
        (("lasso", "--balance", "--no-balance"), "contradict"),
        (("lasso", "--column", "doc=a", "--column", "doc=b"), "doc is given both a and b"),
        (("corpus", "export", "--split", "all", "--split", "explicit"), "takes one value"),
        (("model", "info", "--layer", "1", "--layer", "2"), "takes one value"),
    ],
)
def test_two_values_for_one_option_are_refused(cli, words, message):
    assert message in cli(*words, fails=True).stderr


def test_one_value_may_be_given_twice(cli):
    cli("lasso", *TOY, *ONE, "--split", "EXPLICIT", "--seed", 1, "--seed", "01")
