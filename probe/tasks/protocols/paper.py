"""The protocol of Zhang, Xiong and Su (2016): standard parts, a balanced train part, and F1."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from probe.corpora.relation import Corpus
from probe.tasks.metrics import F1
from probe.tasks.parts import SECTIONS, TRAIN, has_own_parts, partition_groups
from probe.tasks.protocol import MIN_PER_CLASS, Protocol, Sampling
from probe.tasks.sampling import hold_out
from probe.tasks.task import Fold, Grouping


class Paper(Protocol):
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
