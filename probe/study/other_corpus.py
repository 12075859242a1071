"""Fitting on a study's corpus, and testing on another."""

from __future__ import annotations

import logging
from dataclasses import replace
from functools import cached_property

import numpy as np

from probe.corpora.relation import Corpus
from probe.errors import ProbeError
from probe.extraction.cache import StateCache
from probe.results.record import TaskName
from probe.results.setting import Setting
from probe.study.study import Study
from probe.tasks.parts import TEST, TRAIN, UNUSED
from probe.tasks.protocol import MIN_PER_CLASS, class_sizes
from probe.tasks.sampling import labels
from probe.tasks.senses import classes
from probe.tasks.task import Fold, Grouping, Task, TooFewExamplesError

log = logging.getLogger(__name__)


class TestedElsewhere(Study):
    """Its rows are the study's own, and after them those of the test corpus.

    Train and validation are drawn by the study alone, so the test rows have no say in a fit.
    """

    def __init__(self, study: Study, tested: Corpus) -> None:
        if study.folder.model.features:
            raise ProbeError("--features has no states for --test-corpus. Name a --model.")
        joined = replace(study.corpus, relations=study.corpus.relations + tested.relations)
        super().__init__(study.folder, study.computing, joined)
        self._study, self._name = study, tested.name
        known = {relation.text for relation in study.corpus}
        self._is_new = np.array([relation.text not in known for relation in joined])
        if not self._is_new.any():
            raise ProbeError(
                f"Every text of {tested.name} is in {study.corpus.name} too. Test on other texts."
            )
        if n_known := len(tested) - self._is_new.sum():
            message = "%d relations of %s are not tested, since their texts are in %s too."
            log.warning(message, n_known, tested.name, study.corpus.name)

    @property
    def own_corpus(self) -> Corpus:
        return self._study.corpus

    @cached_property
    def source(self) -> StateCache:
        return self._study.require_model()

    def with_parts(self, setting: Setting) -> Grouping:
        own, is_new = self._study.with_parts(setting).parts, self._is_new[len(self.own_corpus) :]
        assert own is not None
        parts = np.concatenate([np.where(own == TEST, UNUSED, own), np.where(is_new, TEST, UNUSED)])
        return replace(self._grouping("random"), parts=parts)

    def draw(self, name: TaskName, setting: Setting, draw: int = 0) -> Task:
        """Test on all of the other corpus's examples, whatever the sizes of its classes."""
        rows = self.rows(name.split, setting)
        tested = classes(self.corpus, rows[self._is_new[rows]], name.sense)
        if min(map(len, tested)) < MIN_PER_CLASS:
            raise TooFewExamplesError(
                f"too few examples of that label in {self._name}: {class_sizes(tested)}"
            )
        fold = self._study.draw(name, setting, draw).folds[0]
        if setting.rules.cross_fits:  # Every example is fitted on.
            fold = replace(fold, part=np.where(fold.part == TEST, TRAIN, fold.part))
        fold, y = fold.keep(fold.part != TEST), labels(tested)
        joined = Fold(
            rows=np.concatenate([fold.rows, *tested]),
            y=np.concatenate([fold.y, y]),
            part=np.concatenate([fold.part, np.full(len(y), TEST)]),
        )
        return Task((joined,), self._grouping("random"), first_test_row=len(self.own_corpus))
