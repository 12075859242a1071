"""Counts that others published, on corpora that this repository may not hold."""

from collections import Counter

import pytest

import probe
from probe.corpora.detokenise import detokenise
from probe.corpora.labels import top_level
from probe.models.alphabets import BYTES

TYPES = ("Explicit", "Implicit", "EntRel", "NoRel", "Hypophora", "AltLex", "AltLexC")


@pytest.fixture(scope="module")
def gdtb(data):
    return probe.load_corpus(data / "gdtb")


def rows(corpus):
    return [corpus.ledger.rows_by_type[kind] for kind in TYPES]


def differences(first, second):
    a, b = (
        Counter((r.type, s) for r in c for s in set(map(top_level, r.senses)))
        for c in (first, second)
    )
    return {key: a[key] - b[key] for key in a | b if a[key] != b[key]}


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [("GUM", [7785, 4479, 577, 686, 476, 237, 6]), ("GENTLE", [471, 305, 34, 76, 4, 10, 0])],
)
def test_gdtbs_counts(data, prefix, expected):
    files = sorted((data / "gdtb/rst/gdtb/pdtb/gold/00").glob(f"{prefix}_*"))
    assert rows(probe.load_corpus(files)) == expected


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("English", [289, 194, 78, 49, 0, 46, 0]),
        ("German", [240, 214, 59, 30, 0, 17, 0]),
        ("Portuguese", [269, 256, 38, 33, 0, 29, 0]),
    ],
)
def test_ted_mdbs_counts(data, language, expected):
    corpus = probe.load_corpus(data / "ted-mdb" / language)
    assert rows(corpus) == expected
    assert len({relation.doc for relation in corpus}) == 6  # Talk 2150's two files are one.


def test_gdtb_has_gums_parts_and_natural_text(gdtb):
    assert (gdtb.format, gdtb.ledger.n_merged) == ("pdtb3", 123)
    assert all(bool(r.part) == r.doc.startswith("GUM") for r in gdtb)
    assert not any(" n't " in relation.text for relation in gdtb)


def test_gdtbs_two_forms_agree(gdtb, data):
    """`.rels` has no EntRel or NoRel, and merges two connectives over one pair of units."""
    rels = probe.load_corpus(data / "gdtb/rst/gdtb/disrpt")
    assert rows(rels) == [8256, 4784 - 5, 0, 0, 480, 247, 6]  # Five Implicit rows say NoRel.
    found = differences(gdtb, rels)
    assert {kind for kind, _ in found} == {"Explicit", "EntRel", "NoRel"}
    lost = [n for (kind, _), n in found.items() if kind == "Explicit"]
    assert min(lost) > 0
    assert sum(lost) <= rels.ledger.n_merged - gdtb.ledger.n_merged

    # `.rels` knows the sentences, so it can judge the pipe reader's guess.
    truth = {
        (r.doc, "".join(r.text.split())): r.inter_sentential for r in rels if r.type == "Implicit"
    }
    agrees = [
        truth[r.doc, "".join(r.text.split())] == r.inter_sentential
        for r in gdtb
        if r.type == "Implicit"
    ]
    assert sum(agrees) / len(agrees) > 0.98


def test_ted_mdbs_forms_agree(data):
    pipe = probe.load_corpus(data / "ted-mdb/English")
    new, old = (probe.load_corpus(data / f"disrpt{year}/eng.pdtb.tedm") for year in (2025, 2023))
    assert rows(new) == [289, 194, 0, 0, 0, 46, 0]
    assert old.ledger.rows_by_type[""] == 289 + 194 + 46
    expected = {("EntRel", "EntRel"): 78, ("NoRel", "NoRel"): 49, ("Implicit", "CONTINGENCY"): 1}
    assert differences(pipe, new) == expected


@pytest.mark.parametrize("part", ["dev", "test"])
def test_detokenised_units_equal_their_natural_form(data, part):
    lines = (
        (data / f"disrpt2025/eng.pdtb.gum/eng.pdtb.gum_{part}.rels").read_text("utf-8").split("\n")
    )
    cells = [line.split("\t") for line in lines[1:] if line]
    units = [
        (c[n], c[n + 2]) for c in cells for n in (3, 4) if "<*>" not in c[n] and c[n].strip("_ ")
    ]
    share = sum(detokenise(tokenised) == natural for tokenised, natural in units) / len(units)
    untouched = sum(tokenised == natural for tokenised, natural in units) / len(units)
    assert untouched < 0.5 < 0.93 <= share


def test_sst_keeps_its_parts_and_its_bytes(data):
    corpus = probe.load_corpus(data / "sst")
    assert Counter(r.part for r in corpus) == {"train": 6920, "validation": 872, "test": 1821}
    assert sum(len(BYTES.pack(r.text)) for r in corpus if r.part == "train") == 718_321
