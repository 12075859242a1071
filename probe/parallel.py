"""Running many independent fits side by side, in threads that share the states."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import lru_cache, partial
from threading import Event, Thread
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

_WORKING_BYTES = 6 << 30

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class _Team:
    threads: ThreadPoolExecutor | None  # None for a single job
    bar: tqdm
    n_steps: int = 0
    is_stopped: bool = False

    def step(self, function: Callable[[Item], Result], item: Item) -> Result:
        if self.is_stopped:
            raise CancelledError
        result = function(item)
        self.n_steps += 1
        self.bar.set_postfix(steps=self.n_steps, refresh=False)
        self.bar.update(0)
        return result


_team: ContextVar[_Team | None] = ContextVar("team", default=None)


def run_all(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    description: str | None,
    bytes_per_job: int = 1,
) -> list[Result]:
    """Map `function` over `items`. With `parallel_map`, it may give work to idle threads.

    By default there is a job per core, as far as memory allows. Each job gets one BLAS thread.
    That avoids oversubscription, and makes the rounding, and so the results, the same for any
    `n_jobs`. Without a `description`, no progress is shown.
    """
    n_jobs = n_jobs or max(1, min(cpu_count(), _WORKING_BYTES // bytes_per_job))
    timing = {"delay": 2, "mininterval": 1, "miniters": 0, "smoothing": 0, "leave": False}
    with (
        one_blas_thread(),
        tqdm(None, description, len(items), disable=description is None, **timing) as bar,
        ThreadPoolExecutor(n_jobs) as threads,
    ):
        team = _Team(threads if n_jobs > 1 else None, bar)

        def run(item: Item) -> Result:
            _team.set(team)
            result = team.step(function, item)
            bar.update()
            return result

        try:
            in_order = threads.map if team.threads else map
            return list(in_order(lambda item: copy_context().run(run, item), items))
        finally:
            team.is_stopped = True  # After an error or Ctrl-C, the others end at their next step.


def parallel_map(function: Callable[..., Result], *columns: Iterable[object]) -> list[Result]:
    """Do as `map` does, with the help of the idle threads of `run_all`, if it is running."""
    items = list(zip(*columns, strict=True))
    team = _team.get()

    def step(item: tuple) -> Result:
        return team.step(lambda _: function(*item), None) if team else function(*item)

    if not team or not team.threads:
        return list(map(step, items))
    # A cancelled offer stays in the queue while all threads are busy, so it must hold no data.
    waiting = {n: partial(step, item) for n, item in enumerate(items)}

    def take(n: int) -> Result:
        return waiting.pop(n)()

    offered = [team.threads.submit(copy_context().run, take, n) for n in range(len(items))]
    # The caller takes back what nobody has begun. So it waits only for work that is under way.
    taken_back = {n: take(n) for n, offer in enumerate(offered) if offer.cancel()}
    return [taken_back[n] if n in taken_back else offer.result() for n, offer in enumerate(offered)]


def one_blas_thread() -> AbstractContextManager[object]:
    return _libraries(len(sys.modules)).limit(limits=1, user_api="blas")


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> ThreadpoolController:
    """Looking for them is slow. Only an import can bring another, so `n_modules` is the key."""
    return ThreadpoolController()


@contextmanager
def ticking(description: str, interval: float = 3) -> Iterator[None]:
    """Show the time that passes in a step which has no parts to count."""
    is_done = Event()
    form = "{desc}: {elapsed}"
    with tqdm(desc=description, bar_format=form, delay=interval, miniters=0, leave=False) as bar:

        def tick() -> None:
            while not is_done.wait(interval):
                bar.update(0)

        clock = Thread(target=tick)
        clock.start()
        try:
            yield
        finally:
            is_done.set()
            clock.join()
