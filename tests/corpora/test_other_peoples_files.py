"""Tables and matrices as data sets and other tools leave them."""

import gzip
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import probe
from tests.helpers import ROOT, TINY

FILES = ROOT / "tests" / "cases" / "files"


@pytest.fixture
def lasso(cli):
    def run(corpus, features, *flags, fails=False):
        words = "--corpus", FILES / corpus, "--features", FILES / features, *flags
        return cli("lasso", "--protocol", "crossfit", "--json", *words, fails=fails)

    return run


def accuracy(result):
    return json.loads(result.stdout)["results"][0]["accuracy"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("multi_hot.jsonl", "multi-hot vectors"),
        ("one_hot.jsonl", "one-hot"),
        ("nested.jsonl", "line 1: the label is nested in meta"),
        ("token_level.jsonl", "For a label on each token, give CoNLL-U"),
    ],
)
def test_a_refusal_names_the_cause(name, cause):
    with pytest.raises(probe.ProbeError, match=cause):
        probe.load_corpus(FILES / name)


@pytest.mark.parametrize(
    ("name", "notice"),
    [
        ("comma_ids.tsv", "each of these is one label: '0,1'"),
        ("special_tokens.csv", "has [SEP], which is read as letters"),
        ("semicolon_ids.tsv", ""),
        ("question_answer.csv", ""),
        ("edge_spaces.csv", ""),
        ("own_type.csv", ""),
        ("train-00000-of-00001.parquet", ""),
    ],
)
def test_a_notice_is_given_where_it_is_true(name, notice, caplog):
    probe.load_corpus(FILES / name)
    assert notice in caplog.text if notice else not caplog.text


def test_what_is_read():
    def read(name):
        return probe.load_corpus(FILES / name)

    assert Counter(s for r in read("semicolon_ids.tsv") for s in r.senses) == {
        "0": 90,
        "1": 60,
        "2": 60,
        "3": 30,
    }
    assert [dict(r.other_columns)["type"] for r in read("own_type.csv")] == ["statement"] * 3 + [
        "question"
    ] * 3
    assert read("split_clitics.tsv")[0].text == "I don't know, and she didn't ask."
    assert read("edge_spaces.csv")[0].text == "walked to the mill"
    assert [r.text for r in read("train-00000-of-00001.parquet")] == [
        r.text for r in read("plain.csv")
    ]


def test_a_slip_in_a_known_type_is_still_an_error():
    with pytest.raises(probe.ProbeError, match="Did you mean Implicit"):
        probe.load_corpus(pd.DataFrame({"text": ["a"], "label": ["b"], "type": ["Implict"]}))


def test_a_control_character_is_no_other_encoding(caplog):
    Path("a.csv").write_bytes(b"text,label\nthe mill\x1b was shut,1\nthe bus \x12went,0\n")
    assert len(probe.load_corpus("a.csv")) == 2
    assert not caplog.text


def test_other_containers_are_named_and_a_damaged_one_is_explained():
    Path("a.jsonl.zst").write_bytes(b"\x28\xb5\x2f\xfd" + gzip.compress(b"text,label"))
    Path("cut.parquet").write_bytes((FILES / "train-00000-of-00001.parquet").read_bytes()[:-9])
    for name, cause in (("a.jsonl.zst", "Zstandard"), ("cut.parquet", "not a readable Parquet")):
        with pytest.raises(probe.ProbeError, match=cause):
            probe.load_corpus(name)


def test_a_hidden_test_label_is_no_class_unless_train_has_it_too(lasso):
    printed = lasso("hidden_test", "hidden_test.npy").stdout
    (result,) = json.loads(printed)["results"]
    assert (result["accuracy"], result["n_test"]) == (1, 60)
    rows = {"text": list("abc"), "label": [-1, 1, -1], "part": ["train", "train", "test"]}
    assert len(probe.load_corpus(pd.DataFrame(rows))) == 3


def test_features_say_in_which_order_the_files_are_read(lasso):
    assert (
        "in this order: dev.csv, test.csv, train.csv"
        in lasso("three_parts", "train_dev_test.npy").stderr
    )


@pytest.mark.parametrize("name", ["acts.safetensors", "acts.npz", "acts.pt"])
def test_a_file_with_one_matrix_is_read(lasso, name):
    assert accuracy(lasso("plain.csv", name)) == 1


def test_three_axes_take_a_layer_which_is_remembered(lasso, cli):
    assert "--layer, from 0 to 2" in lasso("plain.csv", "layers.npy", fails=True).stderr
    lasso("plain.csv", "layers.npy", "--layer", 1)
    np.testing.assert_array_equal(probe.open_run().states()[0], np.load(FILES / "layers.npy")[:, 1])
    assert json.loads(cli("lasso", "--json").stdout)["model"] == "layers layer 1"
    np.savez("two.npz", a=np.eye(60), b=np.eye(60))
    assert "2 matrices (a, b)" in lasso("plain.csv", Path("two.npz").absolute(), fails=True).stderr


def test_the_bits_of_bfloat16_are_refused_and_counts_are_not(lasso):
    for name in ("bf16_bits.npy", "bf16_void.npy"):
        assert "bfloat16" in lasso("plain.csv", name, fails=True).stderr
    np.save("counts.npy", (np.load(FILES / "plain.npy") > 0).astype(np.uint16))
    assert accuracy(lasso("plain.csv", Path("counts.npy").absolute())) > 0.7


def test_labels_that_are_a_measure_get_one_line_that_names_bins(cli):
    words = "lasso", "--corpus", FILES / "continuous.csv", "--model", TINY
    _, message = cli(*words, "--pool", "final", fails=True).stderr.splitlines()
    assert "--bins" in message
    assert len(json.loads(cli(*words, "--bins", 2, "--json").stdout)["results"]) == 1
    assert "2: " in cli("lasso").stdout


def test_bins_divide_ratings_of_which_most_are_the_highest():
    table = pd.DataFrame(
        {"text": [f"text {n}" for n in range(10)], "label": [1, 2, 3, 4] + [5] * 6}
    )
    labels = Counter(relation.senses[0] for relation in probe.load_corpus(table, bins=2))
    assert labels == {"1: 1 to 4": 4, "2: 5 to 5": 6}


@pytest.mark.parametrize("name", ["bom_damaged.csv", "bom_damaged_id.csv"])
def test_a_byte_order_mark_settles_the_encoding_of_a_damaged_file(name):
    with pytest.raises(probe.ProbeError, match="line 4: this line is not utf-8"):
        probe.load_corpus(FILES / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_comes_before_a_named_encoding(encoding):
    Path("t.csv").write_bytes("\ufefftext,label\ncafé,a\n".encode(encoding))
    assert probe.load_corpus("t.csv", encoding="cp1251")[0].text == "café"


def test_a_parquet_column_that_cannot_be_read_is_named():
    with pytest.raises(probe.ProbeError, match="the column 'when' does not hold the timestamp"):
        probe.load_corpus(FILES / "far_timestamp.parquet")


def test_conlls_blind_set_is_in_no_part_beside_the_others(caplog):
    def write(folder):
        argument = {"RawText": folder, "CharacterSpanList": [[0, len(folder)]]}
        row = {"Arg1": argument, "Arg2": argument, "Type": "Implicit", "Sense": ["Temporal"]}
        Path("task", folder).mkdir(parents=True)
        Path("task", folder, "relations.json").write_text(json.dumps(row | {"DocID": folder}))

    for folder in ("en-blind-test", "en-test"):
        write(folder)
    assert [r.part for r in probe.load_corpus("task/en-blind-test")] == ["test"]
    assert not caplog.text
    assert {r.doc: r.part for r in probe.load_corpus("task")} == {
        "en-blind-test": "",
        "en-test": "test",
    }
    assert "--test-corpus can name it" in caplog.text
