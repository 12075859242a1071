"""What Cianflone's public code does for his chapter 5, where that differs from his text."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from probe.corpora.relation import Corpus, Relation
from probe.corpora.variants import as_two_arguments
from probe.lasso.selection import Selection, select_as_liblinear
from probe.lasso.submatrix import Submatrix
from probe.models.checkpoint import ReadOut
from probe.tasks.protocol import MIN_PER_CLASS, Sampling, train_and_validation
from probe.tasks.protocols.thesis import Thesis
from probe.tasks.task import Fold, Grouping

log = logging.getLogger(__name__)


class Author(Thesis):
    name = "author"
    read_out = ReadOut("cell", "final")  # It is what OpenAI's `transform` returns.

    def reading(self, corpus: Corpus) -> Corpus:
        if n_unmarked := sum(r.type == "Explicit" and not r.connective for r in corpus):
            message = "%d explicit relations mark no connective. One inside an argument is read."
            log.warning(message, n_unmarked)
        relations = (as_two_arguments(_with_first_senses(relation)) for relation in corpus)
        return replace(corpus, relations=tuple(relations))

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        """Repeat negatives that run short, before dividing them. Copies can then cross parts."""
        positives, negatives = classes
        if sampling.balance and MIN_PER_CLASS <= len(negatives) < len(positives):
            negatives = np.resize(sampling.rng.permutation(negatives), len(positives))
        return super().divide([positives, negatives], grouping, sampling)

    def fit_probe(self, states: Submatrix, y: np.ndarray, is_validation: np.ndarray) -> Selection:
        train, validation = train_and_validation(states, y, is_validation)
        return select_as_liblinear(train, validation, self.metric.compute)


def _with_first_senses(relation: Relation) -> Relation:
    senses = tuple(sense for sense in relation.senses if sense not in relation.second_senses)
    return replace(relation, senses=senses, second_senses=())
