from pathlib import Path

import pytest

import probe
from probe.corpora.connectives import mine

CASES = [
    (
        "The ferry was quite full. However, she got aboard it.",
        "Comparison",
        "The ferry was quite full. She got aboard it.",
    ),
    (
        "The ferry was quite full. We must, therefore, walk there.",
        "Contingency",
        "The ferry was quite full. We must walk there.",
    ),
    (
        "Mr. Hale left the quay early, because he was feeling cold.",
        "Contingency",
        "Mr. Hale left the quay early. He was feeling cold.",
    ),
    (
        "She crossed the old bridge; and then she walked to the inn.",
        "Temporal",
        "She crossed the old bridge. She walked to the inn.",
    ),
]


@pytest.mark.parametrize(("text", "sense", "stand_in"), CASES)
def test_a_connective_is_kept_or_removed_without_a_trace(text, sense, stand_in):
    found = mine({"a": [text], "b": [f"{text[:-1]}!"]}, None, 0)
    explicit, implicit = sorted(found, key=lambda relation: relation.type)
    assert explicit.senses == implicit.senses == (sense,)
    assert (explicit.text[:-1], implicit.text[:-1]) == (text[:-1], stand_in[:-1])
    assert explicit.connective
    assert not implicit.connective


@pytest.mark.parametrize(
    "text",
    [
        "The ferry was quite full. However hard she tried, it was no use.",
        "She left the quay very early because of the cold and the rain.",
        "It was a present meant for them and I carried it all the way home.",
    ],
)
def test_look_alikes_are_left(text):
    assert mine({"a": [text]}, None, 0) == []


def test_the_command_writes_a_corpus_and_says_where_its_labels_come_from(cli):
    Path("book.txt").write_text("\n\n".join(text for text, _, _ in CASES))
    assert "not from annotators" in cli("corpus", "mine", "book.txt", "-o", "mined.csv").stderr
    assert [r.senses[0] for r in probe.load_corpus("mined.csv")] == [case[1] for case in CASES]


def test_no_pair_is_in_the_demo_twice():
    demo = probe.load_corpus("demo")
    assert len({(r.arg1.rstrip(".,;"), r.arg2.casefold()) for r in demo}) == len(demo) > 2000
    assert "not from annotators" in repr(demo)
