import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import probe
from probe.extraction.known_answers import Answer, compare
from probe.models.alphabets import BYTES
from probe.models.formats import native
from probe.models.loading import load_checkpoint
from tests.helpers import GOLDEN, TINY, save_network

TEXTS = json.loads((GOLDEN / "openai" / "texts.json").read_text("utf-8"))
with np.load(GOLDEN / "openai" / "expected.npz") as file:
    EXPECTED = dict(file)


@pytest.fixture
def copy():
    return Path(shutil.copytree(TINY, "copy"))


@pytest.mark.parametrize("state", ["hidden", "cell"])
def test_states_match_openais_encoder(state):
    states = probe.load_model(TINY, device="cpu").encode(TEXTS, state=state)
    assert states.dtype == np.float32
    # This is at the limit of float32: one expected cell is itself 1.5e-5 from the float64 value.
    np.testing.assert_allclose(states, EXPECTED[state], atol=1e-5, rtol=0)


def test_logits_match_openais_encoder():
    network = load_checkpoint(TINY).network
    logits = network.logits(network.read(BYTES.pack(TEXTS[0]))[0])
    np.testing.assert_allclose(logits, EXPECTED["logits_first_text"], atol=1e-5, rtol=0)


def test_swapped_gains_would_be_noticed(copy):
    shutil.copy(TINY / "9.npy", copy / "10.npy")
    shutil.copy(TINY / "10.npy", copy / "9.npy")
    swapped = probe.load_model(copy)
    assert np.abs(swapped.encode(TEXTS) - EXPECTED["hidden"]).max() > 1e-3
    assert swapped.fingerprint != probe.load_model(TINY.parent).fingerprint


@pytest.mark.parametrize("number", [0, 1, 2, 7, 11, 13])
@pytest.mark.parametrize("fault", ["missing", "truncated", "misshapen", "nan", "pickle", "html"])
def test_a_bad_file_is_named(copy, number, fault):
    path = copy / f"{number}.npy"
    array, content = np.load(path), path.read_bytes()
    {
        "missing": path.unlink,
        "truncated": lambda: path.write_bytes(content[:-8]),
        "misshapen": lambda: np.save(path, array[1:, 1:] if array.ndim == 2 else array[1:]),
        "nan": lambda: np.save(path, array * np.nan),
        "pickle": lambda: np.save(path, np.array([{}])),
        "html": lambda: path.write_text("<html>Not found</html>"),
    }[fault]()
    with pytest.raises(probe.ProbeError, match=rf"\b{number}\.npy"):
        probe.load_model(copy)


def test_our_own_format_keeps_the_states():
    native.save(load_checkpoint(TINY).network, Path("own"), {}, torch.float32)
    np.testing.assert_allclose(probe.load_model("own").encode(TEXTS), EXPECTED["hidden"], atol=1e-5)


def test_a_damaged_or_newer_file_of_our_own_is_refused():
    path = Path(save_network("m.safetensors"))
    tensors, metadata = native.read_tensors(path)
    safetensors.torch.save_file(tensors, "newer", metadata | {"version": "2"})
    safetensors.torch.save_file(tensors | {"b": torch.zeros(3)}, "misshapen", metadata)
    Path("cut").write_bytes(path.read_bytes()[:-4])
    causes = {"newer": "Upgrade", "misshapen": "weight b", "cut": "not a whole", "none": "no such"}
    for name, cause in causes.items():
        with pytest.raises(probe.ProbeError, match=f"{name}: .*{cause}"):
            probe.load_model(name)


def test_published_values_are_compared_with_the_cell_state():
    cell, hidden = EXPECTED["cell"][0], EXPECTED["hidden"][0]
    neuron = int(np.abs(cell - hidden).argmax())
    answers = [
        Answer(TEXTS[0], neuron, cell[neuron]),
        Answer(TEXTS[0], None, cell.sum()),
        Answer(TEXTS[0], neuron, hidden[neuron]),
    ]
    assert [row["agrees"] for row in compare(probe.load_model(TINY), answers)] == [
        True,
        True,
        False,
    ]


def test_verify_refuses_other_weights_and_says_how_to_get_the_real_ones(cli):
    assert "0 of 15 right" in cli("model", "verify", "--model", TINY, fails=True).stdout
    assert "probe fetch radford" in cli("model", "verify", fails=True).stderr
