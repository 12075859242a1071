"""Sampling and steering, on a network whose neuron 0 writes "so", and neuron 1 nothing."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import probe
from probe.analyses.neurons import steering
from probe.analyses.neurons.steering import measure_effect, score_connectives
from probe.corpora.connectives import typical_connectives
from probe.models.loading import load_checkpoint
from probe.models.reading import INTACT, Intervention, sample, score_openings
from probe.stats.intervals import DocumentBootstrap
from tests.helpers import GOLDEN, TINY, random_network, random_texts, write_csv, write_toy_corpus

N = 256


@pytest.fixture(scope="module")
def planted():
    network = random_network(N)
    wy, wmh = network.wy.clone(), network.wmh.clone()
    wy[:2] = wmh[:2] = 0
    wy[0, list(b"so ")] = 3
    return replace(network, wy=wy, wmh=wmh)


def draw(network, how=INTACT, prompt="", **options):
    defaults = {"n_samples": 2, "length": 40, "temperature": 1.0, "seed": 0}
    return sample(network, prompt, how, **defaults | options)


def log_probability(network, prefix, text):
    """Byte by byte, from the reference's states."""
    data = (prefix + text).encode()
    predicted = network.logits(network.read(data)[0]).log_softmax(-1)
    return sum(float(predicted[t - 1, data[t]]) for t in range(len(prefix.encode()), len(data)))


def test_samples_follow_the_seed_and_not_each_other():
    network = random_network()
    assert draw(network) == draw(network) == draw(network, n_samples=3)[:2] != draw(network, seed=1)
    assert len(set(draw(network))) == 2
    assert len(set(draw(network, temperature=0))) == 1


def test_samples_follow_the_models_probabilities():
    network = load_checkpoint("bundled").network
    first = draw(network, prompt="The ", n_samples=3000, length=1)
    for letter in "sc":
        expected = np.exp(log_probability(network, "\n The ", letter))
        assert first.count(letter) / 3000 == pytest.approx(
            expected, abs=4 * (expected / 3000) ** 0.5
        )


@pytest.mark.parametrize("state", ["hidden", "cell"])
def test_a_clamp_acts_on_the_very_next_symbol_and_only_through_its_neuron(planted, state):
    loud = replace(planted, wy=planted.wy * torch.tensor([100.0, *[1] * (N - 1)])[:, None])
    held = INTACT.with_clamps(loud, state, {0: 3.0})
    assert set("".join(draw(loud, held))) <= set("so ")
    assert not set("".join(draw(loud, INTACT.with_clamps(loud, state, {0: -3.0})))) & set("so ")
    assert draw(loud, INTACT.with_clamps(loud, state, {0: 3.0, 1: 9.0})) == draw(loud, held)


def test_a_character_model_writes_only_characters():
    network = load_checkpoint(GOLDEN / "stanza" / "forward.pt").network
    assert {len(text) for text in draw(network, length=500, temperature=5.0)} == {500}


def test_the_probabilities_are_those_of_the_equations():
    network, contexts = random_network(), ["It rained.", "Né, the bridge closed"]
    logs, bits = score_connectives(network, contexts, ["so", "as a result"], INTACT)
    ways = (
        [" So", " As a result"],
        [" so", ", so", ". So", " as a result", ", as a result", ". As a result"],
    )
    for context, forms, found in zip(contexts, ways, logs, strict=True):
        each = [log_probability(network, f"\n {context}", c + end) for c in forms for end in " ,"]
        assert found == pytest.approx(np.logaddexp.reduce(each), abs=1e-4)
    nats = -sum(log_probability(network, "\n ", context) for context in contexts)
    assert bits == pytest.approx(nats / np.log(2) / len("".join(contexts).encode()), rel=1e-5)
    assert score_openings(network, contexts[::-1])[0] == pytest.approx(bits)


@pytest.mark.parametrize(
    ("neuron", "size", "has_effect"), [(0, 1, True), (0, -1, True), (1, 1, False)]
)
def test_a_planted_effect_is_found_and_an_idle_neuron_has_none(planted, neuron, size, has_effect):
    rng = np.random.default_rng(0)
    effect = measure_effect(
        planted,
        Intervention({"hidden": size * torch.eye(N)[neuron]}),
        random_texts(12, n_words=2),
        ["so", "so that"],
        ["but"],
        DocumentBootstrap(np.arange(12) < 6, np.arange(12), rng),
        19,
        rng,
        toward=size > 0,
    )
    assert (effect.has_effect, effect.connectives) == (has_effect, ["so"])
    assert effect.ratio.low <= effect.ratio.value <= effect.ratio.high
    if has_effect:
        assert size * np.log(effect.ratio.value) > max(5, size * np.log(effect.others_ratio))
    else:
        assert (effect.ratio.value, effect.cost) == pytest.approx((1, 0), abs=1e-5)
        assert np.ptp(effect.random_ratios) > 0.01


def test_typical_connectives_are_frequent_and_unambiguous():
    uses = [("Because", "Contingency")] * 3 + [("thus", "Contingency")] * 2
    uses += [("since", sense) for sense in ("Contingency", "Temporal")] * 4
    rows = [
        ("Explicit", c, sense, f"It rained {n}", "we left") for n, (c, sense) in enumerate(uses)
    ]
    corpus = probe.load_corpus(
        write_csv("c.csv", [("type", "connective", "sense", "arg1", "arg2"), *rows])
    )
    assert typical_connectives(corpus, "CONTINGENCY") == ["because"]


def test_the_command_steers_measures_and_keeps_each_measurement(cli):
    flags = ["--corpus", write_toy_corpus(), "--model", TINY, "--split", "explicit", "--json"]
    flags += ["--sense", "temporal", "--contexts", 10, "--directions", 19, "--connective", "then"]
    still, pushed = (
        json.loads(cli("generate", "The", "--strength", strength, *flags).stdout)
        for strength in (0, 9)
    )
    plain = json.loads(cli("generate", "The", "--json").stdout)
    assert plain["samples"] == still["samples"] != pushed["samples"]
    assert (still["effect"]["ratio"], still["effect"]["has_effect"]) == (1, False)
    assert list(probe.open_run().table("steering").strength.sort_values()) == [0, 9]


def test_a_change_the_wrong_way_is_not_called_no_change():
    def finding(random_ratios):
        row = {"sense": "S", "split": "all", "strength": 2, "has_effect": False, "p": 1.0}
        row |= {"ratio": 0.002, "random_ratios": random_ratios, "n_contexts": 10, "n_directions": 2}
        return steering.finding(row)

    assert "0.00200 times as likely. That is no evidence that it raises" in finding([0.9, 1.1])
    assert "the other way" in finding([0.9, 1.1])
    assert "the other way" not in finding([0.001, 1.1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--clamp", "24=1"], "Choose from 0 to 23"),
        (["--clamp", "3"], "NEURON=VALUE"),
        (["--clamp", "3=nan"], "no larger than"),
        (["--model", GOLDEN / "flair" / "backward.pt"], "reads backward"),
        (
            ["--model", GOLDEN / "flair" / "two-layers-projected.pt", "--layer", 1],
            "no output layer",
        ),
    ],
)
def test_what_cannot_be_generated_is_explained(cli, arguments, message):
    model = [] if "--model" in arguments else ["--model", TINY]
    assert message in cli("generate", *model, *arguments, fails=True).stderr


def test_a_full_gpu_is_explained(cli, monkeypatch):
    def full(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("probe.models.reading.sample", full)
    assert "--device cpu" in cli("generate", "--model", TINY, fails=True).stderr
