import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from probe.tasks.parts import TEST, TRAIN, VALIDATION
from probe.tasks.task import TooFewExamplesError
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
    assert not reseeded.has_same_examples(common)


@pytest.mark.parametrize("protocol", ["strict", "crossfit"])
@given(seed=st.integers(0, 999), n_texts=st.integers(500, 20_000))
def test_no_text_and_no_document_stands_in_two_parts(protocol, seed, n_texts):
    rng = np.random.default_rng(seed)
    texts, y = rng.integers(n_texts, size=900), rng.random(900) < 0.4
    task = draw_task(y, protocol, documents=DOCUMENTS, texts=texts, seed=seed)
    for fold in task.folds:
        for ids in (texts, DOCUMENTS):
            parts = [set(ids[fold.take(part)[0]]) for part in (TRAIN, VALIDATION, TEST)]
            assert sum(map(len, parts)) == len(set.union(*parts))
    assert protocol == "strict" or set(texts[task.test[0]]) == set(texts)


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
