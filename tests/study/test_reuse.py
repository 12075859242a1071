"""What one command has fitted, no other fits again; and nothing stale is ever reused."""

import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import probe
from probe.analyses.evidence import examining
from probe.heads.lasso import LassoHead
from probe.heads.surface.ngrams import NgramHead
from probe.results import cache
from probe.results.cache import Cache
from tests.corpora import writers
from tests.helpers import ROOT, TINY, random_texts, write_toy_corpus

TOY = ("--corpus", "toy.csv", "--model", TINY)
ONE = ("--split", "explicit", "--sense", "temporal")

pytestmark = pytest.mark.usefixtures("short_training", "blank_figures")


@pytest.fixture(autouse=True)
def toy(isolated):
    table = pd.read_csv(write_toy_corpus(n=320))
    table.assign(genre=["news", "talk"] * 160).to_csv("toy.csv", index=False)


@pytest.fixture
def fitted(cli, monkeypatch):
    """Run a command, and name the systems that it had to fit."""
    names, complete = [], Cache.complete_in_groups

    def watched(cache, kind, inputs, prepare, name, *more, **named):
        def noted(missing):
            names.extend([name] * len(missing))
            return prepare(missing)

        return complete(cache, kind, inputs, noted, name, *more, **named)

    def run(*words):
        names.clear()
        cli(*words)
        return sorted(names)

    monkeypatch.setattr(Cache, "complete_in_groups", watched)
    return run


def test_each_command_fits_only_what_no_other_has(fitted):
    assert fitted("lasso", *TOY, *ONE) == ["lasso"]
    assert fitted("evidence", *ONE, "--control", "ngrams") == ["evidence", "ngrams"]
    assert fitted("evidence", *ONE, "--control", "length") == ["length"]
    assert fitted("sweep", *ONE) == ["conditional"]
    assert fitted("sweep", *ONE, "--pool", "final", "--pool", "mean") == ["lasso"]
    assert fitted("evidence", *ONE, "--control", "conditional", "--by", "genre") == []
    assert fitted("explain", *ONE, "--neuron", 1, "--relations", 20) == ["explain"]
    assert fitted("compare", *ONE, "--system", "svm") == ["SVM"]
    assert fitted("compare", *ONE, "--system", "svm", "--refit") == ["SVM", "lasso"]
    assert fitted("lasso", *ONE, "--pool", "mean") == []


def test_another_system_or_model_trains_nothing_twice_and_gets_the_saved_model(fitted):
    small = "--attention-size", 4
    assert fitted("semder", "--corpus", "toy.csv", *ONE, *small) == ["SCNN", "SVM", "SeMDER"]
    paper = *TOY, *ONE, "--protocol", "paper"
    assert fitted("compare", *paper, *small) == ["lasso"]
    assert fitted("compare", *paper, "--system", "svm", "--system", "cnn") == ["CNN"]
    (saved,) = Path("probe-run").glob("openai*/*/compare/temporal_explicit.safetensors")
    assert len(probe.label_pairs(saved, [("the ferry.", "ran jjj")])) == 1
    assert fitted("classify", "--split", "explicit", "--system", "svm") == ["SVM"]
    assert fitted("classify", "--split", "explicit", "--system", "svm", "--system", "lasso") == [
        "lasso"
    ]


def test_a_truncated_model_is_trained_again(fitted):
    words = "classify", "--corpus", "toy.csv", "--split", "explicit", "--system", "cnn"
    assert [fitted(*words), fitted(*words)] == [["CNN"], []]
    (saved,) = Path("probe-run").rglob("*_cnn.safetensors")
    saved.write_bytes(saved.read_bytes()[:1000])
    assert fitted(*words) == ["CNN"]
    assert len(probe.label_pairs(saved, [("the ferry.", "ran jjj")])) == 1


def test_a_sense_moved_to_the_second_connective_is_noticed_within_one_study(cli):
    def write(column):
        rows = []
        for n, text in enumerate(random_texts(200)):
            arg1, sense = f"{text} {n}", ("Expansion", "Comparison", "Temporal")[n % 3]
            cells = {0: "Implicit", 1: "00", 2: "01", 11: sense, 22: f"0..{len(arg1)}", 24: arg1}
            cells |= {32: f"{100 + n}..{103 + n}", 34: "end"}
            rows.append(writers.pipe(48, cells | ({column: "Temporal"} if n % 3 == 0 else {})))
        writers.put(Path("wsj_0001.pipe"), "\n".join(rows))
        words = "--corpus", "wsj_0001.pipe", "--model", TINY, "--protocol", "author"
        (result,) = json.loads(cli("lasso", *words, "--sense", "temporal", "--json").stdout)[
            "results"
        ]
        return result["n_train"]

    assert write(12) > write(13)
    assert len(list(Path("probe-run").rglob("study.json"))) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda run, **more: run.trace("river", "temporal", "explicit", **more),
        lambda run, **more: run.extremes("temporal", "explicit", n=1, **more),
        lambda run, **more: run.generate("a", "temporal", "explicit", measure=False, **more),
    ],
)
def test_a_probe_that_is_used_is_fitted_again_when_asked_or_outdated(call, monkeypatch):
    run, kept, keep = probe.open_run(corpus="toy.csv", model=TINY), [], Cache._keep
    run.lasso("temporal", "explicit")
    monkeypatch.setattr(Cache, "_keep", lambda *arguments: kept.append(keep(*arguments)))
    call(run)
    assert len(kept) == 0
    call(run, refit=True)
    assert len(kept) == 1
    monkeypatch.setattr("probe.study.systems.lasso_inputs", lambda _: "another solver")
    call(run)
    assert len(kept) == 2


def test_any_edit_of_the_package_fits_again(fitted, monkeypatch):
    shutil.copytree(ROOT / "probe", "copy", ignore=shutil.ignore_patterns("bundled", "__pycache__"))
    monkeypatch.setattr(cache, "_PACKAGE", Path("copy"))
    monkeypatch.setattr(cache, "package_digest", cache.package_digest.__wrapped__)
    assert [fitted("lasso", *TOY, *ONE), fitted("lasso", *ONE)] == [["lasso"], []]
    with Path("copy/lasso/solver.py").open("a") as file:
        file.write("STEP = 3")
    assert fitted("lasso", *ONE) == ["lasso"]


def test_a_users_class_is_known_by_its_file_and_without_one_is_never_the_same(monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(__file__="mine.py"))

    def digest(module, source):
        Path("mine.py").write_text(source)
        return cache.users_code_digest(type("Head", (LassoHead,), {"__module__": module}))

    assert digest("mine", "STEP = 2") == digest("mine", "STEP = 2") != digest("mine", "STEP = 3")
    assert digest("a notebook", "") != digest("a notebook", "")


def test_another_process_reuses_the_fits(cli):
    cli("evidence", *TOY, *ONE, "--control", "length")
    before = set(Path("probe-run/fits").iterdir())
    command = [sys.executable, "-m", "probe", "evidence", *ONE, "--control", "length"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)
    assert set(Path("probe-run/fits").iterdir()) == before


COMMANDS = [
    ("lasso", *ONE),
    ("evidence", *ONE, "--control", "arg2", "--by", "genre"),
    ("evidence", *ONE, "--control", "length", "--by", "doc"),
    ("explain", *ONE, "--relations", 20, "--no-ablation"),
    ("sweep", *ONE, "--evidence"),
    ("sweep", *ONE),
    ("compare", *ONE, "--system", "svm"),
    ("classify", "--split", "explicit", "--system", "svm", "--by", "genre"),
    ("classify", "--split", "explicit", "--system", "scnn"),
    ("run", *ONE, "--n-seeds", 3),
    ("run", *ONE, "--n-seeds", 2),
]


def test_the_order_of_commands_changes_no_result_and_no_table(cli):
    def contents(order):
        shutil.rmtree("probe-run", ignore_errors=True)
        for words in order:
            cli(*words, *TOY)
        files = [*Path().glob("probe-run/*/*/*/*.json"), *Path().glob("probe-run/*/*/*.csv")]
        return {path: path.read_text("utf-8") for path in files}

    first = contents(COMMANDS)
    assert len(first) > 40
    assert contents(COMMANDS[::-1]) == first
    assert contents(COMMANDS[1::2] + COMMANDS[::2]) == first


def test_two_commands_at_once_keep_both_controls(monkeypatch):
    both_have_measured, save = threading.Barrier(2, timeout=60), examining._store_with_earlier

    def save_together(*arguments):
        both_have_measured.wait()
        return save(*arguments)

    runs = [probe.open_run(corpus="toy.csv", model=TINY) for _ in range(2)]
    runs[0].evidence("temporal", "explicit", "none")
    monkeypatch.setattr(examining, "_store_with_earlier", save_together)
    with ThreadPoolExecutor(2) as pool:
        asked = zip(runs, ["length", "ngrams"], strict=True)
        list(pool.map(lambda pair: pair[0].evidence("temporal", "explicit", pair[1]), asked))
    (table,) = Path("probe-run").rglob("evidence-controls.csv")
    assert list(pd.read_csv(table).control) == ["length", "ngrams"]


def test_many_jobs_build_the_ngrams_once(cli, monkeypatch):
    built = []
    init = NgramHead.__init__
    monkeypatch.setattr(NgramHead, "__init__", lambda *given: built.append(init(*given)))
    cli("evidence", *TOY, "--split", "explicit", "--control", "ngrams", "--jobs", 8)
    assert len(built) == 1


def test_a_table_that_no_longer_stands_is_removed(cli):
    cli("evidence", *TOY, *ONE, "--control", "none", "--by", "genre")
    assert len(list(Path("probe-run").rglob("evidence-breakdown.*"))) == 3
    pd.read_csv("toy.csv").assign(genre="verse").to_csv("toy.csv", index=False)
    cli("evidence", *ONE, "--control", "none")
    assert not list(Path("probe-run").rglob("evidence-breakdown.*"))


def test_a_page_without_text_takes_the_quoting_tables_from_beside_it(cli, monkeypatch):
    cli("evidence", *TOY, *ONE, "--control", "none", "--by", "genre")
    monkeypatch.setattr(
        "os.access", lambda path, how: how != os.W_OK or "probe-run" not in str(path)
    )
    cli("report", "-o", "page.html")
    assert list(Path("page-files").rglob("evidence-breakdown.*"))
    cli("report", "-o", "page.html", "--no-text")
    assert not list(Path("page-files").rglob("evidence-breakdown.*"))
    assert list(Path("page-files").rglob("evidence-presence.csv"))


@pytest.mark.parametrize("pools", [("mean", "max"), ("max", "mean")])
def test_the_latest_sweep_stays_so_in_a_copy(cli, pools):
    for pool in pools:
        cli("sweep", *TOY, *ONE, "--pool", pool)
    for age, folder in enumerate(sorted(Path("probe-run").glob("*/*/sweep"))):
        os.utime(folder, (age, age))
    assert probe.open_run().table("sweep").pool.item() == pools[-1]


def test_a_folder_made_from_data_frames_can_be_moved():
    tested = pd.read_csv(write_toy_corpus("other.csv", n=80, seed=1))
    run = probe.open_run("here", corpus=pd.read_csv("toy.csv"), model=TINY)
    before = run.lasso("temporal", "explicit", test_corpus=tested)
    Path("here").rename("there")
    with chdir("there"):
        moved = probe.open_run(".")
        pd.testing.assert_frame_equal(
            moved.lasso("temporal", "explicit", test_corpus=tested), before
        )
    page = probe.open_run("there").report().read_text("utf-8")
    assert f"{os.sep}here{os.sep}" not in page
