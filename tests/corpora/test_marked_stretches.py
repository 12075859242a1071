"""Offsets in other units than characters, and labels that belong to words."""

import json
from pathlib import Path

import pandas as pd
import pytest

import probe
from tests.helpers import ROOT

FILES = ROOT / "tests" / "cases" / "files"
UNITS = {
    "characters": len,
    "UTF-8 bytes": lambda text: len(text.encode()),
    "UTF-16 units": lambda text: len(text.encode("utf-16-le")) // 2,
}
SENTENCES = [
    ("The ", "mill", " is shut."),
    ("At the café we ", "rest", " by the lake."),
    ("🙂 we ", "walk", " on and on."),
    ("  Déjà 🙂🙂 ", "vu", ""),
    ("Мы шли ", "домой", " вечером."),
]
CHINESE = [("我们在", "湖边", "休息。"), ("他", "走", "了很远很远很远。")]


def table(unit, sentences=SENTENCES):
    size = UNITS[unit]
    return pd.DataFrame(
        {"text": a + b + c, "start": size(a), "end": size(a + b), "surface": b, "label": "x"}
        for a, b, c in sentences
    )


def words(source):
    return [r.text[slice(*r.target)] for r in probe.load_corpus(source)]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("dropped", [[], ["surface"]])
@pytest.mark.parametrize("sentences", [SENTENCES, CHINESE])
def test_every_unit_marks_the_same_words(unit, dropped, sentences):
    table(unit, sentences).drop(columns=dropped).to_csv("t.csv", index=False)
    assert words("t.csv") == [word for _, word, _ in sentences]


@pytest.mark.parametrize(("name", "span"), [("utf16", (5, 9)), ("byte", (15, 19))])
def test_one_row_is_enough_to_show_the_unit(name, span):
    path = FILES / f"{name}_offsets.csv"
    assert probe.load_corpus(path)[3].target == span
    assert probe.load_corpus(pd.read_csv(path).drop(columns="word"))[3].target == span


@pytest.mark.parametrize("unit", UNITS)
def test_a_column_shows_the_unit_of_parts_of_words(unit):
    endings = [
        ("Café talk", "ed", " on and on."),
        ("🙂 naïve", "ly", " we left."),
        ("go", "es", ""),
    ]
    assert words(table(unit, endings)) == ["ed", "ly", "es"]


def test_single_characters_stay_where_they_are(caplog):
    text = "A café, a crème brûlée à la 🙂 mode."
    rows = [{"text": text, "start": n, "end": n + 1, "label": "x"} for n in range(len(text))]
    assert words(pd.DataFrame(rows)) == list(text)
    assert "are read so" not in caplog.text


@pytest.mark.parametrize("dropped", [[], ["surface"]])
def test_a_row_in_another_unit_than_the_rest_is_refused(dropped):
    mixed = pd.concat([table("characters"), table("UTF-8 bytes")[1:2]], ignore_index=True)
    with pytest.raises(probe.ProbeError, match="line 5: start and end count UTF-8 bytes here"):
        probe.load_corpus(mixed.drop(columns=dropped))


@pytest.mark.parametrize(
    ("by_start", "by_end", "habit"), [(1, 1, "count from 1"), (0, -1, "include the end")]
)
def test_offsets_that_are_one_out_are_refused(by_start, by_end, habit):
    rows = table("characters")
    with pytest.raises(probe.ProbeError, match=f"line 0: by the column surface.*{habit}"):
        probe.load_corpus(rows.assign(start=rows.start + by_start, end=rows.end + by_end))


def test_a_row_that_misses_its_word_is_refused_unless_it_marks_a_whole_one():
    rows = table("characters")
    assert words(rows.replace({"surface": {"mill": "factory"}}))[0] == "mill"
    with pytest.raises(
        probe.ProbeError, match="line 0: start and end mark 'he m', and the surface"
    ):
        probe.load_corpus(rows.replace("The mill is shut.", "<b>The mill</b> is shut."))


TEXTS = ["The lamp left the road.", "A small garden left", "We walked home, slowly"]
TAGS = [["D", "N", "V", "D", "N", "P"], ["D", "A", "N", "V"], ["N", "V", "N", "A"]]


def write(labels, name):
    rows = pd.DataFrame({"text": TEXTS, "label": labels})
    if name.endswith(".csv"):
        rows.to_csv(name, index=False)
    else:
        Path(name).write_text("\n".join(map(json.dumps, rows.to_dict("records"))))
    return name


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
@pytest.mark.parametrize(
    "labels",
    [
        TAGS,
        [" ".join(tags) for tags in TAGS],
        [[int(tag == "N") for tag in tags] for tags in TAGS],
        [[-100, *map(ord, tags), -100] for tags in TAGS],
        [[], [[2, 7, "THING"]], []],
        [[(4, 8, "THING")]] * 3,
        [[4, 8, "THING"]] * 3,
        [[{"start": 4, "end": 8, "label": "THING"}]] * 3,
        [{"entities": [[4, 8, "THING"]]}] * 3,
    ],
)
def test_labels_of_words_are_no_classes_of_the_text(labels, name):
    with pytest.raises(probe.ProbeError, match=r"line \d: the label is a list.*text, start, end"):
        probe.load_corpus(write(labels, name))


@pytest.mark.parametrize(
    "labels", [[["a"], ["a", "b", "c", "d"], ["b", "c"]], [["a", "a", "b"]] * 3, ["not at all"] * 3]
)
def test_several_classes_of_a_text_are_still_read(labels):
    assert len(probe.load_corpus(write(labels, "t.jsonl"))) == 3
