import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import probe
from probe.corpora.relation import Relation
from probe.heads import svm
from probe.heads.materials import tokenise, word_pair
from probe.heads.svm import Parses
from probe.heads.vectors import read_vectors, train_vectors
from tests.helpers import write_csv

SPELLINGS = ["The", "the", "Mara", "MARA", "café", "unwanted", "last"]
VECTORS = np.random.default_rng(0).normal(size=(len(SPELLINGS), 6)).astype(np.float32)
WANTED = {"the", "mara", "café", "last", "absent"}


def gensim():
    return pytest.importorskip("gensim.models", reason="gensim has no wheel for this Python")


def test_trained_vectors_are_gensims_for_the_same_seed():
    sentences = [word_pair(relation)[0] for relation in probe.load_corpus("demo")][:1500]
    assert sum(map(len, sentences)) > 20_000  # several batches
    theirs = gensim().Word2Vec(sentences, vector_size=24, sg=1, min_count=1, workers=1, seed=3).wv
    for seed, is_same in ((3, True), (4, False)):
        ours = train_vectors(sentences, 24, seed)
        assert list(ours) == theirs.index_to_key
        assert np.allclose(list(ours.values()), theirs.vectors, atol=1e-3) == is_same


def write_vectors(form):
    vectors = gensim().KeyedVectors(6)
    vectors.add_vectors(SPELLINGS, VECTORS)
    vectors.save_word2vec_format("v", binary=form == "binary", write_header=form != "glove")
    return Path("v")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", ["binary", "text", "glove"])
def test_vectors_are_read_as_gensim_wrote_them(form, pack):
    path = write_vectors(form)
    path.write_bytes(pack(path.read_bytes()))
    found = read_vectors(path, WANTED)
    assert list(found) == ["the", "mara", "café", "last"]
    np.testing.assert_array_equal(list(found.values()), VECTORS[[1, 2, 4, 6]])


@pytest.mark.parametrize("form", ["binary", "text", "glove"])
def test_vectors_cut_short_are_refused(form):
    path = write_vectors(form)
    path.write_bytes(path.read_bytes()[:-15])
    with pytest.raises(probe.ProbeError, match=r"cut short|not a word and 6"):
        read_vectors(path, WANTED)


def test_tokens_are_the_treebanks():
    assert tokenise("Mara’s well-fed cat won't pay $3.50.") == [
        "mara",
        "'s",
        "well-fed",
        "cat",
        "wo",
        "n't",
        "pay",
        "$",
        "3.50",
        ".",
    ]


def test_a_connective_is_read_exactly_once():
    rows = [("Explicit", "we left", "as", arg2, "x") for arg2 in ("it rained", "as it rained")]
    header = ("type", "arg1", "connective", "arg2", "sense")
    apart, inside = probe.load_corpus(write_csv("t.csv", [header, *rows]))
    assert word_pair(apart) == word_pair(inside) == (["we", "left"], ["as", "it", "rained"])


def test_the_svms_features_by_hand():
    def word(text, at):
        return [text, {"CharacterOffsetBegin": at, "CharacterOffsetEnd": at + len(text)}]

    sentence = {
        "words": [word("We", 0), word("won", 3), word("so", 7), word("they", 10), word("lost", 15)],
        "parsetree": "( (S (S (NP (PRP We)) (VP (VBD won))) "
        "(RB so) (S (NP (PRP they)) (VP (VBD lost)))) )\n",
        "dependencies": [
            ["root", "ROOT-0", "won-2"],
            ["nsubj", "won-2", "We-1"],
            ["conj", "won-2", "lost-5"],
        ],
    }
    Path("parses.json").write_text(json.dumps({"d": {"sentences": [sentence]}}))
    Path("lexicon").write_text(
        "word,polarity\nwon,Positive\ntype=weaksubj word1=lost priorpolarity=negative\n"
    )
    Path("paths").write_text("01\twon\t9\n10\tlost\t7\n")
    relation = Relation(
        "d", "", (), "We won", "they lost", "We won they lost", spans=(((0, 6),), ((10, 19),), ())
    )
    families = svm.families(
        svm.read_polarity(Path("lexicon")),
        svm.read_clusters(Path("paths")),
        Parses([Path("parses.json")]),
    )
    found = {name: set(family.features(relation)) for name, family in families.items()}
    assert found["bag of words"] == {"1 we", "1 won", "2 they", "2 lost"}
    assert found["word pairs"] == {"we they", "we lost", "won they", "won lost"}
    assert {"first we|they", "last 2 lost", "first3 1 we won"} < found["first-last and first-3"]
    assert found["polarity"] == {"1 1 positive", "2 1 negative", "positive negative"}
    assert found["Brown cluster pairs"] == {"01 10"}
    assert {"both S -> NP VP", "1 VBD -> won"} < found["production rules"]
    assert not any("RB" in rule for rule in found["production rules"])
    assert found["dependency rules"] == {"1 won <- nsubj"}
    assert len(svm.families()) == 3


@pytest.mark.parametrize("read", [svm.read_polarity, svm.read_clusters])
def test_an_empty_word_list_is_refused(read):
    Path("empty").touch()
    with pytest.raises(ValueError, match="no entries"):
        read(Path("empty"))
