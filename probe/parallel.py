"""Running many independent fits side by side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

_WORKING_BYTES = 6 << 30

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_all(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    description: str | None,
    bytes_per_job: int = 1,
) -> list[Result]:
    """Map `function` over `items` in threads, which share the states.

    By default there is a job per core, as far as memory allows. Each job gets one BLAS thread.
    That avoids oversubscription, and makes the rounding, and so the results, the same for any
    `n_jobs`. Without a `description`, no progress is shown.
    """
    n_jobs = n_jobs or max(1, min(cpu_count(), _WORKING_BYTES // bytes_per_job))
    with threadpool_limits(1, user_api="blas"):
        pool = Parallel(n_jobs, backend="threading", return_as="generator", batch_size=1)
        results = pool(delayed(function)(item) for item in items)
        if description is None:
            return list(results)
        return list(tqdm(results, description, len(items), delay=2, mininterval=1, leave=False))
