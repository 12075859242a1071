"""`assess`: the evidence for any matrix and its labels, without a corpus or a run folder."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from probe.errors import ProbeError, check_choice
from probe.heads.lasso import LassoHead
from probe.lasso.path import check_data
from probe.parallel import run_all
from probe.stats.assessing import Question, assess_all
from probe.stats.assessment import Assessment
from probe.stats.confirmation import Counters
from probe.stats.erasure import as_concept, erased_scores, judge
from probe.tasks.protocol import Sampling
from probe.tasks.protocols import removed
from probe.tasks.protocols.crossfit import Crossfit
from probe.tasks.task import Grouping, Task, TooFewExamplesError, numbered

log = logging.getLogger(__name__)

_LEAST_DISTINCT_ROWS = 20


def assess(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    seed: int = 0,
    *,
    protocol: str = "crossfit",
    erase: ArrayLike | None = None,
) -> Assessment:
    """Say whether some states hold a label (`is_there`), and in how few neurons (`neurons_needed`).

    The `verdict` is `absent`, `distributed`, `localized` or `inconclusive`. `confirmed` lists the
    neurons that hold the label within documents. `docs/evidence.md` gives the rules.

    Args:
        X: (n, n_neurons). Equal rows are taken for copies of one text.
        y: (n,) with two distinct labels.
        groups: (n,) the document of each row. Without it, rows are taken as independent. The
            order of a document's rows is taken for their order in it.
        seed: For every random choice.
        protocol: Only `"crossfit"`, which tests every row once, gives evidence.
        erase: A concept to take out of the states: (n,) floats or labels, or (n, k) numbers.
            Integers count as labels if there are at most 100. `erased` then has what is left.
    """
    if protocol == removed.Strict.name:
        raise ProbeError(removed.UPGRADE_STEP)
    check_choice("protocol", protocol, [Crossfit.name])
    states, labels = check_data(X, y)
    concept = None if erase is None else as_concept(erase, len(labels))
    head = LassoHead(states, Crossfit())
    texts = number_texts(states)
    documents = texts if groups is None else _number_groups(groups, len(labels))
    classes = [np.flatnonzero(labels), np.flatnonzero(~labels)]
    sampling = Sampling(np.random.default_rng(seed), seed)
    try:
        task = head.protocol.draw(classes, Grouping(documents, texts), sampling)
    except TooFewExamplesError as error:
        return Assessment.without_data(str(error))

    def answer(task: Task) -> Assessment:
        question = Question(task, head.fit_folds(task), counters=Counters(np.arange(len(labels))))
        (assessment,) = assess_all(head.protocol, [question], seed)
        if concept is None:
            return assessment
        (scores,) = erased_scores(head, [task], concept, seed)
        return replace(assessment, erased=judge(task, question.scores, scores, concept, seed, 1))

    return run_all(answer, [task], None, "Assessing", states.nbytes)[0]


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
