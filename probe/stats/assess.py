"""`assess`: the evidence for any matrix and its labels, without a corpus or a run folder."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from probe.errors import ProbeError
from probe.heads.head import scores_on_test
from probe.heads.lasso import LassoHead
from probe.lasso.path import check_data
from probe.parallel import run_all
from probe.stats.assessing import Question, assess_all, distinct_draws
from probe.stats.assessment import Assessment
from probe.stats.erasure import as_concept, erased_scores, judge
from probe.tasks.protocol import Sampling
from probe.tasks.protocols import evidence_protocol
from probe.tasks.task import Grouping, Task, TooFewExamplesError, numbered

log = logging.getLogger(__name__)

_LEAST_DISTINCT_ROWS = 20


def assess(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    seed: int = 0,
    *,
    protocol: str = "strict",
    erase: ArrayLike | None = None,
) -> Assessment:
    """Say whether a label is `absent` from some states, `distributed` or `localized`.

    The verdict is `inconclusive` if the data cannot tell which; `is_there` may yet be true.
    `confirmed` lists the neurons that hold the label within documents.
    `docs/evidence.md` gives the rule.

    Args:
        X: (n, n_neurons). Equal rows are taken for copies of one text.
        y: (n,) with two distinct labels.
        groups: (n,) the document of each row. Without it, rows are taken as independent.
        seed: For every random choice.
        protocol: `"crossfit"` tests every row once, and is recommended. `"strict"` samples the
            commoner label down, and tests on 15% of the documents.
        erase: A concept to take out of the states: (n,) floats or labels, or (n, k) numbers.
            Integers count as labels if there are at most 100. `erased` then has what is left.
    """
    states, labels = check_data(X, y)
    concept = None if erase is None else as_concept(erase, len(labels))
    head = LassoHead(states, evidence_protocol(protocol))
    rng = np.random.default_rng(seed)
    texts = number_texts(states)
    documents = texts if groups is None else _number_groups(groups, len(labels))
    grouping = Grouping(documents, texts)
    classes = [np.flatnonzero(labels), np.flatnonzero(~labels)]

    def draw(number: int) -> Task:
        return head.protocol.draw(classes, grouping, Sampling(rng, seed, number))

    try:
        draws = distinct_draws(head.protocol, draw)
    except TooFewExamplesError as error:
        return Assessment.without_data(str(error))

    def answer(task: Task) -> Assessment:
        question = Question(draws, head.fit_folds(task), np.random.default_rng(seed))
        (assessment,) = assess_all(head, [question], seed)
        if concept is None:
            return assessment
        (scores,) = erased_scores(head, [task], concept, seed)
        intact = scores_on_test(question.probes, task)
        return replace(assessment, erased=judge(task, intact, scores, seed, n_tasks=1))

    return run_all(answer, draws[:1], None, "Assessing", states.nbytes)[0]


def number_texts(X: np.ndarray) -> np.ndarray:
    """Give copies of a row one number, unless features so coarse could be equal by chance."""
    numbers = numbered(row.tobytes() for row in X)
    distinct = np.unique(numbers, return_index=True)[1]
    if len(distinct) == len(X) or len(distinct) < _LEAST_DISTINCT_ROWS:
        return np.arange(len(X))
    # The log of the number of equal pairs to expect, were the columns independent.
    log_expected = 2 * np.log(len(X))
    for column in X.T:
        shares = np.unique(column[distinct], return_counts=True)[1] / len(distinct)
        log_expected += np.log(shares @ shares)
        if log_expected < np.log(0.01):
            n_copies = len(X) - len(distinct)
            log.warning("%d rows repeat another. No probe is tested on one that it saw.", n_copies)
            return numbers
    return np.arange(len(X))


def _number_groups(groups: ArrayLike, n_rows: int) -> np.ndarray:
    names = np.asarray(groups)
    if names.shape != (n_rows,):
        raise ProbeError(f"groups has shape {names.shape}. Give one for each of {n_rows} rows.")
    numbers = pd.factorize(names)[0]
    if numbers.min() < 0:
        raise ProbeError(
            f"groups has a missing value in row {numbers.argmin()}. Name its document."
        )
    return numbers
