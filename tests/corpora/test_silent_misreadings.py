"""Files that could be read without an error, and wrongly."""

import json
from pathlib import Path

import pandas as pd
import pytest

import probe
from tests.helpers import write_csv

OPTIONS = [("text", "label"), ("the river rose", "a"), ("the ferry ran", "b")]


def test_no_other_column_stands_in_for_a_named_one(caplog):
    rows = [{"text": "a", "label": "auto", "gold": "g"}, {"text": "b", "label": "auto"}]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert [r.senses for r in probe.load_corpus("t.jsonl", columns={"sense": "gold"})] == [("g",)]
    assert "no label: 1" in caplog.text


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_offsets_count_leading_spaces_and_a_line_ending_as_it_was_written(ending, caplog):
    texts = [" a hen sat", f"a{ending}fox ran"]
    starts = [3, 1 + len(ending)]
    table = pd.DataFrame({"text": texts, "start": starts, "label": "noun"})
    table.assign(end=table.start + 3).to_csv("t.csv", index=False, lineterminator="\n")
    marked = [r.text[slice(*r.target)] for r in probe.load_corpus("t.csv")]
    assert marked == ["hen", "fox"]
    assert ("two for a line ending" in caplog.text) == (len(ending) > 1)


def test_a_connective_in_a_plain_text_survives_an_export(cli):
    header = "text", "type", "connective", "label"
    write_csv("t.csv", [header, ("Prices rose but we left", "Explicit", "but", "Comparison")])
    cli("corpus", "export", "--corpus", "t.csv", "-o", "again.csv")
    assert probe.load_corpus("again.csv")[0].text_without_connective == "Prices rose we left"


def test_a_file_is_read_once_and_none_is_left_out_or_doubled_in_silence(caplog):
    Path("data").mkdir()
    Path("elsewhere").mkdir()
    path = Path(write_csv("data/licensing.csv", OPTIONS))
    assert len(probe.load_corpus([path, path.resolve()])) == 2
    assert len(probe.load_corpus(Path("data").glob("*.csv"))) == 2
    assert not caplog.text
    pd.read_csv(path).to_json("data/licensing.jsonl", orient="records", lines=True)
    Path("data/test.tsv").write_text("txet\tlabel\na\tb\n")
    Path("data/more").symlink_to(Path("elsewhere").resolve())
    assert len(probe.load_corpus("data")) == 4
    for notice in ("Are they copies?", "test.tsv is not in the format", "more is a link"):
        assert notice in caplog.text


def test_a_repeated_pair_keeps_both_of_its_numbers():
    table = pd.DataFrame({"arg1": "a", "arg2": list("bbcd"), "label": [3.2, 3.6, 1, 2]})
    assert len(probe.load_corpus(table, bins=2)) == 4


def test_a_type_that_only_resembles_a_relations_is_a_further_column():
    table = pd.DataFrame({"text": ["a", "b"], "label": "x", "type": ["poem", "novel"]})
    assert dict(probe.load_corpus(table)[1].other_columns) == {"type": "novel"}


@pytest.mark.parametrize("source", [[], [{"text": "a"}], {"text": ["a"]}, 3])
def test_what_is_no_corpus_is_refused(source):
    with pytest.raises(probe.ProbeError, match="one or more paths, or a DataFrame"):
        probe.load_corpus(source)
