"""On a model's real states: do seeds agree, and is a neuron confirmed only when it should be?"""

import logging
from itertools import combinations, product

import click
import numpy as np
import pandas as pd

import probe
from benchmarks.calibration.trials import first_seed_option, jobs_option, share_of, solve_all
from probe.stats.confirmation import Counters, confirm
from probe.tasks.protocols import PROTOCOLS, Sampling
from probe.tasks.task import Grouping

SENSES = "Comparison", "Contingency", "Expansion", "Temporal", "EntRel"
model_option = click.option("--model", default="bundled")


def mean_states(corpus, model, types=("Implicit", "EntRel")):
    """Give a model's mean states for some of a corpus's relations, their senses and documents."""
    wanted = (r for r in probe.load_corpus(corpus) if r.type in types)
    relations = {r.text: r for r in wanted if r.inter_sentential or r.type == "Explicit"}
    table = pd.DataFrame(
        {sense: any(s.startswith(sense) for s in r.senses) for sense in SENSES}
        for r in relations.values()
    )
    table["doc"] = pd.factorize(np.array([r.doc for r in relations.values()]))[0]
    return probe.load_model(model).encode(list(relations), pool="mean"), table


def count(trial, X, table):
    logging.disable(logging.WARNING)
    sense, seed = trial
    result = probe.assess(X, table[sense], table.doc, seed)
    needed = vars(result.neurons_needed) if result.neurons_needed else {}
    return {"sense": sense, "seed": seed, "verdict": result.verdict} | needed


@click.command()
@click.argument("corpus")
@click.option("--seeds", "n_seeds", default=4)
@click.option("--explicit", is_flag=True, help="Take the explicit relations.")
@model_option
@first_seed_option
@jobs_option
def seeds(corpus, n_seeds, explicit, model, first_seed, jobs):
    """Count the neurons that each sense needs, under several seeds."""
    X, table = mean_states(corpus, model, ["Explicit"]) if explicit else mean_states(corpus, model)
    senses = [sense for sense in SENSES if table[sense].any()]
    trials = product(senses, range(first_seed, first_seed + n_seeds))
    frame = solve_all(count, trials, jobs, X, table)
    print(frame.to_string())
    there = frame.dropna()
    print("there:", share_of(frame.value.notna()))
    print("of those, with a bounded interval:", share_of(np.isfinite(there.high)))
    pairs = pd.DataFrame(
        {
            "intervals that overlap": max(a.low, b.low) <= min(a.high, b.high),
            "the same verdict": a.verdict == b.verdict,
            "opposite verdicts": {a.verdict, b.verdict} == {"localized", "distributed"},
        }
        for _, same_task in there.groupby("sense")
        for a, b in combinations(same_task.itertuples(), 2)
    )
    for name in pairs:
        print(f"pairs of seeds with {name}:", share_of(pairs[name]))


def confirm_likeliest(X, y, documents):
    """Name the neurons that look best, within documents and over all, as a keen user would."""
    classes, rng = [np.flatnonzero(y), np.flatnonzero(~y)], np.random.default_rng(0)
    grouping = Grouping(documents, np.arange(len(y)))
    task = PROTOCOLS["crossfit"].make_task(classes, grouping, Sampling(rng))
    within = y - (np.bincount(documents, y) / np.bincount(documents))[documents]
    pulls = np.abs(np.stack([within, y - y.mean()]).astype(X.dtype) @ X)
    named = np.unique(np.argsort(-pulls)[:, :10]).tolist()
    return confirm(X, task, named, np.zeros(X.shape[1]), 1, Counters(np.arange(len(y)))).tests


def judge_neurons(seed, X, table):
    rng, documents = np.random.default_rng(seed), table.doc.to_numpy()
    y = table[SENSES[seed % len(SENSES)]].to_numpy()
    shuffled = np.empty_like(y)
    shuffled[np.argsort(documents, kind="stable")] = y[np.lexsort((rng.random(len(y)), documents))]
    labels = {
        "the true labels": y,
        "labels shuffled within documents": shuffled,
        "one random label for each document": (rng.random(documents.max() + 1) < 0.5)[documents],
    }
    return {
        name: any(test.is_confirmed for test in confirm_likeliest(X, given, documents))
        for name, given in labels.items()
    }


@click.command()
@click.argument("corpus")
@click.option("--problems", default=200)
@model_option
@first_seed_option
@jobs_option
def neurons(corpus, problems, model, first_seed, jobs):
    """Count how often any neuron is confirmed, where none should be."""
    X, table = mean_states(corpus, model)
    standardised = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)
    frame = solve_all(
        judge_neurons, range(first_seed, first_seed + problems), jobs, standardised, table
    )
    for name in frame:
        print(f"some neuron is confirmed for {name}:", share_of(frame[name]))
