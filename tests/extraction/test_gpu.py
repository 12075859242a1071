"""Parity on real hardware: `make test-gpu`."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

import probe
from probe.devices import full_float32
from probe.extraction import selection
from probe.models.alphabets import BYTES
from probe.models.loading import load_checkpoint
from probe.models.training import Recipe, Trainer
from tests.extraction.test_gpu_logic import run
from tests.helpers import LSTMS, ROOT, TINY, random_texts, reference_states, write_toy_corpus

pytestmark = pytest.mark.gpu
GPU = torch.device("cuda", 0)


@cache
def sample(pool):
    network = load_checkpoint("bundled").network
    texts = [relation.text for relation in probe.load_corpus("demo")][:300]
    return network, texts, reference_states(network, texts[::20], "hidden", pool)


@pytest.mark.parametrize("pool", ["final", "mean", "max"])
@pytest.mark.parametrize(
    "setup", [*selection.setups(GPU, "auto"), *selection.setups(GPU, "bf16")], ids=str
)
def test_every_setup_matches_float64_on_trained_weights(setup, pool):
    network, texts, expected = sample(pool)
    states = run(selection.build(network, GPU, setup), pool, list(map(BYTES.pack, texts)))
    errors = np.linalg.norm(states[::20, 0] - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert errors.max() <= selection.TOLERANCES[setup.precision]


def test_the_fastest_setup_passes_its_own_check():
    stepper = selection.choose_engine(load_checkpoint("bundled").network, GPU, "auto").stepper
    assert (stepper.precision, type(stepper).__name__) == ("fp16", "FusedStepper")


def check_float32():
    _, texts, expected = sample("final")
    states = probe.load_model("bundled", device="cuda", precision="fp32").encode(
        texts, "hidden", "final"
    )
    np.testing.assert_allclose(states[::20], expected, atol=1e-5)

    x, weight = torch.randn(2, 256, 256, 8)
    for operation in (torch.conv1d, lambda a, b: a.flatten(1) @ b.flatten(1).T):
        exact = operation(x.double(), weight.double())
        with full_float32():
            found = operation(x.cuda(), weight.cuda()).cpu()
        assert (found - exact).norm() / exact.norm() < 1e-5
        if torch.cuda.get_device_capability() >= (8, 0):  # Older cards have no TF32.
            found = operation(x.cuda(), weight.cuda()).cpu()
            assert (found - exact).norm() / exact.norm() > 1e-4


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        ({"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1"}, "pass"),
        ({}, "torch.set_float32_matmul_precision('high')"),
    ],
)
def test_fp32_is_not_tf32_however_torch_was_told_to(variables, code):
    code = f"import torch; {code}; from {__name__} import check_float32; check_float32()"
    subprocess.run([sys.executable, "-c", code], env=os.environ | variables, cwd=ROOT, check=True)


def test_repeated_runs_take_no_more_of_the_gpus_memory():
    network, texts, _ = sample("final")
    engine = selection.build(network, GPU, selection.Setup("fp16", fused=True))
    taken = []
    for _ in range(40):
        run(engine, "final", list(map(BYTES.pack, texts)))
        taken.append(torch.cuda.memory_reserved())
    assert taken[-1] <= taken[2] + (8 << 20)


@pytest.mark.parametrize("system", ["semder", "cnn", "seq2seq"])
def test_a_supervised_system_learns_a_plain_cue(system, short_training):
    run = probe.open_run(corpus=write_toy_corpus(), device="cuda")
    found = run.classify(systems=[system], split="explicit").set_index("system")
    assert found.accuracy.max() > 0.9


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


def test_a_neuron_is_explained_as_on_the_cpu():
    on_cpu, on_gpu = (
        probe.open_run(name, corpus=write_toy_corpus(), model=TINY, device=name, precision="fp32")
        .explain(3, split="explicit", relations=40)
        .iloc[0]
        for name in ("cpu", "cuda")
    )
    assert on_gpu.rises_at == on_cpu.rises_at
    assert on_gpu.change_in_bits_per_byte == pytest.approx(on_cpu.change_in_bits_per_byte, abs=1e-4)
