"""Explaining a study's neurons: for `probe explain`, and briefly for the report."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np
from threadpoolctl import threadpool_limits

from probe.analyses.evidence.examining import evidence_request
from probe.analyses.evidence.reference import reference_request
from probe.analyses.neurons import description, variance
from probe.analyses.neurons.ablation import Ablation, ablate
from probe.analyses.neurons.description import Description
from probe.analyses.neurons.record import Explanation, TopNeuron
from probe.analyses.neurons.responses import Responses
from probe.analyses.probes.record import ProbeResult
from probe.code_digest import code_digest
from probe.corpora import columns
from probe.corpora.excerpts import Excerpt
from probe.corpora.labels import top_level
from probe.corpora.reference import REFERENCE_TASKS
from probe.errors import ProbeError
from probe.extraction.tracing import Direction, check_neuron, follow_neurons
from probe.models.recurrent import Recurrent
from probe.options.commands import Options
from probe.options.setting import Setting
from probe.options.table import ExplainOptions
from probe.report.exports import publish
from probe.results.bundle import Results
from probe.results.cache import Cache
from probe.stats.breakdown import column_digest
from probe.stats.sparsity import best_neuron
from probe.stats.stability import vote
from probe.study.request import Request
from probe.study.study import Study
from probe.study.systems import Probe
from probe.tasks.senses import known_senses, top_level_senses
from probe.tasks.task import Task, TaskName, task_rng
from probe.terminal import about_duration

log = logging.getLogger(__name__)

_MOST_ABLATED = 200  # relations; each is read once for every neuron that is held
_N_REPORTED = 2  # neurons of each probe
_REPORT_SECONDS, _LEAST_REPORTED = 3, 100  # what the report may read: nominal time, and relations


def run_explanation(study: Study, options: Options) -> Results:
    """Explain some neurons, or else the stable ones of a sense's probe."""
    if not options.neurons and not options.sense:
        raise ProbeError("Name a --neuron, or a --sense whose probe's neurons are to be explained.")
    for neuron in options.neurons:
        check_neuron(study.extractor.checkpoint, neuron)
    if not options.ablation:
        options.pass_over("random_neurons", reason="with --no-ablation")
    request = _request(study, options)
    request.require_one_side("An explanation")
    name = TaskName(request.senses[0] if options.sense else "", request.splits[0])
    shared = name, options.section(ExplainOptions), _inputs(request)
    inputs = {neuron: (neuron, shared) for neuron in options.neurons or _stable_neurons(request)}
    explanations = request.cache.complete(
        Explanation, inputs, lambda missing: _explain(request, name, missing).__getitem__, "explain"
    )
    for explanation in explanations.values():
        request.store.save(explanation)
    request.mark_extracted()
    publish(request.store, figures_of=Explanation)
    return Results(request.store, explanations.values())


def top_neurons(study: Study, every: Sequence[Results]) -> dict[Setting, list[TopNeuron]]:
    """Describe the probes' strongest neurons, for each read-out under its plainest setting."""
    plainest: dict[object, Request] = {}
    by_setting: dict[Setting, list[TopNeuron]] = {}
    cache = Cache(study.folder.run)
    for results in (results for results in every if results.of(ProbeResult)):
        probes = [r for r in results.of(ProbeResult) if r.split != "all"] or results.of(ProbeResult)
        setting, dataset = results.setting, study.dataset(results.protocol)
        splits = list(dict.fromkeys(result.split for result in probes))
        request = Request(
            study, study.options, cache, results.protocol, dataset, setting, [], splits
        )
        reading = dataset.corpus, setting.state, setting.pool, setting.span
        if not request.arg_width and plainest.setdefault(reading, request) is request:
            by_setting[setting] = _strongest(request, probes)
    return by_setting


def describe(request: Request, neurons: Sequence[int], most: int | None) -> list[Description]:
    """Describe neurons on the relations of the request's splits, of which the `most` are traced."""
    dataset, setting, extractor = request.dataset, request.setting, request.study.extractor
    corpus, rows, documents = dataset.corpus, _distinct_rows(request), dataset.grouping().documents
    genres = np.array(columns.values(corpus, "genre"))

    X = request.states()[0][rows]
    texts = [
        _behind(excerpt, setting.pool) for excerpt in dataset.excerpts(rows, setting.span).values()
    ]
    by_relation = variance.of_relations(texts, genres[rows], documents[rows], X[:, neurons])
    row_senses = [set(map(top_level, corpus[row].senses)) for row in rows]
    members = {
        s: np.array([s in senses for senses in row_senses]) for s in top_level_senses(corpus)
    }

    one_for_each_text = sorted({corpus[row].text: row for row in reversed(rows)}.values())
    sample = sorted(task_rng(setting.seed, "traced").permutation(one_for_each_text)[:most].tolist())
    read = follow_neurons(extractor, [corpus[row].text for row in sample], neurons, setting.state)
    traced = [row for row, (text, _) in zip(sample, read, strict=True) if text]
    cleaned, values = [text for text, _ in read if text], [trace for text, trace in read if text]
    is_backward = extractor.checkpoint.network.direction == "backward"
    by_character = variance.of_characters(
        cleaned, genres[traced], documents[traced], values, is_backward
    )

    descriptions = []
    for n, nearest in enumerate(description.nearest(X, neurons)):
        responses = Responses(traced, cleaned, [trace[:, n] for trace in values], is_backward)
        (rises, falls), features = responses.jumps(), X[:, neurons[n]]
        descriptions.append(
            Description(
                neuron=neurons[n],
                label=Direction.of_neuron(extractor.checkpoint, neurons[n]).label,
                n_relations=len(rows),
                n_traced=len(traced),
                highest=responses.contexts(+1),
                lowest=responses.contexts(-1),
                rises=rises,
                falls=falls,
                explained_by_character=by_character[n],
                explained_by_relation=by_relation[n],
                edges=description.bin_edges(features),
                histograms=description.histograms(features, members),
                nearest=nearest,
            )
        )
    return descriptions


def _request(study: Study, options: Options) -> Request:
    """Ask about the widest split, or about a reference task if the sense names one."""
    task = str(options.sense).casefold()
    if task in REFERENCE_TASKS and task not in map(str.casefold, known_senses(study.corpus)):
        if options.split:
            raise ProbeError(f"The reference task {task} has no splits. Drop --split.")
        of_senses = evidence_request(study, replace(options, sense=None))
        return reference_request(of_senses, task)
    request = evidence_request(study, options)
    return replace(request, splits=request.splits[:1])


def _inputs(request: Request) -> object:
    """Identify what a description depends on. Genres and spans are no part of a fingerprint."""
    dataset, setting, model = request.dataset, request.setting, request.study.extractor.checkpoint
    genres = column_digest(columns.values(dataset.corpus, "genre"))
    texts = dataset.corpus.fingerprint, genres, dataset.excerpts_digest(setting.span)
    return model.name, model.fingerprint, texts, setting.slug, code_digest(describe)


def _stable_neurons(request: Request) -> list[int]:
    """Choose within the first fold, whose test rows are those that the ablation is scored on."""
    (whole_task,), _ = request.draw(must_find=True)
    task, X = whole_task.first_fold(), request.states()[0]
    rng = task_rng(request.setting.seed, *task.name, "votes")
    with threadpool_limits(1, user_api="blas"):  # so that the rounding is the same everywhere
        stable = vote(X, task, rng).stable
    if stable:
        return stable
    best = best_neuron(X, task, request.protocol.last_fitted_part).neuron
    log.warning(
        "No neuron is stable for %s. Explaining the best single one, %d, which other data may not "
        "choose again.",
        *(task.name, best),
    )
    return [best]


def _explain(request: Request, name: TaskName, neurons: list[int]) -> dict[int, Explanation]:
    asked = request.options.section(ExplainOptions)
    if not (rows := _distinct_rows(request)):
        corpus = request.dataset.corpus.name
        raise ProbeError(f"{corpus} has no relations for {name}. Choose another split.")
    tasks = _tasks_to_ablate(request) if asked.ablation else []
    n_ablated = min(asked.relations or _MOST_ABLATED, _MOST_ABLATED)
    tested = _balanced_sample(tasks, n_ablated, request.setting.seed)
    n_read = min(
        len({request.dataset.corpus[row].text for row in rows}), asked.relations or len(rows)
    )
    n_read += len(tested) * (1 + len(neurons) + asked.random_neurons)
    if seconds := _seconds_per_relation(request):
        duration = about_duration(n_read * seconds)
        log.info("Reading %s texts, %s. --relations N reads fewer.", f"{n_read:,}", duration)
    described = describe(request, neurons, asked.relations)
    ablations = _ablate(request, tasks, tested, neurons) if tasks else [None] * len(neurons)
    return {
        neuron: Explanation(**name._asdict(), **vars(about), inquiry=asked, ablation=ablation)
        for neuron, about, ablation in zip(neurons, described, ablations, strict=True)
    }


def _tasks_to_ablate(request: Request) -> list[Task]:
    checkpoint = request.study.extractor.checkpoint
    if not isinstance(checkpoint.network, Recurrent):
        log.info("No neuron is held: that takes an mLSTM or LSTM, and not %s.", checkpoint.name)
        return []
    tasks, skipped = request.draw()
    for skip in skipped:
        log.warning("No neuron is held for %s", skip)
    return tasks


def _balanced_sample(tasks: Sequence[Task], size: int, seed: int) -> list[int]:
    """Take the first fold's test rows from every class in turn, so that a rare one gets a share."""
    rng, tests = task_rng(seed, "ablated"), [task.first_fold().test for task in tasks]
    classes = [rng.permutation(rows[side]).tolist() for rows, y in tests for side in (y, ~y)]
    in_turns = (row for row in chain(*zip_longest(*classes)) if row is not None)
    return list(dict.fromkeys(in_turns))[:size]


def _ablate(
    request: Request, tasks: Sequence[Task], rows: list[int], neurons: list[int]
) -> Sequence[Ablation | None]:
    setting, extractor = request.setting, request.study.extractor
    excerpts, network = request.dataset.excerpts(rows, setting.span), extractor.runner.network
    assert isinstance(network, Recurrent)
    cleaned = (network.alphabet.clean(excerpt.text) for excerpt in excerpts.values())
    fits = Probe(request).fit_all(tasks)
    return ablate(
        network,
        dict(zip(excerpts, extractor.prepare(excerpts.values()), strict=True)),
        np.array([len(text.encode(errors="replace")) for text in cleaned]),
        {task.name.sense: (task.first_fold(), fit.probes[:1]) for task, fit in fits.items()},
        setting.read_out,
        neurons,
        request.options.random_neurons,
        setting.seed,
    )


def _strongest(request: Request, probes: Sequence[ProbeResult]) -> list[TopNeuron]:
    tops = [(r, n) for r in probes for n in range(min(_N_REPORTED, len(r.neurons)))]

    def describer(neurons: list[int]) -> Callable[[int], Description]:
        seconds = _seconds_per_relation(request)
        most = max(_LEAST_REPORTED, int(_REPORT_SECONDS / seconds) if seconds else 0)
        return dict(zip(neurons, describe(request, neurons, most), strict=True)).__getitem__

    shared = request.splits, _inputs(request)
    inputs = {r.neurons[n]: (r.neurons[n], shared) for r, n in tops}
    described = request.cache.complete(Description, inputs, describer, "neuron")
    return [TopNeuron(str(r.task), r.weights[n], described[r.neurons[n]]) for r, n in tops]


def _behind(excerpt: Excerpt, pool: str) -> str:
    """Give the text that a read-out is of: what has been read by a span's end, or else the span."""
    if not excerpt.ranges:
        return excerpt.text
    if pool == "final":
        return excerpt.text[: excerpt.ranges[-1][1]]
    return " ".join(excerpt.text[start:end] for start, end in excerpt.ranges)


def _distinct_rows(request: Request) -> list[int]:
    corpus = request.dataset.corpus
    return sorted({corpus[row].example: row for row in reversed(request.rows)}.values())


def _seconds_per_relation(request: Request) -> float | None:
    rows = _distinct_rows(request)
    texts = [request.dataset.corpus[row].text for row in rows[:: len(rows) // 100 + 1]]
    seconds = request.study.extractor.seconds(texts)
    return seconds and seconds / len(texts)
