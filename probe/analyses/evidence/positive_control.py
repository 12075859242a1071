"""The positive control: the same model, folds and read-out, on tasks with a known answer."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace

from probe.corpora.reference import (
    LEAST_WORDS,
    REFERENCE_SPLIT,
    REFERENCE_TASKS,
    has_examples,
    reference_corpus,
)
from probe.errors import ProbeError
from probe.extraction.tracing import follow_neurons
from probe.results.rows import Row
from probe.study.dataset import Dataset
from probe.study.request import Request
from probe.tasks.task import TaskName, task_rng

log = logging.getLogger(__name__)


def why_not(request: Request) -> str:
    """Say what keeps the positive control from being run, if anything does."""
    if request.study.folder.model.features:
        return "--features has no states for its texts"
    if request.setting.span != "text":
        return "its texts have no --span"
    if not has_examples(request.dataset.corpus):
        return f"it needs texts of {LEAST_WORDS} words or more"
    return "it takes no --test-corpus" if request.setting.test_name else ""


def on_known_task(request: Request, task: str) -> Request:
    cause = why_not(request)
    if cause:
        raise ProbeError(f"The positive control cannot be run: {cause}.")
    corpus = reference_corpus(request.dataset.corpus, task, task_rng(request.setting.seed, task))
    dataset = Dataset(corpus, base=request.dataset)
    return replace(request, dataset=dataset, senses=[task], splits=[REFERENCE_SPLIT])


def heat_map_rows(request: Request, task: TaskName, neuron: int) -> Iterator[Row]:
    """Follow a neuron through a new sentence, in each state that the model has."""
    extractor, sentence = request.study.extractor, REFERENCE_TASKS[task.sense].illustration
    for state in extractor.runner.states:
        try:
            ((text, values),) = follow_neurons(extractor, [sentence], [neuron], state)
        except ProbeError as error:  # The evidence stands without its picture.
            log.warning("There is no heat map for %s: %s", task.sense, error)
            return
        yield Row.of("evidence-heat-maps", task, state=state, text=text, values=values[:, 0])
