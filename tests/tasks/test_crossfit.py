import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from probe.corpora.relation import Corpus, Relation
from probe.tasks.parts import TEST, TRAIN, UNUSED, VALIDATION
from probe.tasks.protocols import PROTOCOLS, Sampling
from probe.tasks.task import Grouping, TooFewExamplesError
from tests.helpers import draw_task

DOCUMENTS = np.arange(900) // 10


def test_every_example_is_tested_once_in_folds_that_all_tasks_share():
    rare, common = (
        draw_task(np.arange(900) % n == 0, "crossfit", documents=DOCUMENTS) for n in (9, 2)
    )
    assert sorted(rare.test[0]) == list(range(900))
    for own, other in zip(rare.folds, common.folds, strict=True):
        assert len(own.rows) == 900
        assert set(own.take(TEST)[0]) == set(other.take(TEST)[0])
    reseeded = draw_task(np.arange(900) % 2 == 0, "crossfit", documents=DOCUMENTS, seed=1)
    assert set(reseeded.folds[0].take(TEST)[0]) != set(common.folds[0].take(TEST)[0])


@given(seed=st.integers(0, 999), n_texts=st.integers(500, 20_000))
def test_no_text_and_no_document_stands_in_two_parts(seed, n_texts):
    rng = np.random.default_rng(seed)
    texts, y = rng.integers(n_texts, size=900), rng.random(900) < 0.4
    task = draw_task(y, "crossfit", documents=DOCUMENTS, texts=texts, seed=seed)
    for fold in task.folds:
        for ids in (texts, DOCUMENTS):
            parts = [set(ids[fold.take(part)[0]]) for part in (TRAIN, VALIDATION, TEST)]
            assert sum(map(len, parts)) == len(set.union(*parts))
    assert set(texts[task.test[0]]) == set(texts)


def on_given_parts(y, parts, texts):
    protocol = PROTOCOLS["crossfit"].on_parts("given")
    classes, grouping = [np.flatnonzero(y), np.flatnonzero(~y)], Grouping(DOCUMENTS, texts, parts)
    return protocol.make_task(classes, grouping, Sampling(np.random.default_rng(0)))


def test_given_parts_are_one_fold_with_every_example_of_each():
    y, parts = np.arange(900) % 9 == 0, np.repeat([TEST, TRAIN, UNUSED, VALIDATION], 225)
    (fold,) = on_given_parts(y, parts, np.arange(900)).folds
    for part in (TRAIN, VALIDATION, TEST):
        rows, labels = fold.take(part)
        assert rows.tolist() == np.flatnonzero(parts == part).tolist()
        assert labels.tolist() == y[rows].tolist()
    assert len(fold.rows) == 675


def test_a_text_that_given_parts_share_is_left_to_the_test_part():
    texts, parts = np.arange(900), np.repeat([TRAIN, VALIDATION, TEST], 300)
    texts[[700, 800]] = [3, 400]
    (fold,) = on_given_parts(np.arange(900) % 2 == 0, parts, texts).folds
    assert set(range(900)) - set(fold.rows) == {3, 400}


@pytest.mark.parametrize(
    ("corpus_format", "doc", "parts", "expected"),
    [
        ("table", "d", ["train", "validation", "test"], "given"),
        ("table", "", ["train", "test"], "given"),
        ("table", "d", ["train"], "random"),
        ("table", "d", [""], "random"),
        ("conllu", "", ["train", "validation", "test"], "given"),
        ("conllu", "d", ["train", "validation", "test"], "random"),
    ],
)
def test_parts_are_kept_where_they_may_be_all_that_keeps_rows_apart(
    corpus_format, doc, parts, expected
):
    relations = tuple(Relation(doc, "", ("a",), "", "", "x", part=part) for part in parts)
    assert PROTOCOLS["crossfit"].default_parts(Corpus("toy", corpus_format, relations)) == expected


def test_documents_that_share_a_text_share_a_fold_and_lose_no_example():
    texts = np.arange(900)
    texts[[500, 700]] = [3, 40]
    task = draw_task(np.arange(900) % 2 == 0, "crossfit", documents=DOCUMENTS, texts=texts)
    assert (len(task.test[0]), task.n_repeated) == (900, 2)


def test_the_thesis_protocol_lets_documents_into_two_parts_and_knows_it():
    assert draw_task(np.arange(900) % 2 == 0, documents=DOCUMENTS).leak().documents > 0.9


def test_too_few_examples_or_documents_are_explained():
    with pytest.raises(TooFewExamplesError, match="19 positives"):
        draw_task(np.arange(900) < 19, "crossfit")
    with pytest.raises(TooFewExamplesError, match="too few documents"):
        draw_task(np.arange(900) % 2 == 0, "crossfit", documents=np.arange(900) // 300)
