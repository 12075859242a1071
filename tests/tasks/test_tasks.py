import numpy as np
import pytest

import probe
from probe.corpora.relation import Corpus, Relation
from probe.tasks import parts, senses
from probe.tasks.task import TooFewExamplesError
from tests.helpers import draw_task


def corpus_of(*rows, doc=""):
    relations = (
        Relation(doc, kind, tuple(s.split()), "a", "b", str(n)) for n, (kind, s) in enumerate(rows)
    )
    return Corpus("toy", "table", tuple(relations))


def draw(n_positives, n_negatives, **options):
    (fold,) = draw_task(np.arange(n_positives + n_negatives) < n_positives, **options).folds
    return fold


# The thesis's Table 5.1: positives in the PDTB, and then train, validation and test.
TABLE_5_1 = [
    (8132, 11388, 2438), (5589, 7826, 1676), (2497, 3498, 748),
    (8263, 11570, 2478), (3741, 5238, 1122), (4247, 5946, 1274),
    (15380, 21532, 4614), (6423, 8994, 1926), (8740, 12236, 2622),
    (4703, 6586, 1410), (3696, 5176, 1108), (921, 1290, 276),
    (5210, 7296, 1562),
]  # fmt: skip


@pytest.mark.parametrize(("n_positives", "n_train", "n_held_out"), TABLE_5_1)
def test_table_5_1_follows_from_the_class_counts(n_positives, n_train, n_held_out):
    task = draw(n_positives, 20_000)
    assert np.bincount(task.part).tolist() == [n_train, n_held_out, n_held_out]
    assert [task.take(part)[1].mean() for part in range(3)] == [0.5] * 3
    assert len(set(task.rows)) == len(task.rows)
    np.testing.assert_array_equal(task.y, task.rows < n_positives)


def test_positives_are_sampled_down_unless_balancing_is_off():
    assert np.bincount(draw(500, 100).y).tolist() == [100, 100]
    assert np.bincount(draw(500, 100, balance=False).y).tolist() == [100, 500]


def test_twenty_examples_are_enough_and_nineteen_are_not():
    assert len(draw(20, 99).rows) == 40
    with pytest.raises(TooFewExamplesError, match="19 positives"):
        draw(19, 99)


def test_parts_by_document_keep_documents_whole_and_each_part_balanced():
    documents = np.random.default_rng(0).integers(100, size=3000)
    row_parts = parts.partition_groups(documents, seed=0)
    assert np.bincount(row_parts) / 3000 == pytest.approx([0.7, 0.15, 0.15], abs=0.01)
    assert (row_parts != parts.partition_groups(documents, seed=1)).any()
    task = draw(500, 2500, parts=row_parts)
    assert len(set(zip(documents[task.rows], task.part, strict=True))) == len(
        set(documents[task.rows])
    )
    assert [task.take(part)[1].mean() for part in range(3)] == [0.5] * 3


MIXED = corpus_of(
    ("Explicit", "Contingency.Cause.Reason Temporal"),
    ("Implicit", "Contingency.Condition"),
    ("Implicit", "Contingency"),
    ("EntRel", "EntRel"),
    ("AltLex", "Expansion"),
    ("NoRel", "NoRel"),
    ("AltLex", "Hypophora"),
    ("", "Temporal"),
)


def test_splits_are_the_thesiss():
    found = {split: senses.split_rows(MIXED, split).tolist() for split in senses.SPLITS}
    assert found == {"all": [0, 1, 2, 3, 4, 7], "explicit": [0], "implicit": [1, 2, 3]}
    with pytest.raises(probe.ProbeError, match=r"no implicit split.*--split all"):
        senses.require_split(corpus_of(("", "a")), "implicit")
    assert senses.available_splits(corpus_of(("Implicit", "a"))) == ["implicit"]


@pytest.mark.parametrize(
    ("sense", "positives", "negatives"),
    [
        ("TEMPORAL", [0, 7], [1, 2, 3, 4]),
        ("CONTINGENCY", [0, 1, 2], [3, 4, 7]),
        ("contingency.cause", [0], [1, 3, 4, 7]),
        ("EXPANSION", [4], [0, 1, 2, 3, 7]),
        ("EntRel", [3], [0, 1, 2, 4, 7]),
    ],
)
def test_positives_and_negatives(sense, positives, negatives):
    found = senses.classes(MIXED, senses.split_rows(MIXED, "all"), sense)
    assert [rows.tolist() for rows in found] == [positives, negatives]


def test_senses_are_found_in_any_case_and_near_ones_are_offered():
    assert senses.default_senses(MIXED) == ["CONTINGENCY", "EXPANSION", "TEMPORAL", "EntRel"]
    assert senses.default_senses(corpus_of(("", "neg"), ("", "pos"))) == ["pos"]
    assert senses.find_sense(MIXED, "CONTINGENCY.cause") == "Contingency.Cause"
    for typed, offered in [("contingancy", "CONTINGENCY"), ("reason", "Contingency.Cause.Reason")]:
        with pytest.raises(probe.ProbeError, match=f"Did you mean {offered}"):
            senses.find_sense(MIXED, typed)


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        ("ji", "vv" + "t" * 19 + "ee--"),
        ("lin", "--" + "t" * 20 + "ve-"),
        ("conll", "--" + "t" * 20 + "ve-"),
    ],
)
def test_standard_parts_by_section(scheme, expected):
    relations = tuple(Relation(f"wsj_{n:02}01", "", ("a",), "", "", "x") for n in range(25))
    found = parts.standard_parts(Corpus("wsj", "conll", relations), scheme, np.arange(25))
    assert "".join("tve-"[part] for part in found) == expected
    with pytest.raises(probe.ProbeError, match="wsj_SSNN"):
        parts.standard_parts(MIXED, scheme, np.arange(len(MIXED)))


@pytest.mark.parametrize("held_out", ["validation", "test"])
def test_the_one_part_that_is_held_out_is_tested_and_train_lends_whole_documents(held_out):
    documents, names = np.arange(500) // 5, np.repeat(["train", held_out], [400, 100])
    relations = tuple(Relation("", "", ("a",), "", "", "x", part=name) for name in names)
    assigned = parts.standard_parts(Corpus("toy", "table", relations), "given", documents)
    assert np.bincount(assigned).tolist() == [340, 60, 100]
    assert (assigned[400:] == parts.TEST).all()
    assert len(set(zip(documents, assigned, strict=True))) == 100
