import pytest
import torch

import probe
from probe.devices import choose_device


@pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU does start")
def test_a_gpu_that_is_counted_but_cannot_start_gives_way_to_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert choose_device("auto").type == "cpu"
    assert "cuda:0 cannot start" in caplog.text
    with pytest.raises(probe.ProbeError, match=r"cannot start.*--device cpu"):
        choose_device("cuda")
