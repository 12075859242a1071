"""Is "beyond the surface" said only when it is true?"""

import logging
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

import probe
from benchmarks.calibration.held_out_labels import HELD_OUT
from benchmarks.calibration.surface_labels import DEVELOPED_ON, whole
from benchmarks.calibration.trials import first_seed_option, jobs_option, share_of, solve_all
from probe.analyses.evidence.controls import Length, Ngrams, Surface
from probe.options.commands import Options
from probe.stats.intervals import DocumentBootstrap
from probe.stats.testing import ALPHA, lead
from probe.study.opening import open_study
from probe.study.study import Study
from probe.study.systems import Probe
from probe.tasks.metrics import auc

NOISES = 0, 0.1, 0.2  # the share of labels that are flipped
HIDDEN = "not in the text"
KINDS = DEVELOPED_ON | HELD_OUT | {HIDDEN: lambda table, rng: rng.random(len(table)) < 0.5}


def real_pairs(corpus):
    implicit = (r for r in probe.load_corpus(corpus) if r.type == "Implicit" and r.inter_sentential)
    table = pd.DataFrame({"doc": r.doc, "arg1": r.arg1, "arg2": r.arg2} for r in implicit)
    return table[whole(table).str.len() < 400].drop_duplicates(["arg1", "arg2"], ignore_index=True)


def read(table):
    model, texts = probe.load_model("bundled"), list(whole(table))
    return np.hstack([model.encode(texts, pool=pool) for pool in ("final", "mean")])


def judge_surface(seed, kinds, pairs, states, n_rows):
    """Judge one label from a model's states, and from states that have a neuron for it."""
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(seed)
    kind, noise = kinds[seed % len(kinds)], NOISES[seed // len(kinds) % len(NOISES)]
    order = pairs.doc.map({doc: rng.random() for doc in pairs.doc.unique()})
    rows = np.argsort(order.to_numpy(), kind="stable")[:n_rows]
    table = pairs.iloc[rows].reset_index(drop=True)
    truth = np.asarray(KINDS[kind](table, rng), dtype=bool)
    is_edited = list(whole(table)) != list(whole(pairs.iloc[rows]))
    table["label"] = np.where(truth ^ (rng.random(len(table)) < noise), "yes", "no")
    told = rng.normal(size=(len(table), 16))
    told[:, 0] += (1 if kind == HIDDEN else 8) * truth
    row = {"kind": kind, "noise": noise}
    with tempfile.TemporaryDirectory() as name:
        table.to_csv(Path(name) / "table.csv", index=False)
        for source, X in (("model", read(table) if is_edited else states[rows]), ("told", told)):
            np.save(Path(name) / f"{source}.npy", X)
            row |= _test(Path(name), source, seed)
    return row


def _test(folder, states, seed):
    """Make the test of `probe evidence`, without the rest of the evidence."""
    named = {"corpus": folder / "table.csv", "features": folder / f"{states}.npy"}
    options = Options().having(
        named | {"run": folder / "run", "protocol": "crossfit", "seed": seed, "jobs": 1}
    )
    study = Study.of(open_study(options), options)
    (task,), _ = study.tasks()
    surface, y = Surface(study), task.test[1]
    alone = surface.fit(task).on_test
    together = surface.of_the_model(Probe(study).fit(task), surface.fit(task), task)
    test = lead(DocumentBootstrap.of(task, seed), together, alone)
    return {
        states: test.p_corrected < ALPHA,
        f"{states} adds": test.difference.value,
        "surface": auc(alone, y),
        "best control": max(auc(kind(study).fit(task).on_test, y) for kind in (Ngrams, Length)),
    }


@click.command()
@click.argument("corpus")
@click.option("--rounds", default=2, help="Of every kind of label at every level of noise.")
@click.option("--rows", default=800)
@click.option("--developed-on", is_flag=True, help="Use the kinds that shaped the surface.")
@first_seed_option
@jobs_option
def surface(corpus, rounds, rows, developed_on, first_seed, jobs):
    """Judge labels that are nothing but surface, and one that is not in the text."""
    kinds, pairs = (
        [*(DEVELOPED_ON if developed_on else HELD_OUT), HIDDEN, HIDDEN],
        real_pairs(corpus),
    )
    seeds = range(first_seed, first_seed + rounds * len(kinds) * len(NOISES))
    frame = solve_all(judge_surface, seeds, jobs, kinds, pairs, read(pairs), rows)
    print(frame.drop(columns="noise").groupby("kind").mean().round(3).to_string())
    hidden, plain = frame[frame.kind == HIDDEN], frame[frame.kind != HIDDEN]
    print("surface labels called beyond, from a model's states:", share_of(plain.model))
    print("the same, from states with a neuron for the label:", share_of(plain.told))
    print("a signal that is not in the text, found:", share_of(hidden.told))
    shortfall = (plain["best control"] - plain.surface).max()
    print(f"the surface's worst shortfall against n-grams or length: {shortfall:+.3f}")
