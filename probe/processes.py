"""This process among those that `torchrun`, or a job array, has started."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_LONGEST_WAIT = timedelta(days=7)


def place() -> tuple[int, int]:
    """Give this process's rank, and the number of processes."""
    if "RANK" not in os.environ:
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ.get("WORLD_SIZE", "1"))


def can_meet() -> bool:
    """Say whether there are other processes to wait for. Those of a job array are out of reach."""
    return place()[1] > 1 and "MASTER_ADDR" in os.environ


@contextmanager
def meeting() -> Iterator[Callable[[], object]]:
    """Yield a function that waits until every process within reach has called it."""
    if not can_meet():
        yield lambda: None
        return
    from torch import distributed

    distributed.init_process_group("gloo", timeout=_LONGEST_WAIT)
    try:
        yield distributed.barrier
    finally:
        distributed.destroy_process_group()
