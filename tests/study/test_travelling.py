"""A run folder that is moved or copied finds its files, and repeats its results."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import probe
from probe.files import read_json, write_json
from probe.heads.lasso import LassoHead
from tests.helpers import ROOT, save_network, write_toy_corpus

STUDY = "--corpus", "toy.csv", "--model", "tiny"
ONE = "--split", "explicit", "--sense", "temporal"
NOTICE = "which is read where it was"

pytestmark = pytest.mark.usefixtures("blank_figures", "short_training")


@pytest.fixture(autouse=True)
def home(isolated, tmp_path, monkeypatch):
    (tmp_path / "a").mkdir()
    monkeypatch.chdir(tmp_path / "a")
    write_toy_corpus(n=240)
    save_network("tiny")
    return tmp_path / "a"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def edit(pattern, change):
    (path,) = Path("probe-run").glob(pattern)
    stored = read_json(path, 3)
    change(stored)
    write_json(path, stored)


def write_scores(seed):
    rows = pd.read_csv("toy.csv")
    rows.assign(score=np.random.default_rng(seed).normal(size=len(rows))).to_csv("scores.csv")


def test_a_folder_that_moves_with_its_files_finds_them_all(home, cli, monkeypatch):
    write_toy_corpus("other.csv", n=240, seed=1)
    write_scores(0)
    np.save("X.npy", np.random.default_rng(0).normal(size=(240, 4)))
    Path("v.txt").write_text("river 1 0\nferry 0 1\n")
    cli("lasso", "--corpus", "toy.csv", "--features", "X.npy", *ONE)
    cli("lasso", *STUDY, *ONE, "--test-corpus", "other.csv")
    cli("evidence", *ONE, "--erase", "scores.csv", "--control", "none")
    cli("compare", *ONE, "--system", "scnn", "--embeddings", "v.txt", "--protocol", "paper")
    cli("sweep", *ONE, "--model", "tiny")
    monkeypatch.chdir(home.rename(home.with_name("b")))

    printed = cli("status")
    for name in ("toy.csv", "tiny", "X.npy", "other.csv", "scores.csv", "v.txt"):
        assert str(Path.cwd() / name) in printed.stdout
    assert f"{home}/" not in printed.stdout
    assert "are reused" in cli("lasso", *ONE).stderr
    assert "left out" not in cli("report").stderr
    repeated = cli("rerun")
    assert "came out the same" in repeated.stdout
    assert NOTICE not in repeated.stderr + printed.stderr


def test_a_copy_reads_its_own_files_and_not_the_originals(home, cli, monkeypatch):
    write_scores(0)
    cli("evidence", *STUDY, *ONE, "--erase", "scores.csv", "--control", "none")
    monkeypatch.chdir(shutil.copytree(home, home.with_name("b")))
    assert len(probe.open_run().table("evidence-erasure")) == 1
    write_scores(1)
    assert "scores.csv has changed" in cli("report").stderr
    write_toy_corpus(n=160)
    assert "160 relations" in cli("corpus", "stats").stdout
    monkeypatch.chdir(home)
    assert "240 relations" in cli("corpus", "stats").stdout
    assert "has changed" not in cli("report").stderr


def test_a_folder_that_moves_alone_says_so_until_its_files_are_named(home, cli, monkeypatch):
    write_toy_corpus("other.csv", n=240, seed=1)
    cli("lasso", *STUDY, *ONE, "--test-corpus", "other.csv")
    home.with_name("b").mkdir()
    shutil.move("probe-run", "../b")
    monkeypatch.chdir("../b")
    assert f"other.csv, {NOTICE}" in cli("status").stderr
    for _ in range(2):
        notices = cli("lasso", *ONE).stderr
        assert f"toy.csv, {NOTICE}" in notices
        assert f"tiny, {NOTICE}" in notices
    assert (
        NOTICE not in cli("lasso", *ONE, "--corpus", "../a/toy.csv", "--model", "../a/tiny").stderr
    )
    assert NOTICE not in cli("lasso", *ONE).stderr
    (home / "toy.csv").unlink()
    assert "which is gone" in cli("lasso", *ONE, fails=True).stderr


def test_an_earlier_releases_folder_finds_files_beside_it_only_if_its_own_are_gone(home, cli):
    cli("lasso", *STUDY, *ONE)

    def as_in_version_2(stored):
        del stored["relative_paths"]
        stored["version"] = 2

    edit("*/study.json", as_in_version_2)
    copy = shutil.copytree(home, home.with_name("b"))
    write_toy_corpus(copy / "toy.csv", n=160)
    printed = cli("corpus", "stats", "--run", copy / "probe-run")
    assert "240 relations" in printed.stdout
    assert "and not the toy.csv beside it" in printed.stderr
    Path("toy.csv").unlink()
    assert "160 relations" in cli("corpus", "stats", "--run", copy / "probe-run").stdout


def test_a_rerun_fits_again_and_leaves_the_folder_as_it_is(cli, monkeypatch):
    cli("lasso", *STUDY, *ONE)
    before, fitted, fit = contents("."), [], LassoHead.fit
    monkeypatch.setattr(LassoHead, "fit", lambda *given: fitted.append(1) or fit(*given))
    assert "came out the same" in cli("rerun").stdout
    assert len(fitted) == 5
    assert contents(".") == before
    assert list(probe.rerun(to="again").outcome) == ["same"]
    pd.testing.assert_frame_equal(probe.open_run("again").table(), probe.open_run().table())
    for taken in ("again", "probe-run"):
        assert "is not empty" in cli("rerun", "--to", taken, fails=True).stderr


@pytest.mark.parametrize(("error", "differs"), [(0.002, True), (0.0005, False)])
def test_a_figure_differs_only_beyond_the_tolerance(cli, error, differs):
    cli("lasso", *STUDY, *ONE)

    def lower_the_accuracy(stored):
        stored["tables"]["table-5.2"][0]["accuracy"] -= error

    edit("*/*/lasso/*.json", lower_the_accuracy)
    (result,) = json.loads(cli("rerun", "--json", fails=differs).stdout)["results"]
    assert [each["column"] for each in result["differences"]] == (["accuracy"] if differs else [])
    assert ("accuracy was" in cli("rerun", fails=differs).stdout) == differs


@pytest.mark.parametrize("change", [list.pop, lambda rows: rows.append(rows[0] | {"neuron": 99})])
def test_a_row_that_only_one_side_has_is_a_difference(cli, change):
    cli("lasso", *STUDY, *ONE)
    edit("*/*/lasso/*.json", lambda stored: change(stored["tables"]["weights"]))
    assert "the row was" in cli("rerun", fails=True).stdout


def test_tasks_that_were_asked_different_things_are_repeated_as_they_were(cli):
    run = probe.open_run(corpus="toy.csv", model="bundled")
    run.evidence("temporal", "explicit", "length", by="doc")
    run.evidence("expansion", "explicit", "none", positive_control=True)
    run.evidence("expansion", "explicit", "ngrams")
    run.evidence("temporal", "implicit", "none")
    assert len(run.table("evidence-transfer")) == 2
    run.replicate("temporal", "explicit", n_seeds=3)
    run.replicate("expansion", "explicit", n_seeds=2)
    outcomes = probe.rerun()
    assert set(outcomes.kind) == {"lasso", "evidence", "transfer", "replication"}
    assert list(outcomes.differences.sum()) == []
    assert set(outcomes.outcome) == {"same"}


@pytest.mark.parametrize("name", ["toy.csv", "tiny", "other.csv"])
def test_a_changed_input_fails_the_rerun(cli, name):
    write_toy_corpus("other.csv", n=240, seed=1)
    cli("lasso", *STUDY, *ONE, "--test-corpus", "other.csv")
    (save_network if name == "tiny" else write_toy_corpus)(name, seed=2)
    printed = " ".join(cli("rerun", fails=True).stdout.split())
    assert "failed" in printed
    assert "changed" in printed


def test_what_cannot_be_repeated_is_named(cli):
    class Letters(probe.Encoder):
        name, fingerprint, n_neurons = "letters", "1", 128

        def read(self, texts):
            return [np.eye(128)[[ord(letter) % 128 for letter in text]] for text in texts]

    probe.open_run(corpus="toy.csv", model=Letters()).lasso("temporal", "explicit")
    assert "Nothing was compared" in cli("rerun", fails=True).stdout
    cli("lasso", *STUDY, *ONE)
    printed = " ".join(cli("rerun").stdout.split())
    assert "cannot be repeated. It needs an Encoder" in printed
    assert "came out the same" in printed


def test_an_earlier_releases_results_are_listed_and_repeated(cli):
    shutil.copytree(ROOT / "tests" / "release" / "0.3.0", "old")
    for kept in Path("old/run").glob("*_*_*/*/*/"):
        if kept.name != "lasso":
            shutil.rmtree(kept)
    assert "probe lasso --split explicit" in cli("status", "--run", "old/run").stdout
    outcomes = probe.rerun("old/run")
    by_protocol = outcomes.groupby(outcomes.setting.str.extract(r"(\w+) protocol")[0]).outcome
    assert set(by_protocol.get_group("strict")) == {"cannot be repeated"}
    assert set(by_protocol.get_group("thesis")) == {"same"}


def test_a_label_that_looks_like_a_flag_stays_a_value(cli):
    rows = pd.read_csv("toy.csv")
    labels = rows.sense.map({"Temporal": "--help"}).fillna("$(touch x)")
    pd.DataFrame({"text": rows.arg1, "label": labels, "genre": "--run"}).to_csv("odd.csv")
    run = probe.open_run(corpus="odd.csv", model="tiny")
    run.lasso(["--help", "$(touch x)"], where="genre=--run")
    before = contents(".")
    assert "came out the same" in cli("rerun").stdout
    assert contents(".") == before


def test_a_record_cannot_add_an_option_that_writes(cli, monkeypatch):
    cli("classify", "--corpus", "toy.csv", "--system", "svm", "--split", "explicit")

    def add_options(stored):
        stored["tables"]["classify-setup"][0]["resources"] |= {"output": "x.png", "run": "other"}

    edit("*/*/classify/*.json", add_options)
    before = contents(".")
    assert "came out the same" in cli("rerun").stdout
    assert "x.png" not in cli("status").stdout
    monkeypatch.setattr("probe.report.commands._resources", lambda _: {"output": "x.png"})
    assert "asks for --output" in " ".join(cli("rerun", fails=True).stdout.split())
    assert contents(".") == before


def test_status_gives_the_main_figure_and_a_command_that_makes_it(cli):
    run = probe.open_run(corpus="toy.csv", model="tiny")
    accuracy = run.lasso("temporal", "implicit", seed=3, where="doc!=d0").accuracy.item()
    *_, figure, command = cli("status").stdout.splitlines()
    assert f"TEMPORAL, implicit: {accuracy:.1%} accuracy" in figure
    cli(*shlex.split(command)[1:], "--run", "again")
    pd.testing.assert_frame_equal(probe.open_run("again").table(), run.table())
    assert run.status().commands.item() == [command.strip()]
