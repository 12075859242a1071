"""A protocol: how a task's examples are drawn, and how a probe is chosen for them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probe.corpora.labels import PARTS
from probe.corpora.relation import Corpus
from probe.lasso.selection import Examples, Selection, select_on_grid
from probe.lasso.solver import Solver
from probe.lasso.submatrix import Submatrix
from probe.models.checkpoint import ReadOut
from probe.tasks.metrics import ACCURACY
from probe.tasks.parts import TRAIN, VALIDATION, has_own_parts
from probe.tasks.task import Fold, Grouping, Task, TooFewExamplesError

MIN_PER_CLASS = 3  # in each part, which takes 20 positives in all


@dataclass(frozen=True, eq=False)
class Sampling:
    """The random choices behind one task."""

    rng: np.random.Generator  # the task's own, for its examples
    seed: int = 0  # for the partition of documents, which all tasks share
    balance: bool = True


def train_and_validation(
    states: Submatrix, y: np.ndarray, is_validation: np.ndarray
) -> tuple[Examples, Examples]:
    train = states.take(~is_validation), y[~is_validation]
    return train, (states.take(is_validation), y[is_validation])


class Protocol(ABC):
    """The defaults are the thesis's. A protocol overrides what it does otherwise."""

    name: str
    metric = ACCURACY  # chooses among models on validation, and compares systems on test
    left_out_types: tuple[str, ...] = ()  # of relation
    standardises = False  # the probe's features
    equal_classes = False  # Both classes count equally in fitting and scoring.
    separates_texts = False  # No text stands in two parts.
    cross_fits = False  # There are several folds, and the last fit of each takes in validation.
    always_balances = False  # whatever `Sampling.balance` says
    # Where one document may lie in train and in test, an interval or a p-value would mislead.
    makes_claims = True
    read_out: ReadOut | None = None  # in place of the model's own default

    @abstractmethod
    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        """Choose examples among the rows of each class, and divide them into parts."""

    def reading(self, corpus: Corpus) -> Corpus:
        """Give the corpus with the texts and senses that this protocol reads, row for row."""
        return corpus

    def default_parts(self, corpus: Corpus) -> str:
        """Draw parts at random, unless a user's table gives them."""
        return "given" if corpus.format == "table" and has_own_parts(corpus) else "random"

    @property
    def last_fitted_part(self) -> int:
        """Give the last part that a final fit learns from."""
        return VALIDATION if self.cross_fits else TRAIN

    def on_parts(self, parts: str) -> Protocol:
        """Give the rules for one way of assigning parts."""
        return self

    def fit_probe(self, states: Submatrix, y: np.ndarray, is_validation: np.ndarray) -> Selection:
        """Fit a lasso and choose its C. The rows are those of train and of validation."""
        train, validation = train_and_validation(states, y, is_validation)
        return select_on_grid(Solver(*train), validation, self.metric.compute)

    def draw(self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling) -> Task:
        """Draw a task from the rows of each class. Of two classes, the first is positive."""
        folds = self.divide(classes, grouping, sampling)
        if self.separates_texts:
            folds = [fold.without_shared_texts(grouping.texts) for fold in folds]
        ids = grouping.texts if grouping.examples is None else grouping.examples
        texts = ids[np.concatenate(classes)]
        n_repeated = len(texts) - len(np.unique(texts))
        for fold in folds:
            for part, least in self._least_sizes().items():
                sizes = np.bincount(fold.take(part)[1], minlength=len(classes))
                if sizes.min() < least:
                    raise TooFewExamplesError(
                        f"too few examples: {class_sizes(classes)} leave the {PARTS[part]} part "
                        f"with fewer than {least} of each"
                        + (f" ({n_repeated} of them repeat a text)" if n_repeated else "")
                    )
        return Task(tuple(folds), grouping, n_repeated)

    def _least_sizes(self) -> dict[int, int]:
        """Give the fewest examples of each class, by part."""
        if self.cross_fits:  # The folds' test parts are scored together.
            return {TRAIN: MIN_PER_CLASS, VALIDATION: 1}
        return dict.fromkeys(range(len(PARTS)), MIN_PER_CLASS)


def class_sizes(classes: Sequence[np.ndarray]) -> str:
    if len(classes) == 2:
        return f"{len(classes[0])} positives and {len(classes[1])} negatives"
    return f"classes of {', '.join(str(len(rows)) for rows in classes)}"
