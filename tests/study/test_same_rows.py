"""Every system learns from the same rows, and none from the rows that score it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import probe
from tests.helpers import TINY, draw_task, random_texts, write_toy_corpus

N = 400
SYSTEMS = ["semder", "scnn", "svm", "cnn", "seq2seq"]

pytestmark = pytest.mark.usefixtures("short_training", "blank_figures")


@pytest.fixture
def cue_in_two_folds():
    """Only the first fold's test and validation parts have a cue, in a word and in neuron 0."""
    y, documents = np.arange(N) % 2 == 0, np.arange(N) // 10
    first = draw_task(y, "crossfit", documents=documents).folds[0]
    has_cue = np.isin(np.arange(N), first.rows[first.part > 0])
    cues = np.where(has_cue, np.where(y, "zzz", "qqq"), "end")
    texts = random_texts(N, n_words=2)
    table = {"doc": documents, "arg1": [f"{text} {n}" for n, text in enumerate(texts)]}
    pd.DataFrame(table | {"arg2": cues, "label": y * 1}).to_csv("table.csv", index=False)
    X = np.random.default_rng(0).normal(size=(N, 16))
    X[:, 0] = has_cue * np.where(y, 1, -1)
    np.save("X.npy", X)
    return probe.open_run(corpus="table.csv", features="X.npy")


def test_under_crossfit_every_system_learns_what_only_validation_shows(cue_in_two_folds):
    cue_in_two_folds.compare(protocol="crossfit", systems=["svm", "cnn"])
    first_fold = cue_in_two_folds.predictions("1", "all").query("fold == 0")
    aucs = first_fold.groupby("system")[["label", "score"]].apply(
        lambda rows: roc_auc_score(rows.label, rows.score)
    )
    assert aucs.to_dict() == pytest.approx({"probe": 1, "SVM": 1, "CNN": 1}, abs=0.05)


@pytest.mark.parametrize(("parts_used", "learns_it"), [("random", True), ("given", False)])
def test_semder_knows_validations_words_only_where_the_probe_does(parts_used, learns_it):
    y, documents = np.arange(N) % 2 == 0, np.arange(N) // 10
    first = draw_task(y, "crossfit", documents=documents).folds[0]
    parts = np.full(N, "train", dtype=object)
    parts[first.take(1)[0]] = "dev"
    parts[first.take(2)[0]] = "test"
    words = [{"train": "end", "dev": "validating", "test": "testing"}[part] for part in parts]
    table = pd.DataFrame({"doc": documents, "arg1": np.arange(N), "arg2": words, "label": y * 1})
    table["part"] = parts
    run = probe.open_run(corpus=table, model=TINY)
    run.compare(parts=parts_used, systems="semder", attention_size=4)
    (saved,) = run._folder.path.rglob("compare/*.safetensors")
    assert (b"validating" in saved.read_bytes()) == learns_it
    assert b"testing" not in saved.read_bytes()


def test_a_few_neurons_have_the_rows_of_the_whole_probe(cue_in_two_folds):
    cue_in_two_folds.evidence(controls="none")
    assert cue_in_two_folds.table("answer").best_neuron.item() == 0


@pytest.mark.parametrize("parts", ["given", "random"])
def test_no_system_moves_when_the_test_labels_are_flipped(parts):
    table = pd.read_csv(write_toy_corpus(n=240))
    table["part"] = np.repeat(["train", "dev", "test"], [160, 40, 40])
    run = probe.open_run(corpus=table, model=TINY)
    tested = pd.read_csv(write_toy_corpus("other.csv", n=80, seed=1)).assign(
        doc=lambda table: "o" + table.doc
    )
    flipped = tested.assign(sense=np.where(tested.sense == "Temporal", "Expansion", "Temporal"))
    scores, control_aucs = [], []
    for corpus in (tested, flipped):
        asked = {"parts": parts, "test_corpus": corpus}
        run.compare("temporal", "explicit", systems=SYSTEMS, attention_size=4, **asked)
        lines = run.predictions("temporal", "explicit", **asked).query("part == 'test'")
        scores.append(lines.set_index(["system", "row"]).sort_index())
        run.evidence("temporal", "explicit", "all", **asked)
        control_aucs.append(run.table("evidence-controls", **asked).auc.to_numpy())
    assert len(scores[0].groupby("system")) == 1 + len(SYSTEMS)
    assert (scores[0].label != scores[1].label).all()
    np.testing.assert_allclose(scores[0].score, scores[1].score, atol=1e-5)
    np.testing.assert_allclose(control_aucs[0], 1 - control_aucs[1], atol=1e-6)
