"""Which word is it? A marked stretch is scored by the labels that the same characters had."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from probe.corpora.relation import Relation
from probe.heads.head import Fitted, Head, Scored
from probe.lasso.solver import equal_class_weights
from probe.tasks.parts import TRAIN, VALIDATION
from probe.tasks.protocol import Protocol
from probe.tasks.task import Fold, numbered


class IdentityHead(Head):
    name = "identity"

    def __init__(self, relations: Sequence[Relation], protocol: Protocol) -> None:
        """The stretch is each relation's Arg2, as `variants.around_target` leaves it."""
        self._last_part = protocol.last_fitted_part
        self._forms = [numbered(fold(r.arg2) for r in relations) for fold in (str.casefold, str)]

    def fit(self, fold: Fold) -> Fitted:
        unseen = self._scores(fold.keep(fold.part == TRAIN))[fold.take(VALIDATION)[0]]
        scores = self._scores(fold.keep(fold.part <= self._last_part))
        return Scored.of(fold, scores[fold.rows], unseen)

    def _scores(self, known: Fold) -> np.ndarray:
        """Give each form's mean label, drawn by one example towards that of any letter case."""
        weights, scores = equal_class_weights(known.y), np.zeros(len(self._forms[0]))
        for forms in self._forms:
            totals, sizes = (
                np.bincount(forms[known.rows], values, forms.max() + 1)[forms]
                for values in (weights * (known.y - 0.5), weights)
            )
            scores = (totals + scores) / (sizes + 1)
        return scores
