"""Each control on a corpus where it must find something, and on one where it must not."""

from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import probe
from probe.corpora.variants import as_seen, with_exchanged_arg1
from tests.helpers import GOLDEN, TINY, write_table_with_features

N = 600


class Digits(probe.Encoder):
    """Its neurons: the text's first digit, its last digit, and whether they are equal."""

    name, fingerprint, n_neurons = "digits", "1", 3

    def read(self, texts):
        for text in texts:
            digits = [int(character) for character in text if character.isdigit()]
            yield np.array([[digits[0], digits[-1], len(digits) > 1 and digits[0] == digits[-1]]])


class Words(probe.Encoder):
    name, fingerprint, n_neurons = "words", "1", 1

    def read(self, texts):
        return [np.cumsum([character == " " for character in text])[:, None] for text in texts]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def words(rng, n_letters=12):
    return ["".join(rng.choice(list("abcdefgh"), n_letters)) for _ in range(N)]


def pairs(rng, first, second, y):
    arg1 = [f"{word} {digit} and so on." for word, digit in zip(words(rng), first, strict=True)]
    arg2 = [f"{word} {digit} and so on." for word, digit in zip(words(rng), second, strict=True)]
    return pd.DataFrame({"doc": np.arange(N) // 15, "arg1": arg1, "arg2": arg2, "label": y * 1})


def controls(run, names):
    run.evidence(controls=names)
    return run.table("evidence-controls").set_index("control")


def test_only_a_relation_is_lost_with_one_argument_or_an_exchanged_one(rng):
    first, second = rng.integers(2, size=(2, N))
    names = ["arg1", "arg2", "exchanged-arg1"]
    related = probe.open_run(corpus=pairs(rng, first, second, first == second), model=Digits())
    found = controls(related, names)
    assert (found.auc_lead_low > 0.3).all()
    assert (found.p_corrected < 0.001).all()

    found = controls(
        probe.open_run(corpus=pairs(rng, first, second, second), model=Digits()), names
    )
    assert found.auc_lead["arg2"] == found.auc_lead["exchanged-arg1"] == 0
    assert found.auc_lead_low["arg1"] > 0.3


def test_an_exchanged_arg1_comes_from_the_same_document(rng):
    corpus = probe.load_corpus(pairs(rng, *rng.integers(2, size=(3, N))))
    document_of = {relation.arg1: relation.doc for relation in corpus}
    for relation, changed in zip(corpus, with_exchanged_arg1(corpus, rng), strict=True):
        other = changed.text.removesuffix(f" {relation.arg2}")
        assert other != relation.arg1
        assert document_of[other] == relation.doc


@pytest.mark.parametrize("knows_more", [False, True])
def test_states_add_to_the_surface_only_if_they_know_more(rng, knows_more):
    cue, hidden = rng.integers(2, size=(2, N))
    y = rng.random(N) < 0.05 + 0.45 * (cue + hidden)
    table = pairs(rng, cue, 0 * cue, y)
    table.to_csv("pairs.csv", index=False)
    np.save("X.npy", np.c_[cue, hidden * knows_more] + 0.01 * rng.normal(size=(N, 2)))
    found = controls(probe.open_run(corpus="pairs.csv", features="X.npy"), "all")
    assert found.auc["length"] == 0.5
    assert found.auc_low["ngrams"] > 0.5
    assert (found.auc_lead_low["conditional"] > 0) == knows_more


def test_ngrams_tell_the_arguments_apart_and_find_nothing_in_noise(rng):
    def ngrams(y):
        pairs(rng, first, 1 - first, y).to_csv("pairs.csv", index=False)
        np.save("X.npy", rng.normal(size=(N, 2)))
        run = probe.open_run(corpus="pairs.csv", features="X.npy")
        return controls(run, "ngrams").loc["ngrams"]

    first = rng.integers(2, size=N)
    assert ngrams(first).accuracy == 1  # Every text has one 0 and one 1.
    noise = ngrams(rng.integers(2, size=N))
    assert noise.auc_low < 0.5 < noise.auc_high


def test_length_is_found_when_it_is_the_cue(rng):
    y = np.arange(N) % 2
    texts = [word + "." * 9 * label for word, label in zip(words(rng), y, strict=True)]
    run = write_table_with_features(rng.normal(size=(N, 2)), y, text=texts)
    assert controls(run, "length").accuracy.item() == 1


@pytest.mark.parametrize("is_genre", [True, False])
def test_a_genre_shows_within_documents_and_in_the_breakdown(rng, is_genre):
    doc = np.arange(1200) // 20
    genre, X = doc % 2, rng.normal(size=(1200, 16))
    y = rng.random(1200) < (0.2 + 0.6 * genre if is_genre else 0.5)
    X[:, 0] += 3 * (genre if is_genre else y)
    run = write_table_with_features(X, y, doc=doc, Register=np.array(["news", "chat"])[genre])
    run.evidence(controls="none", by="register")
    presence, column = (run.table(f"evidence-{name}").iloc[0] for name in ("presence", "columns"))
    assert presence.auc_low > 0.7
    assert (column.auc_alone_low > 0.5) == is_genre
    assert (presence.auc_within_documents_low > 0.5) == (column.auc_within_low > 0.5) != is_genre

    news = run.predictions("yes", "all").query("row // 20 % 2 == 0")
    by_value = run.table("evidence-breakdown").set_index("value")
    assert by_value.auc["news"] == pytest.approx(roc_auc_score(news.label, news.score))
    with pytest.raises(probe.ProbeError, match="Did you mean register"):
        run.evidence(by="registr")

    run = write_table_with_features(X, y, doc=doc, Register=np.array(["a", "b", "c"])[doc % 3])
    run.evidence(controls="none", by="doc")
    (by_document,) = run.table("evidence-columns").itertuples()  # The stale one is gone.
    assert by_document.auc_within_low == pytest.approx(presence.auc_within_documents_low)


def test_beating_the_controls_has_one_answer_however_they_were_run(rng):
    class WithTwin(Digits):
        def untrained(self):
            twin = Digits()
            twin.read = lambda texts: [np.full((1, 3), len(text)) for text in texts]
            return twin

    first, second = rng.integers(2, size=(2, N))
    table = pairs(rng, first, second, first == second)
    together, in_turn = (probe.open_run(name, corpus=table, model=WithTwin()) for name in "ab")
    names = ["random-weights", "ngrams", "length"]
    answers = [in_turn.evidence(controls=n).beats_controls[0] for n in names]
    assert answers == ["not tested", "not tested", "yes"]
    together.evidence(controls=names)
    for name in ("evidence-verdicts", "evidence-controls"):
        pd.testing.assert_frame_equal(together.table(name), in_turn.table(name))


@pytest.mark.parametrize(
    ("model", "span", "sees_the_cue"),
    [
        (TINY, "arg1", False),
        (TINY, "arg2", True),
        (GOLDEN / "flair" / "backward.pt", "arg1", True),
        (Words(), "arg1", True),  # It does not say how it reads, so it may have seen everything.
    ],
)
@pytest.mark.usefixtures("blank_figures")
def test_the_baselines_of_a_span_see_what_the_model_has_seen(rng, model, span, sees_the_cue):
    y = rng.integers(2, size=N)
    table = pairs(rng, 0 * y, y, y)
    table["arg2"] += np.where(y, " and on.", "")
    run = probe.open_run(corpus=table, model=model)
    run.evidence(controls=["ngrams", "length"], span=span)
    aucs = run.table("evidence-controls").auc
    assert (aucs > 0.99).all() if sees_the_cue else (aucs < 0.6).all()

    cell = probe.sweep(models=model, spans=span).iloc[0]
    assert [cell.length_auc, cell.ngrams_auc] == list(aucs)


def test_what_is_seen_of_a_relation():
    row = {"arg1": "It rained", "connective": "so", "arg2": "we left"}
    (relation,) = probe.load_corpus(pd.DataFrame([row | {"type": "Explicit", "label": "a"}]))
    seen = {
        (span, direction): attrgetter("text", "arg1", "arg2")(as_seen(relation, span, direction))
        for span in ("arg1", "connective")
        for direction in ("forward", "backward")
    }
    assert seen == {
        ("arg1", "forward"): ("It rained", "It rained", ""),
        ("arg1", "backward"): ("It rained so we left", "It rained", "we left"),
        ("connective", "forward"): ("It rained so", "It rained", ""),
        ("connective", "backward"): ("so we left", "", "we left"),
    }


def test_no_arg1_is_exchanged_without_documents(rng, caplog):
    table = pairs(rng, *rng.integers(2, size=(3, N))).drop(columns="doc")
    run = probe.open_run(corpus=table, model=Digits())
    with pytest.raises(probe.ProbeError, match=r"exchanged-arg1 needs .* `doc`"):
        run.evidence(controls="exchanged-arg1")
    with caplog.at_level("INFO", "probe"):
        assert "exchanged-arg1" not in controls(run, "all").index
    assert "exchanged-arg1: does not apply" in caplog.text
