"""SeMDER at the PDTB's size, and a memory of GoogleNews's: python -m benchmarks.semder"""

import csv
import json
import random
import tempfile
from pathlib import Path

import click
import numpy as np

import probe
from benchmarks.common import corpus_option, in_new_process

SIZES = {"train": 7000, "validation": 600, "test": 500}  # of each class, as for Expansion


def write_corpus(path, corpus):
    """Pair, at random, the first and second arguments of a class's implicit relations."""
    rng = random.Random(0)
    implicit = [r for r in probe.load_corpus(corpus) if r.type == "Implicit"]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["part", "type", "sense", "arg1", "arg2"])
        for sense in ("Expansion", "Contingency"):
            members = [r for r in implicit if r.senses[0].startswith(sense)]
            for part, size in SIZES.items():
                pairs = ((rng.choice(members).arg1, rng.choice(members).arg2) for _ in range(size))
                writer.writerows([part, "Implicit", sense, *pair] for pair in pairs)


def write_large_memory(path, n_words=3_000_000):
    vector = np.ones(300, dtype="<f4").tobytes()
    with path.open("wb") as file:
        file.write(b"%d 300\n" % n_words)
        file.writelines(b"w%d %s" % (n, vector) for n in range(n_words))


@click.command()
@corpus_option
@click.option("--memory", default="word2vec")
@click.option("--device", default="cpu")
def main(corpus, memory, device):
    with tempfile.TemporaryDirectory() as scratch:
        write_corpus(table := Path(scratch, "pairs.csv"), corpus)
        flags = ["--corpus", table, "--run", Path(scratch, "run"), "--sense", "Expansion", "--json"]
        output, seconds, peak = in_new_process(
            "-m", "probe", "semder", *flags, "--memory", memory, "--device", device
        )
        (task,) = json.loads(output)["tasks"]
        n_pairs = sum(task["sizes"]["train"])
        print(f"{n_pairs:,} pairs, all three systems: {seconds:.0f} s, {peak:.2f} GB")
        print(f"iterations kept: {task['iterations']}")

        write_large_memory(large := Path(scratch, "vectors.bin"))
        code = (
            "import pathlib, sys; from probe.heads.vectors import read_vectors;"
            "words = {f'w{n * 60}' for n in range(50_000)};"
            "print(len(read_vectors(pathlib.Path(sys.argv[1]), words)))"
        )
        n_found, seconds, peak = in_new_process("-c", code, large)
        size = large.stat().st_size / 1e9
        print(f"{n_found} words from {size:.1f} GB: {seconds:.0f} s, {peak:.2f} GB")


if __name__ == "__main__":
    main()
