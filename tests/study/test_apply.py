import io
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import probe
from probe.analyses.evidence.erasing import find_concept
from probe.options.commands import Options
from probe.study.opening import open_study
from probe.study.study import Study
from tests.helpers import ROOT, TINY, random_texts, save_network, write_csv, write_toy_corpus

FILES = ROOT / "tests" / "cases" / "files"
PROBE = "--sense", "temporal", "--split", "explicit"
TEXTS = ["=the river rose jjj", "the river, it rose qqq"]


@pytest.fixture
def run():
    write_csv("new.csv", [["text"], *([text] for text in TEXTS)])
    return probe.open_run(corpus=write_toy_corpus(), model=TINY)


def test_scores_are_those_of_the_stored_weights_with_or_without_labels(run, cli):
    scores = run.apply(TEXTS, "temporal", "explicit").score
    weights = run.table("weights", protocol="crossfit")
    states = probe.load_model(TINY).encode(TEXTS)[:, weights.neuron]
    by_hand = states @ (weights.weight / weights.scale) + run.table().intercept[0]
    np.testing.assert_allclose(scores, by_hand, atol=1e-4)
    assert scores[0] > 0 > scores[1]
    printed = pd.read_csv(io.StringIO(cli("apply", "new.csv", *PROBE).stdout))
    np.testing.assert_allclose(printed.score, scores, atol=1e-4)
    assert list(printed.text) == [f"'{TEXTS[0]}", TEXTS[1]]
    other = run.apply(write_toy_corpus("other.csv", n=64, seed=1), "temporal", "explicit")
    explicit = other[other.type == "Explicit"]
    assert list(explicit.score > 0) == list(explicit.sense == "Temporal")


def test_a_saved_probe_needs_no_folder_and_refuses_another_model(run, cli):
    scores = run.apply(TEXTS, "temporal", "explicit", save="probe.json", pool="max").score
    shutil.rmtree("probe-run")
    printed = json.loads(cli("apply", "new.csv", "--load", "probe.json", "--json").stdout)
    np.testing.assert_allclose([row["score"] for row in printed["results"]], scores, atol=1e-4)
    assert not Path("probe-run").exists()
    assert Path("probe.json").stat().st_size < 2000
    load = "apply", "new.csv", "--load"
    other = save_network("other", n_neurons=24)
    assert "and not for other" in cli(*load, "probe.json", "--model", other, fails=True).stderr
    assert "no effect with --load" in cli(*load, "probe.json", "--pool", "mean", fails=True).stderr
    assert "not a saved probe" in cli(*load, "new.csv", fails=True).stderr
    Path("later.json").write_text(json.dumps({"version": 2}))
    assert "Upgrade probe" in cli(*load, "later.json", fails=True).stderr


def test_it_counts_the_neurons_shared_with_the_other_corpus_and_feeds_erase(run, cli):
    other = write_toy_corpus("other.csv", seed=1)
    assert "are among" not in cli("apply", other, *PROBE).stderr

    def neurons_of(corpus):
        study = probe.open_run(corpus=corpus)
        study.lasso("temporal", "explicit", protocol="thesis")
        return set(study.table("weights", protocol="thesis").neuron)

    theirs, ours = neurons_of(other), neurons_of("toy.csv")
    notices = cli("apply", other, *PROBE, "--protocol", "thesis", "-o", "scores.csv").stderr
    assert f"{len(ours & theirs)} are among the {len(theirs)} of TEMPORAL, explicit" in notices
    printed = cli(
        "evidence", "--corpus", other, *PROBE, "--erase", "scores.csv", "--control", "none"
    )
    assert list(probe.open_run().table("evidence-erasure").outcome) != ["survives"]
    assert "scores" in printed.stdout
    assert "which the probe learned from" in cli("apply", other, *PROBE).stderr


def test_a_row_without_the_span_gets_no_score_and_a_sense_must_be_named(run, caplog):
    rows = pd.DataFrame({"arg1": ["a b", "c"], "arg2": ["d jjj", "e qqq"]})
    assert run.apply(rows, "temporal", "explicit", span="pair").score.notna().all()
    with pytest.raises(probe.ProbeError, match="which no row"):
        run.apply(TEXTS, "temporal", "explicit", span="arg2")
    with pytest.raises(probe.ProbeError, match="Name the probe's --sense"):
        run.apply(TEXTS)


def test_the_estimator_repeats_a_probe_on_a_tables_own_parts():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 30)) * rng.uniform(0.1, 9, 30), rng.random(600) < 0.25
    X[:, 3] += y * X[:, 3].std()
    parts = np.repeat(["train", "dev", "test"], [420, 90, 90])
    pd.DataFrame({"text": range(600), "label": y * 1, "part": parts}).to_csv("table.csv")
    np.save("X.npy", X)
    run = probe.open_run(corpus="table.csv", features="X.npy")
    (C,) = run.lasso().C
    rows = run.predictions("1", "all")
    train = rows.row[rows.part == "train"]
    for class_weight, is_same in (("balanced", True), (None, False)):
        ours = make_pipeline(StandardScaler(), probe.LassoProbe(C, class_weight=class_weight))
        scores = ours.fit(X[train], y[train]).decision_function(X[rows.row])
        # A study's solver stops at a tolerance of 0.01.
        assert np.allclose(scores, rows.score, atol=0.05) == is_same


def test_a_pipeline_with_a_model_in_it_is_pickled_small_and_notices_another_model():
    texts, model = random_texts(60), probe.load_model(save_network("tiny"))
    y = [text.endswith("e") for text in texts]
    pipeline = clone(make_pipeline(FunctionTransformer(model.encode), probe.LassoProbe(100.0)))
    stored = pickle.dumps(pipeline.fit(texts, y))
    assert len(stored) < 3000
    assert list(pickle.loads(stored).predict(texts)) == list(pipeline.predict(texts))
    save_network("tiny", seed=1)
    with pytest.raises(probe.ProbeError, match="has changed"):
        pickle.loads(stored)


def test_every_row_of_the_file_gets_its_score_and_a_mistyped_column_is_refused(cli):
    cli("apply", "--corpus", write_toy_corpus(), "--model", TINY, *PROBE, "--save", "p.json")
    Path("new.csv").write_text("arg1,arg2\na,b\na,b\n,c\nd,e\n")
    scored = json.loads(cli("apply", "new.csv", "--load", "p.json", "--json").stdout)["results"]
    assert [row["row"] for row in scored] == [0, 1, 3]
    cli("apply", "new.csv", "--load", "p.json", "--column", "text=reviw", fails=True)


def test_how_to_read_the_new_file_leaves_the_study_as_it_is(run, cli):
    plain = cli("apply", "new.csv", *PROBE).stdout
    Path("odd.csv").write_text(Path("new.csv").read_text().replace("text", "body"), "koi8-r")
    how = "--column", "text=body", "--encoding", "koi8-r"
    assert cli("apply", "odd.csv", *PROBE, *how).stdout == plain
    assert len(list(Path("probe-run").glob("*/study.json"))) == 1


@pytest.fixture
def scored(cli):
    flags = *PROBE, "--protocol", "crossfit", "--save", "p.json"
    cli("apply", "--corpus", write_toy_corpus(), "--model", TINY, *flags)

    def score(name, content=None):
        if content is not None:
            Path(name).write_text(content)
        results = json.loads(cli("apply", name, "--load", "p.json", "--json").stdout)["results"]
        return {row["row"]: row["text"] for row in results}

    return score


def test_rows_are_those_of_the_spreadsheet(scored):
    assert scored(FILES / "blank_row.csv") == {0: "The mill was fine.", 2: "The cart was poor."}
    assert scored(FILES / "line_breaks.csv") == {
        0: "The mill was fine.\nWe stayed, and ate.",
        1: "The cart was poor.",
    }
    assert scored("t.csv", 'text\na, b\n\n""\ntext\nc\td\n') == {0: "a, b", 3: "text", 4: "c\td"}
    assert scored("t.csv", 'text\n"No," he said\n\nb\n') == {0: '"No," he said', 2: "b"}
    assert scored("t.tsv", 'id\ttext\n1\t"a\n\n\t\n4\tb\n') == {0: '"a', 3: "b"}
    assert scored("t.csv", "arg1,arg2,label\na,b,x\nc,d,x\na,b,y\n") == {
        0: "a b",
        1: "c d",
        2: "a b",
    }
    pd.DataFrame({"id": [1, None, 3], "text": ["a", None, "b"]}).to_excel("t.xlsx", index=False)
    assert scored("t.xlsx") == {0: "a", 2: "b"}
    with pytest.raises(AssertionError, match="line 2: the quotation marks do not pair up"):
        scored("t.csv", 'text\n"a\nb\n')


def test_its_own_output_is_read_back(scored, cli):
    odd = ["a\r\nb", "a\rc", "=1+1", "'=2", ' "q" \n x', "two  spaces", "tab\there", "\ud83d"]
    texts = [*odd, *(f"{text} {n}" for n, text in enumerate(random_texts(52)))]
    lines = (json.dumps({"text": text, "label": n % 2}) for n, text in enumerate(texts))
    Path("odd.jsonl").write_text("\n".join(lines))
    cli("apply", "odd.jsonl", "--load", "p.json", "-o", "scores.csv")
    assert list(scored("scores.csv")) == list(range(60))
    options = Options(corpus=("odd.jsonl",), model=TINY, protocol="crossfit")
    concept = find_concept(Study.of(open_study(options), options), "scores.csv", range(60))
    np.testing.assert_allclose(concept.values[:, 0], pd.read_csv("scores.csv").score)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_an_escape_reaches_a_pipe_but_no_terminal(scored, cli, monkeypatch, is_terminal):
    Path("t.csv").write_text("text,label\nThe \x1b[35m\x9bdark lamp,a\n", "utf-8")
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: is_terminal)
    how = "--encoding", "utf-8"
    assert (b"\x1b" in cli("apply", "t.csv", "--load", "p.json", *how).stdout_bytes) != is_terminal
    assert ("\x9b" in cli("corpus", "export", "--corpus", "t.csv", *how).stdout) != is_terminal
