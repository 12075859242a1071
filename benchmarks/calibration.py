"""How often is the verdict right? python -m benchmarks.calibration

The rule was developed on seeds below 1000. The default seeds start above them.
"""

import time

import click
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import probe
from benchmarks.planted import TRUTHS, Problem
from probe.evidence.assessment import draw_tasks
from probe.lasso.selection import select


def solve(seed, n_rows, n_neurons):
    rng = np.random.default_rng(seed)
    kind, follows = list(TRUTHS)[seed % 4], seed // 4 % 2 == 1
    problem = Problem.draw(kind, n_neurons, follows, rng)
    X, y, groups = problem.sample(n_rows, rng)
    start = time.perf_counter()
    result = probe.assess(X, y, groups, seed)
    row = {"truth": kind, "follows": follows, "verdict": result.verdict, "reason": result.reason}
    row |= {"seed": seed, "seconds": time.perf_counter() - start}
    if problem.planted:
        hits = len(set(result.neurons) & set(problem.planted))
        row |= {"planted": len(problem.planted), "hits": hits, "named": len(result.neurons)}
    # An interval should cover the accuracy that its own probe has on the population.
    # A probe with no active neuron scores exactly 50% and is always covered, so it is left out.
    if result.location and result.location.active:
        train, validation, _ = draw_tasks(y, groups, seed)[0].examples(X)
        fresh, labels, _ = problem.sample(40_000, rng)
        right = (select(train, validation, "strict").fit.scores(fresh) > 0) == labels
        truth = (right[labels].mean() + right[~labels].mean()) / 2
        row["covered"] = result.presence.accuracy.low <= truth <= result.presence.accuracy.high
    return row


@click.command()
@click.option("--problems", default=240)
@click.option("--rows", default=2000)
@click.option("--neurons", default=256)
@click.option("--first-seed", default=1000)
@click.option("--show-misses", is_flag=True)
def main(problems, rows, neurons, first_seed, show_misses):
    seeds = range(first_seed, first_seed + problems)
    frame = pd.DataFrame(Parallel(-1)(delayed(solve)(seed, rows, neurons) for seed in seeds))
    right = frame.verdict == frame.truth.map(TRUTHS)
    others = frame[frame.truth != "neurons"]
    print(f"{problems} problems of {rows} x {neurons}, seeds from {first_seed}")
    print(pd.crosstab([frame.truth, frame.follows], frame.verdict))
    print(f"right: {right.sum()} ({right.mean():.1%})")
    print(f"false localized: {(others.verdict == 'localized').sum()} of {len(others)}")
    planted, hits, named = (int(frame[key].sum()) for key in ("planted", "hits", "named"))
    print(f"planted neurons recovered: {hits} of {planted}; others named: {named - hits}")
    covered = frame.covered.dropna().astype(bool)
    print(f"intervals that cover: {covered.sum()} of {len(covered)} ({covered.mean():.1%})")
    print(f"seconds per assessment, every core busy: median {frame.seconds.median():.1f}")
    if show_misses:
        for miss in frame[~right].itertuples():
            print(miss.seed, miss.truth, miss.follows, miss.verdict, miss.reason)


if __name__ == "__main__":
    main()
