"""Is the outcome of an erasure right, and is a neuron that only counts never confirmed?"""

import logging

import click
import numpy as np
import pandas as pd

import probe
from benchmarks.calibration.trials import first_seed_option, jobs_option, share_of, solve_all
from benchmarks.planted import COLUMN_TRUTHS, with_column
from probe.stats.confirmation import Counters, confirm
from probe.tasks.protocols import PROTOCOLS, Sampling
from probe.tasks.task import Grouping


def erase(seed, n_rows):
    logging.disable(logging.WARNING)
    kind = list(COLUMN_TRUTHS)[seed % len(COLUMN_TRUTHS)]
    sample, column = with_column(kind, n_rows, np.random.default_rng(seed))
    return {"truth": kind, "outcome": probe.assess(*sample, seed, erase=column).erased.outcome}


@click.command()
@click.option("--problems", default=200)
@click.option("--rows", default=1500)
@first_seed_option
@jobs_option
def erasure(problems, rows, first_seed, jobs):
    """Erase a column that holds all of the label, some of it, or none."""
    frame = solve_all(erase, range(first_seed, first_seed + problems), jobs, rows)
    print(pd.crosstab(frame.truth, frame.outcome))
    for kind, trials in frame.groupby("truth"):
        print(f"{kind}: right in", share_of(trials.outcome == COLUMN_TRUTHS[kind]))


def confirm_counters(seed):
    """The label goes with a text's length and place. Neurons count those, and one holds it."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(8, 33, 80)
    documents, places = np.arange(80).repeat(sizes), np.concatenate(list(map(np.arange, sizes)))
    lengths = rng.lognormal(4.5, 0.5, len(places)).round()
    by_length, by_place = np.log(lengths) - 4.5, np.exp(-places / rng.uniform(2, 10))
    y = rng.logistic(size=len(places)) < 2 * by_length + 3 * by_place - 1
    signals = {
        "the length": np.tanh(lengths / rng.uniform(60, 200)),
        "the place": np.log1p(places),
        "the share of the document read": places / sizes[documents],
        "the label": y.astype(float),
    }
    noise = rng.normal(size=(len(y), 256)) + 0.3 * rng.normal(size=(80, 256))[documents]
    strengths = [rng.uniform(1, 5), rng.uniform(1, 5), rng.uniform(1, 5), 0.25]
    for neuron, (signal, strength) in enumerate(zip(signals.values(), strengths, strict=True)):
        noise[:, neuron] += strength * signal / signal.std()
    classes, rows = [np.flatnonzero(y), np.flatnonzero(~y)], np.arange(len(y))
    task = PROTOCOLS["crossfit"].make_task(classes, Grouping(documents, rows), Sampling(rng))
    tests = confirm(noise, task, range(4), np.zeros(256), 1, Counters(rows, lengths)).tests
    row = {}
    for name, test in zip(signals, tests, strict=True):
        row[f"{name}: confirmed"] = test.is_confirmed
        row[f"{name}: would pass with nothing taken out"] = (
            test.is_confirmed or test.follows_counter
        )
    return row


@click.command()
@click.option("--problems", default=200)
@first_seed_option
@jobs_option
def counters(problems, first_seed, jobs):
    """Test neurons that follow only a text's length or place, and one that holds the label."""
    frame = solve_all(confirm_counters, range(first_seed, first_seed + problems), jobs)
    for name in frame:
        print(f"a neuron for {name}:", share_of(frame[name]))
