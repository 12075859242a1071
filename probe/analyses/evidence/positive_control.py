"""The positive control: the same model, folds and read-out, on tasks with a known answer."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace

from probe.corpora.positive_controls import (
    LEAST_WORDS,
    POSITIVE_CONTROL_SPLIT,
    POSITIVE_CONTROLS,
    has_examples,
    positive_control_corpus,
)
from probe.errors import ProbeError
from probe.extraction.tracing import follow_neurons
from probe.results.rows import Row
from probe.study.dataset import Dataset
from probe.study.study import Study
from probe.tasks.task import TaskName, task_rng

log = logging.getLogger(__name__)


def why_not(study: Study) -> str:
    """Say what keeps the positive control from being run, if anything does."""
    if study.folder.model.features:
        return "--features has no states for its texts"
    if study.setting.span != "text":
        return "its texts have no --span"
    if not has_examples(study.dataset.corpus):
        return f"it needs texts of {LEAST_WORDS} words or more"
    return "it takes no --test-corpus" if study.setting.test_name else ""


def on_known_task(study: Study, task: str) -> Study:
    cause = why_not(study)
    if cause:
        raise ProbeError(f"The positive control cannot be run: {cause}.")
    corpus = positive_control_corpus(study.dataset.corpus, task, task_rng(study.setting.seed, task))
    dataset = Dataset(corpus, base=study.dataset)
    return replace(study, dataset=dataset, senses=[task], splits=[POSITIVE_CONTROL_SPLIT])


def heat_map_rows(study: Study, task: TaskName, neuron: int) -> Iterator[Row]:
    """Follow a neuron through a new sentence, in each state that the model has."""
    extractor, sentence = study.extractor, POSITIVE_CONTROLS[task.sense].illustration
    for state in extractor.runner.states:
        try:
            ((text, values),) = follow_neurons(extractor, [sentence], [neuron], state)
        except ProbeError as error:  # The evidence stands without its picture.
            log.warning("There is no heat map for %s: %s", task.sense, error)
            return
        yield Row.of("evidence-heat-maps", task, state=state, text=text, values=values[:, 0])
