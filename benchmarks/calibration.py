"""How often is the verdict right? python -m benchmarks.calibration verdicts|nulls|power

The rule was developed on seeds below 1000. The default seeds start above them.
"""

import logging

import click
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import probe
from benchmarks.planted import TRUTHS, Problem, RealProblem
from probe.heads.head import scores_on_test
from probe.heads.lasso import LassoHead
from probe.stats.assess import number_texts
from probe.stats.intervals import DocumentBootstrap
from probe.stats.testing import lead
from probe.stats.verdict import MANY_NEEDED, REDUNDANT
from probe.tasks.metrics import balanced_accuracy
from probe.tasks.protocol import Sampling
from probe.tasks.protocols import PROTOCOLS
from probe.tasks.task import Grouping

PRESENT = ("localized", "distributed")
KINDS = {"weak": MANY_NEEDED, "loud": REDUNDANT}
N_NEURONS = 256


def common(command):
    for option in (
        click.option("--protocol", default="crossfit"),
        click.option("--first-seed", default=1000),
        click.option("--jobs", default=-1),
    ):
        command = option(command)
    return command


def solve_all(solve, seeds, jobs, *arguments):
    return pd.DataFrame(Parallel(jobs)(delayed(solve)(seed, *arguments) for seed in seeds))


def share_of(flags):
    flags = flags.dropna().astype(bool)
    return f"{flags.sum()} of {len(flags)} ({flags.mean():.1%})"


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def draw_task(sample, protocol, seed):
    """Draw the task that `assess` draws from the same arguments."""
    classes = [np.flatnonzero(sample.y), np.flatnonzero(~sample.y)]
    grouping = Grouping(sample.groups, number_texts(sample.X))
    return PROTOCOLS[protocol].draw(classes, grouping, Sampling(np.random.default_rng(seed), seed))


def judge(seed, protocol, n_rows, share, repeats, real):
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(seed)
    kind, follows = list(TRUTHS)[seed % 4], seed // 4 % 2 == 1
    if real:
        problem = RealProblem.draw(kind, *real, follows, rng)
    else:
        problem = Problem.draw(kind, N_NEURONS, follows, rng)
    sample = problem.sample(n_rows, rng, share).repeated(repeats, rng)
    result = probe.assess(*sample, seed, protocol=protocol)
    row = {"seed": seed, "truth": kind, "follows": follows}
    row |= {"verdict": result.verdict, "reason": result.reason, "kind": result.kind}
    row["planted"] = len(problem.planted)
    if problem.planted:
        hits = len(set(result.neurons) & set(problem.planted))
        row |= {"hits": hits, "others": len(result.neurons) - hits}
    if kind != "nothing" and result.presence and not real and repeats == 1:
        # An interval should cover the accuracy that its own probes have on the population.
        probes = LassoHead(sample.X, PROTOCOLS[protocol]).fit_folds(
            draw_task(sample, protocol, seed)
        )
        X, y, _ = problem.sample(20_000, rng)
        truth = np.mean([balanced_accuracy(p.selection.fit.scores(X), y) for p in probes])
        row["covered"] = covers(result.presence.accuracy, truth)
    return row


def real_states(corpus):
    """Give `bundled`'s standardised mean states for a corpus's implicit relations."""
    relations = {r.text: r for r in probe.load_corpus(corpus) if r.type == "Implicit"}
    X = probe.load_model("bundled").encode(list(relations), pool="mean")
    groups = pd.factorize(np.array([r.doc for r in relations.values()]))[0]
    return (X - X.mean(axis=0)) / X.std(axis=0), groups


@click.group()
def main():
    pass


@main.command()
@click.option("--problems", default=240)
@click.option("--rows", default=800)
@click.option("--share", default=0.5, help="Of positives.")
@click.option("--repeats", default=1, help="How often each row stands in the data.")
@click.option("--real", metavar="CORPUS", help="Plant the effects in states of `bundled`.")
@click.option("--show-misses", is_flag=True)
@common
def verdicts(problems, rows, share, repeats, real, show_misses, protocol, first_seed, jobs):
    """Judge problems of four kinds, half with labels that follow the document."""
    seeds, states = range(first_seed, first_seed + problems), real and real_states(real)
    frame = solve_all(judge, seeds, jobs, protocol, rows, share, repeats, states)
    right = frame.verdict == frame.truth.map(TRUTHS)
    print(pd.crosstab([frame.truth, frame.follows], frame.verdict))
    print("right:", share_of(right))
    print("false localized:", share_of(frame[frame.truth != "neurons"].verdict == "localized"))
    print("false present:", share_of(frame[frame.truth == "nothing"].verdict.isin(PRESENT)))
    stated = frame.dropna(subset="kind")
    print("kind right, where stated:", share_of(stated.kind == stated.truth.map(KINDS)))
    planted, hits, others = (int(frame[key].sum()) for key in ("planted", "hits", "others"))
    print(f"planted neurons recovered: {hits} of {planted}; others named: {others}")
    if "covered" in frame:
        print("intervals that cover a real effect:", share_of(frame.covered))
    for miss in frame[~right].itertuples() if show_misses else ():
        print(miss.seed, miss.truth, miss.follows, miss.verdict, miss.reason)


def judge_null(seed, protocol, n_rows, repeats):
    logging.disable(logging.WARNING)
    rng, follows = np.random.default_rng(seed), seed % 2 == 1
    problem = Problem.draw("nothing", N_NEURONS, follows, rng)
    once = problem.sample(n_rows, rng)
    noise = np.tile(problem.states(once.y, once.groups, rng), (repeats, 1))
    sample = once.repeated(repeats, rng)
    result = probe.assess(*sample, seed, protocol=protocol)
    task = draw_task(sample, protocol, seed)
    model, control = (
        scores_on_test(LassoHead(X, PROTOCOLS[protocol]).fit_folds(task), task)
        for X in (sample.X, noise)
    )
    bootstrap = DocumentBootstrap.of(task, seed)
    in_accuracy, in_auc = (lead(bootstrap, model, control, measure=m) for m in ("accuracy", "auc"))
    return {
        "follows": follows,
        "called present": result.verdict in PRESENT,
        "accuracy covers": covers(result.presence.accuracy, 0.5),
        "AUC covers": covers(result.presence.auc, 0.5),
        "lead in accuracy covers": covers(in_accuracy.difference, 0),
        "lead in AUC covers": covers(in_auc.difference, 0),
    }


@main.command()
@click.option("--problems", default=400)
@click.option("--rows", default=800)
@click.option("--repeats", default=1, help="How often each row stands in the data.")
@common
def nulls(problems, rows, repeats, protocol, first_seed, jobs):
    """Judge problems with nothing in them. A lead is over a second, independent set of noise."""
    seeds = range(first_seed, first_seed + problems)
    frame = solve_all(judge_null, seeds, jobs, protocol, rows, repeats)
    for name in frame.columns[1:]:
        by_kind = frame.groupby("follows")[name].mean()
        print(f"{name}: {share_of(frame[name])}; if labels follow documents {by_kind[True]:.1%}")


def detect(seed, protocol, n_rows, kind, separation):
    rng = np.random.default_rng(seed)
    problem = Problem.draw(kind, N_NEURONS, seed % 2 == 1, rng, separation)
    result = probe.assess(*problem.sample(n_rows, rng), seed, protocol=protocol)
    return {"found": result.verdict in PRESENT}


@main.command()
@click.option("--problems", default=20, help="For each size of effect.")
@click.option("--rows", "sizes", multiple=True, default=[400, 800, 2000])
@common
def power(problems, sizes, protocol, first_seed, jobs):
    """Find the smallest distance between the classes that is called present 80% of the time."""
    seeds = range(first_seed, first_seed + problems)
    for kind in ("neurons", "weak"):
        tenths = 16
        for n_rows in sorted(sizes):
            found = {}

            def is_found(tenths, n_rows=n_rows, kind=kind, found=found):
                if tenths not in found:
                    frame = solve_all(detect, seeds, jobs, protocol, n_rows, kind, tenths / 10)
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


if __name__ == "__main__":
    main()
