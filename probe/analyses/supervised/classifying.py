"""`classify`: each system chooses one class among several, as the field's papers do."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from probe.analyses.supervised import systems
from probe.analyses.supervised.record import Answer, Classification, LeftOut
from probe.corpora.columns import as_groups, values
from probe.corpora.labels import PARTS
from probe.corpora.relation import Relation
from probe.errors import ProbeError
from probe.heads.fold_scores import FoldScores
from probe.heads.supervised import LASSO, OF_THE_SEMDER_PAPER
from probe.options.commands import READ_OUT, Options
from probe.report.exports import publish
from probe.results.bundle import Results
from probe.stats.classes import Scorer
from probe.study.request import Request
from probe.study.study import Study
from probe.study.systems import Probe, rows_of
from probe.tasks.choosing import Chooser, choose
from probe.tasks.levels import LEAST_EXAMPLES, NON_EXPLICIT, Level
from probe.tasks.metrics import Metric
from probe.tasks.parts import TEST, TRAIN, UNUSED, VALIDATION
from probe.tasks.protocol import Sampling
from probe.tasks.protocols.multi_class import MultiClass
from probe.tasks.task import Fold, TaskName, task_rng

log = logging.getLogger(__name__)

SYSTEMS = (LASSO, *OF_THE_SEMDER_PAPER, "cnn", "seq2seq")  # by default
MOST_CLASSES = 200


def reads_states(asked: Sequence[str]) -> bool:
    return not asked or LASSO in (str(name).strip().casefold() for name in asked)


def run_classification(study: Study, options: Options) -> Results:
    """Train and score each system, and count its errors by columns of the corpus."""
    asked = options.systems
    if not asked and not all(relation.arg1 for relation in study.corpus):
        log.info("Only the lasso is run: the other systems read two arguments.")
        asked = (LASSO,)
    names = systems.choose_systems(asked or SYSTEMS, options)
    problem = _MultiClassProblem(_request(study, options, LASSO in names))
    request, task = problem.request, problem.task
    columns, store = request.dataset.columns(options.by), request.store
    heads = systems.supervised_systems(request, names, [task], Classification.KIND, problem.classes)
    results = {}
    for name in names:
        if head := heads.get(name):
            results[name] = problem.score(name, head.fit(task), head.saved_model(task))
        else:
            results[name] = problem.score(name, Probe(request, rows_of([task])).fit(task), "")
        problem.store(results[name], columns)
    publish(store, figures_of=Classification)
    return Results(store, [problem.with_errors(result, columns) for result in results.values()])


def _request(study: Study, options: Options, has_probe: bool) -> Request:
    if not has_probe:
        options.refuse(*READ_OUT, reason="without the lasso, which alone reads a language model")
        options.pass_over("batch_size", reason="without the lasso")
    request = Request.of(study, systems.with_one_split(study, options), reads_states=has_probe)
    if options.level == "conll" and request.setting.parts == "ji" and "parts" not in options.given:
        request = request.with_setting(parts="conll")
    resources = systems.resources_of(options)
    return request.with_setting(variant=systems.variant(resources, f"level {options.level}"))


class _MultiClassProblem:
    """The classes and the parts, which all systems share."""

    def __init__(self, request: Request) -> None:
        dataset, setting, level = request.dataset, request.setting, request.options.level
        self.request, self.name = request, TaskName(f"level-{level}", *request.splits)
        rows, grouping = _rows(request), dataset.with_parts(setting)
        assert grouping.parts is not None
        train = [row for row in rows if grouping.parts[row] == TRAIN]
        self._level = Level.of(level, dataset.fitted_on, train, self.name.split)
        self._gold = {row: gold for row in rows if (gold := self._level.gold(dataset.corpus[row]))}
        self._check_classes()
        _say_what_is_left_out([dataset.corpus[row] for row in rows if row not in self._gold])

        first = np.array([(row, gold[0]) for row, gold in self._gold.items()])
        classes = [first[first[:, 1] == n, 0] for n in range(len(self._level.labels))]
        sampling = Sampling(task_rng(setting.seed, *self.name), setting.seed)
        self._drawn = request.protocol.draw(classes, grouping, sampling)
        (fold,) = self._drawn.folds
        in_a_part = [row for row in rows if grouping.parts[row] != UNUSED]
        unlabelled = [grouping.parts[row] for row in in_a_part if row not in self._gold]
        self._left_out = LeftOut(
            no_part=len(rows) - len(in_a_part),
            no_class=len(unlabelled),
            no_class_in_test=unlabelled.count(TEST),
            repeated=len(in_a_part) - len(unlabelled) - len(fold.rows),
        )

        # The systems never hear of a class that train lacks, nor of any test label.
        self._known, sizes = np.unique(fold.take(TRAIN)[1], return_counts=True)
        seen = fold.keep((fold.part == TEST) | np.isin(fold.y, self._known))
        self._check_parts(seen)
        y = np.where(seen.part == TEST, 0, np.searchsorted(self._known, seen.y))
        blind = replace(seen, y=y == 1 if len(self._known) == 2 else y)
        self.task = replace(self._drawn, folds=(blind,), name=self.name)
        measure = "accuracy" if level == "conll" else "macro_f1"
        chooser = Chooser(np.log(sizes / sizes.sum()), measure)
        self.classes = systems.Classes([self._level.labels[n] for n in self._known], chooser)
        protocol = MultiClass().judged_by(Metric(measure, chooser.figure))
        self.request = replace(request, protocol=protocol)

        tested = self.task.test[0]
        golds, documents = [self._gold[row] for row in tested], grouping.clusters[tested]
        self._scorer = Scorer(golds, len(self._level.labels), documents, setting.seed)
        self._majority = np.full(len(tested), self._known[sizes.argmax()])

    def score(self, system: str, fit: FoldScores, saved: str) -> Classification:
        dataset, rows, scorer = self.request.dataset, self.task.test[0], self._scorer
        labels = self.task.folds[0].take(VALIDATION)[1]
        figure, offsets = self.classes.chooser.best(fit.validation[0], labels)
        chosen = self._known[choose(fit.on_test, offsets)]
        start = len(dataset.fitted_on) if self.request.setting.test_name else 0
        return Classification(
            **self.name._asdict(),
            level=self._level.name,
            system=system,
            labels=self._level.labels,
            n_train=self._drawn.size(TRAIN),
            n_val=self._drawn.size(VALIDATION),
            left_out=self._left_out,
            leak=self._drawn.leak(),
            validation=figure,
            scores=scorer.scores(chosen),
            majority=scorer.scores(self._majority),
            lead=scorer.lead(chosen, self._majority),
            chance=scorer.chance(chosen),
            answers=[
                Answer(row - start, dataset.corpus[row].doc, self._gold[row], label)
                for row, label in zip(rows.tolist(), chosen.tolist(), strict=True)
            ],
            resources=systems.resources_of(self.request.options),
            saved=saved,
        )

    def store(self, new: Classification, asked: Mapping[str, Sequence[str]]) -> None:
        """Count all systems' errors by every column that was ever asked for, as it is today."""
        store, corpus = self.request.store, self.request.dataset.corpus
        with store.study.locked():
            stored = [r for r in Results.stored(store).of(Classification) if r.task == self.name]
            earlier = {name: values(corpus, name) for result in stored for name in result.errors}
            columns = {name: column for name, column in earlier.items() if any(column)} | {**asked}
            for result in {r.system: r for r in [*stored, new]}.values():
                if [a.row for a in result.answers] == [a.row for a in new.answers]:
                    counted = self.with_errors(result, columns)
                    if result is new or counted != result:  # Saving names today's release.
                        store.save(counted)

    def with_errors(
        self, result: Classification, columns: Mapping[str, Sequence[str]]
    ) -> Classification:
        chosen, rows = np.array([answer.chosen for answer in result.answers]), self.task.test[0]
        tested = {
            name: np.array(as_groups(name, columns[name]), object)[rows] for name in sorted(columns)
        }
        errors = {
            name: self._scorer.errors(chosen, self._majority, tested[name]) for name in tested
        }
        return replace(result, errors=errors)

    def _check_classes(self) -> None:
        corpus, level = self.request.dataset.fitted_on.name, self._level
        if len({gold[0] for gold in self._gold.values()}) < 2:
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

    def _check_parts(self, fold: Fold) -> None:
        for part, name in enumerate(PARTS):
            if len(np.unique(fold.take(part)[1])) < 2:
                raise ProbeError(
                    f"The {name} part has fewer than two classes. "
                    "Give more examples or documents, or other --parts."
                )


def _say_what_is_left_out(relations: Sequence[Relation]) -> None:
    if commonest := Counter(relation.senses[0] for relation in relations).most_common(5):
        senses = ", ".join(f"{sense} ({n:,})" for sense, n in commonest)
        message = "%d relations have none of the classes, and are left out. Most are %s."
        log.warning(message, len(relations), senses)


def _rows(request: Request) -> list[int]:
    """Take the split's relations. The shared task counts AltLex among the non-explicit ones."""
    if request.options.level == "conll" and request.splits == ["implicit"]:
        every = replace(request, splits=["all"]).rows
        return [row for row in every if request.dataset.corpus[row].type in NON_EXPLICIT]
    return request.rows
