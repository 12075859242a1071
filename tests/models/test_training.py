import itertools
import json
import math
from pathlib import Path

import pytest
import torch

import probe
from probe.models import products
from probe.models.recurrent import MLSTM
from probe.models.training import Recipe, Trainer, bits_per_byte, orthogonalise, unroll
from tests.helpers import random_network, random_texts

TEXT = " ".join(random_texts(600)).encode()
RECIPE = Recipe(n_neurons=16, n_embedding=8, n_steps=12, batch_size=8, window=16)
CPU = torch.device("cpu")


def test_the_written_gradient_equals_autograds():
    torch.manual_seed(0)
    weights = {k: v.double().requires_grad_() for k, v in random_network().tensors().items()}
    model, window = MLSTM(**weights), torch.randint(256, (9, 3))
    hidden, cell = torch.randn(2, 3, 16, dtype=torch.float64)

    def gradients(hiddens):
        return torch.autograd.grad(model.logits(hiddens).sin().sum(), list(weights.values()))

    fast = gradients(unroll(model, window, hidden, cell, products.plain)[0])
    hiddens = []
    for byte in window:
        hidden, cell = model.step(byte, hidden, cell)
        hiddens.append(hidden)
    torch.testing.assert_close(fast, gradients(torch.stack(hiddens)))


def test_bits_per_byte_is_the_plain_cross_entropy():
    network, data = random_network(), TEXT[:300]
    logits = network.logits(network.read(data[:-1])[0])
    nats = torch.nn.functional.cross_entropy(logits, torch.tensor(list(data[1:])))
    assert bits_per_byte(network, data) == pytest.approx(float(nats) / math.log(2), rel=1e-5)


def test_orthogonalise_evens_out_the_singular_values():
    torch.manual_seed(0)
    matrix = torch.randn(16, 64) * torch.logspace(0, -1.5, 16)[:, None]
    assert torch.linalg.cond(matrix) > 20
    assert torch.linalg.cond(orthogonalise(matrix)) < 2


def test_resuming_gives_the_uninterrupted_model():
    whole, stopped, resumed = (Trainer(TEXT, RECIPE, CPU) for _ in range(3))
    list(whole.run(Path("unused")))
    list(itertools.islice(stopped.run(Path("saved"), save_every=0), 5))
    resumed.resume(Path("saved"))
    assert len(list(resumed.run(Path("unused")))) == 7
    torch.testing.assert_close(resumed.model.tensors(), whole.model.tensors(), atol=2e-4, rtol=0)
    assert not torch.allclose(stopped.model.wh, whole.model.wh, atol=1e-3)
    with pytest.raises(probe.ProbeError, match="another text or recipe"):
        Trainer(TEXT[1:], RECIPE, CPU).resume(Path("saved"))


def test_the_command_trains_a_model_that_learns_and_loads(cli):
    Path("text.txt").write_text("\n\n".join(random_texts(2000)), "utf-8")
    command = ["model", "train", "text.txt", "-o", "m.safetensors", "--neurons", 32, "--json"]
    command += ["--steps", 120, "--window", 24, "--batch-size", 16, "--learning-rate", 0.03]
    assert json.loads(cli(*command).stdout)["held_out_bits_per_byte"] < 1.5
    assert probe.load_model("m.safetensors").encode(["the river"]).shape == (1, 32)
    assert "exists" in cli(*command, fails=True).stderr


def test_the_bundled_model_knows_english_and_a_random_one_does_not(cli):
    facts = json.loads(cli("model", "info", "--model", "bundled", "--json").stdout)
    assert facts["n_neurons"] >= 512
    assert facts["sample_bits_per_byte"] < 3 < 7 < bits_per_byte(random_network(), TEXT)
    assert "sentiment_neuron" not in facts


def test_the_stages_of_training_are_kept_as_models(cli):
    Path("text.txt").write_text("\n\n".join(random_texts(500)), "utf-8")
    command = ["model", "train", "text.txt", "-o", "m.safetensors", "--neurons", 16, "--steps", 30]
    cli(*command, "--window", 16, "--batch-size", 8, "--keep-every", 15)
    names = "m-step00.safetensors", "m-step15.safetensors", "m.safetensors"
    assert {path.name for path in Path().glob("m*")} == set(names)
    facts = [json.loads(cli("model", "info", "--model", name, "--json").stdout) for name in names]
    assert facts[0]["sample_bits_per_byte"] > facts[1]["sample_bits_per_byte"]
    assert len({stage["fingerprint"] for stage in facts}) == 3


@pytest.mark.parametrize("bad", [{"window": 0}, {"n_steps": -5}, {"learning_rate": -1}])
def test_a_recipe_that_cannot_train_is_refused(bad):
    with pytest.raises(probe.ProbeError, match=f"{next(iter(bad))} is"):
        Recipe(**bad)
