"""Arg1's read-out beside Arg2's, and one choice among all senses in folds and at each layer."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import probe
from tests.helpers import LSTMS, TINY, write_toy_corpus

TWO_LAYERS = next(path for path in LSTMS if path.stem == "two-layers-projected")

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture
def cue_in_arg1():
    table = pd.read_csv(write_toy_corpus()).query("type == 'Explicit'").reset_index(drop=True)
    table.rename(columns={"arg1": "arg2", "arg2": "arg1"}).to_csv("toy.csv", index=False)
    return probe.open_run(corpus="toy.csv", model=TINY)


def test_a_pair_is_both_read_outs_and_a_neuron_is_named_with_its_argument(cue_in_arg1, cli):
    run = cue_in_arg1
    sides = [run.states(span=span, pool="mean")[0] for span in ("arg1", "arg2")]
    np.testing.assert_array_equal(run.states(span="pair", pool="mean")[0], np.hstack(sides))
    assert run.lasso("temporal", span="pair").accuracy[0] > 0.95 > run.lasso("temporal").accuracy[0]
    assert run.table("weights", span="pair").neuron[0].startswith("arg1:")
    run.evidence("temporal", span="pair", controls=["ngrams", "random-weights", "arg2"])
    assert run.table("answer").best_neuron[0].startswith("arg1:")
    assert run.table("evidence-confirmed").neuron.str.match(r"arg[12]:\d+$").all()
    assert "of the 48 neurons" in run.report().read_text("utf-8")
    for command in (("explain",), ("trace", "a"), ("generate",)):
        refusal = cli(*command, "--sense", "temporal", "--span", "pair", fails=True).stderr
        assert "cannot apply to a pair" in refusal


def test_classify_tests_every_row_once_in_folds(cue_in_arg1, cli):
    run = cue_in_arg1
    for span, is_read in (("pair", True), ("arg2", False)):  # By Arg2, the cue has faded.
        (result,) = run.classify(systems="lasso", protocol="crossfit", span=span).itertuples()
        choices = run.table("classify-predictions", span=span)
        assert sorted(choices.row) == list(range(240))
        assert result.macro_f1 == pytest.approx(
            f1_score(choices.gold, choices.chosen, average="macro")
        )
        assert result.macro_f1 > 0.9 if is_read else result.macro_f1 < 0.5
    assert run.classify(systems="svm", protocol="crossfit").macro_f1[0] > 0.9
    assert (
        "Choose from: crossfit, multi-class"
        in cli("classify", "--protocol", "author", fails=True).stderr
    )
    assert "Unknown protocol" in cli("lasso", "--protocol", "multi-class", fails=True).stderr


def test_a_sweep_over_classes_has_the_scores_of_classify_and_paired_tests(cue_in_arg1, cli):
    models = "--model", TINY, "--model", TWO_LAYERS, "--layer", "all", "--pool", "final"
    words = "sweep", *models, "--level", 1, "--span", "pair", "--span", "arg2"
    printed = json.loads(cli(*words, "--json").stdout)
    cells = pd.DataFrame(printed["results"]).set_index(["model", "layer", "span"]).macro_f1
    alone = cue_in_arg1.classify(systems="lasso", protocol="crossfit", span="pair")
    assert cells["openai", 1, "pair"] == alone.macro_f1[0]
    leads = pd.DataFrame(printed["comparisons"]).query("model == 'openai'").set_index("question")
    assert leads.p_corrected["span"] < 0.001 < leads.p_corrected["ngrams"].min()
    assert "macro-F1" in cli(*words).stdout
    assert list(cue_in_arg1._folder.run.rglob("sweep-layers-all.png"))
    assert "--level 1" in next(cue_in_arg1._folder.run.rglob("sweep.html")).read_text("utf-8")
    assert "no effect with --level" in cli(*words, "--sense", "temporal", fails=True).stderr
