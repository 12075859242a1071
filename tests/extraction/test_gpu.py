"""Parity on real hardware: `make test-gpu`."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

import probe
from probe.extraction import selection
from probe.models.alphabets import BYTES
from probe.models.loading import load_checkpoint
from probe.models.training import Recipe, Trainer
from tests.extraction.test_gpu_logic import run
from tests.helpers import LSTMS, TINY, random_texts, reference_states, write_toy_corpus

pytestmark = pytest.mark.gpu
GPU = torch.device("cuda", 0)


@cache
def sample(pool):
    network = load_checkpoint("bundled").network
    texts = [relation.text for relation in probe.load_corpus("demo")][:300]
    return network, texts, reference_states(network, texts[::20], "hidden", pool)


@pytest.mark.parametrize("pool", ["final", "mean", "max"])
@pytest.mark.parametrize("setup", selection.setups(GPU, "auto"), ids=str)
def test_every_setup_matches_float64_on_trained_weights(setup, pool):
    network, texts, expected = sample(pool)
    states = run(selection.build(network, GPU, setup), pool, list(map(BYTES.pack, texts)))
    errors = np.linalg.norm(states[::20, 0] - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert errors.max() <= selection.TOLERANCES[setup.precision]


def test_the_fastest_setup_passes_its_own_check():
    engine = selection.choose_engine(load_checkpoint("bundled").network, GPU, "auto")
    assert (engine.stepper.precision, engine.use_graphs) == ("fp16", True)


def test_training_lowers_the_loss():
    trainer = Trainer(b"the river rose. " * 2000, Recipe(n_neurons=64, n_steps=60, window=16), GPU)
    losses = list(trainer.run(Path("checkpoint")))
    assert losses[-1] < losses[0] / 4


@pytest.mark.parametrize("path", LSTMS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_lstm_agrees_with_the_cpu(path):
    texts = random_texts(200)
    on_cpu, on_gpu = (probe.load_model(path, device=d, precision="fp32") for d in ("cpu", "cuda"))
    np.testing.assert_allclose(*(m.encode(texts, pool="mean") for m in (on_cpu, on_gpu)), atol=1e-5)
    np.testing.assert_allclose(
        *(m.trace("The ferry", 1).values for m in (on_cpu, on_gpu)), atol=1e-5
    )


def test_steering_agrees_with_the_cpu(cli):
    flags = ["--corpus", write_toy_corpus(), "--model", TINY, "--precision", "fp32", "--json"]
    flags += ["--sense", "temporal", "--contexts", 10, "--directions", 19, "--connective", "then"]
    on_gpu, on_cpu = (
        json.loads(cli("generate", "--clamp", "1=1", *flags, "--device", device).stdout)
        for device in ("cuda", "cpu")
    )
    assert on_gpu["samples"] == on_cpu["samples"]
    assert on_gpu["effect"]["ratio"] == pytest.approx(on_cpu["effect"]["ratio"], rel=1e-3)
