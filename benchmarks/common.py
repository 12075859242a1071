"""What the benchmarks share."""

import io
import json
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from statistics import median_low

import click
import numpy as np

from probe.corpora.loading import load_corpus
from probe.tasks.senses import split_rows

corpus_option = click.option("--corpus", default="gdtb", help="A path, or a name.")
against_option = click.option(
    "--against", metavar="COMMIT", help="Also time the package as it was."
)
WORK = Path("build/benchmarks")  # inputs that take a while to make


def timed(call):
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def checkout(commit):
    """Give a folder with the package as it was at a commit."""
    if not (folder := WORK.absolute() / commit).exists():
        unpack(commit, folder, "probe")
    return folder


def unpack(commit, folder, *paths):
    archive = subprocess.check_output(["git", "archive", commit, *paths])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")


def compare(name, measure, against, rounds=1):
    """Time the working tree and a commit in turns, and print the median of each.

    `measure` takes the commit, or None for the working tree, and gives seconds and a remark.
    """
    commits = [None, against] if against else [None]
    by_round = [list(map(measure, commits)) for _ in range(rounds)]
    medians = []
    for commit, runs in zip(commits, zip(*by_round, strict=True), strict=True):
        seconds, remark = median_low(runs)
        medians.append(seconds)
        each = " (of " + ", ".join(f"{run[0]:.1f}" for run in runs) + ")" if rounds > 1 else ""
        print(f"{name}, {commit or 'now'}: {seconds:.1f} s{each}; {remark}", flush=True)
    if against:
        print(f"  {medians[1] / medians[0]:.2f} times as fast", flush=True)
    return medians[0]


def in_new_process(*arguments, commit=None, n_cores=None, **variables):
    """Run Python with some more `variables`; return its output, seconds and peak memory in GB."""
    pin = ""
    if n_cores:
        pin = f"os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{n_cores}]);"
    wrapper = (
        f"import os, resource, subprocess, sys; {pin} subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", wrapper, sys.executable, "-P", *map(str, arguments)]
    packages = [*([checkout(commit)] if commit else []), Path.cwd()]
    environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(map(str, packages))}
    output, seconds = timed(lambda: subprocess.check_output(command, text=True, env=environment))
    text, _, peak = output.rstrip().rpartition("\n")
    return text, seconds, int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e9


def probed_texts(corpus):
    loaded = load_corpus(corpus)
    return [loaded[row].text for row in split_rows(loaded, "all")]


def low_rank_features(n, rng):
    factors = rng.standard_normal((n, 64), dtype=np.float32)
    X = factors @ rng.standard_normal((64, 4096), dtype=np.float32) / 8
    X += rng.standard_normal(X.shape, dtype=np.float32)
    return X * np.float32(0.5 / 2**0.5), factors[:, 0] + 2 * rng.normal(size=n) > 0


def write_texts(path, texts):
    path.write_text("\n".join(json.dumps({"text": text, "label": 0}) for text in texts))


def relative_error(states, exact):
    """The worst row's."""
    return float((np.linalg.norm(states - exact, axis=1) / np.linalg.norm(exact, axis=1)).max())


def full_size_model(small_files=None, n=4096):
    """Write seeded weights in OpenAI's layout. Real small files, if given, replace theirs."""
    folder = WORK / (f"mlstm-{n}-mixed" if small_files else f"mlstm-{n}")
    if not (folder / "14.npy").exists():
        folder.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(0)
        shapes = [(256, 64), (64, 4 * n), *[(n, n)] * 4, (64, n), (n, n), *[(4 * n,)] * 3]
        for number, shape in enumerate([*shapes, (n,), (n,), (n, 256), (256,)]):
            real = Path(small_files or folder, f"{number}.npy")
            if small_files and real.exists():
                array = np.load(real)
            elif 9 <= number <= 12:
                array = np.ones(shape, dtype=np.float32)
            else:
                array = rng.standard_normal(shape, dtype=np.float32)
            np.save(folder / f"{number}.npy", array)
    return folder
