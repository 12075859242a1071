"""Five folds of whole documents. Each relation is tested once, and no negative is thrown away.

Where the parts are given, they are the one fold: they may be all that keeps related rows apart.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from probe.corpora.relation import Corpus
from probe.lasso.selection import Selection, select_by_loss
from probe.lasso.submatrix import Submatrix
from probe.tasks.metrics import AUC
from probe.tasks.parts import TEST, TRAIN, UNUSED, VALIDATION, holds_rows_out, partition_groups
from probe.tasks.protocol import Protocol, Sampling, class_sizes
from probe.tasks.sampling import hold_out, labels
from probe.tasks.task import Fold, Grouping, TooFewExamplesError

N_FOLDS = 5
_LEAST_PER_CLASS = 20


class Crossfit(Protocol):
    name = "crossfit"
    metric = AUC
    standardises = equal_classes = separates_texts = cross_fits = True

    def default_parts(self, corpus: Corpus) -> str:
        """An annotated corpus that names its documents is better used whole, in five folds."""
        has_documents = any(relation.doc for relation in corpus)
        needs_parts = "table" in corpus.format.split("+") or not has_documents
        return "given" if needs_parts and holds_rows_out(corpus) else "random"

    def on_parts(self, parts: str) -> Protocol:
        return self if parts == "random" else CrossfitOnParts()

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        """Test on each fold in turn. The next fold that has every class is for validation."""
        if min(map(len, classes)) < _LEAST_PER_CLASS:
            raise TooFewExamplesError(
                f"too few examples: {class_sizes(classes)}, and each needs {_LEAST_PER_CLASS}"
            )
        every = fold_of_each_row(grouping, sampling)
        used = [members[every[members] != UNUSED] for members in classes]
        rows, y = np.concatenate(used), labels(used)
        fold_of = every[rows]
        is_whole = [len(np.unique(y[fold_of == n])) == len(classes) for n in range(N_FOLDS)]
        if len(np.unique(fold_of)) < N_FOLDS or sum(is_whole) < 2:
            raise TooFewExamplesError(
                f"too few documents: {class_sizes(classes)} do not spread over {N_FOLDS} folds"
            )
        folds = []
        for tested in range(N_FOLDS):
            others = ((tested + step) % N_FOLDS for step in range(1, N_FOLDS))
            validating = next(n for n in others if is_whole[n])
            part = np.select([fold_of == tested, fold_of == validating], [TEST, VALIDATION], TRAIN)
            order = np.argsort(part, kind="stable")
            folds.append(Fold(rows, y, part).keep(order))
        return folds

    def fit_probe(self, states: Submatrix, y: np.ndarray, is_validation: np.ndarray) -> Selection:
        return select_by_loss(states, y, is_validation, refits=self.cross_fits)


class CrossfitOnParts(Crossfit):
    """Fit on train, choose on validation, and test on test, with every example of each."""

    cross_fits = False

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        fold = hold_out(classes, sampling.rng, grouping.parts, balance=False)
        return [fold.keep(np.lexsort((fold.rows, fold.part)))]


def fold_of_each_row(grouping: Grouping, sampling: Sampling) -> np.ndarray:
    cuts = (100 * np.arange(1, N_FOLDS) / N_FOLDS).tolist()
    folds = partition_groups(_joined(grouping), sampling.seed, cuts)
    return grouping.without_strays(folds)


def _joined(grouping: Grouping) -> np.ndarray:
    """Join documents that share a text, so that no copy has to be left out.

    Where common texts would chain a tenth of the corpus together, the documents stay apart.
    """
    documents, size = grouping.documents, grouping.documents.max() + 1
    links = sparse.coo_matrix(
        (np.ones(len(documents)), (documents, grouping.clusters)), (size,) * 2
    )
    joined = connected_components(links, directed=False)[1][documents]
    limit = max(len(documents) / (2 * N_FOLDS), np.bincount(documents).max())
    return joined if np.bincount(joined).max() <= limit else documents
