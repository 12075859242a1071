"""Choosing where torch computes."""

from __future__ import annotations

import os
import re

import torch

from probe.errors import ProbeError


def choose_device(name: str) -> torch.device:
    """Resolve auto, cpu, cuda or cuda:N. Under `torchrun`, each process takes its own GPU."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ProbeError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N.")
    n_gpus = torch.cuda.device_count()
    if name == "cpu" or (name == "auto" and not n_gpus):
        return torch.device("cpu")
    own = int(os.environ.get("LOCAL_RANK", "0")) % max(n_gpus, 1)
    index = int(name[5:]) if name.startswith("cuda:") else own
    if index >= n_gpus:
        raise ProbeError(
            f"Device {name} is not available: torch {torch.__version__} sees {n_gpus} GPUs. "
            "Use --device cpu, or install a CUDA build of torch."
        )
    return torch.device("cuda", index)
