from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import probe
from probe.extraction import engine
from probe.extraction.compiled import CompiledStepper
from probe.models.formats import native
from tests.helpers import random_network, random_texts, reference_states, save_network

TEXTS = [*random_texts(40), "", "the", "the", "the river"]


@pytest.fixture
def model():
    return probe.load_model(save_network("m"), device="cpu")


@pytest.mark.parametrize("pool", ["final", "mean", "max"])
@pytest.mark.parametrize("state", ["hidden", "cell"])
def test_every_read_out_matches_the_equations(model, state, pool):
    expected = reference_states(random_network(), TEXTS, state, pool)
    np.testing.assert_allclose(model.encode(TEXTS, state, pool), expected, atol=1e-5)


def test_a_state_depends_on_its_text_alone(model, monkeypatch):
    together = model.encode(TEXTS)
    alone = np.concatenate([model.encode([text]) for text in TEXTS])
    np.testing.assert_allclose(alone, together, atol=1e-5)
    np.testing.assert_allclose(model.encode(TEXTS[::-1], batch_size=3)[::-1], together, atol=1e-5)
    monkeypatch.setitem(engine.LIMITS, "cpu", engine.Limits(4, 2000, 100, 1e4))
    np.testing.assert_allclose(model.encode(TEXTS), together, atol=1e-5)
    assert len(np.unique(together.round(4), axis=0)) > 20


def test_fifty_thousand_bytes(model):
    text = "ab" * 25_000
    long, empty = model.encode([text, ""], pool="mean")
    # The state settles into a cycle of two, so the mean is known from a short text.
    hiddens = random_network().to(torch.float64).read(f"\n {text[:400]} ".encode())[0].numpy()
    expected = (hiddens.sum(0) + 24_800 * hiddens[-3:-1].sum(0)) / 50_003
    np.testing.assert_allclose(long, expected, atol=1e-5)
    assert np.abs(long - empty).max() > 0.01


def test_saturated_gates_do_not_overflow():
    network = random_network()
    native.save(replace(network, b=network.b * 300), Path("loud"), {}, torch.float32)
    expected = reference_states(replace(network, b=network.b * 300), TEXTS)
    np.testing.assert_allclose(
        probe.load_model("loud", device="cpu").encode(TEXTS), expected, atol=1e-5
    )


def test_input_may_be_empty_or_any_iterable(model):
    assert model.encode([]).shape == (0, 16)
    expected = model.encode(["a", "b"])
    for texts in (pd.Series(["a", "b"], index=[7, 3]), np.array(["a", "b"]), iter("ab")):
        np.testing.assert_allclose(model.encode(texts), expected, atol=1e-6)


@pytest.mark.parametrize("bad", [None, float("nan"), 7, b"bytes", "x" * 1_000_001], ids=type)
def test_a_bad_value_is_reported_by_row(model, bad):
    with pytest.raises(probe.ProbeError, match="Row 2 "):
        model.encode(["a", "b", bad])


def test_bad_arguments_get_a_remedy(model):
    with pytest.raises(probe.ProbeError, match="list"):
        model.encode("one text")
    with pytest.raises(probe.ProbeError, match="Did you mean mean"):
        model.encode(["a"], pool="maen")
    with pytest.raises(probe.ProbeError, match="--device cpu"):
        probe.load_model("m", device="cuda:99")


def test_running_out_of_memory_shrinks_the_batch_and_goes_on(model, monkeypatch, caplog):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    expected, step = model.encode(TEXTS), CompiledStepper.__call__

    def cramped(self, slots, work):
        if work.shape[1] > 5:
            raise torch.OutOfMemoryError
        step(self, slots, work)

    monkeypatch.setattr(CompiledStepper, "__call__", cramped)
    np.testing.assert_allclose(model.encode(TEXTS), expected, atol=1e-5)
    assert "at most 3 rows" in caplog.text


@pytest.mark.parametrize(("precision", "bound"), [("fp16", 2e-3), ("bf16", 2e-2)])
def test_half_precision_is_close_and_prints_its_error(model, precision, bound, caplog):
    exact = model.encode(TEXTS)
    assert not caplog.text
    rounded = probe.load_model("m", device="cpu", precision=precision).encode(TEXTS)
    assert 1e-6 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < bound
    assert f"Using {precision} on cpu: relative error" in caplog.text
