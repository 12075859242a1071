import json
import re
from pathlib import Path

import numpy as np
import pytest

import probe
from tests.helpers import TINY, write_toy_corpus

TOY = ("--corpus", "toy.csv", "--model", TINY, "--sense", "temporal")


@pytest.fixture
def evidence(cli):
    write_toy_corpus(n=1600)
    return lambda *arguments: json.loads(cli("evidence", "--json", *arguments).stdout)


@pytest.mark.usefixtures("blank_figures")
def test_a_surface_cue_is_found_but_not_credited_to_the_model(cli, evidence):
    output = evidence(*TOY)
    _, explicit, implicit = output["results"]
    assert explicit["presence"]["p_corrected"] == pytest.approx(12 * explicit["presence"]["p"])
    assert explicit["verdict"] in ("distributed", "localized")
    assert implicit["verdict"] in ("absent", "inconclusive")
    accuracies = {name: c["accuracy"]["value"] for name, c in explicit["controls"].items()}
    assert accuracies["length"] < 0.7 < 0.95 < min(accuracies["ngrams"], accuracies["arg2"])
    assert "random-weights" in accuracies
    assert explicit["beats_controls"] is False
    assert [t["tested_on"] for t in output["transfers"]] == ["implicit", "explicit"]

    strict = json.loads(cli("lasso", *TOY, "--protocol", "strict", "--json").stdout)["results"][1]
    assert strict["accuracy"] == pytest.approx(explicit["presence"]["accuracy"]["value"])
    assert evidence(*TOY, "--split", "explicit", "--jobs", 1)["results"] == [explicit]
    assert {"sparsity-explicit.png", "controls-all.png"} <= {
        Path(p).name for p in cli("plot").stdout.split()
    }
    assert len(list(Path("probe-run").rglob("evidence-verdicts.csv"))) == 1


def test_the_connective_control_removes_the_connective(evidence):
    rows = Path("toy.csv").read_text("utf-8").splitlines()
    moved = [f"{row[:-4]},{row[-3:]}" for row in rows[1:]]
    Path("toy.csv").write_text("\n".join([f"{rows[0]},connective", *moved]), "utf-8")
    options = ("--split", "explicit", "--pool", "max", "--control", "no-connective")
    (result,) = evidence(*TOY, *options)["results"]
    assert result["controls"]["no-connective"]["lead"]["low"] > 0.1
    assert result["beats_controls"] is None


def test_an_expensive_control_states_its_cost_and_waits_to_be_asked(cli, evidence, monkeypatch):
    monkeypatch.setattr("probe.analyses.evidence.controls._UNASKED_SECONDS", 0)
    result = cli("evidence", *TOY, "--split", "implicit")
    assert re.search("Control random-weights: roughly .* to extract", result.stderr)
    assert "--control random-weights" in result.stderr
    assert "random-weights" not in result.stdout


def test_features_from_another_tool_get_a_verdict(cli, evidence):
    X = np.random.default_rng(0).normal(size=(1600, 64))
    X[:, 41] += [3 * ("Temporal" in r.senses) for r in probe.load_corpus("toy.csv")]
    np.save("mine.npy", X)
    options = ("--corpus", "toy.csv", "--features", "mine.npy", "--split", "all")
    results = evidence(*options, "--control", "none")["results"]
    assert [(r["verdict"], r["neurons"]) for r in results if r["sense"] == "TEMPORAL"] == [
        ("localized", [41])
    ]
    assert "needs a model" in cli("evidence", *options, "--control", "arg2", fails=True).stderr


def test_a_control_once_run_stays_stored(evidence):
    evidence(*TOY, "--split", "implicit", "--control", "random-weights")
    (printed,) = evidence(*TOY, "--split", "implicit", "--control", "length")["results"]
    (table,) = Path("probe-run").rglob("evidence-controls.csv")
    assert list(printed["controls"]) == ["length"]
    assert "random-weights" in table.read_text()
