"""Choosing the fastest engine that proves itself, on the user's own model and machine.

On a CPU the matrix product is chosen by timing `torch.matmul`, oneDNN with packed weights and
NumPy's BLAS. oneDNN's operators are private, and are dropped if they fail or disagree. In a narrow
batch a library spends its time repacking the weight, so those go to `panels`, for 0.3 GB more.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from probe.devices import full_float32
from probe.errors import ProbeError, first_line
from probe.extraction.compiled import CompiledStepper
from probe.extraction.engine import LIMITS, Engine
from probe.extraction.panels import panels
from probe.extraction.stepper import DTYPES, Stepper
from probe.models import products
from probe.models.alphabets import SAMPLE_TEXTS, Alphabet
from probe.models.checkpoint import RECURRENT_POOLS
from probe.models.recurrent import Recurrent

log = logging.getLogger(__name__)

# Relative error against plain float32. bf16 keeps three bits fewer than fp16.
TOLERANCES = {"fp32": 1e-5, "fp16": 2e-3, "bf16": 8 * 2e-3}
# The matrix back ends are timed at a small and a large batch, and change over between them.
_FEW_ROWS, _CHANGE_ROWS, _MANY_ROWS = 24, 120, 192
_STREAMED_WIDTH = 1024  # From here on, the weights outgrow the caches.
_FEW_THREADS = 8  # The compiled gates use one thread. With more than these, torch's are quicker.


class Setup(NamedTuple):
    precision: str
    fused: bool = False

    def __str__(self) -> str:
        return self.precision + (" with fused gates" if self.fused else "")


def setups(device: torch.device, precision: str) -> list[Setup]:
    """List what to try, fastest first."""
    if device.type != "cuda":
        return [Setup("fp32" if precision == "auto" else precision)]
    precisions = ("fp16", "fp32") if precision == "auto" else (precision,)
    return [Setup(name, fused) for name in precisions for fused in (True, False)]


def build(model: Recurrent, device: torch.device, setup: Setup) -> Engine:
    kind = Stepper
    backend: products.Backend = products.plain
    has_kernels = model.start.shape[1] == model.n_neurons  # They are written for one layer.
    if setup.fused:
        if not has_kernels:
            raise NotImplementedError("the model has several layers.")
        from probe.extraction.fused import FusedStepper

        kind = FusedStepper
    elif device.type == "cpu":
        if has_kernels and setup.precision == "fp32" and torch.get_num_threads() <= _FEW_THREADS:
            kind, backend = CompiledStepper, _float32_backend(model)
        else:
            backend = products.fastest(_square(model).to(DTYPES[setup.precision]), _MANY_ROWS)
    stepper = kind(model, device, setup.precision, backend)
    return Engine(stepper, LIMITS[device.type])


@full_float32()
def choose_engine(
    model: Recurrent, device: torch.device, precision: str, long_texts: Sequence[bytes] = ()
) -> Engine:
    """Return the first engine whose states on a sample agree with plain float32.

    The sample takes in some packed `long_texts`, since a rounding error may grow with each step.
    """
    *shortcuts, last = setups(device, precision)
    if not shortcuts and last.precision == "fp32":
        return build(model, device, last)
    try:
        plain = Engine(Stepper(model, device, "fp32", products.plain), LIMITS[device.type])
        expected = _sample_states(plain, model.alphabet, long_texts)
    except torch.OutOfMemoryError:
        raise ProbeError(f"The model does not fit on {device}. Use --device cpu.") from None
    del plain

    def measure(setup: Setup) -> tuple[Engine, float]:
        engine = build(model, device, setup)
        states = _sample_states(engine, model.alphabet, long_texts)
        errors = np.linalg.norm(states - expected, axis=-1)
        return engine, float((errors / np.linalg.norm(expected, axis=-1)).max())

    for setup in [*shortcuts, last]:
        engine = None  # Free the last one's weights first.
        try:
            engine, error = measure(setup)
        except Exception as failure:  # Compilers and drivers fail in ways that cannot be listed.
            cause = first_line(failure.__cause__ or failure)
            if setup == last:
                raise ProbeError(
                    f"{setup} fails on {device}: {cause} Try --device cpu --precision fp32."
                ) from None
            log.info("Not using %s: %s", setup, cause)
            continue
        if error <= TOLERANCES[setup.precision] or setup == last:
            break
        log.info("Not using %s: its relative error is %.1e.", setup, error)
    assert engine is not None
    if setup.fused:
        engine.plainer = partial(Stepper, model, device, setup.precision, products.plain)
    bound = TOLERANCES[setup.precision]
    engine.is_loose = setup.precision != "fp32" and error > bound
    excess = f" That is over the bound of {bound:.1e}. Drop --precision to stay within it."
    message = "Using %s on %s: relative error %.1e against fp32.%s"
    log.warning(message, setup, device, error, excess if engine.is_loose else "")
    return engine


def _square(model: Recurrent) -> torch.Tensor:
    """Give a quarter of the large weight, which is enough to time a back end on."""
    return model.wh[:, : model.n_neurons].contiguous()


def _float32_backend(model: Recurrent) -> products.Backend:
    libraries = (products.plain, products.onednn, products.numpy)
    for_many = products.fastest(_square(model), _MANY_ROWS, libraries)
    if model.n_neurons < _STREAMED_WIDTH:
        return for_many
    # On the large weight, since a cache that holds part of the small one flatters the libraries.
    for_few = products.fastest(model.wh, _FEW_ROWS, (panels, for_many))
    return for_many if for_few is for_many else products.by_rows(for_few, _CHANGE_ROWS, for_many)


def _sample_states(engine: Engine, alphabet: Alphabet, long_texts: Sequence[bytes]) -> np.ndarray:
    """Give (n_pools, n_texts, 2, n_neurons). Each pool has kernels of its own, so all are tried."""
    # On a GPU, enough texts to pass through kernels of several sizes.
    starts = range(100 if engine.stepper.device.type == "cuda" else 1)
    data = [
        alphabet.pack(f"{n or ''} {text[: len(text) - n // 3]}")
        for text in SAMPLE_TEXTS
        for n in starts
    ]
    data += long_texts
    states = np.empty((len(RECURRENT_POOLS), len(data), 2, engine.stepper.n_neurons), np.float32)
    for by_text, pool in zip(states, RECURRENT_POOLS, strict=True):
        for finished in engine.run(data, pool):
            by_text[finished.indices] = finished.states[pool]
    return states
