"""Labels from a treebank's features, and CoNLL-U as it is found in the wild."""

import json
import random
from pathlib import Path

import pytest

import probe
from probe.corpora import decoding
from probe.corpora.columns import likely_documents
from probe.corpora.formats import conllu
from tests.corpora.test_words import line, marked, read
from tests.helpers import ROOT

FILES = ROOT / "tests" / "cases" / "files"


def case(name, **columns):
    return marked(probe.load_corpus(FILES / name, columns=columns))


def random_tenses(n_sentences=150):
    rng, sentences = random.Random(0), []
    for _ in range(n_sentences):
        nouns = ("".join(rng.choices("aeioumnst", k=4)) for _ in range(2))
        verb, tense = rng.choice(["walked", "worked", "waited"]), rng.choice(["Past", "Pres"])
        words = [(next(nouns), "NOUN"), (verb, "VERB", f"Tense={tense}"), (next(nouns), "NOUN")]
        sentences.append("\n".join(line(n, *word) for n, word in enumerate(words, 1)))
    return "\n\n".join(sentences) + "\n"


def test_a_tense_dealt_out_at_random_is_not_found_though_the_verbs_are(cli):
    Path("t.conllu").write_text(random_tenses())

    def result(label, sense):
        words = "--corpus", "t.conllu", "--column", f"sense={label}", "--sense", sense
        printed = cli("lasso", *words, "--model", "bundled", "--protocol", "crossfit", "--json")
        return json.loads(printed.stdout)["results"][0]

    past, verbs = result("Tense", "Past"), result("has:Tense", "yes")
    assert (past["n_test"], verbs["n_test"]) == (150, 450)
    assert past["accuracy"] < 0.62 < 0.95 < verbs["accuracy"]


def test_a_file_without_a_rare_feature_adds_no_negatives_and_misc_keeps_its_own():
    Path("bank").mkdir()
    Path("bank/a.conllu").write_text(line(1, "boat", misc="Seg=B") + "\n" + line(2, "s"))
    Path("bank/b.conllu").write_text(line(1, "sank", feats="Tense=Past", misc="Seg=B"))
    assert marked(probe.load_corpus("bank", columns={"sense": "Tense"})) == [("sank", "Past")]
    assert marked(probe.load_corpus("bank", columns={"sense": "Seg"}))[1] == ("s", "none")


def test_the_next_words_feature_is_set_against_those_that_have_it():
    corpus = read(random_tenses(3), sense="next:Tense")
    assert [r.target[0] for r in corpus] == [0, 0, 0]


@pytest.mark.parametrize(
    ("name", "label", "expected"),
    [
        ("two_values", "PronType", [("Who", "Int"), ("that", "Rel"), ("Which", "Int", "Rel")]),
        ("both_fields", "Number", [("Boats", "Plur")]),
        ("reordered", "upos", [("Boats", "NOUN"), ("sail", "VERB")]),
    ],
)
def test_the_right_cell_gives_the_classes(name, label, expected):
    assert case(f"{name}.conllu", sense=label) == expected


def test_conllu_plus_is_read_by_the_columns_that_it_declares():
    assert case("plus.conllup") == [("Boats", "NOUN"), ("float", "VERB")]
    own = "# global.columns = FORM ID MY:TAG\nBoats\t1\tB\nfloat\t2\tO\n"
    assert marked(read(own, sense="my:tag")) == [("Boats", "B"), ("float", "O")]
    with pytest.raises(probe.ProbeError, match="no word has a field or key 'upos'"):
        read(own)
    with pytest.raises(probe.ProbeError, match=r"line 3: 4 columns.*CoNLL-U Plus has 3"):
        read(own.replace("\tO", "\tO\t_"), sense="my:tag")
    with pytest.raises(probe.ProbeError, match="line 1: CoNLL-U Plus is read only with ID"):
        read(own.replace(" ID", " N"))


def test_word_zero_is_named():
    with pytest.raises(probe.ProbeError, match="line 2: the word id is 0"):
        case("word_zero.conllu")


def test_unreleased_copies_are_left_out_unless_named():
    assert len(case("treebank")) == len(case("treebank/not-to-release")) == 2


def test_too_many_words_are_refused_before_any_is_parsed(monkeypatch):
    Path("bank").mkdir()
    for name in "ab":
        Path(f"bank/{name}.conllu").write_text(random_tenses(10))
    monkeypatch.setattr(decoding, "MAX_ROWS", 60)
    assert len(probe.load_corpus("bank")) == 60
    monkeypatch.setattr(decoding, "MAX_ROWS", 59)
    monkeypatch.delattr(conllu, "_parse")
    with pytest.raises(probe.ProbeError, match="may have 59 rows"):
        probe.load_corpus("bank")


def test_a_word_is_no_document_even_after_an_export(cli):
    sentences = (line(1, f"w{n % 20}", "X") + "\n" + line(2, f"v{n // 20}", "Y") for n in range(99))
    assert likely_documents(read("\n\n".join(sentences))) == ""
    cli("corpus", "export", "--corpus", "words.conllu", "-o", "words.csv")
    assert likely_documents(probe.load_corpus("words.csv")) == ""
    Path("t.csv").write_text(
        "text,label,book\n" + "".join(f"t{n},a,b{n % 20}\n" for n in range(99))
    )
    assert likely_documents(probe.load_corpus("t.csv")) == "book"
