"""Finding the parts of a Transformers model by trying it, since their names cannot be trusted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

_ROUNDING = 3e-6  # relative; what a position does not see changes it by no more


class Call(NamedTuple):
    module: Module
    input: Tensor
    output_width: int


@contextmanager
def calls_of(modules: Iterable[Module]) -> Iterator[list[Call]]:
    """Collect the calls of some modules, in their order."""
    calls: list[Call] = []

    def note(module: Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if inputs and torch.is_tensor(output):
            calls.append(Call(module, inputs[0], output.shape[-1]))

    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(note))
        yield calls


def down_projections(body: Module, run: Callable[[], object]) -> list[Module]:
    """Find the last matrix of each MLP: one that leads back from where the one before it led.

    A model whose experts each see only some of the tokens has none.
    """
    names = {module: name.casefold() for name, module in body.named_modules() if _is_matrix(module)}
    with calls_of(names) as calls:
        run()
    last: dict[Module, None] = {}
    for up, down in pairwise(calls):
        width = down.input.shape[-1]
        leads_back = down.output_width == up.input.shape[-1] and down.input is not up.input
        is_attention = any(
            word in names[down.module] + names[up.module] for word in ("attn", "attention")
        )
        if leads_back and up.output_width in (width, 2 * width):  # A gate may share its matrix.
            last |= {} if is_attention or up.module in last else {down.module: None}
    return [] if any("experts" in names[module] for module in last) else list(last)


def are_alike(first: Tensor, second: Tensor) -> bool:
    return bool((first - second).norm() <= _ROUNDING * first.norm())


def _is_matrix(module: Module) -> bool:
    return isinstance(module, torch.nn.Linear) or type(module).__name__ == "Conv1D"  # GPT-2's
