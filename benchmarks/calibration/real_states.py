"""On a model's real states: do seeds agree, and is a neuron confirmed only when it should be?"""

import logging
from itertools import combinations, product

import click
import numpy as np
import pandas as pd

import probe
from benchmarks.calibration.trials import first_seed_option, jobs_option, share_of, solve_all
from probe.stats.confirmation import confirm
from probe.tasks.protocol import Sampling
from probe.tasks.protocols import PROTOCOLS
from probe.tasks.task import Grouping

SENSES = "Comparison", "Contingency", "Expansion", "Temporal", "EntRel"
UNSURE = "inconclusive"
model_option = click.option("--model", default="bundled")


def mean_states(corpus, model, types=("Implicit", "EntRel")):
    """Give a model's mean states for some of a corpus's relations, their senses and documents."""
    relations = {r.text: r for r in probe.load_corpus(corpus) if r.type in types}
    table = pd.DataFrame(
        {sense: any(s.startswith(sense) for s in r.senses) for sense in SENSES}
        for r in relations.values()
    )
    table["doc"] = pd.factorize(np.array([r.doc for r in relations.values()]))[0]
    return probe.load_model(model).encode(list(relations), pool="mean"), table


def state(trial, X, table):
    logging.disable(logging.WARNING)
    half, sense, seed = trial
    rows = (table.doc % 2 == half).to_numpy()
    result = probe.assess(X[rows], table[sense][rows], table.doc[rows], seed, protocol="crossfit")
    claim = result.kind or result.verdict
    return {"half": half, "sense": sense, "there": result.is_there, "claim": claim}


@click.command()
@click.argument("corpus")
@click.option("--seeds", "n_seeds", default=8)
@click.option("--half", "halves", multiple=True, default=[0, 1], help="Even or odd documents.")
@click.option("--explicit", is_flag=True, help="Their senses are clearer, so more is claimed.")
@model_option
@first_seed_option
@jobs_option
def seeds(corpus, n_seeds, halves, explicit, model, first_seed, jobs):
    """Judge each sense on half of the documents, under several seeds."""
    X, table = mean_states(corpus, model, ["Explicit"]) if explicit else mean_states(corpus, model)
    senses = [sense for sense in SENSES if table[sense].any()]
    trials = product(halves, senses, range(first_seed, first_seed + n_seeds))
    frame = solve_all(state, trials, jobs, X, table)
    frame["statement"] = np.where(frame.there.eq(True), "there, ", "") + frame.claim
    print(frame.groupby(["half", "sense"]).statement.value_counts().to_string())
    pairs = pd.DataFrame(
        {
            "the same verdict and kind": a.claim == b.claim,
            "the same statement": a.statement == b.statement,
            "opposite claims": (a.claim != b.claim and UNSURE not in (a.claim, b.claim))
            or {a.there, b.there} == {True, False},
        }
        for _, same_task in frame.groupby(["half", "sense"])
        for a, b in combinations(same_task.itertuples(), 2)
    )
    for name in pairs:
        print(f"pairs of seeds with {name}:", share_of(pairs[name]))


def confirm_likeliest(X, y, documents):
    """Name the neurons that look best, within documents and over all, as a keen user would."""
    classes, rng = [np.flatnonzero(y), np.flatnonzero(~y)], np.random.default_rng(0)
    grouping = Grouping(documents, np.arange(len(y)))
    task = PROTOCOLS["crossfit"].draw(classes, grouping, Sampling(rng))
    within = y - (np.bincount(documents, y) / np.bincount(documents))[documents]
    pulls = np.abs(np.stack([within, y - y.mean()]).astype(X.dtype) @ X)
    named = np.unique(np.argsort(-pulls)[:, :10]).tolist()
    return confirm(X, task, named, np.zeros(X.shape[1]), 1).tests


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
