"""Running many seeded trials, and counting their outcomes."""

import click
import pandas as pd
from joblib import Parallel, delayed

first_seed_option = click.option("--first-seed", default=1000)
jobs_option = click.option("--jobs", default=-1)


def solve_all(solve, seeds, jobs, *arguments):
    return pd.DataFrame(Parallel(jobs)(delayed(solve)(seed, *arguments) for seed in seeds))


def share_of(flags):
    flags = flags.dropna().astype(bool)
    return f"{flags.sum()} of {len(flags)} ({flags.mean():.1%})"
