"""How often is the verdict right, on problems with a planted truth?"""

import logging

import click
import numpy as np
import pandas as pd

import probe
from benchmarks.calibration.real_states import mean_states
from benchmarks.calibration.trials import first_seed_option, jobs_option, share_of, solve_all
from benchmarks.planted import TRUTHS, Problem, RealProblem
from probe.heads.head import scores_on_test
from probe.heads.lasso import LassoHead
from probe.stats.assess import number_texts
from probe.stats.intervals import DocumentBootstrap
from probe.stats.testing import lead
from probe.stats.verdict import MANY_NEEDED, REDUNDANT
from probe.tasks.metrics import balanced_accuracy
from probe.tasks.protocols import PROTOCOLS, Sampling
from probe.tasks.task import Grouping

KINDS = {"weak": MANY_NEEDED, "loud": REDUNDANT}
N_NEURONS = 256
CROSSFIT = PROTOCOLS["crossfit"]


def common(command):
    return first_seed_option(jobs_option(command))


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def draw_task(sample, seed):
    """Draw the task that `assess` draws from the same arguments."""
    classes = [np.flatnonzero(sample.y), np.flatnonzero(~sample.y)]
    grouping = Grouping(sample.groups, number_texts(sample.X))
    return CROSSFIT.make_task(classes, grouping, Sampling(np.random.default_rng(seed), seed))


def standardised_states(corpus):
    X, table = mean_states(corpus, "bundled")
    return (X - X.mean(axis=0)) / X.std(axis=0), table.doc.to_numpy()


def judge(seed, n_rows, share, repeats, real):
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(seed)
    kind, follows = list(TRUTHS)[seed % 4], seed // 4 % 2 == 1
    if real:
        problem = RealProblem.draw(kind, *real, follows, rng)
    else:
        problem = Problem.draw(kind, N_NEURONS, follows, rng)
    sample = problem.sample(n_rows, rng, share).repeated(repeats, rng)
    result = probe.assess(*sample, seed)
    row = {"seed": seed, "truth": kind, "follows": follows}
    row |= {"verdict": result.verdict, "reason": result.reason, "kind": result.kind}
    row |= {"planted": len(problem.planted), "there": bool(result.is_there)}
    if kind in ("nothing", "neurons"):  # In the other two, every neuron has some of the label.
        row["confirmed"] = len(set(result.confirmed) & set(problem.planted))
        row["wrongly confirmed"] = not set(result.confirmed) <= set(problem.planted)
    if problem.planted:
        hits = len(set(result.neurons) & set(problem.planted))
        row |= {"hits": hits, "others": len(result.neurons) - hits}
    if kind != "nothing" and result.presence and not real and repeats == 1:
        # An interval should cover the accuracy that its own probes have on the population.
        probes = LassoHead(sample.X, CROSSFIT).fit_folds(draw_task(sample, seed))
        X, y, _ = problem.sample(20_000, rng)
        truth = np.mean([balanced_accuracy(p.selection.fit.scores(X), y) for p in probes])
        row["covered"] = covers(result.presence.accuracy, truth)
    return row


@click.command()
@click.option("--problems", default=240)
@click.option("--rows", default=800)
@click.option("--share", default=0.5, help="Of positives.")
@click.option("--repeats", default=1, help="How often each row stands in the data.")
@click.option("--real", metavar="CORPUS", help="Plant the effects in states of `bundled`.")
@click.option("--show-misses", is_flag=True)
@common
def verdicts(problems, rows, share, repeats, real, show_misses, first_seed, jobs):
    """Judge problems of four kinds, half with labels that follow the document."""
    seeds, states = range(first_seed, first_seed + problems), real and standardised_states(real)
    frame = solve_all(judge, seeds, jobs, rows, share, repeats, states)
    right = frame.verdict == frame.truth.map(TRUTHS)
    print(pd.crosstab([frame.truth, frame.follows], frame.verdict))
    print("right:", share_of(right))
    print("false localized:", share_of(frame[frame.truth != "neurons"].verdict == "localized"))
    print("false present:", share_of(frame[frame.truth == "nothing"].there))
    stated = frame.dropna(subset="kind")
    print("kind right, where stated:", share_of(stated.kind == stated.truth.map(KINDS)))
    planted, hits, others = (int(frame[key].sum()) for key in ("planted", "hits", "others"))
    print(f"planted neurons recovered: {hits} of {planted}; others named: {others}")
    wrongly = share_of(frame["wrongly confirmed"])
    print(f"confirmed: {frame.confirmed.sum():.0f}; problems with another confirmed: {wrongly}")
    if "covered" in frame:
        print("intervals that cover a real effect:", share_of(frame.covered))
    for miss in frame[~right].itertuples() if show_misses else ():
        print(miss.seed, miss.truth, miss.follows, miss.verdict, miss.reason)


def judge_null(seed, n_rows, repeats, unequal):
    logging.disable(logging.WARNING)
    rng, follows = np.random.default_rng(seed), seed % 2 == 1
    problem = Problem.draw("nothing", N_NEURONS, follows, rng)
    once = (problem.in_unequal_documents if unequal else problem.sample)(n_rows, rng)
    noise = np.tile(problem.states(once.y, once.groups, rng), (repeats, 1))
    sample = once.repeated(repeats, rng)
    result = probe.assess(*sample, seed)
    if not result.presence:
        return {"follows": follows}
    task = draw_task(sample, seed)
    model, control = (
        scores_on_test(LassoHead(X, CROSSFIT).fit_folds(task), task) for X in (sample.X, noise)
    )
    bootstrap = DocumentBootstrap.of(task, seed)
    in_accuracy, in_auc = (lead(bootstrap, model, control, measure=m) for m in ("accuracy", "auc"))
    return {
        "follows": follows,
        "called present": bool(result.is_there),
        "a neuron confirmed": bool(result.confirmed),
        "accuracy covers": covers(result.presence.accuracy, 0.5),
        "AUC covers": covers(result.presence.auc, 0.5),
        "lead in accuracy covers": covers(in_accuracy.difference, 0),
        "lead in AUC covers": covers(in_auc.difference, 0),
    }


@click.command()
@click.option("--problems", default=400)
@click.option("--rows", default=800)
@click.option("--repeats", default=1, help="How often each row stands in the data.")
@click.option("--unequal", is_flag=True, help="Give very unequal documents one label each.")
@common
def nulls(problems, rows, repeats, unequal, first_seed, jobs):
    """Judge problems with nothing in them. A lead is over a second, independent set of noise."""
    seeds = range(first_seed, first_seed + problems)
    frame = solve_all(judge_null, seeds, jobs, rows, repeats, unequal)
    for name in frame.columns[1:]:
        by_kind = frame.groupby("follows")[name].mean()
        print(f"{name}: {share_of(frame[name])}; if labels follow documents {by_kind[True]:.1%}")


def detect(seed, n_rows, kind, separation):
    rng = np.random.default_rng(seed)
    problem = Problem.draw(kind, N_NEURONS, seed % 2 == 1, rng, separation)
    result = probe.assess(*problem.sample(n_rows, rng), seed)
    return {"found": bool(result.is_there)}


@click.command()
@click.option("--problems", default=20, help="For each size of effect.")
@click.option("--rows", "sizes", multiple=True, default=[400, 800, 2000])
@common
def power(problems, sizes, first_seed, jobs):
    """Find the smallest distance between the classes that is called present 80% of the time."""
    seeds = range(first_seed, first_seed + problems)
    for kind in ("neurons", "weak"):
        tenths = 16
        for n_rows in sorted(sizes):
            found = {}

            def is_found(tenths, n_rows=n_rows, kind=kind, found=found):
                if tenths not in found:
                    frame = solve_all(detect, seeds, jobs, n_rows, kind, tenths / 10)
                    found[tenths] = frame.found
                return found[tenths].mean() >= 0.8

            low, high = 0, tenths  # More rows need no larger effect.
            while not is_found(high):
                low, high = high, high + 4
            while high - low > 1:
                middle = (low + high + 1) // 2
                low, high = (low, middle) if is_found(middle) else (middle, high)
            tenths = high
            print(f"{kind}, {n_rows} rows: {high / 10} sd, found in {share_of(found[high])}")
