"""The manual is the public interface: its examples run, and what it names exists."""

import re
import shlex
import shutil
from itertools import chain, pairwise
from pathlib import Path

import click
import pandas as pd
import pytest
from matplotlib import pyplot

import probe
from probe.cli import main
from tests.helpers import GOLDEN, ROOT, TINY, random_texts, write_csv, write_toy_corpus

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The changelog names what is gone, and the card's recipe takes an hour.
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", ROOT / "weights" / "README.md"]
# These name the benchmarks' own flags, or one that a reader could add.
FOR_DEVELOPERS = "architecture.md", "calibration.md", "performance.md"


def blocks(language, pages):
    pattern = rf"```{language}\n(.*?)```"
    return [b for page in pages for b in re.findall(pattern, page.read_text("utf-8"), re.DOTALL)]


def commands(pages):
    lines = (line for block in blocks("sh", pages) for line in block.splitlines())
    return [line for line in lines if line.startswith("probe ")]


def code_in_prose():
    """Give what stands between backticks, without the commands of other programs."""
    pages = (page for page in MANUAL if page.name not in FOR_DEVELOPERS)
    prose = (re.sub(r"(?s)```.*?```", "", page.read_text("utf-8")) for page in pages)
    spans = (span for text in prose for span in re.findall(r"`([^`]+)`", text))
    return [span for span in spans if not span.startswith(("python ", "make ", "pip "))]


def every_command(group=main, path=()):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from every_command(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def flags_of(command):
    return {flag for option in command.params for flag in option.opts + option.secondary_opts}


def smaller(words):
    """Change and add options, so that a command is quick."""
    quick = {"--layer": 1} if "--layer" in words else {}
    if words[0] == "explain":
        quick["--relations"] = 20
    if "train" in words:
        quick = {"--neurons": 8, "--steps": 2, "--batch-size": 2}
    has_own_labels = "--sense" in words or "--column" in words
    if words[0] in ("run", "evidence", "compare", "semder") and not has_own_labels:
        quick["--sense"] = "temporal"
    changed = [quick.get(before, word) for before, word in pairwise(["", *words])]
    return [*changed, *chain(*quick.items())]


def as_conllu(text):
    tags = ((word, "VERB" if len(word) % 2 else "NOUN") for word in text.split())
    lines = (f"{n}\t{word}\t_\t{tag}" + "\t_" * 6 for n, (word, tag) in enumerate(tags, 1))
    return "\n".join(lines) + "\n\n"


@pytest.fixture
def stand_ins(monkeypatch, blank_figures):
    """Small local things for those that the pages download, or take a user to have."""
    toy, words = str(write_toy_corpus()), random_texts(1, n_words=50)[0].split()
    Path("vectors.txt").write_text("".join(f"{w} 0.1 {len(w)}\n" for w in sorted(set(words))))
    rows = pd.read_csv(toy)
    connectives = rows.sense.map({"Temporal": "then", "Comparison": "but"}).fillna("so")
    rows.assign(genre=rows.index // 8 % 3, connective=connectives).to_csv(toy, index=False)
    moods = rows.sense.map({"Temporal": "happy"}).fillna("sad")
    pd.DataFrame({"Review": rows.arg2, "Mood": moods}).to_csv("reviews.csv", index=False)
    other = pd.read_csv(write_toy_corpus("other.csv", seed=1))
    other.assign(doc="other " + other.doc).to_csv("other.csv", index=False)
    pd.DataFrame({"sentence": rows.arg2, "label": moods}).to_csv("train_binary_sent.csv")
    Path("words.conllu").write_text("".join(map(as_conllu, rows.arg1[:60])))
    minimal = [(text, text[::-1]) for text in rows.arg1[:20]]
    write_csv("pairs.csv", [("sentence_good", "sentence_bad"), *minimal])
    write_csv("new.csv", [("arg1", "arg2"), ("the river rose", "the ferry ran")])
    for folder in ("books", "texts", "other-texts"):
        Path(folder).mkdir()
        Path(folder, "a.txt").write_text(
            "The river rose again. But the bridge stayed open.\n\n" * 200
        )
    # Blocks that name nothing get the same.
    monkeypatch.setattr("probe.study.sources.default_model", lambda: str(TINY))
    monkeypatch.setattr("probe.study.named_corpus.DEFAULT_CORPUS", toy)
    return {
        **dict.fromkeys(["gdtb", "demo", "data", "/path/to/your/pdtb2"], toy),
        "ted-mdb/English": "other.csv",
        **dict.fromkeys(["radford", "bundled"], str(TINY)),
        "word2vec": "vectors.txt",
        "hf:distilbert/distilgpt2": str(GOLDEN / "flair" / "two-layers-projected.pt"),
        "cuda": "cpu",
    }


@pytest.mark.parametrize("page", [p for p in MANUAL if blocks("python", [p])], ids=lambda p: p.name)
@pytest.mark.slow
def test_python_examples_run(page, stand_ins, short_training):
    for code in blocks("python", [page]):
        exec(code.replace('"demo"', repr(stand_ins["demo"])), {})
    pyplot.close("all")
    assert list(Path("my-run").glob("*/report.html"))


@pytest.mark.parametrize("page", [p for p in MANUAL if commands([p])], ids=lambda p: p.name)
@pytest.mark.slow
def test_a_pages_commands_run_in_order(page, stand_ins, short_training, cli):
    """Downloads, and the check of OpenAI's weights, have tests of their own."""
    for line in commands([page]):
        words = [stand_ins.get(word, word) for word in shlex.split(line, comments=True)[1:]]
        if words[0] == "fetch" or "verify" in words:
            continue
        if "--pairs" in words:
            shutil.copy(next(Path("probe-run").rglob(words[2])), ".")
        assert cli(*smaller(words)).output, line


def test_documented_commands_and_options_exist():
    lines = commands(PAGES)
    assert len(lines) > 10
    for line in lines:
        command, words = main, shlex.split(line.split("|")[0], comments=True)[1:]
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        assert {word for word in words if word.startswith("-")} <= flags_of(command), line


def test_flags_in_the_prose_exist():
    named = {flag for span in code_in_prose() for flag in re.findall(r"--[\w-]+", span)}
    known = {flag for _, command in every_command() for flag in flags_of(command)}
    assert len(named) > 40
    assert named - known <= {"--help"}


def test_every_command_is_in_the_manual():
    text = "\n".join(page.read_text("utf-8") for page in MANUAL)
    assert [name for name, _ in every_command() if f"probe {name}" not in text] == []


def test_python_names_in_the_prose_exist():
    prose = "\n".join(code_in_prose())
    assert set(re.findall(r"(?m)^probe\.([A-Za-z]\w*)", prose)) <= set(probe.__all__)
    assert set(re.findall(r"(?m)^run\.(?!json)(\w+)", prose)) <= set(dir(probe.Run))


def test_the_table_of_methods_is_that_of_a_run():
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    first_cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", page))
    public = {name for name in dir(probe.Run) if not name.startswith("_")}
    assert set(re.findall(r"`(\w+)", first_cells)) == public


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text("utf-8")):
        text = (page.parent / target if target else page).read_text("utf-8", "replace")
        headings = [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-")
            for h in re.findall(r"(?m)^#+ (.*)", text)
        ]
        assert not anchor or anchor in headings, (target, anchor)
