"""Record what a release stores: python -m tests.release.pin FOLDER

Run it once, with that release installed, and commit FOLDER. Later code must open all of it.
"""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

from probe.cli import main
from tests.helpers import random_texts, save_network, write_csv, write_toy_corpus

TASK = "--sense temporal --split explicit"
VECTORS = "--memory vectors.txt --embeddings vectors.txt --attention-size 4"
# Between them, these store every kind of result.
COMMANDS = [
    "extract --corpus toy.csv --model tiny.safetensors",
    "run --split explicit --protocol thesis --n-seeds 2",
    f"lasso {TASK} --test-corpus other.csv",
    f"lasso {TASK} --protocol author --inter-sentential",
    f"apply toy.csv {TASK} --save probe.json -o scores.csv",
    "evidence --sense temporal --sense expansion --protocol crossfit --control all --by genre "
    "--erase genre --erase scores.csv --positive-control --full",
    f"evidence {TASK} --control length",
    f"explain --neuron 3 {TASK} --relations 20",
    f"generate The {TASK} --length 9 --contexts 10 --directions 19 --connective so",
    f"sweep {TASK} --pool final --pool mean --evidence",
    f"semder {TASK} {VECTORS}",
    f"compare {TASK} --system svm",
    "classify --split explicit --system lasso --system cnn --embeddings vectors.txt --by genre",
    "report",
]


def write_inputs():
    toy = pd.read_csv(write_toy_corpus(n=480))
    genres = [("news", "talk")[n // 8 % 2] for n in toy.index]
    toy.assign(genre=genres).to_csv("toy.csv", index=False)
    write_toy_corpus("other.csv", n=96, seed=1)
    save_network("tiny.safetensors")
    words = sorted({*random_texts(1, n_words=99)[0].split(), "qqq", "xxx", "zzz", "jjj"})
    lines = (f"{word} {n % 3 - 1} {n % 5 / 4} {n / 9:.2f}\n" for n, word in enumerate(words))
    Path("vectors.txt").write_text("".join(lines), "utf-8")
    write_csv("pairs.csv", [("arg1", "arg2"), ("the ferry.", "ran jjj"), ("the ferry.", "qqq")])


def run(*words):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def pin(folder):
    folder.mkdir(parents=True)
    with chdir(folder):
        write_inputs()
        for line in COMMANDS:
            run(*line.split(), "--run", "run")
        classifier = next(Path("run").rglob("classify/*.safetensors"))
        labelled = run("classify", "--load", classifier, "--pairs", "pairs.csv", "--json")
        Path("labelled.json").write_text(json.dumps(json.loads(labelled)) + "\n", "utf-8")
    # These are made from the results, and are no stored format.
    for path in list(folder.rglob("figures")):
        shutil.rmtree(path)
    for pattern in ("*.md", "*.tex", "*.bib", "*.html", "predictions.csv", ".lock"):
        for path in list(folder.rglob(pattern)):
            path.unlink()


if __name__ == "__main__":
    pin(Path(sys.argv[1]).absolute())
