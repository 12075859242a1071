import gzip
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import probe
from probe.corpora.stats import statistics
from probe.report.corpus_summary import describe
from tests.corpora import writers
from tests.corpora.writers import DOC, OPTIONS, WRITERS, pipe, put, write

each_format = pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer.__name__)


@each_format
def test_one_document_reads_the_same_from_every_format(writer):
    folder, file = write(writer)
    name, carried = WRITERS[writer]
    corpus, rows = probe.load_corpus(folder), [OPTIONS[index] for index in carried]
    assert corpus.format == name
    assert [(r.doc, r.type, r.senses, r.text) for r in corpus] == [
        (DOC, row.type, row.senses, row.text) for row in rows
    ]
    if name != "disrpt":
        assert [(r.arg1, r.arg2, r.connective) for r in corpus] == [
            tuple(map(" ".join, (row.arg1, row.arg2, row.connective))) for row in rows
        ]
    assert probe.load_corpus(file, format=name).relations == corpus.relations


@each_format
def test_gzip_reads_the_same(writer):
    folder, _ = write(writer)
    expected = probe.load_corpus(folder).relations
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert probe.load_corpus(folder).relations == expected


@each_format
@settings(max_examples=8)
@given(hidden=st.text("abcé <>12", min_size=1, max_size=12))
def test_hidden_fields_never_reach_a_relation(writer, hidden):
    expected = probe.load_corpus(write(writer)[0]).relations
    assert probe.load_corpus(write(writer, hidden)[0]).relations == expected


junk = st.binary(max_size=3) | st.sampled_from(
    [
        b"|",
        b"\t",
        b"\n",
        b'"',
        b",",
        b";",
        b"..",
        b"9" * 30,
        b"-1",
        b"[",
        b"{",
        b"null",
        b"\xff\xfe",
    ]
)


@each_format
@given(
    edits=st.lists(
        st.tuples(st.integers(0, 9999), st.integers(0, 40), junk), min_size=1, max_size=3
    ),
    forced=st.booleans(),
)
def test_a_damaged_file_gives_relations_or_an_error_that_names_it(writer, edits, forced):
    _, file = write(writer)
    content = bytearray(file.read_bytes())
    for place, length, replacement in edits:
        start = place * len(content) // 10_000
        content[start : start + length] = replacement
    file.write_bytes(content)
    try:
        corpus = probe.load_corpus(file, format=WRITERS[writer][0] if forced else None)
        assert all(relation.text and relation.senses for relation in corpus)
    except probe.ProbeError as error:
        message = str(error)
        assert file.name in message


def standoff(raw, *lines, name="doc"):
    put(Path("c/raw/00", name), raw)
    return put(Path("c/gold/00", name), "\n".join(pipe(34, cells) for cells in lines))


SENTENCES = {
    "Greek": ("Έβρεχε όλη τη νύχτα", ". ", "Ο δρόμος έκλεισε"),
    "Hindi": ("रात भर बारिश हुई", "। ", "सड़क बंद हो गई"),
    "Chinese": ("下了一夜的雨", "。", "道路被封闭了"),
    "emoji": ("It rained 🌧🌧 all night", ". ", "The road closed"),
}


@pytest.mark.parametrize("language", SENTENCES)
@pytest.mark.parametrize(("encoding", "unit"), [("utf-32-le", 4), ("utf-8", 1), ("utf-16-le", 2)])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize(
    ("stored", "counted"), [("\n", "\n"), ("\r\n", "\n"), ("\r\n", "\r\n"), ("\n", "\r\n")]
)
def test_the_convention_of_the_offsets_is_found_from_the_data(
    language, encoding, unit, mark, stored, counted
):
    arg1, stop, arg2 = SENTENCES[language]

    def span(before, text):
        ends = (
            len(f"{mark}Title{counted * 3}{t}".encode(encoding)) // unit
            for t in (before, before + text)
        )
        return "..".join(map(str, ends))

    raw = f"{mark}Title{stored * 3}{arg1}{stop}{arg2}{stop}"
    standoff(
        raw, {0: "Implicit", 8: "Contingency", 14: span("", arg1), 20: span(arg1 + stop, arg2)}
    )
    (relation,) = probe.load_corpus("c")
    assert (relation.arg1, relation.arg2) == (arg1, arg2)


@pytest.mark.parametrize("raw", ["Too short.", "Incomprehensibilities " * 20])
def test_spans_that_do_not_fit_their_text_are_refused(raw):
    write(writers.pdtb3)
    put(Path("pdtb3/raw/02", DOC), raw)
    with pytest.raises(probe.ProbeError, match=rf"{DOC}, line 1: span 9\.\.24 does not fit"):
        probe.load_corpus("pdtb3")


def test_overlaps_merge_repeats_merge_and_every_row_is_accounted_for():
    base = {0: "AltLex", 1: "11..21", 8: "Contingency.Cause", 14: "0..9", 20: "11..29;"}
    standoff(
        "It rained. That meant we left. ___ ____",
        base,
        base | {8: " temporal.synchronous "},
        base | {27: "Rejected", 14: "junk"},
        base | {8: "Cmparison.Concession"},
        base | {20: ""},
        base | {1: "", 14: "31..34", 20: "35..39"},
        base | {0: "Explicit", 1: "", 7: "so"},
    )
    corpus = probe.load_corpus("c")
    assert corpus[0].text == "It rained That meant we left"
    assert corpus[0].text_without_connective == "It rained we left"
    assert corpus[0].senses == ("Contingency.Cause", "Temporal.Synchronous")
    figures = statistics(corpus)
    assert {reason: places[0][-6:] for reason, places in figures["skipped"].items()} == {
        "rejected": "line 3",
        "unknown label": "line 4",
        "empty argument": "line 5",
        "masked": "line 6",
    }
    assert "not kept: Cmparison.Concession (1)" in describe(figures)
    assert figures["n_explicit_without_span"] == 1
    assert "7 rows = 2 relations + 1 merged repeats + 4 skipped" in describe(figures)


def test_a_damaged_document_in_a_folder_is_an_error():
    folder, file = write(writers.pdtb3)
    put(file.with_name("wsj_0298"), "Explicit|1..2|cut short")
    with pytest.raises(probe.ProbeError, match="wsj_0298, line 1: 3 columns"):
        probe.load_corpus(folder)


def test_files_that_cannot_be_used_say_why():
    standoff("___ ____", {0: "Implicit", 8: "Expansion", 14: "0..3", 20: "4..8"})
    with pytest.raises(probe.ProbeError, match=r"masked.*--corpus gdtb"):
        probe.load_corpus("c")
    shutil.rmtree("c/raw")
    with pytest.raises(probe.ProbeError, match="no raw/ folder"):
        probe.load_corpus("c")
    put(Path("blind.json"), '{"Type": "", "Sense": [], "Arg1": {"CharacterSpanList": []}}')
    with pytest.raises(probe.ProbeError, match=r"Use relations\.json"):
        probe.load_corpus("blind.json")


def test_several_sources_join_and_a_mixed_folder_names_its_formats(caplog):
    first, second = write(writers.conll)[0], write(writers.disrpt)[0]
    assert len(probe.load_corpus([first, second])) == 9
    assert probe.load_corpus(".").format == "conll"
    assert "several formats (conll, disrpt)" in caplog.text
    assert {r.part for r in probe.load_corpus(".", format="disrpt")} == {"validation"}


def test_a_whole_pdtb_is_compared_with_the_published_counts():
    folder, file = write(writers.pdtb2_pipe)
    assert "published" not in statistics(probe.load_corpus(folder))
    content = file.read_text("latin-1")
    put(file, "\n".join(content.replace("|02|", f"|{n:02}|") for n in range(25)))
    summary = describe(statistics(probe.load_corpus(folder)))
    assert "18459" in summary
    assert (
        "differ for Explicit, Implicit, AltLex, EntRel, NoRel from those published for PDTB 2"
        in summary
    )


def test_trailing_spaces_do_not_move_the_pieces_of_an_ldc_argument():
    _, file = write(writers.ldc)
    file.write_bytes(file.read_bytes().replace(b"\n", b"  \n"))
    assert [r.text for r in probe.load_corpus(file)] == [row.text for row in OPTIONS]
