import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import probe
from tests.helpers import TINY, shuffle_rows, write_toy_corpus

TOY = ("--corpus", "toy.csv", "--model", TINY, "--sense", "temporal")
N = 800

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture(autouse=True)
def toy(isolated):
    write_toy_corpus(n=N)


def table(name, split=None):
    rows = probe.open_run().table(name)
    return rows[rows.split == split] if split else rows


def test_a_surface_cue_is_found_but_not_credited_to_the_model(cli):
    cli("evidence", *TOY)
    presence = table("evidence-presence", "explicit")
    assert presence.p_corrected.item() == pytest.approx(12 * presence.p.item(), abs=0)
    verdicts = table("evidence-verdicts").set_index("split")
    assert verdicts.verdict["explicit"] in ("distributed", "localized")
    assert verdicts.verdict["implicit"] in ("absent", "inconclusive")
    accuracies = table("evidence-controls", "explicit").set_index("control").accuracy
    assert accuracies["length"] < 0.7 < 0.95 < min(accuracies["ngrams"], accuracies["arg2"])
    assert "random-weights" in accuracies
    assert verdicts.beats_controls["explicit"] == "no"
    assert list(table("evidence-transfer").tested_on) == ["implicit", "explicit"]

    alone = probe.open_run().lasso("temporal", "explicit")
    assert alone.accuracy.item() == pytest.approx(presence.accuracy.item())
    assert {"sparsity-explicit.png", "controls-implicit.png"} <= {
        Path(p).name for p in cli("plot").stdout.split()
    }
    assert len(list(Path("probe-run").rglob("evidence-verdicts.csv"))) == 1


def test_the_mixed_split_is_examined_only_on_request(cli):
    cli("evidence", *TOY, "--control", "none")
    assert set(table("evidence-verdicts").split) == {"explicit", "implicit"}
    cli("evidence", *TOY, "--control", "none", "--split", "all")
    assert set(table("evidence-verdicts").split) == {"explicit", "implicit", "all"}


def test_the_answer_claims_a_lead_only_over_the_argument_without_the_cue(cli):
    flags = "--split", "explicit", "--control", "arg1", "--control", "arg2"
    said = " ".join(cli("evidence", *TOY, *flags).stdout.split())
    assert "The model is clearly ahead of the control arg1." in said
    assert "The model is not shown to be ahead of the control arg2." in said


def test_a_result_depends_neither_on_other_tasks_nor_on_workers(cli):
    cli("evidence", *TOY, "--control", "length", "--jobs", 2)
    names = "evidence-verdicts", "evidence-controls", "evidence-curves"
    together = {name: table(name, "explicit") for name in names}
    cli("evidence", *TOY, "--control", "length", "--split", "explicit", "--jobs", 1, "--refit")
    for name in names:
        pd.testing.assert_frame_equal(table(name, "explicit"), together[name])


def test_the_connective_control_removes_the_connective(cli):
    rows = Path("toy.csv").read_text("utf-8").splitlines()
    moved = [f"{row[:-4]},{row[-3:]}" for row in rows[1:]]
    Path("toy.csv").write_text("\n".join([f"{rows[0]},connective", *moved]), "utf-8")
    cli("evidence", *TOY, "--split", "explicit", "--pool", "max", "--control", "no-connective")
    assert table("evidence-controls").lead_low.item() > 0.1
    assert table("evidence-verdicts").beats_controls.item() == "not tested"


def test_an_expensive_control_states_its_cost_and_waits_to_be_asked(cli, monkeypatch):
    monkeypatch.setattr("probe.analyses.evidence.controls._UNASKED_SECONDS", 0)
    result = cli("evidence", *TOY, "--split", "implicit")
    assert re.search("Control random-weights: roughly .* to extract", result.stderr)
    assert "--control random-weights" in result.stderr
    assert "random-weights" not in result.stdout


def test_features_from_another_tool_get_a_verdict(cli):
    shuffle_rows("toy.csv")
    X = np.random.default_rng(0).normal(size=(N, 64))
    X[:, 41] += [3 * ("Temporal" in r.senses) for r in probe.load_corpus("toy.csv")]
    np.save("mine.npy", X)
    options = "--corpus", "toy.csv", "--features", "mine.npy", "--split", "all"
    cli("evidence", *options, "--sense", "temporal", "--control", "none")
    assert table("evidence-verdicts").verdict.item() == "localized"
    assert list(table("evidence-confirmed").query("confirmed").neuron) == [41]
    assert "needs a model" in cli("evidence", *options, "--control", "arg2", fails=True).stderr


def test_a_control_once_run_stays_stored(cli):
    task = *TOY, "--split", "implicit", "--full"
    first, second = (
        cli("evidence", *task, "--control", name).stdout for name in ("random-weights", "length")
    )
    assert ("random-weights" in first, "random-weights" in second) == (True, False)
    assert set(table("evidence-controls").control) == {"random-weights", "length"}
