"""Compiling with numba, also where the result cannot be stored."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import njit

log = logging.getLogger(__name__)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Act as `njit(cache=True)`, or without the cache if numba has no folder to write to."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # Nothing is compiled before the first call, so it is the cache.
            _say_that_nothing_is_stored()
            return njit(**options)(function)

    return decorate


@cache
def _say_that_nothing_is_stored() -> None:
    log.warning(
        "Compiled code cannot be stored, so each command compiles it again. "
        "Set NUMBA_CACHE_DIR to a folder that can be written."
    )
