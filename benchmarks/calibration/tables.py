"""The plain `probe lasso` on tables: with nothing to find, and with parts of their own."""

import logging
from contextlib import chdir
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd

import probe
from benchmarks.calibration.trials import first_seed_option, jobs_option, share_of, solve_all
from benchmarks.planted import NULL_TABLES, Problem, null_table, parts_by_document
from probe.tasks.metrics import balanced_accuracy


def open_table(X, table):
    np.save("features.npy", X)
    return probe.open_run(corpus=table, features="features.npy")


def probe_null(seed):
    logging.disable(logging.WARNING)
    kind = NULL_TABLES[seed % len(NULL_TABLES)]
    with TemporaryDirectory() as folder, chdir(folder):
        run = open_table(*null_table(kind, np.random.default_rng(seed)))
        return {"kind": kind, "above chance": run.lasso().above_chance.item()}


@click.command()
@click.option("--problems", default=300)
@first_seed_option
@jobs_option
def tables(problems, first_seed, jobs):
    """Probe tables whose label is random, and whose related rows could give it away."""
    frame = solve_all(probe_null, range(first_seed, first_seed + problems), jobs)
    for kind, trials in frame.groupby("kind"):
        print(f"{kind}: called above chance in", share_of(trials["above chance"]))


def probe_parts(seed, n_rows, separation):
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(seed)
    kind = "neurons" if separation else "nothing"
    problem = Problem.draw(kind, 256, seed % 2 == 1, rng, separation)
    X, y, documents = problem.sample(n_rows, rng)
    columns = {"label": y.astype(int), "doc": documents, "part": parts_by_document(documents)}
    table = pd.DataFrame({"text": [f"text {n}" for n in range(n_rows)]} | columns)
    with TemporaryDirectory() as folder, chdir(folder):
        run = open_table(X, table)
        (row,), weights = run.lasso().itertuples(), run.table("weights")
    fresh = problem.sample(20_000, rng)
    scores = (
        fresh.X[:, weights.neuron] @ (weights.weight / weights.scale).to_numpy() + row.intercept
    )
    truth = balanced_accuracy(scores, fresh.y) if separation else 0.5
    return {
        "above chance": row.above_chance,
        "covered": row.accuracy_low <= truth <= row.accuracy_high,
    }


@click.command()
@click.option("--problems", default=200, help="For each size of effect.")
@click.option("--rows", default=2000)
@click.option("--separation", "separations", multiple=True, default=[0.0, 0.5, 0.7, 1.0, 2.0])
@first_seed_option
@jobs_option
def parts(problems, rows, separations, first_seed, jobs):
    """Fit on a table's own train part, and test on its own test part: nulls, coverage and power."""
    for separation in separations:
        seeds = range(first_seed, first_seed + problems)
        frame = solve_all(probe_parts, seeds, jobs, rows, separation)
        figures = (f"{name} {share_of(frame[name])}" for name in frame)
        print(f"classes {separation} sd apart:", "; ".join(figures), flush=True)
