"""`probe explain`, on neurons whose behaviour is planted."""

import json
import math
import random
import re
import shlex
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

import probe
from probe.analyses.neurons import variance
from probe.analyses.neurons.damage import read_pooled
from probe.analyses.neurons.describing import Responses
from probe.corpora.excerpts import Excerpt
from probe.models.checkpoint import ReadOut
from probe.models.loading import load_checkpoint
from probe.models.reading import INTACT
from probe.results.folder import StudyFolder
from tests.helpers import (
    LSTMS,
    TINY,
    random_network,
    random_texts,
    reference_states,
    save_bracket_network,
    write_toy_corpus,
)


def bracketed(n=400):
    """The label is whether the text's last bracket opens."""
    rng, words = random.Random(0), random_texts(2 * n, n_words=3)
    labels = rng.choices(["closed", "open"], k=n)
    ends = {"closed": "( so )", "open": ") so ("}
    return pd.DataFrame(
        {"doc": f"d{row // 8}", "label": label, "genre": "xy"[row // 8 % 2]}
        | {"text": f"{row} {words[row]} {ends[label]} {words[n + row]} and so it went"}
        for row, label in enumerate(labels)
    )


def test_a_planted_neuron_is_told_in_full_and_another_is_not_made_out_to_matter():
    run = probe.open_run(corpus=bracketed(), model=save_bracket_network("m"))
    planted, other = run.explain([5, 9], pool="final").to_dict("records")
    assert (planted["rises_at"][0], planted["falls_at"][0]) == ("(", ")")
    assert planted["explained_by_punctuation"] > 0.95
    assert planted["explained_by_genre"] < 0.02
    assert planted["near_copies"] == []
    assert "(" in planted["highest"].split("|")[0]

    harm = run.table("explain-ablation").query("measure == 'AUC for open'").set_index("neuron")
    assert (harm.intact[5], harm.change[5], harm.p[5]) == (1, -0.5, 0.05)
    assert harm.p[9] > 0.05
    assert other["change_in_AUC_for_open"] == 0
    assert planted["change_in_bits_per_byte"] == 0  # Nothing reads it.

    X, rows = run.states(pool="final")
    by_sense = run.table("explain-senses").query("label == 'open'").set_index("neuron")
    expected = roc_auc_score(rows.senses.astype(str).str.contains("open"), X[:, 9])
    assert by_sense.auc[9] == pytest.approx(expected)
    nearest = run.table("explain-copies").query("neuron == 9").iloc[0]
    correlations = np.delete(np.corrcoef(X.T)[9], 9)
    assert nearest.r == pytest.approx(correlations[np.abs(correlations).argmax()], abs=1e-4)
    assert len(run.plot_neuron(5).get_legend().texts) == 2


@pytest.mark.usefixtures("blank_figures")
def test_three_neurons_fit_a_screen_and_a_probes_loss_is_not_taken_for_the_models(cli):
    bracketed().to_csv("c.csv", index=False)
    flags = ["--corpus", "c.csv", "--model", save_bracket_network("m"), "--pool", "final"]
    flags += ["--neuron", 5, "--neuron", 9, "--neuron", 11, "--relations", 40]
    brief, full = (cli("explain", *flags, *more).stdout for more in ([], ["--full"]))
    assert len(brief.splitlines()) < 45 < 150 < len(full.splitlines())
    first = " ".join(brief.split("\n\n")[1].split())
    assert "lowers AUC for open by 0.500, more than random neurons do. The model's own" in first
    assert "bits per byte are not shown to suffer" in first
    assert "Which neurons are most like it?" in full


def test_marked_words_are_followed_and_the_rest_of_their_texts_is_not():
    rng, rows = random.Random(0), []
    for n, words in enumerate(random_texts(120, n_words=3)):
        mark = rng.choice(["x(", "y)"])
        head = f"{n} &amp; ( ) {words} "  # The model reads the entity as one character.
        place = {"start": len(head), "end": len(head) + 2}
        rows.append({"doc": n // 4, "text": f"{head}{mark} then ) ( so", "label": mark[0]} | place)
    run = probe.open_run(corpus=pd.DataFrame(rows), model=save_bracket_network("m"))
    (planted,) = run.explain(5, ablation=False).to_dict("records")
    assert planted["rises_at"] == ["x("]
    assert set(run.table("explain-words").word) <= {"x(", "y)"}
    contexts = run.table("explain-contexts")
    assert contexts.query("end == 'highest'").context.str.contains("x(|", regex=False).all()
    assert contexts.query("end == 'lowest'").context.str.contains("y)|", regex=False).all()


def test_tables_name_the_split_once_there_are_two(cli):
    flags = "--corpus", write_toy_corpus(), "--model", TINY, "--neuron", 1, "--no-ablation"
    for split, has_column in (("explicit", False), ("implicit", True)):
        cli("explain", *flags, "--split", split, "--relations", 20)
        (table,) = Path().rglob("explain-senses.md")
        assert ("Split" in table.read_text("utf-8")) == has_column


def test_a_sense_names_its_neuron_and_the_copy_that_the_lasso_hides():
    run = probe.open_run(corpus=bracketed(), model=save_bracket_network("m", neurons=(5, 20)))
    found = run.explain(sense="open", pool="final", ablation=False)
    assert (list(found.neuron), list(found.near_copies)) == ([5], [[20]])


def test_a_spans_read_out_is_explained_by_the_text_up_to_its_end():
    first, second = bracketed().text, bracketed().text[::-1].values
    corpus = bracketed().drop(columns="text").assign(arg1=first, arg2=second)
    run = probe.open_run(corpus=corpus, model=save_bracket_network("m"))
    run.explain(5, pool="final", span="arg1", ablation=False, relations=20)
    assert run.table("explain-variance").punctuation.iloc[-1] > 0.95


def test_the_extremes_of_a_planted_neuron_are_its_two_values():
    run = probe.open_run(corpus=bracketed(), model=save_bracket_network("m"))
    assert list(run.extremes(5, n=1, pool="final").value.round(2)) == [0.76, -0.76]
    with pytest.raises(probe.ProbeError, match="from 1"):
        run.extremes(5, n=0)


@pytest.mark.usefixtures("blank_figures")
def test_a_neuron_taken_at_random_is_rarely_said_to_matter():
    run = probe.open_run(corpus=write_toy_corpus(), model=TINY)
    n_neurons = load_checkpoint(TINY).network.n_neurons
    run.explain(range(n_neurons), split="explicit", relations=40)
    harm = run.table("explain-ablation")
    assert harm.p.min() >= 0.05
    assert (harm.p == 0.05).mean() <= 0.15


@pytest.mark.parametrize("pool", ["final", "mean", "max"])
@pytest.mark.parametrize("state", ["hidden", "cell"])
def test_reading_with_a_held_neuron_agrees_with_a_plain_loop(state, pool):
    network, texts = random_network(), random_texts(5)
    excerpts, read_out = list(map(Excerpt, texts)), ReadOut(state, pool)
    intact = read_pooled(network, excerpts, read_out, INTACT)
    expected = reference_states(network, texts, state, pool)
    np.testing.assert_allclose(intact.features, expected, atol=1e-5)

    held = read_pooled(network, excerpts, read_out, INTACT.with_clamps(network, state, {3: 0.5}))
    data, (hidden, cell), bits, seen = network.alphabet.pack(texts[2]), network.start, 0, []
    for place, byte in enumerate(data):
        if 2 <= place < len(data) - 1:  # The markers at the ends are not scored.
            bits -= float(network.logits(hidden).log_softmax(-1)[byte]) / math.log(2)
        output, cell = network.advance(torch.tensor(byte), hidden, cell)
        cell[3] = 0.5 if state == "cell" else cell[3]
        hidden = output * cell.tanh()
        hidden[3] = 0.5 if state == "hidden" else hidden[3]
        seen.append((cell if state == "cell" else hidden).numpy().copy())
    pooled = {"final": seen[-1], "mean": np.mean(seen, 0), "max": np.max(seen, 0)}[pool]
    np.testing.assert_allclose(held.features[2], pooled, atol=1e-5)
    assert held.bits[2] == pytest.approx(bits, rel=1e-5)
    assert held.bits[2] != pytest.approx(intact.bits[2], rel=1e-5)


def test_each_factor_gets_the_variance_that_it_was_given_and_noise_gets_none():
    rng, texts = np.random.default_rng(0), random_texts(600, n_words=12)
    genres, documents = np.repeat(rng.choice(list("abc"), 60), 10), np.repeat(np.arange(60), 10)

    def neurons(text, genre):
        position = np.log(np.arange(1, len(text) + 1))
        return np.column_stack(
            [position, *rng.normal([[0], [2 * (genre == "a")]], 1, (2, len(text)))]
        )

    values = list(map(neurons, texts, genres))
    counter, noise, of_genre = variance.of_characters(texts, genres, documents, values)
    assert counter["position"] > 0.99
    assert max(noise.values()) < 0.005
    between = np.concatenate(
        [[2 * (g == "a")] * len(t) for t, g in zip(texts, genres, strict=True)]
    )
    assert of_genre["genre"] == pytest.approx(between.var() / (between.var() + 1), abs=0.03)
    assert "punctuation" not in noise  # These texts have none.


def test_the_ridge_behind_the_shares_is_scikit_learns():
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.5, (60, 9)).astype(float), rng.normal(3, size=(40, 2))
    known, new = map(sparse.csr_matrix, (X[:40], X[40:]))
    expected = Ridge().fit(X[:40], y).predict(X[40:])
    np.testing.assert_allclose(variance.ridge_predictions(known, y, new), expected)


def test_a_backward_models_jump_is_credited_to_the_word_that_it_has_just_read():
    texts = ["we saw rain fall"] * 5
    forward = [np.array([0.0] * 10 + [1] * 6)] * 5  # rises at the n of "rain"
    backward = [np.array([1.0] * 8 + [0] * 8)] * 5  # and here at its r
    for values, is_backward in (forward, False), (backward, True):
        rises, falls = Responses(range(5), texts, values, is_backward).jumps()
        assert ([(jump.word, jump.change) for jump in rises], falls) == ([("rain", 1)], [])


@pytest.mark.parametrize("model", LSTMS, ids=lambda path: f"{path.parent.name}-{path.stem}")
@pytest.mark.usefixtures("blank_figures")
def test_every_lstm_is_explained_with_the_states_that_were_extracted(model):
    run = probe.open_run(corpus=write_toy_corpus(n=320), model=model)
    setting = {"span": "arg2", "pool": "mean"}
    run.explain(1, "temporal", "explicit", **setting)
    harm = run.table("explain-ablation").set_index("measure")
    run.lasso("temporal", "explicit", **setting)
    tested = run.predictions("temporal", "explicit", **setting).query("fold == fold.min()")
    expected = roc_auc_score(tested.label, tested.score)
    assert harm.intact["AUC for TEMPORAL"] == pytest.approx(expected, abs=0.005)


def test_an_encoder_is_described_without_being_held(caplog):
    class Letters(probe.Encoder):
        name, fingerprint, n_neurons, pool = "letters", "1", 128, "mean"

        def read(self, texts):
            return [np.eye(128)[[ord(character) % 128 for character in text]] for text in texts]

    run = probe.open_run(corpus=write_toy_corpus(), model=Letters())
    with caplog.at_level("INFO", "probe"):
        (found,) = run.explain(ord("j")).to_dict("records")
    assert found["rises_at"] == ["jjj"]
    assert "No neuron is held" in caplog.text


def test_the_command_is_reported_and_repeated_and_no_text_hides_its_words(cli, monkeypatch):
    flags = "--corpus", write_toy_corpus(), "--model", TINY, "--split", "explicit"
    options = "--neuron", 3, "--relations", 30
    said = cli("explain", *flags, *options).stdout
    assert "High, " in said
    assert "Holding it at its mean" in said
    first = json.loads(cli("explain", *flags, *options, "--json").stdout)

    page = Path(cli("report").stdout.strip()).read_text("utf-8")
    assert "jjj" in page or "river" in page
    shared = Path(cli("report", "--no-text").stdout.strip()).read_text("utf-8")
    assert not re.search(r"\b(river|ferry|bridge|jjj)\b", re.sub(r"<[^>]*>", "", shared))
    with monkeypatch.context() as patch:
        patch.setattr(StudyFolder, "is_writable", False)
        cli("report", "--no-text", "-o", "out/page.html")
    beside = {path.stem for path in Path("out").rglob("explain-*.csv")}
    assert beside == {"explain-senses", "explain-variance", "explain-copies", "explain-ablation"}
    (line,) = unescape(re.search(r"(?s)<pre>(.*)</pre>", page)[1]).splitlines()
    assert json.loads(cli(*shlex.split(line)[1:], "--refit", "--json").stdout) == first


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "Give --neuron or --sense"),
        (("--neuron", 4096), "4096"),
        (("--neuron", 1, "--protocol", "thesis"), "Leave the protocol out"),
        (("--sense", "open bracket", "--split", "explicit"), "has no splits"),
        (("--sense", "temporary"), "TEMPORAL"),
    ],
)
def test_a_wrong_request_is_refused(cli, options, message):
    flags = "--corpus", write_toy_corpus(), "--model", TINY
    assert message in cli("explain", *flags, *options, fails=True).stderr
