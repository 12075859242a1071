"""The protocols: how a task's examples are divided, and how a probe is chosen for them."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from probe.corpora.labels import PARTS
from probe.corpora.relation import Corpus, Relation
from probe.corpora.variants import as_two_arguments
from probe.errors import ProbeError
from probe.models.checkpoint import ReadOut
from probe.tasks.metrics import ACCURACY, AUC, BALANCED_ACCURACY, F1, Metric
from probe.tasks.parts import (
    SECTIONS,
    TEST,
    TRAIN,
    UNUSED,
    VALIDATION,
    has_own_parts,
    holds_rows_out,
    partition_groups,
)
from probe.tasks.sampling import hold_out, labels
from probe.tasks.task import Fold, Grouping, Task, TooFewExamplesError

if TYPE_CHECKING:  # The solver is slow to import, and reading stored results does not need it.
    from probe.lasso.selection import Examples, Selection
    from probe.lasso.submatrix import Submatrix

log = logging.getLogger(__name__)

MIN_PER_CLASS = 3  # in each part, which takes 20 positives in all

N_FOLDS = 5
_LEAST_PER_CLASS = 20


UPGRADE_STEP = (
    "The protocol strict was removed, since its verdicts were often wrong. Leave the protocol "
    "out: the default, crossfit, keeps documents apart too, and honours a table's own parts. "
    "Results that strict stored still open."
)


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
        from probe.lasso.selection import select_on_grid
        from probe.lasso.solver import Solver

        train, validation = train_and_validation(states, y, is_validation)
        return select_on_grid(Solver(*train), validation, self.metric.compute)

    def make_task(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> Task:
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
                    reason = (
                        f"too few examples: {class_sizes(classes)} leave the {PARTS[part]} part "
                        f"with fewer than {least} of each"
                    )
                    if n_repeated:
                        reason += f" ({n_repeated} of them repeat a text)"
                    raise TooFewExamplesError(reason)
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


class Crossfit(Protocol):
    """Five folds of whole documents. Each relation is tested once, and no negative is thrown away.

    Where the parts are given, they are the one fold: they may be all that keeps related rows apart.
    """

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
        every = _fold_of_each_row(grouping, sampling)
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
        from probe.lasso.selection import select_by_loss

        return select_by_loss(states, y, is_validation, refits=self.cross_fits)


class CrossfitOnParts(Crossfit):
    """Fit on train, choose on validation, and test on test, with every example of each."""

    cross_fits = False

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        fold = hold_out(classes, sampling.rng, grouping.parts, balance=False)
        return [fold.keep(np.lexsort((fold.rows, fold.part)))]


def _fold_of_each_row(grouping: Grouping, sampling: Sampling) -> np.ndarray:
    cuts = (100 * np.arange(1, N_FOLDS) / N_FOLDS).tolist()
    folds = partition_groups(_joined(grouping), sampling.seed, cuts)
    return grouping.without_copies(folds)


def _joined(grouping: Grouping) -> np.ndarray:
    """Join documents that share a text, so that no copy has to be left out.

    Where common texts would chain a tenth of the corpus together, the documents stay apart.
    """
    documents = grouping.documents
    size = documents.max() + 1
    edges = documents, grouping.clusters
    links = sparse.coo_matrix((np.ones(len(documents)), edges), shape=(size, size))
    joined = connected_components(links, directed=False)[1][documents]
    limit = max(len(documents) / (2 * N_FOLDS), np.bincount(documents).max())
    return joined if np.bincount(joined).max() <= limit else documents


class Thesis(Protocol):
    """The protocol of Cianflone (2017): a balanced sample, divided at random."""

    name = "thesis"
    makes_claims = False

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        return [hold_out(classes, sampling.rng, grouping.parts, sampling.balance)]


class Author(Thesis):
    """What Cianflone's public code does for his chapter 5, where that differs from his text."""

    name = "author"
    read_out = ReadOut("cell", "final")  # It is what OpenAI's `transform` returns.

    def reading(self, corpus: Corpus) -> Corpus:
        n_unmarked = sum(r.type == "Explicit" and not r.connective for r in corpus)
        if n_unmarked:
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
        from probe.lasso.selection import select_as_liblinear

        train, validation = train_and_validation(states, y, is_validation)
        return select_as_liblinear(train, validation, self.metric.compute)


def _with_first_senses(relation: Relation) -> Relation:
    senses = tuple(sense for sense in relation.senses if sense not in relation.second_senses)
    return replace(relation, senses=senses, second_senses=())


class Paper(Protocol):
    """That of Zhang, Xiong and Su (2016): standard parts, a balanced train part, and F1."""

    name = "paper"
    always_balances = True
    metric = F1
    left_out_types: tuple[str, ...] = ("EntRel",)  # It sets one class against the other three.

    def default_parts(self, corpus: Corpus) -> str:
        if has_own_parts(corpus):
            return "given"
        sections = {r.doc[:6] for r in corpus if r.doc.startswith("wsj_")}
        return "ji" if len(sections) > len(SECTIONS["ji"][TRAIN]) else "random"

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        """Draw as many training negatives as positives, repeating them if they are fewer."""
        parts = grouping.parts
        if parts is None:
            parts = partition_groups(grouping.documents, sampling.seed)
        fold = hold_out(classes, sampling.rng, parts, balance=False)
        is_drawn = (fold.part == TRAIN) & ~fold.y
        if is_drawn.sum() < MIN_PER_CLASS:  # Repeats must not pass for enough examples.
            return [fold]
        n_positives = int(fold.take(TRAIN)[1].sum())
        negatives = np.resize(sampling.rng.permutation(np.flatnonzero(is_drawn)), n_positives)
        return [fold.keep(np.sort(np.concatenate([np.flatnonzero(~is_drawn), negatives])))]


class MultiClass(Paper):
    """The field's usual evaluation: standard parts, every example, one choice among all classes."""

    name = "multi-class"
    left_out_types = ()
    standardises = equal_classes = separates_texts = True

    def judged_by(self, metric: Metric) -> MultiClass:
        rules = type(self)()
        rules.metric = metric
        return rules

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        """Keep every row that has a part. Even two classes are numbered."""
        assert grouping.parts is not None
        rows = np.concatenate(classes)
        numbers = np.repeat(np.arange(len(classes)), list(map(len, classes)))
        fold = Fold(rows, numbers, grouping.parts[rows])
        fold = fold.keep(np.lexsort((fold.rows, fold.part)))
        return [fold.keep(fold.part != UNUSED)]

    def fit_probe(self, states: Submatrix, y: np.ndarray, is_validation: np.ndarray) -> Selection:
        from probe.lasso.selection import select_by_loss

        return select_by_loss(states, y, is_validation, refits=self.cross_fits)

    def _least_sizes(self) -> dict[int, int]:
        return {}  # A rare class may be missing from a part.


class MultiClassCrossfit(MultiClass):
    """The same choice in the folds of `crossfit`. A class may be missing from a fold."""

    name = "crossfit"
    cross_fits = True

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        fold_of = _fold_of_each_row(grouping, sampling)
        folds = []
        for tested in range(N_FOLDS):
            roles = fold_of == UNUSED, fold_of == tested, fold_of == (tested + 1) % N_FOLDS
            parts = np.select(roles, [UNUSED, TEST, VALIDATION], TRAIN)
            folds += super().divide(classes, replace(grouping, parts=parts), sampling)
        return folds


class Strict(Protocol):
    """It can no longer be run. Its stored results are still shown as what they are."""

    name = "strict"
    metric = BALANCED_ACCURACY
    standardises = equal_classes = separates_texts = True

    def divide(
        self, classes: Sequence[np.ndarray], grouping: Grouping, sampling: Sampling
    ) -> list[Fold]:
        raise ProbeError(UPGRADE_STEP)


# In the order in which results are shown.
PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol for protocol in (Crossfit(), Thesis(), Author(), Paper())
}
# Only `classify` takes this one.
EVERY_PROTOCOL = ChainMap[str, Protocol]({MultiClass.name: MultiClass()}, PROTOCOLS)
# A stored result or a saved probe may also name one that can no longer be run.
STORED_PROTOCOLS = EVERY_PROTOCOL.new_child({Strict.name: Strict()})
