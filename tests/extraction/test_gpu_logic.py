"""All of the GPU path that a CPU can test."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from probe.devices import full_float32
from probe.extraction import selection
from probe.extraction.engine import LIMITS, Engine, Passage
from probe.extraction.extractor import EngineRunner
from probe.extraction.schedule import plan
from probe.extraction.selection import Setup
from probe.extraction.stepper import Stepper
from probe.models import products
from probe.models.alphabets import BYTES
from probe.models.loading import load_checkpoint
from tests.helpers import (
    GOLDEN,
    ROOT,
    TINY,
    random_network,
    random_texts,
    reference_states,
    write_toy_corpus,
)

CPU = torch.device("cpu")
TEXTS = random_texts(30)
DATA = [BYTES.pack(text) for text in TEXTS]


def run(engine, pool, data=DATA):
    states = np.zeros((len(data), 2, engine.stepper.n_neurons))
    for finished in engine.run(data, pool):
        states[finished.indices] = finished.states[pool]
    return states


def failing_after(n_steps):
    class Failing(Stepper):
        n_left = n_steps

        def __call__(self, slots, work):
            self.n_left -= 1
            if self.n_left < 0:
                raise RuntimeError("launch failed\nsecond line")
            super().__call__(slots, work)

    return Failing


def use_as_fused(monkeypatch, kind):
    monkeypatch.setitem(sys.modules, "probe.extraction.fused", SimpleNamespace(FusedStepper=kind))


def assert_matches_equations(engine, network, pool, texts=TEXTS, atol=1e-5):
    states = run(engine, pool, list(map(network.alphabet.pack, texts)))
    for index, state in enumerate(["hidden", "cell"]):
        expected = reference_states(network, texts, state, pool)
        np.testing.assert_allclose(states[:, index], expected, atol=atol)


@pytest.mark.parametrize("pool", ["final", "mean", "max"])
def test_the_torch_step_that_a_gpu_runs_matches_the_equations(pool):
    engine = Engine(Stepper(random_network(), CPU, "fp32", products.plain), LIMITS["cuda"])
    assert_matches_equations(engine, random_network(), pool)


@pytest.mark.parametrize("pool", ["final", "mean", "max"])
def test_the_step_loop_stays_on_the_device_and_never_waits_for_it(pool):
    """A fake tensor has no values to read back, and refuses to meet another device's."""
    network, schedule = random_network(), plan(DATA, 8)
    device = torch.device("meta")
    with FakeTensorMode(allow_non_fake_inputs=True):
        engine = Engine(Stepper(network, device, "fp16", products.plain), LIMITS["cuda"])
        ((indices, states, _),) = engine.launch(schedule, np.array(list(map(len, DATA))), pool)
        with pytest.raises(RuntimeError):
            bool(states[pool].sum())
    assert len(indices) == len(DATA)
    assert (states[pool].device, states[pool].dtype) == (device, torch.float32)


def check_fused_kernel():
    network = random_network(20)
    for precision, pool, atol in [
        ("fp32", "final", 1e-5),
        ("fp32", "mean", 1e-5),
        ("fp16", "max", 5e-3),
    ]:
        engine = selection.build(network, CPU, Setup(precision, fused=True))
        assert_matches_equations(engine, network, pool, ["ab", "abc", "ax", ""], atol)
    lstm = load_checkpoint(GOLDEN / "stanza" / "forward.pt").network
    assert_matches_equations(
        selection.build(lstm, CPU, Setup("fp32", fused=True)), lstm, "max", ["The"]
    )


def test_the_fused_kernel_under_tritons_interpreter():
    pytest.importorskip("triton", "3.2")  # An older interpreter cannot read our annotations.
    code = (
        "from probe.extraction import fused; fused._BLOCK = 16;"  # two blocks, the last part full
        f"from {__name__} import check_fused_kernel; check_fused_kernel()"
    )
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    subprocess.run([sys.executable, "-c", code], env=environment, cwd=ROOT, check=True)


@pytest.mark.parametrize(("pool", "pooled"), [("final", None), ("mean", "*fp64"), ("max", "*fp32")])
def test_the_kernels_compile_for_an_h100(pool, pooled, tmp_path, monkeypatch):
    """The interpreter accepts Python that the compiler does not."""
    triton = pytest.importorskip("triton")
    from probe.extraction import fused

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    sizes, rows = {"n": 4096, "block": 1024}, dict.fromkeys(["symbol", "source", "target"], "*i64")
    gates = {"products": "*fp16", "table": "*fp32", "states": "*fp32", "pooled": pooled} | rows
    look_up = {"out": "*fp16", "table": "*fp32", "index": "*i64", "stride": "i32"}
    for kernel, types, constants in [
        (fused._gates, gates, sizes | {"pool": pool} | ({} if pooled else {"pooled": None})),
        (fused._look_up, look_up, sizes | {"scale": bool(pooled)}),
    ]:
        signature = types | dict.fromkeys(constants, "constexpr")
        source = triton.compiler.ASTSource(kernel, signature, constants)
        target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
        assert triton.compile(source, target, fused._OPTIONS).asm["cubin"]


def test_on_a_gpu_the_order_is_fp16_first_and_plain_fp32_last():
    order = selection.setups(torch.device("cuda"), "auto")
    assert (order[0], order[-1]) == (Setup("fp16", fused=True), Setup("fp32"))
    assert {setup.precision for setup in selection.setups(torch.device("cuda"), "fp32")} == {"fp32"}


@pytest.mark.parametrize(("scale", "chosen"), [(1, "fp16"), (1e6, "fp32")])
def test_the_start_up_check_falls_back_only_when_it_must(monkeypatch, scale, chosen):
    """The scaled model is the same function, but its products overflow fp16."""
    network = random_network()
    network = replace(network, wmh=network.wmh * scale, wh=network.wh / scale)
    use_as_fused(monkeypatch, failing_after(0))
    order = [Setup("fp16", fused=True), Setup("fp16"), Setup("fp32")]
    monkeypatch.setattr(selection, "setups", lambda *_: order)
    stepper = selection.choose_engine(network, CPU, "auto").stepper
    assert stepper.precision == chosen
    assert type(stepper).__name__ != "Failing"


@pytest.mark.parametrize("pool", [None, "final", "mean", "max"])
@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
def test_the_start_up_check_sees_a_wrong_answer_in_any_one_pool(monkeypatch, precision, pool):
    class Idle(Stepper):
        def __call__(self, slots, work):
            if slots.pool != pool:
                super().__call__(slots, work)

    use_as_fused(monkeypatch, Idle)
    monkeypatch.setattr(selection, "setups", lambda *_: [Setup(precision, True), Setup(precision)])
    stepper = selection.choose_engine(random_network(), CPU, precision).stepper
    assert isinstance(stepper, Idle) == (pool is None)


def test_a_shortcut_that_fails_after_its_check_ends_in_the_plain_step(monkeypatch, caplog):
    use_as_fused(monkeypatch, failing_after(10**9))
    monkeypatch.setattr(selection, "setups", lambda *_: [Setup("fp32", True), Setup("fp32")])
    engine = selection.choose_engine(random_network(), CPU, "fp32")
    engine.stepper.n_left, engine.limits = 25, engine.limits._replace(round_flop=1)
    assert_matches_equations(engine, random_network(), "mean")
    assert type(engine.stepper) is Stepper
    assert "without the fused gates: launch failed" in caplog.text


def test_a_fault_with_no_way_out_is_one_message_and_keeps_the_finished_states(cli, monkeypatch):
    def faulty(network, device, *_):
        stepper = failing_after(1500)(network, device, "fp32", products.plain)
        return Engine(stepper, LIMITS["cpu"])

    words = "extract", "--corpus", write_toy_corpus(), "--model", TINY, "--json"
    with monkeypatch.context() as patch:
        patch.setattr("probe.extraction.extractor.choose_engine", faulty)
        patch.setitem(LIMITS, "cpu", LIMITS["cpu"]._replace(round_flop=1))
        message = cli(*words, "--batch-size", 4, fails=True).stderr
    assert "launch failed Finished states are kept" in message
    assert "second line" not in message
    done = json.loads(cli(*words).stdout)
    assert 0 < done["n_computed"] < done["n_texts"]


def test_running_out_of_memory_halves_what_was_used_and_not_the_limit():
    widths = []

    class Cramped(Stepper):
        def __call__(self, slots, work):
            if work.shape[1] > 6:
                widths.append(work.shape[1])
                raise torch.OutOfMemoryError
            super().__call__(slots, work)

    engine = Engine(Cramped(random_network(), CPU, "fp32", products.plain), LIMITS["cuda"])
    assert_matches_equations(engine, random_network(), "final")
    assert 1 <= len(widths) <= 2


def test_importing_cudnns_rnn_module_breaks_nothing(monkeypatch):
    monkeypatch.setitem(vars(torch.backends.cudnn), "rnn", ModuleType("rnn"))
    with full_float32():
        assert not torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction
    assert torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction


@pytest.mark.parametrize(("gain", "is_loose"), [(1, False), (8, True)])
def test_bf16_past_its_bound_is_named_and_kept_apart(gain, is_loose, caplog):
    """A large gain makes the network chaotic, so that it amplifies rounding."""
    network = random_network()
    engine = selection.choose_engine(replace(network, wh=network.wh * gain), CPU, "bf16")
    assert engine.is_loose == ("over the bound" in caplog.text) == is_loose


def test_the_check_is_repeated_on_the_users_own_long_texts(monkeypatch):
    """This network leaves the range of fp16 only at a symbol that the fixed sample lacks."""
    network = random_network()
    network.embedding[ord("~")] *= 1e7
    for module in ("selection", "extractor"):
        order = [Setup("fp16"), Setup("fp32")]
        monkeypatch.setattr(f"probe.extraction.{module}.setups", lambda *_, order=order: order)
    runner = EngineRunner(network, CPU, "auto")

    def precision(text):
        return runner.start([Passage(network.alphabet.pack(text), ())])

    assert precision("a short text") == precision("a long text " * 25) == "fp16"
    assert precision("a longer text " * 40 + "~ ends") == "fp32"
