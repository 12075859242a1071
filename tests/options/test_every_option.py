"""For every command and option: it changes something, or the user is told that it cannot."""

import json
import re
import shlex
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import probe
from probe.cli import main
from probe.extraction.extractor import Extractor
from probe.options.commands import COMMANDS, OPTIONS
from probe.parallel import run_all
from probe.results import cache
from probe.results.results import all_results
from tests.helpers import random_texts, save_network, write_csv, write_toy_corpus

# Some values are wrong on purpose. Only code that uses them can find that out.
OTHER_VALUES = {
    "run": "--run toy.csv/inside",
    "corpus": "--corpus other.csv",
    "format": "--format pdtb3",
    "columns": "--column sense=nowhere",
    "detokenise": "--detokenise",
    "encoding": "--encoding utf-16",
    "bins": "--bins 2",
    "erase": "--erase length",
    "save": "--save written.json",
    "model": "--model other",
    "models": "--model other",
    "layer": "--layer 7",
    "layers": "--layer 7",
    "features": "--features X.npy",
    "where": "--where doc!=d0toy.csv",
    "to": "--to toy.csv/inside",
    "split": "--split explicit",
    "senses": "--sense expansion",
    "sense": "--sense expansion",
    "test_corpus": "--test-corpus other.csv",
    "protocol": "--protocol crossfit",
    "state": "--state cell",
    "states": "--state cell",
    "pool": "--pool max",
    "pools": "--pool max",
    "span": "--span arg1",
    "spans": "--span arg1",
    "seed": "--seed 1",
    "seeds": "--seed 1",
    "parts": "--parts ji",
    "balance": "--no-balance",
    "inter_sentential": "--inter-sentential",
    "precision": "--precision bf16",
    "device": "--device cuda:99",
    "batch_size": "--batch-size 7",
    "jobs": "--jobs 3",
    "refit": "--refit",
    "output": "--output written.npy",
    "with_text": "--no-text",
    "n_seeds": "--n-seeds 2",
    "evidence": "--evidence",
    "controls": "--control length",
    "positive_control": "--positive-control",
    "by": "--by doc",
    "full": "--full",
    "dry_run": "--dry-run",
    "systems": "--system scnn",
    "level": "--level 2",
    "load": "--load toy.csv",
    "pairs": "--pairs other.csv",
    "memory": "--memory pairs.csv",
    "embeddings": "--embeddings pairs.csv",
    "attention_size": "--attention-size 2",
    "lexicon": "--lexicon empty",
    "clusters": "--clusters empty",
    "parses": "--parses empty",
    "neuron": "--neuron 2",
    "neurons": "--neuron 2",
    "relations": "--relations 25",
    "ablation": "--no-ablation",
    "random_neurons": "--random-neurons 20",
    "max_pairs": "--max-pairs 10",
    "file": "--file pairs.csv",
    "top": "--top 1",
    "html": "--html written.html",
    "clamps": "--clamp 1=9",
    "strength": "--strength 9",
    "samples": "--samples 1",
    "length": "--length 3",
    "temperature": "--temperature 0",
    "measure": "--no-measure",
    "connectives": "--connective then",
    "contexts": "--contexts 12",
    "directions": "--directions 20",
}
STUDY = "--corpus toy.csv --model tiny"
TASK = "--sense temporal --split implicit"
CALLS = [
    f"run {STUDY} {TASK}",
    f"extract {STUDY} --split implicit --output X0.npy",
    f"lasso {STUDY} {TASK}",
    f"lasso --corpus toy.csv --features X0.npy {TASK}",
    f"evidence {STUDY} {TASK} --control none",
    f"apply other.csv {STUDY} {TASK} --protocol thesis",
    f"sweep {STUDY} {TASK}",
    f"semder --corpus toy.csv {TASK} --attention-size 4",
    f"compare {STUDY} {TASK} --system svm",
    f"classify {STUDY} --split implicit --system lasso",
    "classify --corpus toy.csv --split implicit --system svm",
    f"explain {STUDY} {TASK} --neuron 1 --relations 20",
    f"ablate minimal.csv {STUDY} {TASK}",
    f"ablate minimal.csv {STUDY} --neuron 1",
    f"trace river {STUDY} {TASK}",
    "trace river --neuron 1",
    f"trace {STUDY} --split implicit --neuron 1",
    f"generate a {STUDY} {TASK} --length 9 --contexts 10 --directions 19 --connective so",
    "generate a --length 9",
    "plot",
    "report",
    "status",
    "rerun",
    "corpus stats",
    "corpus export",
    "model info",
]
# These say how work is done, so they show only when none is stored.
FOR_NEW_WORK = {"batch_size", "jobs", "device"}

pytestmark = pytest.mark.usefixtures("short_training", "blank_figures")


@pytest.fixture(autouse=True)
def inputs(isolated):
    """The implicit relations have a cue, some lie inside a sentence, and all look tokenised."""
    for name, seed in (("toy.csv", 0), ("other.csv", 1)):
        table = pd.read_csv(write_toy_corpus(name, n=320, seed=seed))
        table["type"] = table.type.map({"Explicit": "Implicit", "Implicit": "Explicit"})
        table["arg1"] = "so ( " + table.arg1.where(table.index % 5 > 0, table.arg1.str[:-1])
        table.assign(doc=table.doc + name).to_csv(name, index=False)
    for name, seed in (("tiny", 0), ("other", 1)):
        save_network(name, n_neurons=24, seed=seed)
    for name, seed in (("X0.npy", 0), ("X.npy", 1)):
        np.save(name, np.random.default_rng(seed).normal(size=(320, 4)))
    write_csv("pairs.csv", [("arg1", "arg2"), ("the ferry.", "ran jjj")])
    minimal = [(text, text[::-1] + "x") for text in random_texts(30, n_words=4)]
    write_csv("minimal.csv", [("sentence_good", "sentence_bad"), *minimal])
    Path("empty").touch()


@pytest.fixture
def observe(monkeypatch):
    """Run a command, and give all that can be seen of it but the echo of its own options."""
    work, stream = [], Extractor.stream

    def watched_stream(extractor, passages, pools, batch_size, layers):
        work.append(batch_size)
        return stream(extractor, passages, pools, batch_size, layers)

    def watched_run(function, items, jobs, *more):
        work.append(jobs)
        return run_all(function, items, jobs, *more)

    def run(words, folder, shows_work):
        shutil.rmtree("probe-run", ignore_errors=True)
        if folder:
            shutil.copytree(folder, "probe-run")
        work.clear()
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        printed = re.sub(r'(?s)"(setting|resources|inquiry)": \{.*?\}', "", result.stdout)
        printed = re.sub(r'"seconds": .*|probe-run/.*/', "", printed)
        written = {path: path.read_bytes() for path in [*Path().glob("writ*"), Path("X0.npy")]}
        pages = sorted(path.name for path in Path("probe-run").rglob("*.html"))
        # Printed scores may tie at 100%, where those of single examples do not.
        fits = {path.read_bytes() for path in Path("probe-run/fits").glob("*")}
        studies = (json.loads(path.read_bytes()) for path in Path().glob("probe-run/*/study.json"))
        texts = {study["corpus"]["fingerprint"] for study in studies}
        for path in Path().glob("writ*"):
            path.unlink()
        effects = printed, written, pages, fits, texts, shows_work and work.copy()
        return (result.exit_code, *effects), result.stderr

    monkeypatch.setattr(Extractor, "stream", watched_stream)
    monkeypatch.setattr(cache, "run_all", watched_run)
    return run


def with_other_value(words, name):
    flag, *value = OTHER_VALUES[name].split()
    if name == "protocol" and (
        words[0] == "extract" or {"trace", "--neuron", "--split"} <= {*words}
    ):
        value = ["author"]  # These fit nothing, and only that protocol reads other states.
    elif name == "protocol" and words[0] not in ("semder", "classify") and flag not in words:
        value = ["thesis"]  # crossfit is their default.
    if flag in words and value:
        return [*words[: words.index(flag)], flag, *value, *words[words.index(flag) + 2 :]]
    return [*words, flag, *value]


@pytest.mark.slow
@pytest.mark.parametrize("call", CALLS)
def test_an_option_changes_something_or_says_that_it_cannot(call, observe, cli):
    words = call.split()
    command = COMMANDS[words[1] if words[0] in ("corpus", "model") else words[0]]
    names = command.keywords + command.flags
    words += ["--json"] * ("as_json" in names)
    if "--corpus" not in words:  # It takes the folder's study.
        cli("lasso", *STUDY.split(), *TASK.split())
    Path("probe-run").mkdir(exist_ok=True)
    Path("probe-run").rename("cold")
    at_first, _ = observe(words, "cold", shows_work=True)
    Path("probe-run").rename("warm")
    assert at_first[0] == 0
    ignored = []
    for name in (name for name in names if name != "as_json"):
        folder, shows_work = (
            "cold" if name in FOR_NEW_WORK else "warm",
            name in {*FOR_NEW_WORK, "refit"},
        )
        usual = at_first if name in FOR_NEW_WORK else observe(words, folder, shows_work)[0]
        changed, notices = observe(with_other_value(words, name), folder, shows_work)
        flag = OTHER_VALUES[name].split()[0]
        notice = "has no layer 7" if name == "layers" else f"{flag} has no effect"
        if changed == usual and notice not in notices:
            ignored.append(name)
    assert not ignored, f"{call} ignores {ignored} in silence"


def test_every_row_is_accepted_by_some_command_and_is_tried():
    accepted = {name for command in COMMANDS.values() for name in command.keywords + command.flags}
    assert accepted == set(OPTIONS) == {*OTHER_VALUES, "as_json"}


@pytest.mark.parametrize(
    "call",
    [
        "generate --model tiny --strength 5",
        "lasso --corpus toy.csv --features X.npy --precision fp32",
        "classify --corpus toy.csv --system svm --pool max",
    ],
)
def test_an_option_that_would_mislead_is_refused(cli, call):
    assert f"{call.split()[-2]} has no effect" in cli(*call.split(), fails=True).stderr


def test_a_keyword_that_a_method_lacks_is_a_probe_error():
    run = probe.open_run(corpus="toy.csv", model="tiny")
    for keywords in ({"senses": "TEMPORAL"}, {"n_seeds": 2}, {"model": "other"}):
        with pytest.raises(probe.ProbeError, match="classify has no use for"):
            run.classify(**keywords)
    with pytest.raises(probe.ProbeError, match="states has no use for the option 'seed'"):
        run.states(seed=1)


def test_the_notices_of_states_are_true(caplog):
    table = pd.read_csv("toy.csv").assign(part=["train", "dev", "test", ""] * 80)
    run = probe.open_run(corpus=table, model="bundled")
    with caplog.at_level("INFO", "probe"):
        X, _ = run.states("implicit", state="cell")
    assert len(X) == 160
    assert "left out" not in caplog.text
    assert "mean cell state, as this model does" in caplog.text


def test_every_printed_command_runs_and_repeats_its_results(cli):
    run, task = probe.open_run(corpus="toy.csv", model="tiny"), ("temporal", "implicit")
    odd = {"inter_sentential": True, "seed": 2, "precision": "fp32"}
    run.evidence("temporal", controls="length", by="doc", full=True, span="arg2", **odd)
    run.evidence(*task, "none", protocol="crossfit", test_corpus=pd.read_csv("other.csv"))
    run.compare(*task, systems="svm", protocol="thesis", balance=False, **odd)
    run.semder(*task, protocol="thesis", balance=False, attention_size=2)
    run.replicate(*task, n_seeds=2, test_corpus="other.csv")
    run.classify(systems=["lasso", "svm"], by="doc", pool="max", test_corpus="other.csv")
    run.explain(1, *task, relations=20, ablation=False, **odd)
    run.ablate("minimal.csv", None, *task, max_pairs=20, random_neurons=20, **odd)
    run.ablate(
        pd.DataFrame({"a": list("abcdefghijklmn"), "b": "z"}), columns={"good": "a", "bad": "b"}
    )
    steering = {"strength": -1, "contexts": 10, "directions": 19, "connectives": "so"}
    run.generate("a", *task, length=2, test_corpus="other.csv", **steering)
    probe.sweep(senses="temporal", split="implicit", spans=["arg1", "text"], seeds=[1, 2])
    page = run.report().read_text("utf-8")
    lines = unescape(re.search(r"(?s)<pre>(.*)</pre>", page)[1]).splitlines()
    # A state's last bit depends on its batch, and these commands read the texts in another order.
    shutil.copytree("probe-run/states", "again/states")
    for line in lines:
        cli(*shlex.split(line)[1:], "--run", "again")

    def records(folder):
        study = probe.open_run(folder, corpus="toy.csv", model="tiny")._folder
        return [(results.setting, r) for results in all_results(study) for r in results.rows]

    assert {line.split()[1] for line in lines} == {
        *("run", "extract", "lasso", "evidence", "sweep", "semder", "compare"),
        *("classify", "explain", "ablate", "generate"),
    }
    again = records("again")
    assert [record for record in records("probe-run") if record not in again] == []
    listed = probe.open_run().status().commands.sum()
    assert set(listed) == set(lines)
    assert set(probe.rerun().outcome) == {"same"}
