"""The controls: systems that lack something of the model's, on the same examples and parts."""

from __future__ import annotations

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from probe.corpora import variants
from probe.corpora.excerpts import Excerpt, excerpt
from probe.corpora.relation import Relation
from probe.errors import ProbeError, check_choice
from probe.extraction.store import StateCache
from probe.files import digest
from probe.heads.head import FoldScores, Head
from probe.heads.lasso import LassoHead
from probe.heads.surface.cues import CueHead, Cues, IdentityHead
from probe.heads.surface.ngrams import NgramHead
from probe.heads.surface.shape import ShapeHead, length_features, shape_features, share_features
from probe.models.checkpoint import Checkpoint
from probe.models.untrained import with_random_weights
from probe.parallel import parallel_map, ticking
from probe.results.rows import Row
from probe.stats.intervals import DocumentBootstrap
from probe.stats.joining import joined
from probe.stats.testing import evaluate, lead
from probe.study.study import Study
from probe.study.systems import System, example_rows, lasso_inputs, model_inputs
from probe.tasks.task import Task, task_rng
from probe.terminal import about_duration

log = logging.getLogger(__name__)

CONTROLS: dict[str, type[Control]] = {}  # by name, in the order in which they are defined
_UNASKED_SECONDS = 300
_NO_MODEL = "a model rather than --features"


class Control(System[FoldScores]):
    """A subclass with a `name` is a control: `--control`, the tables and the figures have it."""

    stored_as = FoldScores
    heading: str  # of its column in a sweep's table
    description: str  # in a paper's methods, if its name will not do

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            CONTROLS[cls.name] = cls

    def test(self, task: Task, probe: FoldScores, control: FoldScores) -> Row:
        """Test whether the probe is ahead of this control. The leads are paired."""
        bootstrap = DocumentBootstrap.of(task, self.study.setting.seed)
        model = self.of_the_model(probe, control, task)
        accuracy, auc = evaluate(bootstrap, control.on_test)
        in_accuracy = lead(bootstrap, model, control.on_test, measure="accuracy")
        in_auc = lead(bootstrap, model, control.on_test, self.study.family_size(task))
        return Row.of(
            "evidence-controls",
            task.name,
            control=self.name,
            accuracy=accuracy,
            lead=in_accuracy.difference,
            auc=auc,
            auc_lead=in_auc.difference,
            p=in_auc.p,
            p_corrected=in_auc.p_corrected,
        )

    def of_the_model(self, probe: FoldScores, control: FoldScores, task: Task) -> np.ndarray:
        """Give the test scores that it is set against."""
        return probe.on_test

    def _lasso_on(self, X: np.ndarray) -> Callable[[Task], FoldScores]:
        return partial(_fit_folds, LassoHead(X, self.study.protocol))


class WithoutModel(Control):
    """A control without a language model. It sees as much of each text as the model has seen."""

    n_features = 1024  # The n-grams cost about as much as so many neurons.

    def inputs(self) -> object:
        return self.study.seen.fingerprint, lasso_inputs(self.study)


class Length(WithoutModel):
    name, heading = "length", ""
    description = "a probe on the log length and its square"

    def fitter(self, tasks: Sequence[Task]) -> Callable[[Task], FoldScores]:
        return self._lasso_on(length_features(self.study.seen, len(self.study.dataset.fitted_on)))


class Ngrams(WithoutModel):
    name, heading = "ngrams", "Lead over n-grams"
    description = "ridge regression on the tf-idf of character 2-5-grams"

    def fitter(self, tasks: Sequence[Task]) -> Callable[[Task], FoldScores]:
        return partial(_fit_folds, NgramHead(self.study.seen.relations, self.study.protocol))


class Surface(WithoutModel):
    """Conditional probing (Hewitt et al. 2021): the whole surface with the states, and without."""

    name, heading = "conditional", "Added to the surface"
    description = (
        "the surface, a mixture of classifiers on n-grams, single cues, character shares, shape "
        "and length, with and without the probe's score among them, after conditional probing "
        "[@hewitt2021]"
    )

    def fitter(self, tasks: Sequence[Task]) -> Callable[[Task], FoldScores]:
        stored = [kind(self.study).fit_all(tasks) for kind in (Ngrams, Length)]
        relations, protocol = self.study.seen.relations, self.study.protocol
        with ticking("Counting the surface's cues"):
            cues, shape = Cues(relations), shape_features(relations)
            shares = share_features(relations, len(self.study.dataset.fitted_on))
        linear = LassoHead(np.hstack([shape, shares]), protocol)
        heads = [CueHead(cues, protocol), ShapeHead(shape, cues, protocol), linear]
        if self.study.seen.has_targets:
            heads.append(IdentityHead(relations, protocol))

        def fit(task: Task) -> FoldScores:
            parts = [*(fits[task] for fits in stored), *(_fit_folds(head, task) for head in heads)]
            return joined(parts, task)

        return fit

    def of_the_model(self, probe: FoldScores, control: FoldScores, task: Task) -> np.ndarray:
        return joined([control, probe], task).on_test


class Rereading(Control):
    """A probe on what a model gives for changed relations."""

    needs = "relations that it changes"

    @abstractmethod
    def changed(self, relations: Sequence[Relation]) -> Iterable[Relation]:
        """Give what is read in place of the relations of one corpus, row for row.

        Changing `text` is enough for the default read-out. With `--span`, also change the argument
        or `target` that is pooled: a relation whose span is not in its text is read unchanged.
        """

    def inputs(self) -> object:
        texts = digest(ascii(self._excerpts), 32)
        return model_inputs(self.study), texts, lasso_inputs(self.study)

    def why_not(self, task: Task) -> str:
        if self.study.folder.model.features:
            return _NO_MODEL
        return "" if self.applies(task) else self.needs

    def applies(self, task: Task) -> bool:
        usual = self.study.dataset.excerpts(example_rows([task]), self.study.setting.span)
        return any(self._excerpts[row] != usual[row] for row in usual)

    def reading_seconds(self, tasks: Sequence[Task]) -> float | None:
        texts = (self._excerpts[row].text for row in example_rows(tasks))
        return self.study.extractor.seconds(texts)

    def fitter(self, tasks: Sequence[Task]) -> Callable[[Task], FoldScores]:
        texts = {row: self._excerpts[row] for row in example_rows(tasks)}
        n_rows, read_out = len(self.study.dataset.corpus), self.study.setting.read_out
        return self._lasso_on(self._reader().states(texts, n_rows, read_out)[0])

    def _reader(self) -> StateCache:
        return self.study.sources.require_model().at_precision(self.study.setting.precision)

    def _excerpt(self, changed: Relation) -> Excerpt | None:
        return excerpt(changed, self.study.setting.span)

    @cached_property
    def _excerpts(self) -> dict[int, Excerpt]:
        dataset = self.study.dataset
        relations, n_fitted = dataset.corpus.relations, len(dataset.fitted_on)
        changed = [*self.changed(relations[:n_fitted]), *self.changed(relations[n_fitted:])]
        usual = dataset.excerpts(range(len(relations)), self.study.setting.span)
        return {row: self._excerpt(changed[row]) or usual[row] for row in usual}


class RandomWeights(Rereading):
    name, heading = "random-weights", "Lead over random weights"
    needs = "an Encoder that has `untrained`"
    description = "the same model with random weights [@zhang2018]"

    def changed(self, relations: Sequence[Relation]) -> Iterable[Relation]:
        return relations

    def inputs(self) -> object:
        return super().inputs(), self._untrained and self._untrained.fingerprint

    def applies(self, task: Task) -> bool:
        return bool(self._untrained)

    def _reader(self) -> StateCache:
        assert self._untrained
        return super()._reader().for_model(self._untrained)

    @cached_property
    def _untrained(self) -> Checkpoint | None:
        return with_random_weights(self.study.extractor.checkpoint)


class Arg1Alone(Rereading):
    name, heading, needs = "arg1", "Lead over Arg1 alone", "two arguments"
    description = "a probe of Arg1 read alone"

    def changed(self, relations: Sequence[Relation]) -> Iterable[Relation]:
        return relations

    def applies(self, task: Task) -> bool:
        return _has_arguments(self.study, task)

    def _excerpt(self, changed: Relation) -> Excerpt:
        return Excerpt(getattr(changed, self.name))


class Arg2Alone(Arg1Alone):
    name, heading = "arg2", "Lead over Arg2 alone"
    description = "a probe of Arg2 read alone"


class ExchangedArg1(Rereading):
    name, heading = "exchanged-arg1", "Lead over another Arg1"
    needs = "two arguments, and documents (the column `doc`) with another Arg1 to offer"
    description = "a probe of texts whose Arg1 came from another relation of the document"

    def changed(self, relations: Sequence[Relation]) -> Iterable[Relation]:
        rng = task_rng(self.study.setting.seed, self.name)
        return variants.with_exchanged_arg1(relations, rng)

    def applies(self, task: Task) -> bool:
        return _has_arguments(self.study, task) and super().applies(task)


class NoConnective(Rereading):
    name, heading = "no-connective", "Lead over no connective"
    needs = "the explicit split, with connectives, and a span that is not the connective"
    description = "a probe of explicit relations without their connective"

    def changed(self, relations: Sequence[Relation]) -> Iterable[Relation]:
        return map(variants.without_connective, relations)

    def applies(self, task: Task) -> bool:
        return task.name.split == "explicit" and super().applies(task)


def choose_controls(study: Study, tasks: Sequence[Task]) -> list[Control]:
    """List those that are asked for, or by default those that should take under five minutes."""
    asked, chosen = study.options.controls, []
    left_out: dict[str, list[str]] = {}
    for name in asked:
        check_choice("control", name, [*CONTROLS, "all", "none"])
    names = CONTROLS if not asked or "all" in asked else [n for n in CONTROLS if n in asked]
    for control in (CONTROLS[name](study) for name in names if tasks):
        possible = [task for task in tasks if not control.why_not(task)]
        if possible:
            if _is_affordable(control, possible, bool(asked)):
                chosen.append(control)
        elif control.name in asked:
            needs = control.why_not(tasks[0])
            raise ProbeError(f"The control {control.name} needs {needs}. Leave it out.")
        else:
            left_out.setdefault(control.why_not(tasks[0]), []).append(control.name)
    for needs, lacking in left_out.items():
        log.info("Control %s: does not apply, since it needs %s.", ", ".join(lacking), needs)
    return chosen


def _is_affordable(control: Control, tasks: Sequence[Task], is_asked: bool) -> bool:
    """State what extraction would cost, and say whether to go ahead."""
    seconds = control.reading_seconds(tasks)
    if seconds is None:
        return True
    cost = f"Control {control.name}: {about_duration(seconds)} to extract, unless stored."
    if is_asked or seconds <= _UNASKED_SECONDS:
        log.info(cost)
        return True
    log.info("%s Left out; --control %s or --control all runs it.", cost, control.name)
    return False


def _fit_folds(head: Head, task: Task) -> FoldScores:
    if task.folds[0].y.dtype == bool:
        return FoldScores.of(head.fit_folds(task), task)
    classes = np.unique(task.folds[0].y)
    against_rest = ([replace(fold, y=fold.y == n) for fold in task.folds] for n in classes)
    tasks = (replace(task, folds=tuple(folds)) for folds in against_rest)
    return FoldScores.side_by_side(parallel_map(partial(_fit_folds, head), tasks))


def _has_arguments(study: Study, task: Task) -> bool:
    relations = (study.dataset.corpus[row] for row in example_rows([task]))
    return all(relation.arg1 and relation.arg2 for relation in relations)
