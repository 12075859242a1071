import pytest
import torch

import probe
from probe.devices import choose_device
from probe.extraction.engine import Engine
from tests.helpers import TINY


@pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU does start")
def test_a_gpu_that_is_counted_but_cannot_start_gives_way_to_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert choose_device("auto").type == "cpu"
    assert "cuda:0 cannot start" in caplog.text
    with pytest.raises(probe.ProbeError, match=r"cannot start.*--device cpu"):
        choose_device("cuda")


def test_our_models_read_in_full_float32_and_a_users_keeps_the_programs_choice(monkeypatch):
    def allows_tf32():
        if hasattr(torch.backends.cudnn, "conv"):
            kinds = torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn
            return {kind.fp32_precision == "tf32" for kind in kinds}
        return {torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32}

    class Watching(probe.Encoder):
        name, fingerprint, n_neurons = "watching", "1", 1

        def read(self, texts):
            assert torch.backends.cudnn.allow_tf32  # torch's older switches must stay readable
            return [[[allows_tf32() == {True}]] for _ in texts]

    def launch(*arguments, original=Engine.launch):
        seen.update(allows_tf32())
        return original(*arguments)

    seen = set()
    monkeypatch.setattr(Engine, "launch", launch)

    torch.set_float32_matmul_precision("high")
    try:
        assert probe.load_model(Watching()).encode(["a"]) == 1
        probe.load_model(TINY, device=torch.device("cpu")).encode(["a"])
        assert seen == {False}
        assert allows_tf32() == {True}
    finally:
        torch.set_float32_matmul_precision("highest")


NO_KERNEL = RuntimeError("CUDA error: no kernel image is available for execution on the device")


@pytest.mark.parametrize(
    ("failure", "capability", "advice"),
    [
        (NO_KERNEL, (7, 0), "capability 7.0, and this build of torch needs 7.5 or more"),
        (NO_KERNEL, None, "CUDA 12.6"),
        (NO_KERNEL, (13, 0), "Upgrade torch"),
        (RuntimeError("The NVIDIA driver on your system is too old"), None, "Update its driver"),
        (torch.cuda.DeferredCudaCallError("CUDA call failed lazily"), (9, 0), "Update its driver"),
        (torch.cuda.DeferredCudaCallError("CUDA call failed lazily"), (6, 1), "CUDA 12.6"),
        (RuntimeError("CUDA error: out of memory"), (9, 0), "Another program"),
    ],
)
def test_a_gpu_that_fails_gets_the_advice_that_fits(
    monkeypatch, caplog, failure, capability, advice
):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(torch, "ones", fail)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability or fail())
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    assert choose_device("auto").type == "cpu"
    assert advice in caplog.text
    assert ("Update its driver" in caplog.text) == (advice == "Update its driver")
    with pytest.raises(probe.ProbeError, match=advice):
        choose_device("cuda")
