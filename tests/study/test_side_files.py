"""Scores and states that come beside a corpus are matched by content, or refused."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import probe
from probe.analyses.evidence.erasing import find_concept
from probe.options.commands import Options
from probe.study.features import Features
from probe.study.opening import open_study
from probe.study.study import Study
from tests.helpers import TINY, random_texts

N = 60
RNG = np.random.default_rng(0)
SCORES, X, SHUFFLED = RNG.normal(size=N).round(2), RNG.normal(size=(N, 8)), RNG.permutation(N)
OPTIONS = pd.DataFrame(
    {
        "id": RNG.permutation(N) + 100,
        "doc": [f"d{n // 3}" for n in range(N)],
        "text": [f"{text} {n}." for n, text in enumerate(random_texts(N))],
        "label": ["a", "b"] * (N // 2),
    }
)
SIDE = OPTIONS.assign(score=SCORES, row=range(N))


def concept(source, rows=OPTIONS, needed=range(N)):
    rows.to_csv("corpus.csv", index=False)
    options = Options(corpus=("corpus.csv",), model=TINY, protocol="crossfit")
    return find_concept(Study.of(open_study(options), options), source, list(needed)).values


def scores(side, *arguments, **how):
    side.to_csv("side.csv", **{"index": False} | how)
    return concept("side.csv", *arguments)[:, 0]


@pytest.mark.parametrize(
    "names",
    [
        {"text": "text"},
        {"text": "sentence"},
        {"text": "My Review"},
        {"text": "body", "doc": "text"},
        {"id": "id"},
        {"row": "row"},
        {"id": "ID", "text": "input", "label": "label"},
    ],
)
def test_shuffled_scores_find_their_rows(names):
    side = SIDE[[*names, "score"]].rename(columns=names)
    assert list(scores(side.iloc[SHUFFLED])) == list(SCORES)


def test_order_serves_where_the_file_has_nothing_else():
    assert list(scores(SIDE[["score"]], index=True)) == list(SCORES)
    assert list(scores(SIDE[["score"]], decimal=",", sep=";")) == list(SCORES)
    assert list(scores(SIDE[["label", "score"]].assign(model="m", p=SCORES / 3))) == list(SCORES)


@pytest.mark.parametrize(
    ("side", "how"),
    [
        (SIDE[["score"]].assign(review=[f"other {n}" for n in range(N)]), {}),
        (SIDE[["score"]].assign(item=SHUFFLED), {}),
        (SIDE[["score"]].iloc[SHUFFLED], {"index": True}),
        (SIDE[["label", "score"]].iloc[SHUFFLED], {}),
        (SIDE[["label", "score"]].assign(review=[f"other {n}" for n in range(N)]), {}),
        (SIDE[["score"]].assign(row=2 * SHUFFLED), {}),
    ],
)
def test_order_is_not_trusted_against_a_column_that_names_rows(side, how):
    with pytest.raises(probe.ProbeError, match="does not say which row of corpus"):
        scores(side, **how)


def test_a_partial_file_serves_only_the_rows_that_it_has():
    side = SIDE[["text", "score"]].rename(columns={"text": "body"})[:40][::-1]
    assert list(scores(side, OPTIONS, range(40))[:40]) == list(SCORES[:40])
    with pytest.raises(probe.ProbeError, match="no score for 20 of the relations"):
        scores(side)


def test_pairs_documents_copies_and_tokenised_texts_are_matched():
    pairs = OPTIONS.rename(columns={"text": "arg2"}).assign(arg1=OPTIONS.doc + " began.")
    side = pd.DataFrame({"premise": pairs.arg1, "hypothesis": pairs.arg2, "score": SCORES})
    assert list(scores(side[::-1], pairs)) == list(SCORES)
    assert list(scores(SIDE[["doc", "score"]][::3][::-1])) == list(np.repeat(SCORES[::3], 3))
    copies = SIDE.assign(text=np.repeat(OPTIONS.text[::2], 2).to_numpy())
    for columns in (["id", "text", "score"], ["row", "text", "score"]):
        assert list(scores(copies[columns][::-1], copies[list(OPTIONS)])) == list(SCORES)
    spaced = SIDE.assign(text=OPTIONS.text.str.replace(".", " , we did n't ."))
    assert list(scores(spaced[["text", "score"]][::-1], spaced[list(OPTIONS)])) == list(SCORES)


def test_one_concept_has_one_value_however_it_is_spelled():
    genre = np.arange(N) % 14
    rows = OPTIONS.assign(name=[f"g{n}" for n in genre], genre=genre * 7, point=SCORES)
    rows = rows.assign(comma=[str(score).replace(".", ",") for score in SCORES])
    assert concept("name", rows).shape == (N, 14)
    np.testing.assert_array_equal(concept("genre", rows), concept("name", rows))
    np.testing.assert_array_equal(concept("comma", rows), SCORES[:, None])


def test_too_many_codes_are_refused_as_their_names_are():
    rows = pd.DataFrame({"text": range(303), "label": "a", "topic": np.arange(303) % 101})
    with pytest.raises(probe.ProbeError, match=r"101 labels.*If they are a measure"):
        concept("topic", rows)
    assert concept("topic count", rows.rename(columns={"topic": "topic count"})).shape == (303, 1)


def features(name="S.npy", rows=OPTIONS, layer=None):
    return Features.load(Path(name), probe.load_corpus(rows), layer).matrix


def test_extracted_states_follow_their_table_into_a_sorted_or_smaller_corpus(cli):
    OPTIONS.to_csv("corpus.csv", index=False)
    cli("extract", "--corpus", "corpus.csv", "--model", TINY, "-o", "S.npy")
    states = np.load("S.npy")
    for chosen in (np.arange(N), SHUFFLED, SHUFFLED[:40]):
        np.testing.assert_array_equal(features(rows=OPTIONS.iloc[chosen]), states[chosen])
    with pytest.raises(probe.ProbeError, match=r"S\.rows\.csv: no row for 1 of the 60"):
        features(rows=OPTIONS.replace(OPTIONS.text[5], "another text"))
    with pytest.raises(probe.ProbeError, match="one row stands for several"):
        features(rows=pd.concat([OPTIONS.assign(start=n, end=n + 1) for n in (0, 1)]))
    np.save("S.npy", states[1:])
    with pytest.raises(probe.ProbeError, match="it names 60 rows, and the states have 59"):
        features()


def reverse_rows_table():
    pd.read_csv("S.rows.csv")[::-1].to_csv("S.rows.csv", index=False)


@pytest.mark.usefixtures("blank_figures")
@pytest.mark.parametrize(
    ("change", "is_out_of_date"),
    [
        (lambda: np.save("S.npy", X + 1), True),
        (lambda: np.save("S.npy", X[1:]), True),
        (reverse_rows_table, True),
        (lambda: np.save("S.npy", X), False),
        (Path("S.npy").unlink, False),
        (Path("S.rows.csv").unlink, False),
    ],
    ids=["values", "shape", "rows", "saved again", "gone", "rows gone"],
)
def test_a_result_is_out_of_date_once_its_features_have_changed(cli, change, is_out_of_date):
    OPTIONS.to_csv("corpus.csv", index=False)
    np.save("S.npy", X)
    OPTIONS.iloc[SHUFFLED].to_csv("S.rows.csv", index=False)
    run = probe.open_run(corpus="corpus.csv", features="S.npy")
    run.lasso()
    change()
    for command in ("report", "plot"):
        assert ("out of date" in cli(command, fails=is_out_of_date).stderr) == is_out_of_date
    for call in (run.report, probe.open_run):
        with pytest.raises(probe.ProbeError) if is_out_of_date else nullcontext():
            call()


def test_states_that_were_extracted_without_connectives_are_matched_too(cli):
    pairs = OPTIONS.rename(columns={"text": "arg2"}).assign(arg1="So", conn="but", type="Explicit")
    pairs.to_csv("corpus.csv", index=False)
    cli("extract", "--corpus", "corpus.csv", "--model", TINY, "--protocol", "author", "-o", "S.npy")
    assert "but" not in Path("S.rows.csv").read_text("utf-8")
    np.testing.assert_array_equal(features(rows=pairs[::-1]), np.load("S.npy")[::-1])


@pytest.mark.parametrize(
    "names", [{"texts": OPTIONS.text.to_numpy(str)}, {"ids": OPTIONS.id.to_numpy()}]
)
def test_names_in_the_same_file_as_the_states_are_followed(names):
    np.savez("S.npz", X=X[SHUFFLED], **{key: cells[SHUFFLED] for key, cells in names.items()})
    np.testing.assert_allclose(features("S.npz"), X, rtol=1e-6)


@pytest.mark.parametrize("padding", [0, -100, np.nan, RNG.normal(size=8), "last token"])
@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("shortest", [3, 6])
@pytest.mark.parametrize("layer", [None, 0, 3])
def test_an_axis_of_tokens_is_refused_at_any_token(padding, side, shortest, layer):
    tokens = np.random.default_rng(0).normal(size=(N, 7, 8))
    for row, length in enumerate(np.arange(N) % (8 - shortest) + shortest):
        tokens[row, length:] = tokens[row, length - 1] if isinstance(padding, str) else padding
    if side < 0 and shortest == 6 and np.ndim(padding):
        tokens[0, 5] = padding  # One shared first vector alone is what layer 0 looks like.
    np.save("S.npy", tokens[:, ::side])
    with pytest.raises(probe.ProbeError, match=r"axis of tokens, not layers.*pool them first"):
        features(layer=layer)


def test_layers_are_read_though_the_first_is_shared_and_rows_repeat():
    layers = np.random.default_rng(0).normal(size=(N, 4, 8)).astype("f4")
    layers[:, 0], layers[1] = layers[0, 0], layers[0]
    np.save("S.npy", layers)
    np.testing.assert_array_equal(features(layer=2), layers[:, 2])
    with pytest.raises(probe.ProbeError, match="If it is tokens, pool them first"):
        features()
    with pytest.raises(probe.ProbeError, match="layer 0 is the same in every row"):
        features(layer=0)
