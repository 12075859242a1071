"""Where torch computes, and in what precision."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from probe.errors import ProbeError, first_line

log = logging.getLogger(__name__)

_START_FAILURES = RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError
_FOR_OLD_CARDS = (
    "For Maxwell, Pascal or Volta, install the CUDA 12.6 build: "
    'pip install --force-reinstall "torch<2.15" --index-url https://download.pytorch.org/whl/cu126'
    " (a newer driver will not help)."
)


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
    fault = _fault(device)
    if not fault:
        return device
    remedy = _remedy(device, fault)
    if name != "auto":
        raise ProbeError(f"{device} cannot start: {fault} {remedy} Or use --device cpu.")
    log.warning("%s cannot start, so the CPU is used: %s %s", device, fault, remedy)
    return torch.device("cpu")


def device_failure(device: torch.device, failure: Exception) -> ProbeError:
    elsewhere = "" if device.type == "cpu" else ", if need be with --device cpu"
    return ProbeError(
        f"Reading failed on {device}: {first_line(failure)} "
        f"Finished states are kept. Repeat the command to go on{elsewhere}."
    )


@contextmanager
def full_float32() -> Iterator[None]:
    """Forbid TF32 and bf16 inside float32 operations, whatever the surrounding program allows.

    cuDNN uses TF32 unless told not to, and many GPU containers turn it on for cuBLAS too. Products
    of half precision are also kept from summing in it. This works as a decorator too.
    """
    backends: Any = torch.backends  # Its attributes differ between versions.
    cublas, cudnn, onednn = backends.cuda.matmul, backends.cudnn, backends.mkldnn
    with ExitStack() as restore:

        def change(owner: object, name: str, value: object) -> None:
            restore.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        change(cublas, "allow_fp16_reduced_precision_reduction", False)
        change(cublas, "allow_bf16_reduced_precision_reduction", False)
        if hasattr(cudnn, "conv"):
            # In torch 2.9 and 2.10, importing the module `cudnn.rnn` hides the attribute.
            cudnn_rnn = type(cudnn.conv)("cuda", "rnn")
            for kind in (cublas, cudnn.conv, cudnn_rnn, onednn.matmul, onednn.conv, onednn.rnn):
                change(kind, "fp32_precision", "ieee")
        else:  # before torch 2.9
            restore.callback(
                torch.set_float32_matmul_precision, torch.get_float32_matmul_precision()
            )
            torch.set_float32_matmul_precision("highest")
            change(cudnn, "allow_tf32", False)
        yield


def _fault(device: torch.device) -> str:
    """Run one kernel. A GPU is counted even if its driver, or the card, is too old for torch."""
    try:
        torch.ones(1, device=device).add(1).item()
    except _START_FAILURES as error:
        return first_line(error)
    return ""


def _remedy(device: torch.device, fault: str) -> str:
    """Say whether the card, the build of torch or the driver is to blame."""
    if re.search("out of memory|busy or unavailable", fault):
        return "Another program may be using it: see nvidia-smi."
    try:
        major, minor = torch.cuda.get_device_capability(device)
        names = torch.cuda.get_arch_list()
    except _START_FAILURES:  # Then only the message can tell.
        major, minor, names = 0, 0, []
    built_for = [int(number) for number in re.findall(r"(?:sm|compute)_(\d+)", " ".join(names))]
    card = f"The card has compute capability {major}.{minor}"
    if built_for and 10 * major + minor < min(built_for):
        oldest = f"{min(built_for) / 10:.1f}"
        return f"{card}, and this build of torch needs {oldest} or more. {_FOR_OLD_CARDS}"
    if "no kernel image" not in fault:
        return "Update its driver."
    if built_for and 10 * major + minor > max(built_for):
        return f"{card}, which is too new for this build of torch. Upgrade torch."
    return f"This build of torch has no code for the card, which may be too old. {_FOR_OLD_CARDS}"
