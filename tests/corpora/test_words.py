"""Examples that are a marked stretch of a text: CoNLL-U, and tables with offsets."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import probe
from tests.helpers import write_csv


def line(number, form, upos="_", feats="_", misc="_"):
    return "\t".join([str(number), form, "_", upos, "_", feats, "_", "_", "_", misc])


SENTENCES = [
    [
        "# newdoc id = first",
        "# text = I don't  know = it.",
        line(1, "I", "PRON"),
        line("2-3", "don't"),
    ],
    [
        line(2, "do", "AUX", "Mood=Ind"),
        line(3, "n't", "PART"),
        line(4, "know", "VERB", misc="Seg=B"),
    ],
    [
        line("4.1", "ghost", "X"),
        line(5, "=", "SYM"),
        line(6, "it", "PRON"),
        line(7, ".", "PUNCT"),
        "",
    ],
    ["# newdoc", line("1-2", "du"), line(1, "de", "ADP"), line(2, "le", "DET")],
    [line(3, "New York", "PROPN", misc="SpaceAfter=No"), line(4, "!", "PUNCT"), ""],
]
CONLLU = "\n".join(content for lines in SENTENCES for content in lines)


def read(content=CONLLU, **columns):
    Path("words.conllu").write_text(content, "utf-8")
    return probe.load_corpus("words.conllu", columns=columns)


def marked(corpus):
    return [(r.text[slice(*r.target)], *r.senses) for r in corpus]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_each_word_is_marked_in_its_sentence(ending):
    corpus = read(CONLLU.replace("\n", ending))
    assert marked(corpus) == [
        *[("I", "PRON"), ("do", "AUX"), ("n't", "PART"), ("know", "VERB"), ("=", "SYM")],
        *[("it", "PRON"), (".", "PUNCT"), ("du", "ADP"), ("du", "DET")],
        *[("New York", "PROPN"), ("!", "PUNCT")],
    ]
    texts = {("first", "I don't  know = it."), ("words.conllu, line 13", "du New York!")}
    assert {(r.doc, r.text) for r in corpus} == texts


def test_a_label_is_a_field_a_key_or_the_next_words():
    assert marked(read(sense="mood")) == [("do", "Ind")]
    assert marked(read(sense="seg"))[2:4] == [("n't", "none"), ("know", "B")]
    following = read(sense="next:Seg")
    assert [word for word, label in marked(following) if label == "B"] == ["n't"]
    assert [skip.reason for skip in following.ledger.skipped] == [
        "no next word in its sentence"
    ] * 2


def test_a_text_that_lacks_its_words_is_replaced_and_a_masked_one_skipped(caplog):
    corpus = read(CONLLU.replace("I don't  know", "Something else"))
    assert corpus[0].text == "I don't know = it ."
    assert "not in their `# text`, first at line 1" in caplog.text
    masked = "\n".join(["# text = __ ___", line(1, "__", "X"), line(2, "___", "X"), "", ""])
    assert len(read(masked + CONLLU)) == 11
    with pytest.raises(probe.ProbeError, match="masked"):
        read(masked)


@pytest.mark.parametrize(
    ("content", "columns", "cause"),
    [
        (CONLLU.replace("\tSYM\t_", "\tSYM"), {}, "line 9: 9 columns"),
        (CONLLU.replace("5\t=", "five\t="), {}, "line 9: .*five"),
        (CONLLU, {"sense": "Sag"}, "Did you mean seg"),
        (CONLLU, {"doc": "upos"}, "no column doc"),
    ],
)
def test_bad_input_is_explained(content, columns, cause):
    with pytest.raises(probe.ProbeError, match=cause):
        read(content, **columns)


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_an_export_reads_back_with_its_offsets_and_further_columns(cli, name):
    corpus = read()
    cli("corpus", "export", "--corpus", "words.conllu", "-o", name)
    again = probe.load_corpus(name)
    assert again.relations == corpus.relations
    assert [r.other_columns for r in again] == [r.other_columns for r in corpus]


def test_offsets_reach_one_character_and_count_a_leading_space():
    rows = {"text": ["  a , b ."] * 3, "start": [2, 3, 6], "end": [3, 4, 9], "label": list("xyz")}
    corpus = probe.load_corpus(pd.DataFrame(rows))
    assert marked(corpus) == [("a", "x"), (" ", "y"), ("b .", "z")]
    assert (
        corpus.fingerprint != probe.load_corpus(pd.DataFrame(rows | {"end": [3, 4, 7]})).fingerprint
    )
    with pytest.raises(probe.ProbeError, match=r"line 2: start and end are '6' and '10'"):
        probe.load_corpus(pd.DataFrame(rows | {"end": [3, 4, 10]}))
    with pytest.raises(probe.ProbeError, match="would move its offsets"):
        probe.load_corpus(pd.DataFrame(rows), detokenise=True)


def test_times_under_the_same_names_mark_nothing(caplog):
    write_csv("talk.csv", [("text", "label", "start", "end"), ("Well.", "a", 0.5, 1.5)])
    (relation,) = probe.load_corpus("talk.csv")
    assert (relation.target, dict(relation.other_columns)) == (None, {"start": "0.5", "end": "1.5"})
    assert "mark nothing" in caplog.text


def test_bins_are_classes_of_equal_size_in_the_order_of_the_numbers():
    values = np.random.default_rng(0).normal(size=120)
    corpus = probe.load_corpus(pd.DataFrame({"text": range(120), "label": values}), bins=12)
    labels = pd.Series([relation.senses[0] for relation in corpus])
    assert list(pd.factorize(labels, sort=True)[0]) == list(pd.qcut(values, 12, labels=False))
    with pytest.raises(probe.ProbeError, match="has the label 'PRON'"):
        probe.load_corpus(pd.DataFrame({"text": ["I"], "label": ["PRON"]}), bins=2)


def test_gums_words_are_those_of_its_file(data):
    path = data / "disrpt2025" / "eng.erst.gum" / "eng.erst.gum_dev.conllu"
    unmasked = (
        doc for doc in path.read_text("utf-8").split("# newdoc") if "reddit" not in doc[:40]
    )
    rows = [content.split("\t") for doc in unmasked for content in doc.splitlines()]
    expected = [(row[1], row[3]) for row in rows if row[0].isdecimal() and row[1].strip("_")]
    corpus = probe.load_corpus(path)
    ours = [pair for pair in marked(corpus) if pair[0].strip("_")]
    assert len(ours) == len(expected) > 20_000
    assert np.mean([a == b for a, b in zip(ours, expected, strict=True)]) > 0.999
