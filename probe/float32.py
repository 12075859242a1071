"""Keeping float32 arithmetic in float32, whatever the surrounding program has allowed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def full_float32() -> Iterator[None]:
    """Forbid TF32 and bf16 inside float32 operations, for a while. Also works as a decorator.

    cuDNN uses TF32 unless told not to, and many GPU containers turn it on for cuBLAS too. Products
    of half precision are also kept from summing in it.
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
