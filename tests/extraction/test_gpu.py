"""Parity on real hardware: `make test-gpu`."""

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
from tests.helpers import reference_states

pytestmark = pytest.mark.gpu
GPU = torch.device("cuda", 0)


@pytest.mark.parametrize("pool", ["final", "mean", "max"])
@pytest.mark.parametrize("setup", selection.setups(GPU, "auto"), ids=str)
def test_every_setup_matches_float64_on_trained_weights(setup, pool):
    network = load_checkpoint("bundled").network
    texts = [relation.text for relation in probe.load_corpus("demo")][:300]
    states = run(selection.build(network, GPU, setup), pool, list(map(BYTES.pack, texts)))
    expected = reference_states(network, texts[::20], "hidden", pool)
    errors = np.linalg.norm(states[::20, 0] - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert errors.max() <= selection.TOLERANCES[setup.precision]


def test_the_fastest_setup_passes_its_own_check():
    engine = selection.choose_engine(load_checkpoint("bundled").network, GPU, "auto")
    assert (engine.stepper.precision, engine.use_graphs) == ("fp16", True)


def test_training_lowers_the_loss():
    trainer = Trainer(b"the river rose. " * 2000, Recipe(n_neurons=64, n_steps=60, window=16), GPU)
    losses = list(trainer.run(Path("checkpoint")))
    assert losses[-1] < losses[0] / 4
