"""Data that can mislead: the answer must come out right, or say what is wrong."""

import numpy as np
import pandas as pd
import pytest

import probe
from probe.study.dataset import without_variation
from tests.helpers import TINY, write_table_with_features, write_toy_corpus

N = 600

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def answer(cli):
    def printed(*flags):
        return " ".join(cli("evidence", "--full", *flags).stdout.split())

    return printed


def names(rng, n):
    return ["".join(rng.choice(list("abcdefghiklmnop"), 9)) for _ in range(n)]


def test_near_copies_stay_together(rng, answer):
    X, y = rng.normal(size=(150, 128)).repeat(4, axis=0), (np.arange(150) % 2 == 0).repeat(4)
    texts = [name + mark for name in names(rng, 150) for mark in ("", ".", " !", "?")]
    write_table_with_features(
        X + 0.01 * rng.normal(size=X.shape), y, text=texts, doc=rng.permutation(N) // 5
    )
    assert "'yes' is there" not in answer("--control", "none")


def test_texts_that_differ_only_in_marks_are_copies_unless_the_marks_are_all_there_is():
    assert len(set(without_variation(["It rained.", "it  rained", "«It rained»"]))) == 1
    assert len(set(without_variation(["It rained.", "It rains.", "?", "!"]))) == 4
    assert len(set(without_variation([f"a{'!' * n}" for n in range(30)]))) == 30


@pytest.mark.parametrize("names_documents", [False, True])
def test_a_control_far_below_chance_points_to_doc(rng, answer, names_documents):
    towns, y = np.repeat(names(rng, N // 2), 2), np.arange(N) % 2 == 0
    texts = [f"{town} lies in {land}." for town, land in zip(towns, names(rng, N), strict=True)]
    documents = {"doc": towns} if names_documents else {}
    write_table_with_features(rng.normal(size=(N, 4)) + y[:, None], y, text=texts, **documents)
    assert ("Give them one name in `doc`" in answer("--control", "ngrams")) != names_documents


@pytest.mark.parametrize("column", ["article_id", "doc"])
def test_without_documents_the_answer_says_so_and_names_a_likely_column(rng, answer, column):
    columns = {column: np.arange(N) // 20, "rating": rng.integers(50, size=N)}
    write_table_with_features(rng.normal(size=(N, 4)), rng.random(N) < 0.5, **columns)
    printed, is_named = answer("--control", "none"), column == "doc"
    advice = [] if is_named else ["--corpus", "table.csv", "--column", "doc=articleid"]
    assert ("intervals over documents" in printed) == is_named
    assert ("each text was taken as its own" in printed) != is_named
    assert ("--column doc=articleid" in printed) != is_named
    assert "intervals over documents" in answer("--control", "none", *advice)


def test_a_data_frames_index_may_name_the_documents(rng):
    table = pd.DataFrame({"text": names(rng, N), "label": np.arange(N) % 2})
    table.index = np.arange(N) // 20
    for columns in ({}, {"doc": "index"}):
        run = probe.open_run(corpus=table, columns=columns, model=TINY)
        run.evidence(controls="none")
        assert ("--column doc=index." in run.report().read_text("utf-8")) != bool(columns)


def test_a_later_command_still_says_that_random_weights_do_as_well(answer):
    flags = "--corpus", write_toy_corpus(), "--model", TINY, "--sense", "TEMPORAL"
    flags += "--split", "explicit"
    assert "; random weights" not in answer(*flags, "--control", "none")
    assert "; random weights" in answer(*flags, "--control", "random-weights")
    assert "; random weights" in answer(*flags, "--control", "none")


def test_a_column_of_numbers_is_a_measure_and_case_makes_no_group(rng):
    y, genres = rng.random(N) < 0.5, rng.choice(["news", "news", "News", "chat"], N)
    columns = {"telling": y + 0.01 * rng.normal(size=N), "idle": rng.random(N), "genre": genres}
    columns["idle"] = ["NA", *map(str, columns["idle"][1:])]
    run = write_table_with_features(rng.normal(size=(N, 4)), y, **columns)
    run.evidence(controls="none", by=list(columns))
    alone = run.table("evidence-columns").set_index("column")
    assert alone.auc_alone["telling"] > 0.99
    assert alone.auc_alone_low["idle"] < 0.5
    groups = run.table("evidence-breakdown").groupby("column").value
    assert groups.size().to_dict() == {"telling": 5, "idle": 6, "genre": 2}
    assert set(groups.get_group("genre")) == {"news", "chat"}


@pytest.mark.parametrize("training_helps", [False, True])
def test_the_answer_says_when_random_weights_do_as_well(rng, training_helps):
    class LastLetter(probe.Encoder):
        name, fingerprint, n_neurons = "last", "1", 1

        def read(self, texts):
            return [np.array([[float(text.endswith("j"))]]) for text in texts]

        def untrained(self):
            twin = LastLetter()
            if training_helps:
                twin.read = lambda texts: [np.array([[len(text) % 3]]) for text in texts]
            return twin

    run = probe.open_run(corpus=write_toy_corpus(), model=LastLetter())
    run.evidence("temporal", "explicit", controls="random-weights")
    page = run.report().read_text("utf-8")
    assert ("is there (100% accuracy); random weights do as well" in page) != training_helps
