"""Has anything become slower than it was?

python -m benchmarks.releases tests|lasso-path|extraction --against COMMIT
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np

import probe
from benchmarks.common import (
    against_option,
    compare,
    corpus_option,
    full_size_model,
    in_new_process,
    low_rank_features,
    probed_texts,
    timed,
    unpack,
    write_texts,
)


@click.group()
def main():
    pass


@main.command()
@against_option
def tests(against):
    """Time `make test` in a new copy of HEAD, once its environment is installed."""
    data = Path(os.environ.get("PROBE_TEST_DATA", "../shared/data")).absolute()

    def measure(commit):
        with tempfile.TemporaryDirectory() as scratch:
            unpack(commit or "HEAD", scratch)

            def make(target):
                variables = os.environ | {"PROBE_TEST_DATA": str(data)}
                return subprocess.run(
                    ["make", target], cwd=scratch, env=variables, capture_output=True, check=False
                )

            make(".venv/installed-dev").check_returncode()
            done, seconds = timed(lambda: make("test"))
        return seconds, done.stdout.decode().splitlines()[-1].strip("= ")

    compare("make test", measure, against)


@main.command()
@against_option
def lasso_path(against):
    """Time the path of `benchmarks.lasso` on low-rank features: the best of three."""

    def measure(commit):
        seconds, n_active = in_new_process("-m", __spec__.name, "path", commit=commit)[0].split()
        return float(seconds), f"{n_active} non-zero weights"

    compare("lasso path", measure, against)


@main.command(hidden=True)
def path():
    X, y = low_rank_features(7000, np.random.default_rng(0))
    runs = [timed(lambda: probe.lasso_path(X, y, 2.0 ** np.arange(-10, -1))) for _ in range(3)]
    print(min(seconds for _, seconds in runs), np.count_nonzero(runs[0][0].coef[-1]))


@main.command()
@corpus_option
@against_option
@click.option("--relations", default=400, help="The first so many.")
def extraction(corpus, against, relations):
    """Time a model of 4096 units on a CPU, without its start."""
    texts, model = list(dict.fromkeys(probed_texts(corpus)))[:relations], full_size_model()

    def measure(commit):
        with tempfile.TemporaryDirectory() as scratch:
            table = Path(scratch, "texts.jsonl")
            write_texts(table, texts)
            flags = "--corpus", table, "--model", model, "--run", Path(scratch, "run")
            words = "-m", "probe", "extract", *flags, "--no-detokenise", "--device", "cpu", "--json"
            done = json.loads(in_new_process(*words, commit=commit)[0])
        return done["seconds"], f"{done['n_bytes'] / done['seconds']:,.0f} bytes/s"

    compare("extraction", measure, against, rounds=3)


if __name__ == "__main__":
    main()
