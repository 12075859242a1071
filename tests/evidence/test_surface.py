"""A label that is nothing but surface is never beyond it, even for states that know it exactly."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import probe
from probe.heads.surface.pieces import words
from probe.stats.intervals import Estimate
from probe.stats.joining import mixture
from probe.stats.testing import PairedTest
from tests.helpers import write_table_with_features

N = 500

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sentences(rng, letters="abcdefghiklmnoprstu", space=" "):
    vocabulary = ["".join(rng.choice(list(letters), rng.integers(2, 7))) for _ in range(60)]
    return pd.Series(space.join(rng.choice(vocabulary, rng.integers(3, 12))) for _ in range(N))


def last_character(table, rng):
    y = rng.random(N) < 0.5
    table["arg2"] += np.where(y, "?", ".")
    return y


def one_chinese_character(table, rng):
    y, letters = rng.random(N) < 0.5, "山水火木金土日月人口手足"
    table["arg1"] = (
        sentences(rng, letters, "") + np.where(y, "因", "") + sentences(rng, letters, "")
    )
    return y


LABELS = {
    "last character": last_character,
    "one character, without spaces": one_chinese_character,
    "first letter": lambda table, _: table.arg2.str[0] < "k",
    "length": lambda table, _: table.arg1.str.len() + table.arg2.str.len() > 70,
    "the last word's length": lambda table, _: table.arg2.str.contains(r"\w{5}$"),
    "the longer argument": lambda table, _: table.arg1.str.len() > table.arg2.str.len(),
    "a shared word": lambda table, _: [
        not {*first.split()}.isdisjoint(second.split())
        for first, second in zip(table.arg1, table.arg2, strict=True)
    ],
}


def evidence(label, rng):
    table = pd.DataFrame({"doc": np.arange(N) // 10, "arg1": sentences(np.random.default_rng(1))})
    table["arg2"] = rng.permutation(table.arg1)
    y = np.asarray(label(table, rng))
    table.assign(label=y * 1).to_csv("pairs.csv", index=False)
    np.save("X.npy", y[:, None] + 0.1 * rng.normal(size=(N, 2)))
    run = probe.open_run(corpus="pairs.csv", features="X.npy")
    run.evidence()
    return run.table("answer").iloc[0], run.table("evidence-controls").set_index("control").auc


@pytest.mark.parametrize("kind", LABELS)
def test_a_surface_label_is_there_but_not_beyond_the_surface(rng, kind):
    answer, aucs = evidence(LABELS[kind], rng)
    assert answer.is_there == "yes"
    assert answer.beyond_surface == (
        "not shown" if aucs["conditional"] < 0.99 else "cannot be tested"
    )
    assert aucs["conditional"] > max(0.98, aucs.max() - 0.005)


def test_the_surface_has_most_of_a_share_of_letters_that_ngrams_miss(rng):
    _, aucs = evidence(lambda t, _: t.arg2.str.count("[aeiou]") / t.arg2.str.len() > 0.22, rng)
    assert aucs["conditional"] > 0.97 > 0.95 > aucs["ngrams"]


def test_a_label_that_is_not_in_the_text_is_beyond_it(rng):
    answer, aucs = evidence(lambda _, rng: rng.random(N) < 0.5, rng)
    assert answer.beyond_surface == "yes"
    assert aucs["conditional"] < 0.6


def test_states_that_know_only_an_imperfect_cue_are_not_shown_to_be_beyond_it(rng):
    cue = rng.random(N) < 0.5
    texts = sentences(rng) + np.where(cue, "?", ".")
    y = cue ^ (rng.random(N) < 0.2)
    run = write_table_with_features(cue[:, None] + 0.1 * rng.normal(size=(N, 2)), y, text=texts)
    run.evidence(controls="conditional")
    (answer,) = run.table("answer").itertuples()
    assert (answer.is_there, answer.beyond_surface) == ("yes", "not shown")


@pytest.mark.parametrize(("gain", "beyond"), [(0.003, "not shown"), (0.03, "yes")])
def test_a_tiny_gain_is_not_beyond_the_surface_however_sure(rng, monkeypatch, gain, beyond):
    sure = PairedTest(Estimate(gain, gain - 0.001, gain + 0.001), 1e-7, 1e-7)
    monkeypatch.setattr("probe.analyses.evidence.controls.lead", lambda *_, **__: sure)
    y = rng.random(200) < 0.5
    run = write_table_with_features(
        y[:, None] + rng.normal(size=(200, 2)), y, text=sentences(rng)[:200]
    )
    run.evidence(controls="conditional")
    assert run.table("answer").beyond_surface.item() == beyond


@pytest.mark.parametrize("shifts", [(4, 0, 0, 0), (1, 0, 0, -1), (0.7, 0.7, 0.7, 0.7)])
def test_joined_scores_do_as_well_as_the_best_and_better_where_all_help(rng, shifts):
    y = rng.random(20_000) < 0.5
    scores = (rng.normal(size=(20_000, 4)) + np.outer(y, shifts)) * [1e-3, 1, 50, 1]
    together = roc_auc_score(y[200:], scores[200:] @ mixture(scores[:200], y[:200]))
    gain = together - roc_auc_score(y[200:], scores[200:, 0])
    assert gain > (0.1 if all(shifts) else -0.02)


def test_words_are_found_in_any_script():
    assert words("Дождь, so: हिन्दी 下雨。") == ("Дождь", "so", "हिन्दी", "下", "雨")
