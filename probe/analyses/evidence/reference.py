"""The positive control of a study: the same model, folds and read-out, on the reference tasks."""

from __future__ import annotations

import logging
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
from probe.heat_maps import Snippet
from probe.study.dataset import Dataset
from probe.study.request import Request
from probe.tasks.task import task_rng

log = logging.getLogger(__name__)


def obstacle(request: Request) -> str:
    """Say what keeps the positive control from being run, if anything does."""
    if request.study.folder.model.features:
        return "--features has no states for its texts"
    if request.setting.span != "text":
        return "its texts have no --span"
    if not has_examples(request.dataset.corpus):
        return f"it needs texts of {LEAST_WORDS} words or more"
    return "it takes no --test-corpus" if request.setting.test_name else ""


def reference_request(request: Request, task: str) -> Request:
    if cause := obstacle(request):
        raise ProbeError(f"The positive control cannot be run: {cause}.")
    corpus = reference_corpus(request.dataset.corpus, task, task_rng(request.setting.seed, task))
    dataset = Dataset(corpus, base=request.dataset)
    return replace(request, dataset=dataset, senses=[task], splits=[REFERENCE_SPLIT])


def illustrate(request: Request, task: str, neuron: int) -> dict[str, Snippet]:
    """Follow a neuron through a new sentence, in each state that the model has."""
    extractor, text = request.study.extractor, REFERENCE_TASKS[task].illustration
    heat_maps = {}
    for state in extractor.runner.states:
        try:
            ((read, values),) = follow_neurons(extractor, [text], [neuron], state)
        except ProbeError as error:  # The evidence stands without its picture.
            log.warning("There is no heat map for %s: %s", task, error)
            break
        heat_maps[state] = Snippet(read, values[:, 0].tolist())
    return heat_maps
