"""Every analysis on a marked stretch of a text."""

import random
import re
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest

import probe
from probe.extraction.compiled import CompiledStepper
from probe.extraction.stepper import Stepper
from tests.helpers import LSTMS, TINY, random_network, save_bracket_network, save_network

pytestmark = pytest.mark.usefixtures("blank_figures")


def words(n_sentences=120, n_words=8, seed=0):
    """A bracket may open or close before any word."""
    rng, rows = random.Random(seed), []
    vocabulary = ["".join(rng.choices(ascii_lowercase, k=rng.randint(2, 5))) for _ in range(30)]
    for number in range(n_sentences):
        text, is_open, of_sentence = ")", False, []
        for word in rng.choices(vocabulary, k=n_words):
            for mark in rng.choices("()", k=rng.choice([0, 0, 2])):
                text, is_open = text + mark, mark == "("
            text += f" {word}"
            of_sentence.append((len(text) - len(word), len(text), word, is_open))
        rows += [(f"d{number // 3}", text, *row) for row in of_sentence]
    table = pd.DataFrame(rows, columns=["doc", "text", "start", "end", "word", "is_open"])
    return table.assign(label=np.where(table.is_open, "open", "closed"))


def test_the_default_is_the_state_at_the_last_character_and_a_sentence_is_read_once(monkeypatch):
    n_rows = []
    for kind in (Stepper, CompiledStepper):
        step = kind.__call__
        monkeypatch.setattr(
            kind, "__call__", lambda *a, step=step: n_rows.append(a[2].shape[1]) or step(*a)
        )
    table = words(20)
    X, about = probe.open_run(corpus=table, model=save_network("tiny")).states()
    assert sum(n_rows) <= sum(len(text) + 2 for text in set(table.text))
    assert (list(about.start), list(about.end)) == (list(table.start), list(table.end))
    for row in table[::23].itertuples():
        hidden, _ = random_network().read(f"\n {row.text[: row.end]}".encode())
        np.testing.assert_allclose(X[row.Index], hidden[-1], atol=1e-5)


@pytest.mark.parametrize("source", [TINY, *LSTMS[:2]], ids=lambda path: path.stem)
def test_states_has_a_row_for_each_character_which_a_stretch_of_it_has_too(source):
    text, model = "The  née &amp; ferry\n", probe.load_model(source)
    states = model.states(text, "cell")
    assert states.shape == (len(text), model.n_neurons)
    starts = [n for n, character in enumerate(text) if character in "Thnéfry"]
    table = pd.DataFrame({"text": text, "start": starts, "end": np.add(starts, 1), "label": "a"})
    X, _ = probe.open_run(corpus=table, model=source).states(state="cell")
    np.testing.assert_allclose(states[starts], X, atol=1e-5)


def test_a_planted_neuron_is_found_explained_and_erased_with_sentences_kept_whole(cli):
    words().drop(columns="doc").to_csv("words.csv", index=False)
    study = "--corpus", "words.csv", "--model", save_bracket_network("bracket", n_neurons=32)
    cli("evidence", *study, "--erase", "is_open", "--control", "length")
    run = probe.open_run()
    assert run.table("evidence-verdicts").verdict.item() == "localized"
    assert list(run.table("evidence-confirmed").query("confirmed").neuron) == [5]
    assert run.table("evidence-erasure").set_index("concept").outcome["isopen"] == "gone"
    assert run.table("evidence-presence").n_repeated.item() == 0
    folds = run.predictions("open", "all").fold
    assert folds.groupby(words().text).nunique().max() == 1
    explained = run.explain(sense="open", relations=40)
    assert explained.neuron[0] == 5
    assert set(explained.rises_at[0]) <= set(words().word)  # The brackets are not marked.
    assert run.lasso().accuracy[0] > 0.99 < run.classify().accuracy[0]
    assert probe.sweep(states=["hidden", "cell"]).auc.min() > 0.99
    assert run.extremes(5, n=1).marked.isin(words().word).all()
    assert "--span target" in run.report().read_text("utf-8")


@pytest.mark.parametrize("has_context", [False, True])
def test_a_label_that_follows_the_word_alone_is_not_beyond_the_surface(has_context):
    table, rng = words(), np.random.default_rng(0)
    word = pd.factorize(table.word)[0]
    unwritten = rng.random(len(table)) < 0.5  # as a model could know from elsewhere
    y = unwritten if has_context else (rng.random(30) < 0.5)[word] ^ (rng.random(len(table)) < 0.1)
    np.save("X.npy", np.c_[np.eye(30)[word], unwritten] + 0.05 * rng.normal(size=(len(table), 31)))
    run = probe.open_run(corpus=table.assign(label=y * 1), features="X.npy")
    run.evidence(controls="conditional")
    (answer,) = run.table("answer").itertuples()
    assert (answer.is_there, answer.beyond_surface) == (
        "yes",
        "yes" if has_context else "not shown",
    )


def test_the_surface_sees_the_next_word_only_if_the_model_can():
    table = words()
    following = [
        text[end:].strip(" ()")[:1] for text, end in zip(table.text, table.end, strict=True)
    ]
    table["label"] = np.array(following) < "n"
    table = table[np.array(following) != ""].reset_index(drop=True)
    np.save("X.npy", np.random.default_rng(0).normal(size=(len(table), 4)))
    aucs = []
    for source in ({"model": TINY}, {"features": "X.npy"}):
        run = probe.open_run(corpus=table, **source)
        run.evidence(controls="ngrams")
        aucs += list(run.table("evidence-controls").auc)
    assert aucs[0] < 0.6 < 0.85 < aucs[1]


class ByWord(probe.Encoder):
    """Its one neuron is a word's length, which the word's first letter cannot tell."""

    name, fingerprint, n_neurons, direction = "by word", "1", 1, "forward"

    def read(self, texts):
        return [np.array([[len(word)] for word in text.split()]) for text in texts]

    def ends(self, text):
        return [match.end() for match in re.finditer(r"\S+", text)]


def test_the_surface_sees_all_of_a_token_that_is_marked_in_part():
    table = words().assign(end=lambda t: t.start + 1, label=lambda t: (t.word.str.len() > 3) * 1)
    run = probe.open_run(corpus=table, model=ByWord())
    run.evidence(controls="conditional")
    assert run.table("evidence-controls").auc[0] > 0.99


@pytest.mark.parametrize("are_of_words", [False, True])
def test_offsets_that_could_be_numbers_of_words_get_a_notice(are_of_words, caplog):
    table = words(5).assign(start=3, end=4) if are_of_words else words(5)
    table.astype({"start": float}).to_csv("words.csv")
    assert probe.load_corpus("words.csv").has_targets
    assert ("count characters" in caplog.text) == are_of_words


def test_stretches_on_one_side_only_are_not_passed_over(caplog):
    marked, other = words(40), words(40, seed=1)
    whole = other.drop_duplicates("text")[["doc", "text", "label"]]
    with pytest.raises(probe.ProbeError, match=r"Only one of .* marks stretches"):
        probe.open_run(corpus=marked, model=TINY).lasso(test_corpus=whole)
    texts = words(200, seed=2).drop_duplicates("text")[["doc", "text", "label"]]
    probe.open_run(corpus=texts, model=TINY).apply(marked)
    assert "the probe scores the whole text" in caplog.text
