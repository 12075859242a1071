"""Tiny random models of families whose names, layers or tokenisers mislead."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import probe
from probe.models import transformer
from probe.models.formats import huggingface
from probe.models.loading import choose_layers, earlier_fingerprints, load_checkpoint
from tests.helpers import ROOT

transformers = pytest.importorskip("transformers")
FILES = ROOT / "tests" / "cases" / "files"
MODELS = FILES / "models"
TEXT = "The bridge was shut all week."
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "intermediate_size": 24, "vocab_size": 400}


def source(name):
    return f"hf:{MODELS / name}"


def plain_states(folder, text):
    model, tokeniser = (
        transformers.AutoModel.from_pretrained(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )
    with torch.no_grad():
        tokens = tokeniser(text, return_tensors="pt").input_ids
        return [
            layer[0].numpy() for layer in model(tokens, output_hidden_states=True).hidden_states
        ]


def save(config, name):
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(name)
    transformers.AutoTokenizer.from_pretrained(MODELS / "gptj").save_pretrained(name)
    return f"hf:{name}"


def test_each_layers_name_is_true():
    def names(model):
        return [layer.description for layer in choose_layers(load_checkpoint(model), ["all"])]

    rwkv = save(transformers.RwkvConfig(**SIZES), "rwkv")
    assert names(source("mamba")) == ["block 1", "block 2", "block 3", "block 3, normalised"]
    assert names(source("opt")) == ["embeddings", "block 1", "block 2", "block 3"]
    first, second = (plain_states("rwkv", f"{word} bridge")[0][-1] for word in ("The", "A"))
    assert (names(rwkv)[0] == "embeddings") == np.allclose(first, second)


@pytest.mark.parametrize("name", ["opt", "gptj", "modernbert", "albert"])
def test_an_mlp_is_found_whatever_it_is_called(name):
    model = probe.load_model(source(name), layer="mlp2")
    together = model.encode([TEXT, TEXT.replace("shut", "open"), "A text."])
    assert together.shape == (3, 24)
    np.testing.assert_allclose(
        together[1], model.encode([TEXT.replace("shut", "open")])[0], atol=1e-5
    )
    assert len(choose_layers(load_checkpoint(source(name)), ["all-mlp"])) == 3


def test_a_model_without_mlps_has_none():
    with pytest.raises(probe.ProbeError, match="no layer mlp1"):
        load_checkpoint(source("mamba"), "mlp1")


def test_the_direction_is_found_by_trial():
    names = "modernbert", "albert", "bigbird", "opt", "gptj", "mamba"
    pools = [load_checkpoint(source(name)).read_out.pool for name in names]
    assert pools == ["mean"] * 3 + ["final"] * 3


def test_bigbird_keeps_its_sparse_attention_after_a_short_text():
    text = pd.read_csv(FILES / "long.csv").text[0]
    model = probe.load_model(source("bigbird"))
    model.encode(["A text."])
    assert model.encode([text])[0, 0] == pytest.approx(-0.852, abs=0.001)


@pytest.mark.parametrize(
    ("name", "corpus", "flags", "cause"),
    [
        ("bertweet", "pairs.csv", ["--span", "arg1"], "gives no offsets"),
        ("added", "marker.csv", [], "more tokens than the model"),
        ("notok-t5", "plain.csv", [], "has no tokeniser"),
        ("notok-deberta", "plain.csv", [], "has no tokeniser"),
    ],
)
def test_a_refusal_names_the_cause(cli, name, corpus, flags, cause):
    words = "extract", "--corpus", FILES / corpus, "--model", source(name), *flags
    assert cause in cli(*words, fails=True).stderr


def test_the_first_token_can_be_read_but_not_of_a_recurrent_model():
    model = probe.load_model(source("st-cls"))
    first = model.encode([TEXT], pool="first")[0]
    np.testing.assert_allclose(first, plain_states(MODELS / "st-cls", TEXT)[-1][0], atol=1e-5)
    assert model.trace(TEXT, 3, pool="first").feature == pytest.approx(first[3], abs=1e-5)
    with pytest.raises(probe.ProbeError, match="read nothing at its first state"):
        probe.load_model("bundled").encode([TEXT], pool="first")


def test_the_weights_are_hashed_once_for_all_layers(cli, monkeypatch):
    hashed, with_weights = [], transformer._with_weights
    monkeypatch.setattr(
        transformer, "_with_weights", lambda *a: hashed.append(1) or with_weights(*a)
    )
    for _ in range(2):
        cli("extract", "--corpus", FILES / "plain.csv", "--model", source("opt"), "--layer", "all")
    assert len(hashed) == 2
    assert len(list(Path("probe-run/states/v1").iterdir())) == 4


def test_a_released_study_opens_with_its_states_whichever_transformers_made_it(cli, monkeypatch):
    shutil.copytree(ROOT / "tests" / "release" / "0.2.0-llama", ".", dirs_exist_ok=True)
    monkeypatch.setattr(
        "probe.extraction.extractor.Extractor.stream", lambda *_: pytest.fail("read")
    )
    for run in ("run-4", "run-5"):
        before = set(Path(run).glob("*/study.json"))
        named = "--run", run, "--corpus", FILES / "plain.csv", "--model", "hf:llama", "--layer", 1
        assert " 0 computed" in cli("extract", *named).stdout
        assert len(probe.open_run(run).states()[0]) == 60
        assert set(Path(run).glob("*/study.json")) == before
    checkpoint = load_checkpoint("hf:llama", 1)
    assert checkpoint.fingerprint not in earlier_fingerprints(checkpoint)
    assert checkpoint.fingerprint == Path("fingerprint.txt").read_text().strip()


def test_a_fingerprint_covers_the_direction_and_the_whole_vocabulary():
    def fingerprint(file, edit):
        shutil.copytree(MODELS / "st-cls", "copy", dirs_exist_ok=True)
        content = json.loads(Path("copy", file).read_text("utf-8"))
        edit(content)
        Path("copy", file).write_text(json.dumps(content))
        return load_checkpoint("hf:copy").fingerprint

    def swap_last(tokeniser):
        vocabulary = tokeniser["model"]["vocab"]
        first, second = list(vocabulary)[-2:]
        vocabulary[first], vocabulary[second] = vocabulary[second], vocabulary[first]

    plain = fingerprint("config.json", lambda _: None)
    assert plain == load_checkpoint(source("st-cls")).fingerprint
    assert plain != fingerprint("config.json", lambda config: config.update(is_decoder=True))
    assert plain != fingerprint("tokenizer.json", swap_last)


def test_a_revision_is_asked_of_the_hub_for_every_file(monkeypatch):
    asked = []
    for kind in (transformers.AutoConfig, transformers.AutoTokenizer, transformers.AutoModel):

        def locally(name, *, revision=None, read=kind.from_pretrained, **options):
            asked.extend([(name, revision)] * (name != MODELS / "albert"))
            return read(MODELS / "albert", **options)

        monkeypatch.setattr(kind, "from_pretrained", locally)
    assert probe.load_model("hf:lab/model@steps/1000").name == "model@steps/1000"
    assert set(asked) == {("lab/model", "steps/1000")}
    assert len(asked) >= 3


def test_loading_and_reading_open_no_connection():
    neo = {"num_layers": 2, "num_heads": 2, "attention_types": [[["global", "local"], 1]]}
    with huggingface._without_hub_kernels():
        save(transformers.GPTNeoConfig(hidden_size=16, vocab_size=400, **neo), "neo")
    code = (
        "import sys, probe\n"
        "def refuse(event, _):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo'): print(event); raise OSError\n"
        "sys.addaudithook(refuse)\n"
        "print(probe.load_model('hf:neo').encode(['A text.']).shape)"
    )
    environment = {k: v for k, v in os.environ.items() if k != "USE_HUB_KERNELS"}
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        == "(1, 16)\n"
    )
