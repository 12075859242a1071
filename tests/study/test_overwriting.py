"""No output replaces an input, whatever name the input goes by."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import probe
from tests.helpers import random_texts, save_network, write_csv

STUDY = "--corpus plain.csv --model tiny.safetensors"
STORY = "The river rose over the road. However, we took the ferry to the town.\n"

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture(autouse=True)
def run(isolated):
    """Write inputs of every kind. The folder `kept` remembers the corpus and the model."""
    rows = [(f"{text} {n} {'xq'[n % 2]}", n % 2) for n, text in enumerate(random_texts(60))]
    write_csv("plain.csv", [("text", "label"), *rows])
    write_csv("new.csv", [("id", "text"), (1, "the ferry x"), (2, "the river q")])
    for name in ("story.txt", "story.tsv"):
        Path(name).write_text(STORY)
    shutil.copy("plain.csv", "S.rows.csv")
    np.save("X.npy", np.random.default_rng(0).normal(size=(60, 3)))
    Path("symbolic.csv").symlink_to("plain.csv")
    Path("hard.csv").hardlink_to("plain.csv")
    run = probe.open_run("kept", corpus="plain.csv", model=save_network("tiny.safetensors"))
    run.apply(["a"], protocol="thesis", save="saved.json")
    return run


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "input_name"),
    [
        ("apply new.csv --load saved.json -o", "new.csv"),
        ("apply new.csv --load saved.json -o", "saved.json"),
        ("apply new.csv --load saved.json -o", "tiny.safetensors"),
        (f"apply new.csv {STUDY} -o", "plain.csv"),
        (f"apply {STUDY} --save", "plain.csv"),
        (f"apply {STUDY} --save", "tiny.safetensors"),
        (f"trace {STUDY} --neuron 1 --html", "plain.csv"),
        ("trace --file story.txt --model tiny.safetensors --neuron 1 --html", "story.txt"),
        ("report --run kept -o", "plain.csv"),
        ("report --run kept -o", "kept/run.json"),
        ("report --corpus plain.csv --features X.npy -o", "X.npy"),
        ("corpus export --corpus plain.csv -o", "plain.csv"),
        ("corpus export --corpus plain.csv -o", "kept/../plain.csv"),
        ("corpus export --corpus plain.csv -o", "symbolic.csv"),
        ("corpus export --corpus symbolic.csv -o", "plain.csv"),
        ("corpus export --corpus plain.csv -o", "hard.csv"),
        ("corpus mine story.tsv -o", "story.tsv"),
        ("extract --corpus S.rows.csv --model tiny.safetensors -o", "S.npy"),
    ],
)
def test_a_command_is_refused_before_any_work(cli, command, input_name):
    before = files()
    assert "would overwrite" in cli(*command.split(), input_name, fails=True).stderr
    assert files() == before


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("apply new.csv --load saved.json -o", "scores.csv"),
        (f"apply {STUDY} --save", "probe.json"),
        ("trace --file story.txt --model tiny.safetensors --neuron 1 --html", "story.html"),
        ("report --run kept -o", "page.html"),
        ("corpus export --corpus plain.csv -o", "copy.csv"),
        ("corpus mine story.tsv -o", "mined.tsv"),
        (f"extract {STUDY} -o", "S.npy"),
    ],
)
def test_an_earlier_output_is_replaced(cli, command, output):
    Path(output).write_bytes(b"earlier")
    cli(*command.split(), output)
    assert Path(output).read_bytes() != b"earlier"


def test_two_outputs_of_one_command_need_two_names(cli):
    words = f"apply new.csv {STUDY} -o both.json --save both.json".split()
    assert "would both write" in cli(*words, fails=True).stderr


def test_the_methods_of_a_run_are_held_to_the_same_rule(run):
    before = files()
    for call in (
        lambda: run.report("plain.csv"),
        lambda: run.report("symbolic.csv"),
        lambda: probe.open_run("kept").report("tiny.safetensors"),
        lambda: run.apply(["a"], save="plain.csv"),
        lambda: run.apply("new.csv", save="new.csv"),
    ):
        with pytest.raises(probe.ProbeError, match="would overwrite"):
            call()
    assert files() == before
    run.apply("new.csv", save="saved.json")
    assert Path("saved.json").read_bytes() != before[Path("saved.json")]
    assert run.report("page.html").is_file()
