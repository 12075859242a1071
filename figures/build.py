"""Answer the README's question on GDTB: make figures [ARGS="--corpus PATH --test-corpus PATH"]

Reading the four models and their controls takes most of the time. An interrupted run goes on.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import click
import pandas as pd

import probe

MODELS = {
    "bundled": "bundled",
    "canine-c": "hf:google/canine-c",
    "distilgpt2": "hf:distilbert/distilgpt2",
    "SmolLM2-135M-Instruct": "hf:HuggingFaceTB/SmolLM2-135M-Instruct",
}
SWEEP = "--split implicit --inter-sentential --layer all --pool mean --pool final --evidence"


def with_full_stops(path):
    """TED-MDB's arguments lack the final stop that GDTB's have, and a final state feels that."""
    relations = [r for r in probe.load_corpus(path) if r.inter_sentential]
    return pd.DataFrame(
        {
            "doc": r.doc,
            "type": r.type,
            "sense": r.senses,
            "arg1": f"{r.arg1}.",
            "arg2": f"{r.arg2}.",
        }
        for r in relations
        if r.type in ("Implicit", "EntRel")
    )


def test_elsewhere(folder, corpus, test_corpus):
    """Fit each model's probes at its chosen place on all of the corpus, and test on another."""
    choices = probe.open_run(folder).table("sweep-choices").drop_duplicates("model", keep="last")
    for choice in choices.itertuples():
        run = probe.open_run(folder, corpus=corpus, model=MODELS[choice.model], layer=choice.layer)
        setting = {"protocol": "crossfit", "pool": choice.pool, "inter_sentential": True}
        found = run.lasso(split="implicit", test_corpus=test_corpus, **setting)
        print(
            run.title, found[["sense", "n_test", "auc", "auc_low", "auc_high"]].round(3), sep="\n"
        )


@click.command()
@click.option("--corpus", default="gdtb", help="The name, or the path of a copy.")
@click.option("--test-corpus", help="The path of English TED-MDB, to test the probes on.")
@click.option("--run", "folder", default="build/figures", type=Path, help="The run folder.")
@click.option("--output", default=Path(__file__).parent, type=Path)
def main(corpus, test_corpus, folder, output):
    models = [word for model in MODELS.values() for word in ("--model", model)]
    flags = ["--corpus", corpus, "--run", folder, *models, *SWEEP.split()]
    subprocess.run([sys.executable, "-m", "probe", "sweep", *flags], check=True)
    drawn = max(folder.rglob("sweep-layers-implicit.png"), key=lambda path: path.stat().st_mtime)
    shutil.copy(drawn, output / "layers.png")
    if test_corpus:
        test_elsewhere(folder, corpus, test_corpus)
        print("The same, with a full stop after each argument:")
        test_elsewhere(folder, corpus, with_full_stops(test_corpus))


if __name__ == "__main__":
    main()
