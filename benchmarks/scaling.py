"""Time and memory as the corpus grows tenfold: python -m benchmarks.scaling"""

import csv
import json
import random
import tempfile
from pathlib import Path

import click

import probe
from benchmarks.common import full_size_model, in_new_process, timed


def write_corpus(path, n_relations):
    """Pair the demo's arguments at random, cut to a PDTB relation's length."""
    demo, rng = probe.load_corpus("demo"), random.Random(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["doc", "type", "sense", "arg1", "arg2"])
        for n in range(n_relations):
            first, second = rng.choice(demo), rng.choice(demo)
            writer.writerow(
                [n // 20, first.type, first.senses[0], f"{n} {first.arg1[:110]}", second.arg2[:110]]
            )


@click.command()
@click.option("--neurons", default=32)
@click.option("--sizes", default="40000,400000")
def main(neurons, sizes):
    model = full_size_model(n=neurons)
    for size in map(int, sizes.split(",")):
        with tempfile.TemporaryDirectory() as scratch:
            write_corpus(table := Path(scratch, "corpus.csv"), size)
            load = timed(lambda: len(probe.load_corpus(table)))[1]
            flags = ["--corpus", table, "--model", model, "--run", Path(scratch, "run"), "--json"]
            output, _, peak = in_new_process("-m", "probe", "extract", *flags)
        done = json.loads(output)
        print(
            f"{done['n_computed']:,} relations: load {load:.1f} s, "
            f"extract {done['seconds']:.1f} s, peak {peak:.2f} GB"
        )


if __name__ == "__main__":
    main()
