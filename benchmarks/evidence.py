"""The cost of the evidence: python -m benchmarks.evidence senses|first-run|thesis"""

import tempfile
import zlib
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from joblib import cpu_count

import probe
from benchmarks.common import against_option, compare, corpus_option, in_new_process, timed

N_NEURONS, N_FACTORS = 4096, 64
# The positives of the thesis's Table 5.1, by type.
COUNTS = {
    "Explicit": {"Comparison": 5589, "Contingency": 3741, "Expansion": 6423, "Temporal": 3696},
    "Implicit": {"Comparison": 2497, "Contingency": 4247, "Expansion": 8740, "Temporal": 921},
    "EntRel": {"EntRel": 5210},
}
SENSES = ["Comparison", "Contingency", "Expansion", "Temporal", "EntRel"]


class LowRank(probe.Encoder):
    """Shared factors and noise, at next to no cost. A sense moves a factor, to an AUC near 0.7."""

    name, n_neurons = "low-rank", N_NEURONS

    def __init__(self, relations, seed=0):
        self.relations, self.seed, self.fingerprint = relations, seed, str(seed)
        self.loadings = np.random.default_rng(seed).standard_normal((N_FACTORS, N_NEURONS), "f4")

    def read(self, texts):
        for text in texts:
            rng = np.random.default_rng([self.seed, zlib.crc32(text.encode())])
            factors = rng.standard_normal(N_FACTORS, "f4")
            # A control's text is not among the relations, and holds less of the sense.
            factors[int(text[-1])] += 0.8 if text in self.relations else 0.4
            yield (factors @ self.loadings / 8 + rng.standard_normal(N_NEURONS, "f4"))[None]

    def untrained(self):
        return LowRank(set(), seed=1)


def invented_corpus(corpus):
    """Pair a real corpus's arguments at random. The last digit of each names the sense."""
    real, rng = probe.load_corpus(corpus), np.random.default_rng(0)
    rows = [(kind, s) for kind, sizes in COUNTS.items() for s, n in sizes.items() for _ in range(n)]
    table = pd.DataFrame(rows, columns=["type", "sense"]).sample(frac=1, random_state=0)
    for role in ("arg1", "arg2"):
        drawn = (getattr(real[row], role) for row in rng.integers(len(real), size=len(table)))
        table[role] = [f"{a} {SENSES.index(s)}" for a, s in zip(drawn, table.sense, strict=True)]
    return table.assign(doc=np.arange(len(table)) // 19, connective="and")


@click.group()
def main():
    pass


def compare_cores(measure, seconds):
    alone, n_cores = measure(None, n_cores=1)[0], cpu_count()
    serial_share = (n_cores * seconds / alone - 1) / (n_cores - 1)  # by Amdahl's law
    print(f"  one core: {alone:.1f} s, against {n_cores}; a serial share of {serial_share:.0%}")


@main.command()
@against_option
def senses(against):
    """Time the crossfit evidence for five senses on 8,000 x 4,096, without controls."""

    def measure(commit, n_cores=None):
        output, _, peak = in_new_process(
            "-m", __spec__.name, "five", commit=commit, n_cores=n_cores
        )
        seconds, verdicts = output.split("|")
        return float(seconds), f"{peak:.2f} GB; {verdicts}"

    compare_cores(measure, compare("five senses", measure, against, rounds=3))


@main.command(hidden=True)
def five():
    rng, rows = np.random.default_rng(0), np.arange(8000)
    sense = rng.choice(5, len(rows), p=[0.12, 0.2, 0.4, 0.05, 0.23])
    texts = [f"{row} {number}" for row, number in zip(rows, sense, strict=True)]
    X = np.concatenate(list(LowRank(set(texts)).read(texts)))
    probe.assess(X[:400, :128], sense[:400] == 2, protocol="crossfit")  # to load the kernels
    with tempfile.TemporaryDirectory() as scratch:
        np.save(path := Path(scratch, "states.npy"), X)
        table = pd.DataFrame({"text": texts, "sense": np.take(SENSES, sense), "doc": rows // 19})
        run = probe.open_run(Path(scratch, "run"), corpus=table, features=path)
        result, seconds = timed(lambda: run.evidence(controls="none", protocol="crossfit"))
    print(f"{seconds}|{result.verdict.value_counts().to_dict()}")


@main.command()
@against_option
def first_run(against):
    """Time `probe run --evidence` in a new folder, before and after its kernels are compiled."""

    def measure(commit, n_cores=None):
        with tempfile.TemporaryDirectory() as scratch:
            words = "-m", "probe", "run", "--evidence", "--model", "bundled", "--run"
            run = partial(in_new_process, commit=commit, n_cores=n_cores, NUMBA_CACHE_DIR=scratch)
            _, with_compiling, _ = run(*words, Path(scratch, "first"))
            _, seconds, peak = run(*words, Path(scratch, "second"))
        return seconds, f"{peak:.2f} GB; {with_compiling:.1f} s if it has to compile"

    compare("probe run --evidence", measure, against)


@main.command()
@corpus_option
@against_option
def thesis(corpus, against):
    """Time the default evidence at the PDTB's size, with every control."""

    def measure(commit):
        with tempfile.TemporaryDirectory() as scratch:
            invented_corpus(corpus).to_csv(Path(scratch, "corpus.csv"), index=False)
            output, seconds, peak = in_new_process(
                "-m", __spec__.name, "study", scratch, commit=commit
            )
        return seconds, f"{peak:.2f} GB\n{output}"

    compare("in all", measure, against)


@main.command(hidden=True)
@click.argument("folder", type=Path)
def study(folder):
    texts = {relation.text for relation in probe.load_corpus(folder / "corpus.csv")}
    run = probe.open_run(folder / "run", corpus=folder / "corpus.csv", model=LowRank(texts))
    for name, controls in (
        ("the verdicts, with the surface controls", ["length", "ngrams", "conditional"]),
        ("the five controls that read other states", "all"),
    ):
        result, seconds = timed(partial(run.evidence, controls=controls, protocol="crossfit"))
        print(f"{name}: {seconds:.0f} s; {result.verdict.value_counts().to_dict()}", flush=True)


if __name__ == "__main__":
    main()
