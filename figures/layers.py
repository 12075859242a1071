"""Do four models hold GDTB's implicit senses, at which layer, and on another corpus?"""

import shutil
import subprocess
import sys

import pandas as pd

import probe

MODELS = {
    "bundled": "bundled",
    "canine-c": "hf:google/canine-c",
    "distilgpt2": "hf:distilbert/distilgpt2",
    "SmolLM2-135M-Instruct": "hf:HuggingFaceTB/SmolLM2-135M-Instruct",
}
SWEEP = "--split implicit --layer all --pool mean --pool final"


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


def at_chosen_layers(folder, corpus, names=MODELS):
    """Yield each model's study at the layer that the sweep chose, and that choice."""
    choices = probe.open_run(folder).table("sweep-choices").drop_duplicates("model", keep="last")
    for choice in choices[choices.model.isin(list(names))].itertuples():
        run = probe.open_run(folder, corpus=corpus, model=MODELS[choice.model], layer=choice.layer)
        print(f"\n{run.title}, {choice.pool} state")
        yield run, choice


def show_test_elsewhere(run, pool, test_corpus):
    for corpus, title in (test_corpus, "As it is"), (with_full_stops(test_corpus), "With stops"):
        probes = run.lasso(split="implicit", test_corpus=corpus, pool=pool, inter_sentential=True)
        print(title, probes[["sense", "n_test", "auc", "auc_low", "auc_high"]].round(3), sep="\n")


def draw_weights(corpus, folder, output):
    """Draw the probe of the README's two commands."""
    run = probe.open_run(folder, corpus=corpus, model="bundled")
    run.lasso("CONTINGENCY", "implicit")
    run.report()
    drawn = max(folder.rglob("weights-contingency.png"), key=lambda path: path.stat().st_mtime)
    shutil.copy(drawn, output / "weights.png")


def main(corpus, test_corpus, folder, output):
    draw_weights(corpus, folder, output)
    models = [word for model in MODELS.values() for word in ("--model", model)]
    flags = ["--corpus", corpus, "--run", folder, *models, *SWEEP.split()]
    subprocess.run([sys.executable, "-m", "probe", "sweep", *flags], check=True)
    drawn = max(folder.rglob("sweep-layers-implicit.png"), key=lambda path: path.stat().st_mtime)
    shutil.copy(drawn, output / "layers.png")
    for run, choice in at_chosen_layers(folder, corpus) if test_corpus else ():
        show_test_elsewhere(run, choice.pool, test_corpus)
