import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import probe
from tests.helpers import TINY, save_network, write_csv, write_toy_corpus

TOY = ("--corpus", "toy.csv", "--model", TINY)


@pytest.fixture(autouse=True)
def toy(isolated):
    write_toy_corpus()


@pytest.fixture
def lasso(cli):
    return lambda *arguments: json.loads(cli("lasso", "--json", *arguments).stdout)


def test_run_finds_the_planted_senses_and_writes_tables_and_figures(cli):
    output = cli("run", *TOY).stdout
    assert all(f"Table 5.{number}" in output for number in (2, 3))
    assert output.startswith("A probe reads the sense better than chance in 8 of 12 tasks.")
    assert "openai on toy" in output
    assert "Table 5.1" in cli("lasso", "--full").stdout
    (table,) = Path("probe-run").rglob("table-5.2.csv")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert {(row["model"], row["corpus"]) for row in rows} == {("openai", "toy")}
    mean = {
        s: np.mean([float(r["accuracy"]) for r in rows if r["split"] == s])
        for s in ("explicit", "implicit")
    }
    assert mean["implicit"] < 0.65 < 0.9 < mean["explicit"]
    weights = pd.read_csv(table.with_name("weights.csv")).query("split == 'explicit'")
    for row in (row for row in rows if row["split"] == "explicit"):
        assert (weights.sense == row["sense"]).sum() >= int(row["n_neurons_max"]) > 0
    assert (table.parent / "figures" / "figure-5.2.png").read_bytes().startswith(b"\x89PNG")
    assert "figure-5.3.png" in cli("plot").stdout


def test_the_two_commands_need_no_flags(cli):
    notices = cli("extract", "--split", "implicit").stderr
    assert "probe fetch radford" in notices
    assert "mean hidden state" in notices
    output = json.loads(cli("lasso", "--sense", "contingency", "--json").stdout)
    assert (output["model"], output["corpus"]) == ("bundled", "demo")
    assert "not from annotators" in output["caveat"]
    assert [(r["sense"], r["split"]) for r in output["results"]] == [("CONTINGENCY", "implicit")]


def test_all_after_implicit_computes_only_what_is_new(cli):
    assert "240 computed" in cli("extract", "--split", "implicit", *TOY).stdout
    assert "240 already stored" in cli("extract", "--split", "all").stdout


@pytest.mark.parametrize("protocol", ["thesis", "crossfit"])
def test_a_result_depends_on_its_seed_and_not_on_other_tasks_or_workers(lasso, protocol):
    everything = lasso(*TOY, "--protocol", protocol, "--jobs", 2)
    one = ("--sense", "TEMPORAL", "--split", "explicit", "--protocol", protocol)
    (alone,) = lasso(*one, "--jobs", 1)["results"]
    assert alone in everything["results"]
    assert lasso(*one, "--seed", 1)["results"] != [alone]
    assert [row["n"] for row in everything["correlations"]] == [4, 4, 4]
    assert len(list(Path("probe-run").rglob("lasso/*.json"))) == 13


def test_another_model_starts_a_study_beside_the_old_one(cli, lasso, monkeypatch):
    first = lasso(*TOY, "--split", "explicit")
    assert "now other on toy" in cli("extract", "--model", save_network("other")).stderr
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    again = "--run", "../probe-run", "--split", "explicit"
    assert lasso(*again)["model"] == "other"
    assert lasso(*again, "--model", TINY) == first
    assert len(list(Path("../probe-run").rglob("table-5.2.csv"))) == 2


def test_a_rare_sense_is_reported_and_the_rest_go_on(cli, lasso):
    with Path("toy.csv").open("a") as file:
        file.write("d0,Implicit,=rare,a,b\n")
    output = lasso(*TOY, "--split", "implicit")
    assert len(output["results"]) == 4
    assert {skip["sense"] for skip in output["skipped"]} == {"=rare"}
    assert "too few examples" in cli("lasso", "--sense", "=rare", fails=True).stderr


def test_given_parts_without_balancing_as_in_openais_experiment(lasso):
    Path("sst").mkdir()
    for part, n in {"train": 90, "dev": 30, "test": 45}.items():
        rows = [(int(i % 3 > 0), f"{i} {'good' if i % 3 else 'awful'}") for i in range(n)]
        write_csv(f"sst/{part}_binary_sent.csv", [("label", "sentence"), *rows])
    how = "--protocol", "thesis", "--state", "cell", "--no-balance"
    (result,) = lasso("--corpus", "sst", "--model", TINY, *how)["results"]
    assert [result[key] for key in ("sense", "n_train", "n_val", "n_test")] == ["1", 90, 30, 45]
    assert result["accuracy"] > result["majority"] == pytest.approx(2 / 3)


def test_features_from_another_tool(cli, lasso):
    X = np.random.default_rng(0).normal(size=(480, 9))
    X[:, 5] += [6 * ("Temporal" in r.senses) for r in probe.load_corpus("toy.csv")]
    np.save("mine.npy", X)
    lasso("--corpus", "toy.csv", "--features", "mine.npy", "--sense", "temporal")
    output = lasso("--sense", "temporal")
    assert output["model"] == "mine"
    assert {result["neurons"][0] for result in output["results"]} == {5}
    np.save("mine.npy", X[1:])
    assert "479 rows" in cli("lasso", fails=True).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("lasso", "--corpus", "nowhere"), "no such file"),
        (("lasso", "--corpus", "toy.csv", "--model", "toy.csv"), "not a known kind of model"),
        (("lasso", *TOY, "--sense", "temporl"), "Did you mean TEMPORAL"),
        (("lasso", *TOY, "--parts", "given"), "no train or validation or test part"),
        (("lasso", *TOY, "--format", "pdtb9"), "Did you mean pdtb3"),
        (("extract", *TOY, "--run", "toy.csv/run"), "toy.csv"),
        (("plot",), "probe lasso"),
    ],
)
def test_bad_input_gets_a_message_and_nothing_on_standard_output(cli, arguments, message):
    result = cli(*arguments, fails=True)
    assert message in result.stderr
    assert not result.stdout


def test_a_run_folder_that_cannot_be_followed_says_what_to_do(cli):
    cli("extract", *TOY)
    shutil.move("toy.csv", "moved.csv")
    assert "--corpus" in cli("lasso", fails=True).stderr
    assert "0 computed" in cli("extract", "--corpus", "moved.csv").stdout
    Path("probe-run/run.json").write_text('{"version": 3}')
    assert "Upgrade" in cli("lasso", fails=True).stderr
    Path("probe-run/run.json").write_text('{"vers')
    assert "Name --corpus and --model again" in cli("lasso", fails=True).stderr
    assert "0 computed" in cli("extract", "--corpus", "moved.csv", "--model", TINY).stdout


@pytest.mark.usefixtures("blank_figures")
def test_a_damaged_result_is_left_out_and_then_made_again(cli, lasso):
    first = lasso(*TOY, "--split", "explicit")
    (path,) = Path("probe-run").rglob("lasso/temporal_explicit.json")
    path.write_text(path.read_text().replace('"n_train": ', '"n_train": 1'))
    plotted = cli("plot")
    assert "temporal_explicit.json is damaged" in plotted.stderr
    assert "weights-temporal" not in plotted.stdout
    assert lasso() == first
    assert "weights-temporal" in cli("plot").stdout


def test_export_gives_the_text_that_the_model_reads(cli):
    lines = cli(
        "corpus", "export", "--corpus", "toy.csv", "--split", "explicit"
    ).stdout.splitlines()
    explicit = [r.text for r in probe.load_corpus("toy.csv") if r.type == "Explicit"]
    assert [json.loads(line)["text"] for line in lines] == explicit


def test_features_are_not_carried_over_to_another_corpus(cli, lasso):
    np.save("mine.npy", np.zeros((480, 3)))
    lasso("--corpus", "toy.csv", "--features", "mine.npy", "--sense", "temporal")
    result = cli("extract", "--corpus", write_toy_corpus("other.csv", seed=1))
    assert "was for another corpus" in result.stderr
    assert result.stdout.startswith("bundled on other")


def test_parts_that_cannot_be_used_are_not_dropped_in_silence(cli):
    rows = [(f"text {n}", n % 2, "test" if n < 20 else "train") for n in range(99)]
    write_csv("two.csv", [("text", "label", "part"), *rows])
    flags = "--corpus", "two.csv", "--model", TINY
    assert "own parts are not used" in cli("lasso", *flags, "--protocol", "thesis").stderr
    assert "some of train is set aside for validation" in cli("lasso", *flags).stderr
    assert probe.open_run().table(protocol="crossfit").n_test.item() == 20
