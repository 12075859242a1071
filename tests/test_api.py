import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import probe
from tests.helpers import GOLDEN, TINY, shuffle_rows, write_toy_corpus


class Letters(probe.Encoder):
    """Neuron n counts the nth letter of the alphabet."""

    name, fingerprint, n_neurons = "letters", "1", 26

    def read(self, texts):
        for text in texts:
            codes = np.array([ord(character) - ord("a") for character in text])
            yield np.cumsum(codes[:, None] == np.arange(26), axis=0)


class LettersWithTwin(Letters):
    def untrained(self):
        twin = Letters()  # with the same fingerprint, as a user might leave it
        twin.read = lambda texts: [np.full((1, 26), len(text)) for text in texts]
        return twin


@pytest.mark.usefixtures("blank_figures")
def test_a_users_model_is_studied_controlled_and_reported(cli):
    run = probe.open_run(corpus=shuffle_rows(write_toy_corpus(n=800)), model=LettersWithTwin())
    assert run.lasso("temporal", "explicit").accuracy.item() == 1
    assert run.table("weights").neuron[0] == ord("j") - ord("a")
    verdict = run.evidence("temporal", "explicit", controls="random-weights")
    assert verdict.neurons_needed.item() == 1
    assert 9 in set(run.table("evidence-confirmed").query("confirmed").neuron)
    assert run.table("evidence-controls").accuracy.item() < 0.75
    scores = run.trace("a jjj", "temporal", "explicit").values
    assert scores[0] < 0 < scores[-1]
    assert "Neuron 9" in run.report().read_text("utf-8")
    assert "made from Python" in cli("lasso", fails=True).stderr
    assert "heat maps are left out" in cli("report").stderr


def test_without_a_twin_that_control_is_not_claimed():
    run = probe.open_run(corpus=write_toy_corpus(), model=Letters())
    with pytest.raises(probe.ProbeError, match="untrained"):
        run.evidence("temporal", "explicit", "random-weights")
    assert run.evidence("temporal", "explicit").beats_controls.item() != "yes"


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda texts: [], "0 arrays for 1 texts"),
        (lambda texts: np.ones((1, 26)), r"shape \(26,\)"),
        (lambda texts: np.full((1, 2, 26), np.nan), "NaN"),
    ],
)
def test_an_encoder_is_held_to_its_contract(read, message):
    encoder = Letters()
    encoder.read = read
    with pytest.raises(probe.ProbeError, match=message):
        probe.load_model(encoder).encode(["text"])


@pytest.mark.parametrize(
    "model", ["guillitte/mlstm_ns.pt", "nvidia/mlstm.pt", "flair/forward.pt", "stanza/forward.pt"]
)
def test_every_format_goes_through_the_commands(cli, model):
    flags = ["--split", "implicit"]
    first = cli("extract", "--corpus", write_toy_corpus(), "--model", GOLDEN / model, *flags)
    assert "untrained, or wrongly loaded" in first.stderr
    assert not cli("model", "info", "--model", "bundled").stderr
    cli("evidence", "--sense", "temporal", "--control", "random-weights", *flags)
    assert probe.open_run().table("evidence-controls").auc_lead.item() != 0  # Its weights differ.


def test_python_and_the_commands_share_their_results(cli):
    flags = ["--corpus", write_toy_corpus(), "--model", TINY, "--split", "explicit", "--json"]
    printed = json.loads(cli("lasso", *flags, "--seed", 1).stdout)["results"]
    run = probe.open_run()
    for frame in (run.table(), run.lasso(split="explicit", seed=1)):
        assert list(frame.C) == [result["C"] for result in printed]
        assert list(frame.intercept) == [result["intercept"] for result in printed]
    assert "4 of 4 tasks" in run._repr_html_()


def test_each_plot_draws_on_the_axes_that_it_is_given():
    run = probe.open_run(corpus=write_toy_corpus(), model=TINY)
    run.lasso("temporal", "explicit")
    n_neurons = len(run.table("weights"))
    run.evidence("temporal", "explicit", "length")
    axes = Figure().subplots(5)
    plots = [run.plot_weights, run.plot_controls, run.plot_sparsity, run.plot_best_neuron]
    drawn = [plot("Temporal", "explicit", ax) for plot, ax in zip(plots, axes, strict=False)]
    assert [*drawn, run.plot_accuracy(axes[4])] == list(axes)
    assert all(ax.has_data() and ax.get_xlabel() for ax in axes)
    assert all(ax.get_ylabel() for ax in axes if ax is not axes[1])  # Its bars have names.
    assert len(axes[0].patches) == n_neurons

    run.lasso("temporal", "Explicit", protocol="thesis")
    assert len(run.plot_weights("temporal", "explicit", Figure().subplots()).patches) == n_neurons
    run.lasso("temporal", "explicit", seed=1)
    with pytest.raises(probe.ProbeError, match=r"Several settings match.* as with seed=0\."):
        run.plot_accuracy(axes[4])
    assert run.plot_accuracy(axes[4], seed=1) is axes[4]
    assert list(run.table(protocol="crossfit").seed) == [0, 1]


def test_the_probe_that_the_evidence_fitted_can_be_drawn():
    run = probe.open_run(corpus=write_toy_corpus(), model=TINY)
    run.evidence("temporal", "explicit", controls="none")
    assert run.plot_weights("temporal", "explicit", Figure().subplots()).patches
    with pytest.raises(probe.ProbeError, match="no lasso result for temporal, implicit"):
        run.plot_weights("temporal", "implicit")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: probe.open_run("nowhere"), "holds no study"),
        (lambda run: probe.open_run(corpus=probe.load_corpus("toy.csv")), "by name or path"),
        (lambda run: run.lasso(sead=1), "Did you mean seed"),
        (lambda run: run.lasso(sense="temporal"), "Did you mean senses"),
        (lambda run: run.report("."), "is a folder"),
        (lambda run: run.lasso(seed=-1), "seed"),
        (lambda run: run.lasso([1]), "has no sense 1"),
        (lambda run: run.generate(clamps=[1]), "Give a dictionary"),
        (lambda run: run.lasso(parts="some"), "Unknown"),
        (lambda run: run.evidence(protocol="thesis"), "gives no evidence"),
        (lambda run: run.explain(neurons=[1]), "Write neuron="),
        (lambda run: run.table(), "Compute it first"),
        (lambda run: run.plot_comparison("temporal", "all"), "no compare result for temporal"),
    ],
)
def test_mistakes_are_explained(call, message):
    run = probe.open_run(corpus=write_toy_corpus(), model=TINY)
    with pytest.raises(probe.ProbeError, match=message):
        call(run)


def test_semder_generation_and_training_work_from_python(monkeypatch):
    monkeypatch.setattr("probe.heads.semder.classifier._PATIENCE", 12)
    Path("text.txt").write_text("The river rose again.\n\n" * 300)
    recipe = probe.train_model("text.txt", "mine", n_neurons=8, n_steps=2, batch_size=2)
    assert recipe["n_neurons"] == probe.load_model("mine").n_neurons == 8

    run = probe.open_run(corpus=write_toy_corpus(n=800), model="mine", jobs=1, precision="fp32")
    plain = run.generate("The", samples=2, length=20)
    assert list(run.generate("The", samples=2, length=20, clamps={0: 9.0})["sample"]) != list(
        plain["sample"]
    )
    assert list(run.semder("temporal", "explicit").f1) == [1, 1, 1]
    (saved,) = Path("probe-run").rglob("semder/*.safetensors")
    labelled = probe.label_pairs(saved, [("the ferry.", "ran jjj"), ("the ferry.", "ran qqq")])
    assert list(labelled.has_sense) == [True, False]


def test_values_from_python_are_read_as_their_flags_would_be(blank_figures):
    run = probe.open_run(corpus=write_toy_corpus(), model=TINY, layer=np.int64(1))
    assert probe.open_run(corpus="toy.csv", model=TINY, layer=1.0).title == run.title
    run.lasso("temporal", "explicit", protocol="crossfit")
    assert len(run.table(protocol="Crossfit", pool=None)) == 1
    for call, cause in {
        lambda: run.table(protocol="crosfit"): "Did you mean crossfit",
        lambda: run.lasso(inter_sentential="no"): "Give True or False",
        lambda: run.predictions("temporal", None): "Name one sense and one split",
        lambda: run.generate("a", clamps="7=1"): "Give a dictionary",
    }.items():
        with pytest.raises(probe.ProbeError, match=cause):
            call()
