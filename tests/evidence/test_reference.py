"""The positive control, and the answer that opens a run."""

import json
import re
import shlex
from collections import Counter
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import probe
from probe.corpora.positive_controls import CLOSED, POSITIVE_CONTROLS, positive_control_corpus
from tests.helpers import (
    random_texts,
    save_bracket_network,
    save_network,
    write_csv,
    write_long_texts,
    write_table_with_features,
    write_toy_corpus,
)


def examples(corpus, task):
    built = positive_control_corpus(corpus, task, np.random.default_rng(0))
    return [(r, source) for r, source in zip(built, corpus, strict=True) if r.senses]


@pytest.mark.parametrize("task", POSITIVE_CONTROLS)
def test_the_label_is_whether_the_last_mark_opens_and_the_characters_say_nothing(task):
    found, marks = examples(probe.load_corpus("demo"), task), POSITIVE_CONTROLS[task]
    assert Counter(r.senses for r, _ in found) == {(task,): 400, (CLOSED,): 400}
    for relation, source in found:
        last = max(map(relation.text.rfind, marks))
        assert (relation.text[last - 1] == " ") == (relation.senses == (task,))
        assert sorted(re.findall(r'["()]', relation.text)) == sorted(marks)
        plain = " ".join(re.sub(r'["“”()\[\]]', "", source.text).split())
        assert plain.startswith(re.sub(r'["()]', "", relation.text))
        assert relation.doc == source.doc


def test_text_without_spaces_gives_examples_and_short_texts_give_none():
    texts = ["河水上涨所以那座桥在夜里被关闭了", "Too short."]
    corpus = probe.load_corpus(pd.DataFrame({"text": texts, "label": ["a", "b"]}))
    assert [source.text for _, source in examples(corpus, "open bracket")] == texts[:1]


def test_a_run_opens_with_the_planted_neuron_and_finds_nothing_else(cli):
    flags = "--corpus", write_long_texts(), "--model", save_bracket_network("m"), "--pool", "final"
    said = cli("run", "--evidence", *flags).stdout
    opening = " ".join(said.split())
    assert "Table 5.1" not in said
    assert "bracket is there (100% accuracy), beyond the surface. It needs 1 neuron (" in opening
    assert "Neuron 5 alone reaches 100%" in opening
    assert "an open quotation is not found" in opening
    assert "- The label 'b' is not found" in opening
    assert "The pilot said (the river is rising)" in opening
    hint = shlex.split(re.search(r"probe (explain .*)", said)[1])
    assert "final hidden state, crossfit protocol, seed 0\n\nNeuron 5," in cli(*hint).stdout

    page = next(Path("probe-run").rglob("report.html")).read_text("utf-8")
    assert re.findall(r'<h2 id="(\w+)"', page)[0] == "answer"
    assert "Neuron 5, the best one for an open bracket" in unescape(page)
    assert probe.open_run().table("answer").set_index("sense").is_there.to_dict() == {
        "b": "no",
        "open bracket": "yes",
        "open quotation": "no",
    }


def test_a_model_without_such_a_neuron_fails_the_control_and_the_answer_says_so(cli):
    flags = "--corpus", write_long_texts(), "--model", save_network("m"), "--pool", "final"
    options = "--control", "none", "--positive-control"
    said = " ".join(cli("evidence", *flags, *options).stdout.split())
    assert "No positive control was found either" in said
    assert "pilot" not in said


def test_the_control_leaves_the_senses_figures_as_they_are():
    corpus, model = write_long_texts(), save_bracket_network("m")
    plain, controlled = (
        probe.open_run(str(asked), corpus=corpus, model=model).evidence(
            controls="none", positive_control=asked
        )
        for asked in (False, True)
    )
    assert list(controlled.split) == ["all", "reference", "reference"]
    assert controlled.reason[0] == plain.reason[0]


@pytest.mark.usefixtures("blank_figures")
def test_a_model_that_cannot_be_traced_still_gets_its_control(caplog):
    class OneStatePerText(probe.Encoder):
        name, fingerprint, n_neurons = "one", "one", 32

        def read(self, texts):
            for text in texts:
                state = np.random.default_rng(list(text.encode())).normal(size=(1, 32))
                state[0, 5] += 9 * (text.rfind("(") > text.rfind(")"))
                yield state

    run = probe.open_run(corpus=write_long_texts(), model=OneStatePerText())
    found = run.evidence(controls="none", positive_control=True)
    assert found.set_index("sense").verdict["open bracket"] == "localized"
    assert "There is no heat map for open bracket" in caplog.text
    assert "open bracket" in run.report().read_text("utf-8")


def test_bundleds_quotation_neuron_is_found():
    run = probe.open_run(corpus="demo", model="bundled")
    found = run.explain(sense="open quotation", relations=20, ablation=False)
    assert found.neuron[0] == 299


@pytest.mark.usefixtures("blank_figures")
def test_where_the_control_cannot_run_a_first_run_says_so_and_a_request_is_refused(cli):
    rng = np.random.default_rng(0)
    run = write_table_with_features(rng.normal(size=(120, 4)), np.arange(120) % 2 == 0)
    with pytest.raises(probe.ProbeError, match="--features has no states"):
        run.evidence(positive_control=True)
    result = cli("run", "--evidence")
    assert "The positive control is left out" in result.stderr
    assert "- The label 'yes'" in result.stdout
    short = pd.DataFrame({"text": random_texts(60, n_words=5), "label": ["a", "b"] * 30})
    with pytest.raises(probe.ProbeError, match="8 words"):
        probe.open_run(corpus=short, model=save_network("m")).explain(1, "open bracket")


@pytest.mark.usefixtures("blank_figures")
def test_a_sense_that_the_surface_gives_away_is_there_and_cannot_be_tested_beyond_it(cli):
    flags = "--corpus", write_toy_corpus(), "--model", save_network("m"), "--pool", "final"
    said = " ".join(cli("run", "--evidence", *flags, "--sense", "temporal").stdout.split())
    assert 'The surface alone is already perfect, so "beyond the surface" cannot be tested' in said
    explicit, implicit, *_ = probe.open_run().table("answer").itertuples()
    assert (explicit.is_there, explicit.beyond_surface) == ("yes", "cannot be tested")
    assert (implicit.is_there != "yes", implicit.beyond_surface) == (True, "not shown")


def test_either_of_two_labels_can_be_the_positive_one(cli):
    rows = [(text + " qz"[n % 2] * 3, "ab"[n % 2]) for n, text in enumerate(random_texts(200))]
    flags = "--corpus", write_csv("two.csv", [("text", "label"), *rows]), "--model"
    first = cli("lasso", *flags, save_network("m"), "--json")
    assert "--sense 'a'" in first.stderr
    assert [row["sense"] for row in json.loads(first.stdout)["results"]] == ["b"]
    other = json.loads(cli("lasso", "--sense", "a", "--json").stdout)
    assert [row["sense"] for row in other["results"]] == ["a"]
