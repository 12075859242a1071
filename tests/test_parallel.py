import threading
import time
import weakref

import numpy as np
import pytest

from probe.parallel import parallel_map, run_all, ticking


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
def test_nested_work_comes_back_in_order(n_jobs):
    def table(row):
        return parallel_map(
            lambda column: sum(parallel_map(lambda n: n * row, range(column))), range(6)
        )

    assert run_all(table, range(7), n_jobs, None) == list(map(table, range(7)))


def test_idle_threads_help_a_single_item_and_no_more_than_were_asked_for():
    together = threading.Barrier(3, timeout=60)

    def meet(_):
        together.wait()
        return threading.get_ident()

    (threads,) = run_all(lambda _: parallel_map(meet, range(9)), [0], 3, None)
    assert len(set(threads)) == 3


def test_an_error_stops_the_others_at_their_next_step():
    has_begun, steps = threading.Event(), []

    def work(item):
        if item == "fails":
            has_begun.wait(60)
            raise KeyError(item)
        for _ in range(100_000):
            has_begun.set()
            parallel_map(steps.append, [0])

    with pytest.raises(KeyError):
        run_all(work, ["fails", "goes on"], 2, None)
    assert len(steps) < 100_000


def test_work_that_no_thread_was_free_to_help_with_is_let_go():
    both_busy = threading.Barrier(2, timeout=60)

    def work(_):
        both_busy.wait()
        large = np.zeros(3)
        parallel_map(large.take, range(3))
        watched = weakref.ref(large)
        del large
        is_let_go = watched() is None
        both_busy.wait()
        return is_let_go

    assert run_all(work, range(2), 2, None) == [True, True]


def test_a_long_step_shows_its_time_and_a_short_one_nothing(capsys):
    with ticking("Short", interval=60):
        pass
    assert not capsys.readouterr().err
    with ticking("Long", interval=0.01):
        shown = (time.sleep(0.01) or capsys.readouterr().err for _ in range(6000))
        assert any("Long: 00:" in text for text in shown)
