"""Rebuild the README's figures from GDTB: make figures [ARGS="--corpus PATH"]

The first time, distilgpt2 and its random twin take most of the time. Their states are kept.
"""

from pathlib import Path

import click
from matplotlib.figure import Figure

import probe
from probe.report import style

MODELS = ("bundled", "hf:distilbert/distilgpt2")
SENSES = ("COMPARISON", "CONTINGENCY", "EXPANSION", "TEMPORAL")
SPLITS = ("explicit", "implicit")


def controls_figure(runs, split):
    figure = Figure(figsize=(11, 2.2 * len(runs)), layout="constrained")
    for run, row in zip(runs, figure.subfigures(len(runs)), strict=True):
        row.suptitle(f"{run.title}; mean hidden state, strict protocol, seed 0", fontsize=11)
        axes = row.subplots(1, len(SENSES), sharey=True)
        for sense, ax in zip(SENSES, axes, strict=True):
            run.plot_controls(sense, split, ax, pool="mean").set_xlim(0.33, 0.9)
            ax.label_outer()
    return figure


@click.command()
@click.option("--corpus", default="gdtb", help="The name, or the path of a copy.")
@click.option("--run", "folder", default="build/figures", help="Where the states are kept.")
@click.option("--output", default=Path(__file__).parent, type=Path)
def main(corpus, folder, output):
    runs = [probe.open_run(folder, corpus=corpus, model=model) for model in MODELS]
    for split in SPLITS:
        for run in runs:
            run.evidence(SENSES, split, "all", pool="mean")
        style.save(controls_figure(runs, split), output / f"controls-{split}.png")


if __name__ == "__main__":
    main()
