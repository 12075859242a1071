"""The SVM as a head. Its scores are margins, not log odds."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from probe.corpora.relation import Relation
from probe.errors import error_at
from probe.heads.head import Details, Fitted, Head
from probe.heads.materials import Materials
from probe.heads.svm import features, lexicons
from probe.heads.svm.parses import Parses
from probe.tasks.parts import TRAIN, VALIDATION
from probe.tasks.task import Fold

log = logging.getLogger(__name__)

_CS = 4.0 ** np.arange(-3, 3)


class SVM(Head):
    name = "SVM"
    options = ("lexicon", "clusters", "parses")

    def __init__(self, materials: Materials) -> None:
        self._corpus, self._protocol = materials.corpus, materials.protocol
        given = materials.resources
        self._families = features.families(
            lexicons.read_polarity(Path(given.lexicon)) if given.lexicon else None,
            lexicons.read_clusters(Path(given.clusters)) if given.clusters else None,
            _read_parses(given.parses, materials.relations) if given.parses else None,
        )

    def fit(self, fold: Fold) -> Fitted:
        return self._fit(fold, _CS)

    def refit(self, fold: Fold, chosen: Fitted) -> Fitted:
        assert isinstance(chosen, _FittedSVM)
        return self._fit(fold, [chosen.model.C])

    def _fit(self, fold: Fold, Cs: Iterable[float]) -> Fitted:
        train = [self._corpus[row] for row in np.unique(fold.take(TRAIN)[0])]
        vectorisers = {}
        for name, family in self._families.items():
            counter = CountVectorizer(analyzer=family.features, min_df=family.cut_off, binary=True)
            try:
                vectorisers[name] = counter.fit(train)
            except ValueError:  # No feature reaches the cut-off.
                log.warning("The SVM goes without %s, of which train has too few.", name)
        encoder = _Encoder(self._corpus.relations, list(vectorisers.values()))
        (X, y), (held_out, labels) = (
            (encoder.encode(rows), y) for rows, y in map(fold.take, (TRAIN, VALIDATION))
        )
        class_weight = "balanced" if self._protocol.equal_classes else None
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            models = [  # One that stops short is judged on validation like the others.
                LinearSVC(C=C, loss="hinge", class_weight=class_weight, random_state=0).fit(X, y)
                for C in Cs
            ]
        judge = self._protocol.metric.compute
        best = max(models, key=lambda model: judge(model.decision_function(held_out), labels))
        return _FittedSVM(encoder, best, list(vectorisers))


@dataclass(frozen=True, eq=False)
class _Encoder:
    relations: Sequence[Relation]
    vectorisers: list[CountVectorizer]

    def encode(self, rows: np.ndarray) -> sparse.csr_matrix:
        """Give each family unit length, so that word pairs drown no other."""
        examples = [self.relations[row] for row in rows]
        blocks = [normalize(vectoriser.transform(examples)) for vectoriser in self.vectorisers]
        return sparse.hstack([sparse.csr_matrix((len(rows), 1)), *blocks], format="csr")


@dataclass(frozen=True, eq=False)
class _FittedSVM(Fitted):
    encoder: _Encoder
    model: LinearSVC
    families: list[str]

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.model.decision_function(self.encoder.encode(rows))

    def add_details(self, details: Details, fold: Fold) -> None:
        details.svm_features = self.families


def _read_parses(paths: Sequence[str], relations: Sequence[Relation]) -> Parses:
    parses = Parses([Path(path) for path in paths])
    n_unparsed = sum(not parses.covers(relation) for relation in relations)
    if n_unparsed == len(relations):
        raise error_at(paths[0], None, "it parses none of these relations. Give this corpus's.")
    if n_unparsed:
        log.warning("%d relations have no parse. Repeat --parses for each file.", n_unparsed)
    return parses
