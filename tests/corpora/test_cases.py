"""Small invented files, each of a kind of fault that real ones have."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import probe
from probe.corpora import decoding
from tests.corpora import writers
from tests.corpora.test_tables import load
from tests.helpers import ROOT, TINY, write_toy_corpus

CASES = ROOT / "tests" / "cases"


def case(name, **options):
    return probe.load_corpus(CASES / name, **options)


def classes(corpus):
    return [sense.split(".")[0] for relation in corpus for sense in relation.senses]


def test_a_corpus_of_another_framework_has_relations_without_a_type():
    assert [(r.type, r.senses) for r in case("type-none.rels")] == [
        ("", ("result",)),
        ("", ("contrast",)),
    ]


def test_odd_rows_are_counted_and_a_corpuss_own_class_is_kept(caplog):
    corpus = case("empty-unit.rels")
    assert (len(corpus), [skip.reason for skip in corpus.ledger.skipped]) == (3, ["empty argument"])
    assert "repetition" in classes(corpus)
    text = (CASES / "empty-unit.rels").read_text("utf-8")
    slips = load(
        text.replace("repetition", "Expanson.List").replace("explicit", "odd", 1), "t.rels"
    )
    assert [skip.reason for skip in slips.ledger.skipped] == [
        "unknown type 'odd'",
        "empty argument",
        "unknown label",
    ]
    assert "'Expanson.List'" in caplog.text


@pytest.mark.parametrize(("name", "n_relations"), [("span-on-bom", 4), ("span-on-bom-short", 1)])
def test_a_span_may_start_on_the_byte_order_mark(name, n_relations):
    corpus = case(name)
    assert (len(corpus), corpus[0].text) == (
        n_relations,
        "The kiln cooled overnight We opened it at dawn",
    )


def test_quotation_marks_swallow_no_row_in_silence(caplog):
    assert classes(case("quotes-and-short-row.tsv")) == [
        "Comparison",
        "Temporal",
        "Contingency",
        "Expansion",
    ]
    with pytest.raises(probe.ProbeError, match="line 2: a quotation mark opens"):
        load('text\tlabel\n"Come in\ta\nstray\nWe close"\tb\n')
    assert load('text,label\n"One, two, three\nfour",a\n')[0].text == "One, two, three\nfour"
    assert not caplog.text
    load('text,label\n"Come in,a\nSit,b\nWe close",c\n')
    assert "line 2: a quoted cell holds lines" in caplog.text


def test_discogems_columns_take_effect():
    assert [r.doc for r in case("discogem2.csv")] == ["mill", "mill", "ferry"]
    german = case("discogem2.csv", columns={"label": "MV_de", "doc": "itemid"})
    assert (classes(german), german[2].doc) == (["Temporal", "Expansion", "Comparison"], "i3")
    other = case("discogem-other-label.tsv", columns={"sense": "majoritylabel_sampled_qa"})
    assert [(r.type, r.doc) for r in other] == [("Implicit", "mill"), ("Implicit", "ferry")]
    assert classes(other) == ["Contingency", "Comparison"]


def test_short_names_of_parts_are_read_and_others_are_named(caplog):
    parts = [relation.part for relation in case("short-part-names.tsv")]
    assert list(map(parts.count, ("train", "validation", "test"))) == [36, 12, 12]
    load("text,label,split\na,b,implicit\n")
    assert not caplog.text
    load("text,label,split\na,b,holdout\n")
    assert "'holdout'" in caplog.text


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("type-underscore-masked.rels", "", "the corpus is masked"),
        ("other-header.tsv", "", "sentence1, sentence2, gold_label"),
        ("no-header.tsv", "", "3 columns, but no header"),
        ("pandas-default.json", "", 'orient="records"'),
        ("type-none.rels", "--column sense=label", "whose columns are fixed"),
        ("discogem2.csv", "--column type=genre", "column role for DiscoGeM"),
        ("windows-1251.csv", "--encoding utf-8", "line 2: this line is not utf-8"),
        ("windows-1251.csv", "--encoding zip", "Unknown encoding"),
    ],
)
def test_a_message_names_the_cause(cli, name, flags, message):
    assert (
        message
        in cli("corpus", "stats", "--corpus", CASES / name, *flags.split(), fails=True).stderr
    )


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("windows-1251.csv", "Река поднялась, но мост устоял.", "Windows-1251"),
        ("shift-jis.csv", "川は増水したが、橋は持ちこたえた。", "CP932"),
    ],
)
def test_a_legacy_encoding_is_read_and_named(name, text, encoding, caplog):
    assert case(name, encoding=encoding)[0].text == text
    assert not caplog.text
    assert case(name)[0].text == text
    assert f"read as {encoding}" in caplog.text


def test_damaged_utf_8_gets_a_notice_and_then_its_line(caplog):
    load(damaged := "text,label\ncafé é,a\n".encode() + b"caf\xe9,b\n")
    assert "t.csv is not Unicode" in caplog.text
    with pytest.raises(probe.ProbeError, match="line 3: this line is not utf-8"):
        load(damaged, encoding="utf-8")


def test_a_named_encoding_is_remembered_and_reaches_the_header(cli):
    Path("mac.csv").write_bytes("Côté,label\nà l’été,a\n".encode("mac-roman"))
    probe.open_run(corpus="mac.csv", model=TINY, encoding="mac-roman", columns={"text": "Côté"})
    assert json.loads(cli("corpus", "export").stdout)["text"] == "à l’été"


def test_labels_as_pandas_writes_them():
    assert case("pandas-lists.csv")[1].senses == ("Temporal", "Expansion")
    cells = ["1", "1.0", "1.5", '"[1, 2]"', "['a' 'b']", "\"('a',)\"", "[sic]", "(1)"]
    corpus = load("text,label\n" + "".join(f"t,{cell}\n" for cell in cells))
    assert [";".join(r.senses) for r in corpus] == [
        "1",
        "1",
        "1.5",
        "1;2",
        "a;b",
        "a",
        "[sic]",
        "(1)",
    ]


def test_a_label_with_one_example_gets_a_notice(caplog):
    load(rows := "text,label\n" + "a,x\nb,y\n" * 15)
    assert not caplog.text
    load(rows + "30,Total\n")
    assert "one example each: 'Total'" in caplog.text


def test_odd_labels_steer_no_terminal_and_boxes_in_figures_get_one_notice(cli):
    text = Path(write_toy_corpus()).read_text("utf-8")
    Path("toy.csv").write_text(text.replace("Temporal", "\x1b[2J時間"), "utf-8")
    result = cli(
        "run",
        "--corpus",
        "toy.csv",
        "--model",
        TINY,
        "--split",
        "explicit",
        "--sense",
        "\ufffd[2J時間",
    )
    assert "時間" in result.stdout
    assert "\x1b" not in result.stdout + next(Path().rglob("table-5.2.csv")).read_text("utf-8")
    assert result.stderr.count("font lacks") == 1


@pytest.mark.parametrize("row", ["a,b\n", "a\tb\n", '{"text": "a", "label": "b"}\n'])
def test_too_many_rows_are_refused(row, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_ROWS", 50)
    header = "" if row.startswith("{") else f"text{row[1]}label\n"
    assert len(load(header + row * 50)) == 50
    with pytest.raises(probe.ProbeError, match="may have 50 rows"):
        load(header + row * 51)


def test_an_absurd_feature_is_refused():
    with pytest.raises(probe.ProbeError, match=r"1e\+100 in row 1, column 0"):
        probe.lasso_path(np.array([[0], [1e100]]), [0, 1], 1)


def test_other_files_that_are_not_what_they_seem(cli):
    flags = (
        "--corpus",
        write_toy_corpus(),
        "--sense",
        "temporal",
        "--memory",
        CASES / "fasttext.bin",
    )
    assert "fastText model" in cli("semder", *flags, fails=True).stderr
    flags = "--model", CASES / "latin-lm.pt", "--corpus", CASES / "cyrillic.csv"
    assert "% of the characters" in cli("lasso", *flags).stderr


def conll_line(doc, first, second, sentences=(0, 1)):
    arguments = {
        f"Arg{n + 1}": {
            "CharacterSpanList": [span],
            "RawText": text,
            "TokenList": [[*span, n, sentences[n], 0]],
        }
        for n, (span, text) in enumerate([first, second])
    }
    return json.dumps({"DocID": doc, "Type": "Implicit", "Sense": ["Expansion"]} | arguments)


@pytest.mark.parametrize("format", ["conll", "pipe"])
def test_a_text_that_lost_its_line_feeds_is_cut_from_the_article(format):
    first, second = ([0, 15], "We think.So it"), ([17, 22], "ended")
    if format == "conll":
        path = writers.put(Path("c/relations.json"), conll_line("wsj_0299", first, second))
        writers.put(Path("c/raw/wsj_0299"), "We think.\nSo it. ended")
    else:
        cells = {0: "Implicit", 1: "02", 2: "99", 11: "Expansion", 22: "0..15", 32: "17..22"}
        path = writers.put(
            Path("c/02/a.pipe"), writers.pipe(48, cells | {24: first[1], 34: second[1]})
        )
        writers.put(Path("c/raw/wsj/02/wsj_0299"), "We think.\nSo it. ended")
    assert probe.load_corpus(path)[0].text == "We think. So it ended"
    shutil.rmtree("c/raw")
    assert probe.load_corpus(path)[0].text == "We think.So it ended"


def test_conlls_chinese_relations_may_lie_inside_a_sentence():
    lines = [conll_line(f"chtb_000{n}", ([0, 2], "下雨"), ([3, 5], "路滑"), (0, n)) for n in (0, 1)]
    assert [r.inter_sentential for r in load("\n".join(lines), "relations.json")] == [False, True]
