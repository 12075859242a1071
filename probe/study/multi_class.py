"""One choice among several classes: the classes, the parts or folds, and how a choice is scored."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from probe.corpora.labels import PARTS
from probe.corpora.relation import Relation
from probe.errors import ProbeError
from probe.heads.head import FoldScores
from probe.options.commands import Options
from probe.stats.classes import Scorer
from probe.stats.intervals import CROSS_FIT_VARIANCE
from probe.study.sources import Sources
from probe.study.study import Study
from probe.tasks.classes import LEAST_EXAMPLES, NON_EXPLICIT, Chooser, Level, choose
from probe.tasks.metrics import Metric
from probe.tasks.parts import TEST, TRAIN, UNUSED, VALIDATION
from probe.tasks.protocols import MultiClass, MultiClassCrossfit, Sampling
from probe.tasks.senses import split_rows
from probe.tasks.task import Fold, TaskName, task_rng

log = logging.getLogger(__name__)

MOST_CLASSES = 200


@dataclass(frozen=True)
class LeftOut:
    """Counts of the split's relations that were not used."""

    no_part: int
    no_class: int
    no_class_in_test: int  # of those
    repeated: int  # Their text stands in a later part too.


class MultiClassProblem:
    """What all systems share. Its `task` hides the test labels, and classes that train lacks."""

    def __init__(self, study: Study) -> None:
        dataset, setting, level = study.dataset, study.setting, study.options.level
        self.study, self.name = study, TaskName(f"level-{level}", *study.splits)
        rules = MultiClassCrossfit() if study.protocol.cross_fits else MultiClass()
        rows, grouping = _rows(study), dataset.with_parts(setting)
        assert grouping.parts is not None
        if rules.cross_fits and setting.test_name:
            raise ProbeError("--test-corpus needs no folds here. Drop --protocol crossfit.")
        parts = np.full(len(grouping.parts), TRAIN) if rules.cross_fits else grouping.parts
        train = [row for row in rows if parts[row] == TRAIN]
        self.level = Level.of(level, dataset.fitted_on, train, self.name.split)
        gold_by_row = {row: self.level.gold(dataset.corpus[row]) for row in rows}
        self.gold = {row: gold for row, gold in gold_by_row.items() if gold}
        self._check_classes()
        _say_what_is_left_out([dataset.corpus[row] for row in rows if row not in self.gold])

        first = np.array([(row, gold[0]) for row, gold in self.gold.items()])
        classes = [first[first[:, 1] == n, 0] for n in range(len(self.level.labels))]
        sampling = Sampling(task_rng(setting.seed, *self.name), setting.seed)
        self.drawn = drawn = rules.make_task(classes, grouping, sampling)
        in_a_part = [row for row in rows if parts[row] != UNUSED]
        unlabelled = [parts[row] for row in in_a_part if row not in self.gold]
        self.left_out = LeftOut(
            no_part=len(rows) - len(in_a_part),
            no_class=len(unlabelled),
            no_class_in_test=len(unlabelled) if rules.cross_fits else unlabelled.count(TEST),
            repeated=len(in_a_part) - len(unlabelled) - len(drawn.folds[0].rows),
        )

        self.known = np.unique(reduce(np.intersect1d, (f.take(TRAIN)[1] for f in drawn.folds)))
        unknown = [self.level.labels[n] for n in np.setdiff1d(first[:, 1], self.known)]
        if unknown:
            log.warning(
                "A train part lacks %s, which no system can choose.", ", ".join(unknown[:12])
            )
        self.task = replace(drawn, folds=tuple(map(self._blind, drawn.folds)), name=self.name)
        measure = "accuracy" if level == "conll" else "macro_f1"
        sizes = [np.bincount(fold.take(TRAIN)[1]) for fold in self.task.folds]
        self.choosers = [Chooser(np.log(counts / counts.sum()), measure) for counts in sizes]
        protocol = rules.judged_by(Metric(measure, self.choosers[0].figure))
        self.study = replace(study, protocol=protocol)

        tested, inflation = self.task.test[0], CROSS_FIT_VARIANCE if rules.cross_fits else 1
        golds, documents = [self.gold[row] for row in tested], grouping.clusters[tested]
        self.scorer = Scorer(golds, len(self.level.labels), documents, setting.seed, inflation)
        commonest = [self.known[counts.argmax()] for counts in sizes]
        self.majority = np.repeat(commonest, [len(f.take(TEST)[0]) for f in self.task.folds])

    def validation(self, fit: FoldScores) -> list[float]:
        """Give each fold's figure on its validation part."""
        return [figure for figure, _ in self._tuned(fit)]

    def choices(self, fit: FoldScores) -> np.ndarray:
        """Give each test row's class, as a place in the level's labels."""
        offsets = (offset for _, offset in self._tuned(fit))
        return self.known[np.concatenate(list(map(choose, fit.test, offsets)))]

    def _tuned(self, fit: FoldScores) -> list[tuple[float, np.ndarray]]:
        labels = (fold.take(VALIDATION)[1] for fold in self.task.folds)
        return list(map(Chooser.best, self.choosers, fit.validation, labels))

    def _blind(self, fold: Fold) -> Fold:
        seen = fold.keep((fold.part == TEST) | np.isin(fold.y, self.known))
        for part, name in enumerate(PARTS):
            if len(np.unique(seen.take(part)[1])) < 2:
                raise ProbeError(
                    f"The {name} part has fewer than two classes. "
                    "Give more examples or documents, or other --parts."
                )
        y = np.where(seen.part == TEST, 0, np.searchsorted(self.known, seen.y))
        return replace(seen, y=y == 1 if len(self.known) == 2 else y)

    def _check_classes(self) -> None:
        corpus, level = self.study.dataset.fitted_on.name, self.level
        if len({gold[0] for gold in self.gold.values()}) < 2:
            wanted = f"labels with {LEAST_EXAMPLES} training examples each"
            wanted = "of CoNLL's fifteen senses" if level.name == "conll" else wanted
            raise ProbeError(
                f"--level {level.name} needs two {wanted}, and the split {self.name.split} of "
                f"{corpus} has fewer. Give more examples, or another --level or --split."
            )
        if len(level.labels) > MOST_CLASSES:
            raise ProbeError(
                f"{corpus} has {len(level.labels):,} classes, and the limit is {MOST_CLASSES}. "
                "Merge some, or name another column with --column sense=NAME."
            )


def with_one_split(sources: Sources, options: Options) -> Options:
    default = "implicit" if len(split_rows(sources.selected(options.where), "implicit")) else "all"
    return replace(options, split=options.split or default)


def _say_what_is_left_out(relations: Sequence[Relation]) -> None:
    commonest = Counter(relation.senses[0] for relation in relations).most_common(5)
    if commonest:
        senses = ", ".join(f"{sense} ({n:,})" for sense, n in commonest)
        message = "%d relations have none of the classes, and are left out. Most are %s."
        log.warning(message, len(relations), senses)


def _rows(study: Study) -> list[int]:
    """Take the split's relations. The shared task counts AltLex among the non-explicit ones."""
    if study.options.level == "conll" and study.splits == ["implicit"]:
        every = replace(study, splits=["all"]).rows
        return [row for row in every if study.dataset.corpus[row].type in NON_EXPLICIT]
    return study.rows
