"""Choosing where torch computes."""

from __future__ import annotations

import logging
import os
import re

import torch

from probe.errors import ProbeError, first_line

log = logging.getLogger(__name__)


def choose_device(asked: str | torch.device) -> torch.device:
    """Resolve auto, cpu, cuda or cuda:N. Under `torchrun`, each process takes its own GPU."""
    name = str(asked)
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ProbeError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N.")
    n_gpus = torch.cuda.device_count()
    if name == "cpu" or (name == "auto" and not n_gpus):
        return torch.device("cpu")
    local_gpu = int(os.environ.get("LOCAL_RANK", "0")) % max(n_gpus, 1)
    index = int(name[5:]) if name.startswith("cuda:") else local_gpu
    if index >= n_gpus:
        raise ProbeError(
            f"Device {name} is not available: torch {torch.__version__} sees {n_gpus} GPUs. "
            "Use --device cpu, or install a CUDA build of torch."
        )
    device = torch.device("cuda", index)
    if not (fault := _fault(device)):
        return device
    if name != "auto":
        raise ProbeError(f"{device} cannot start: {fault} Update its driver, or use --device cpu.")
    log.warning("%s cannot start, so the CPU is used: %s", device, fault)
    return torch.device("cpu")


def device_failure(device: torch.device, failure: Exception) -> ProbeError:
    elsewhere = "" if device.type == "cpu" else ", if need be with --device cpu"
    return ProbeError(
        f"Reading failed on {device}: {first_line(failure)} "
        f"Finished states are kept. Repeat the command to go on{elsewhere}."
    )


def _fault(device: torch.device) -> str:
    """Run one kernel. A GPU is counted even if its driver, or the card, is too old for torch."""
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        return first_line(error)
    return ""
