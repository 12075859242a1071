"""Does the interval hold the true number of neurons, and do neurons beat directions only then?"""

import logging

import click
import numpy as np
from scipy import stats

import probe
from benchmarks.calibration.real_states import mean_states
from benchmarks.calibration.trials import first_seed_option, jobs_option, share_of, solve_all
from benchmarks.planted import Problem
from probe.stats.sparsity import KEPT_SHARE

N_NEURONS = 256
N_PLANTED = 1, 2, 4, 8, 16, 32, 64


def true_count(problem):
    """Add the population's best neuron until enough is kept. Both classes are Gaussian."""
    covariance, shift = problem.covariance(), problem.shift.copy()
    distance = np.sqrt(shift @ np.linalg.solve(covariance, shift))
    enough = KEPT_SHARE * (stats.norm.cdf(distance / np.sqrt(2)) - 0.5)
    squared = 0
    for count in range(1, len(shift) + 1):
        variances = np.maximum(covariance.diagonal(), 1e-12)
        best = np.argmax(shift**2 / variances)
        squared += shift[best] ** 2 / variances[best]
        if stats.norm.cdf(np.sqrt(squared / 2)) - 0.5 >= enough:
            return count
        slopes = covariance[best] / variances[best]
        shift, covariance = (
            shift - slopes * shift[best],
            covariance - np.outer(slopes, covariance[best]),
        )
    return len(shift)


def count_planted(seed, n_rows):
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(seed)
    n_planted, is_equal, is_correlated = N_PLANTED[seed % 7], seed // 7 % 2, seed // 14 % 2
    problem = Problem.of_neurons(n_planted, N_NEURONS, is_equal, is_correlated, rng)
    result, truth = probe.assess(*problem.sample(n_rows, rng), seed), true_count(problem)
    row = {"planted": n_planted, "equal": is_equal, "correlated": is_correlated, "truth": truth}
    if not result.neurons_needed:
        return row
    needed = result.neurons_needed
    return (
        row
        | vars(needed)
        | {"covered": needed.low <= truth <= needed.high, "beats": result.beats_directions}
    )


@click.command()
@click.option("--problems", default=280)
@click.option("--rows", default=2000)
@first_seed_option
@jobs_option
def counts(problems, rows, first_seed, jobs):
    """Plant 1 to 64 neurons, equal or unequal, in independent or correlated noise."""
    frame = solve_all(count_planted, range(first_seed, first_seed + problems), jobs, rows)
    there = frame.dropna().astype(float)
    print("there:", share_of(frame.covered.notna()))
    print(there.groupby("planted")[["truth", "value", "low", "high"]].median())
    for keys in ("planted", ["equal", "correlated"]):
        print(there.groupby(keys)[["covered", "beats"]].mean().round(3))
    print("the interval holds the truth:", share_of(there.covered))
    print("neurons beat directions:", share_of(there.beats))


def compare_dense(seed, real, n_neurons):
    """No neuron is special: the label is spread evenly, or the states were rotated."""
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(seed)
    if real:
        X, table = real[seed % 2]
        senses = [sense for sense in table.columns.drop("doc") if table[sense].any()]
        rows = (table.doc % 2 == seed // 2 % 2).to_numpy()
        kind = "real, rotated"
        X, y, groups = X[rows], table[senses[seed // 4 % len(senses)]][rows], table.doc[rows]
    else:
        kind = ("weak", "loud", "neurons")[seed % 3]
        problem = Problem.draw(kind, n_neurons, seed // 3 % 2 == 1, rng)
        X, y, groups = problem.sample(1200, rng)
    if kind not in ("weak", "loud"):
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        X = X @ stats.ortho_group.rvs(X.shape[1], random_state=rng).astype(X.dtype)
    return {"kind": kind, "beats": probe.assess(X, y, groups, seed).beats_directions}


@click.command()
@click.option("--problems", default=120)
@click.option("--real", metavar="CORPUS", help="Rotate the states of `bundled`, with its senses.")
@click.option("--neurons", default=N_NEURONS, help="Of invented states.")
@first_seed_option
@jobs_option
def dense(problems, real, neurons, first_seed, jobs):
    """Count how often neurons are said to beat directions, where they do not."""
    states = real and [mean_states(real, "bundled"), mean_states(real, "bundled", ["Explicit"])]
    seeds = range(first_seed, first_seed + problems)
    frame = solve_all(compare_dense, seeds, jobs, states, neurons)
    for kind, trials in frame.groupby("kind"):
        print(f"{kind}: neurons beat directions in", share_of(trials.beats))
