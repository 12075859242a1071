import json
import os
import re
import shlex
import socket
import subprocess
import sys
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import probe
from probe.analyses.sweep.plan import OfOneSense
from probe.heads.head import FoldScores
from probe.results.cache import Cache
from tests.helpers import GOLDEN, ROOT, TINY, draw_task, write_toy_corpus

DEEP = GOLDEN / "flair" / "two-layers-projected.pt"
TASK = ("--corpus", "toy.csv", "--sense", "temporal", "--split", "explicit")
IMPORTABLE = {"PYTHONPATH": str(ROOT)}
BOTH = ("--model", TINY, "--model", DEEP, "--layer", "all")


class Noise(probe.Encoder):
    name, fingerprint, n_neurons = "noise", "1", 4

    def read(self, texts):
        return [np.random.default_rng(list(t.encode())).normal(size=(len(t), 4)) for t in texts]


@pytest.fixture(autouse=True)
def toy(isolated):
    write_toy_corpus()


@pytest.fixture
def sweep(cli):
    return lambda *words: json.loads(cli("sweep", *words, "--json").stdout)


def best_by_fold(layers, task):
    return np.argmax(list(map(OfOneSense(task, 0).validation, layers)), axis=0)


def test_plot_sweep_draws_the_latest_sweep_by_layer_or_side_by_side():
    how = {"corpus": "toy.csv", "senses": "temporal", "split": "implicit"}

    def lines():
        return probe.open_run().plot_sweep("temporal", "implicit", Figure().subplots()).lines

    cells = probe.sweep(models=DEEP, layers="all", **how)
    (curve,) = (line for line in lines() if "two-layers" in line.get_label())
    assert curve.get_xydata().tolist() == cells[["depth", "auc"]].to_numpy().tolist()
    auc = probe.sweep(models=TINY, **how).auc.item()
    assert [auc, 0] == next(line for line in lines() if line.get_marker() == "o").get_xydata()[
        0
    ].tolist()
    with pytest.raises(probe.ProbeError, match="no sweep result for temporal, explicit"):
        probe.open_run().plot_sweep("temporal", "explicit")


def test_a_cell_is_the_probe_that_lasso_fits(sweep):
    found = sweep(*TASK, *BOTH, "--pool", "mean", "--pool", "final", "--seed", 0, "--seed", 1)
    assert len(found["results"]) == (1 + 2) * 2 * 2
    wanted = {"model": "two-layers-projected", "layer": 1, "pool": "mean", "seed": 1}
    (cell,) = (row for row in found["results"] if wanted.items() <= row.items())
    run = probe.open_run(model=DEEP, layer=1)
    alone = run.lasso("temporal", "explicit", protocol="crossfit", pool="mean", seed=1).iloc[0]
    for key in ("accuracy", "auc", "auc_low", "auc_high", "n_neurons"):
        assert cell[key] == pytest.approx(alone[key])


def test_the_span_that_holds_the_cue_wins_and_every_cell_has_the_same_examples(caplog):
    table = pd.read_csv("toy.csv").assign(connective=lambda own: own.arg2.str[-3:])
    table = table.assign(arg2=table.arg1.shift(fill_value="x") + " and that was the end of it")
    table.loc[:99, "connective"] = ""
    spans = ["arg1", "connective", "arg2"]
    cells = probe.sweep(corpus=table, models=TINY, spans=spans, senses="temporal", split="explicit")
    assert "48 of the 240 relations of the split explicit lack" in caplog.text
    assert list(cells.n_examples) == [192] * 3
    aucs = dict(zip(cells.span, cells.auc, strict=True))
    assert aucs["arg1"] < 0.7 < 0.95 < aucs["connective"]
    leads = probe.open_run().table("sweep-comparisons").query("question == 'span'")
    assert leads.iloc[0].lead == pytest.approx(aucs["arg1"] - aucs["connective"])
    n_tasks = 4 * 3  # senses and splits
    assert leads.iloc[0].p_corrected == pytest.approx(n_tasks * leads.iloc[0].p)
    assert list(Path("probe-run").rglob("sweep-spans-explicit.png"))


def test_models_are_compared_on_paired_scores():
    probe.sweep(corpus="toy.csv", models=[TINY, Noise()], senses="temporal")
    run = probe.open_run()
    leads = run.table("sweep-comparisons").query("question == 'model'").set_index("split")
    assert leads.p_corrected["explicit"] < 0.001 < 0.05 < leads.p_corrected["implicit"]
    own, other = (run.predictions("temporal", "explicit", system=s) for s in ("openai", "noise"))
    lead = roc_auc_score(own.label, own.score) - roc_auc_score(other.label, other.score)
    assert leads.lead["explicit"] == pytest.approx(lead)


def test_choosing_within_the_folds_gains_nothing_from_noise_and_finds_a_real_layer():
    rng, task = np.random.default_rng(0), draw_task(np.arange(400) % 2 == 0, "crossfit")

    def layer(signal=0):
        by_row = rng.normal(size=400) + signal * (np.arange(400) % 2 == 0)
        return FoldScores(*([by_row[f.take(part)[0]] for f in task.folds] for part in (1, 2)))

    chosen, luckiest = [], []
    for _ in range(10):
        layers = [layer() for _ in range(30)]
        picked = FoldScores.picked(layers, best_by_fold(layers, task))
        chosen.append(roc_auc_score(task.test[1], picked.on_test))
        luckiest.append(max(roc_auc_score(task.test[1], own.on_test) for own in layers))
    assert np.mean(chosen) < 0.52 < 0.545 < np.mean(luckiest)
    assert set(best_by_fold([*layers, layer(2)], task)) == {30}


@pytest.mark.usefixtures("blank_figures")
def test_an_interrupted_sweep_goes_on_and_a_wider_one_reuses_its_cells(cli, sweep, monkeypatch):
    fitted, fit = [], Cache._keep

    def fit_and_stop(*call):
        fitted.append(fit(*call))
        if len(fitted) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Cache, "_keep", fit_and_stop)
    cost = cli("sweep", *TASK, *BOTH, "--dry-run").stdout
    assert "6 are not yet stored" in cost
    assert re.search(r"Extracting openai: roughly .* MB of disk", cost)
    assert not Path("probe-run").exists()
    assert "The controls of openai" in cli("sweep", *TASK, *BOTH, "--dry-run", "--evidence").stdout
    cli("sweep", *TASK, *BOTH, fails=True)
    resumed = sweep(*TASK, *BOTH)
    assert len(fitted) == 6
    next(Path("probe-run/fits").iterdir()).write_text("{")
    assert sweep(*TASK, *BOTH) == resumed == sweep(*TASK, *BOTH, "--refit")
    assert len(fitted) == 6 + 1 + 6
    sweep(*TASK, *BOTH, "--span", "text", "--span", "arg2")
    assert len(fitted) == 13 + 3


@pytest.mark.usefixtures("blank_figures")
def test_the_sweep_has_a_page_with_the_evidence_and_the_command_that_repeats_it(cli, sweep):
    first = sweep(*TASK, *BOTH, "--pool", "final", "--evidence")
    assert [row["model"] for row in first["evidence"]] == ["openai", "two-layers-projected"]
    for choice, evidence in zip(first["choices"], first["evidence"], strict=True):
        assert evidence["auc"] == pytest.approx(choice["auc_by_fold"])
        assert "lead_random-weights" in evidence
    (path,) = Path("probe-run").rglob("sweep.html")
    page = path.read_text("utf-8")
    assert "sweep-layers-explicit" in page
    assert 'id="sweep"' in Path(cli("report").stdout.strip()).read_text("utf-8")
    (line,) = unescape(re.search(r"(?s)<pre>(.*)</pre>", page)[1]).splitlines()
    assert sweep(*shlex.split(line)[2:], "--run", "again") == first
    assert sweep(*TASK, *BOTH, "--pool", "final") == first
    status = [sys.executable, "-m", "probe", "status"]  # A new process knows no kind of result.
    assert "sweep" in subprocess.check_output(status, env=os.environ | IMPORTABLE, text=True)


@pytest.mark.usefixtures("blank_figures")
def test_the_evidence_reads_each_folds_own_choice_and_every_file_names_the_model():
    task = {"senses": "temporal", "split": "implicit"}  # Nothing is there, so the folds disagree.
    pools = ["mean", "final", "max"]
    probe.sweep(corpus="toy.csv", models=Noise(), pools=pools, evidence=True, **task)
    run = probe.open_run(model=Noise())
    picks = run.table("sweep-best").query("model == 'noise'").pools.item().split()
    assert len(set(picks)) > 1
    by_pool = {}
    for pool in pools:
        run.lasso(pool=pool, **task)
        by_pool[pool] = run.predictions("temporal", "implicit", pool=pool)
    picked = pd.concat(by_pool[pool].query(f"fold == {fold}") for fold, pool in enumerate(picks))
    (evidence,) = run.table("sweep-evidence").itertuples()
    assert evidence.auc == pytest.approx(roc_auc_score(picked.label, picked.score))
    for rows in by_pool.values():
        assert evidence.auc != pytest.approx(roc_auc_score(rows.label, rows.score))

    for name in ("", "-best", "-choices", "-comparisons", "-evidence"):
        (path,) = Path("probe-run").rglob(f"sweep{name}.csv")
        assert pd.read_csv(path).model[0] == "noise"
        assert "no model" not in path.read_text("utf-8")


def test_tables_are_the_latest_sweeps_and_options_choose_their_rows():
    asked = {"corpus": "toy.csv", "models": DEEP, "senses": "temporal", "split": "explicit"}
    wide = probe.sweep(layers=np.arange(1, 3), seeds=[0, 1], **asked)
    probe.sweep(**asked)
    run = probe.open_run()
    assert len(run.table("sweep")) == 1
    probe.sweep(layers=[1, 2], seeds=[0, 1], **asked)
    assert list(run.table("sweep", seed=1).auc) == list(wide.query("seed == 1").auc)


@pytest.mark.usefixtures("blank_figures")
def test_a_sweep_keeps_the_folders_model_and_joins_its_report(cli, sweep):
    cli("lasso", *TASK, "--model", DEEP, "--layer", 1)
    assert [row["layer"] for row in sweep("--split", "explicit")["results"]] == [1] * 4
    page = Path(cli("report").stdout.strip()).read_text("utf-8")
    assert {"probes", "sweep"} <= set(re.findall(r'<h2 id="(\w+)"', page))
    cli("lasso", "--model", TINY, *TASK)
    assert len(list(Path("probe-run").rglob("sweep.csv"))) == 1


@pytest.mark.usefixtures("blank_figures")
def test_processes_of_a_job_array_divide_the_cells(cli, sweep, monkeypatch):
    alone = sweep(*TASK, *BOTH, "--run", "alone")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    assert "3 cells are left to other processes" in cli("sweep", *TASK, *BOTH).stderr
    monkeypatch.setenv("RANK", "0")
    assert sweep(*TASK, *BOTH) == alone


@pytest.mark.slow
def test_processes_under_torchrun_meet_and_one_prints(sweep):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    shared |= {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    command = [sys.executable, "-m", "probe", "sweep", *map(str, (*TASK, *BOTH)), "--json"]
    environment = os.environ | shared | IMPORTABLE
    both = [
        subprocess.Popen(command, env=environment | {"RANK": rank}, stdout=subprocess.PIPE)
        for rank in "01"
    ]
    first, second = (process.communicate(timeout=200)[0] for process in both)
    assert [process.returncode for process in both] == [0, 0]
    assert not second
    aucs = [row["auc"] for row in sweep(*TASK, *BOTH, "--run", "alone")["results"]]
    assert [row["auc"] for row in json.loads(first)["results"]] == pytest.approx(aucs, abs=0.01)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--model", TINY, "--model", TINY), "given twice"),
        (("--model", DEEP, "--layer", 7), "It has 1 to 2"),
        (("--model", TINY, "--layer", "top"), "is no layer"),
        (
            ("--model", TINY, "--span", "connective"),
            "Every relation of the split explicit lacks the connective",
        ),
    ],
)
def test_mistakes_are_explained(cli, words, message):
    assert message in cli("sweep", *TASK, *words, fails=True).stderr
