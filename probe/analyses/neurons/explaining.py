"""Explaining a study's neurons: for `probe explain`, and briefly for the report."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from statistics import median

from probe.analyses.evidence.examining import evidence_study
from probe.analyses.evidence.positive_control import on_known_task
from probe.analyses.neurons.damage import Damage, measure_damage
from probe.analyses.neurons.describing import describe, distinct_rows
from probe.corpora import columns
from probe.corpora.positive_controls import POSITIVE_CONTROLS
from probe.errors import ProbeError
from probe.extraction.tracing import check_neuron
from probe.models.recurrent import Recurrent
from probe.options.commands import Options
from probe.options.setting import Setting
from probe.options.table import ExplainOptions
from probe.parallel import one_blas_thread
from probe.report.exports import publish
from probe.results.cache import Cache
from probe.results.results import Results
from probe.results.rows import Row, Rows
from probe.stats.breakdown import column_digest
from probe.stats.sparsity import best_neuron
from probe.stats.stability import vote
from probe.study.sources import Sources
from probe.study.study import Study
from probe.study.systems import Probe
from probe.tasks.senses import known_senses
from probe.tasks.task import Task, TaskName, task_rng
from probe.terminal import about_duration

log = logging.getLogger(__name__)

_MOST_ABLATED = 200  # relations; each is read once for every neuron that is held
_N_REPORTED = 2  # neurons of each probe
_REPORT_SECONDS, _LEAST_REPORTED = 1, 100  # what the report may read: nominal time, and relations


def run_explanation(sources: Sources, options: Options) -> Results:
    """Explain some neurons, or else the stable ones of a sense's probe."""
    if not options.neurons and not options.sense:
        raise ProbeError("Name a --neuron, or a --sense whose probe's neurons are to be explained.")
    for neuron in options.neurons:
        check_neuron(sources.extractor.checkpoint, neuron)
    if not options.ablation:
        options.warn_unused("random_neurons", reason="with --no-ablation")
    study = study_of_one_task(sources, options)
    study.require_one_side("An explanation")
    name = TaskName(study.senses[0] if options.sense else "", study.splits[0])
    shared = name, options.section(ExplainOptions), _inputs(study)
    inputs = {neuron: (neuron, shared) for neuron in options.neurons or _stable_neurons(study)}
    by_neuron = study.cache.complete(
        list[Row], inputs, lambda missing: _explain(study, name, missing).__getitem__, "explain"
    )
    for neuron, rows in by_neuron.items():
        study.store.save("explain", rows, choices=neuron)
    study.mark_extracted()
    publish(study.store, figures_of="explain")
    return Results(study.store, chain(*by_neuron.values()))


def top_neurons(sources: Sources, every: Sequence[Results]) -> dict[Setting, list[Rows]]:
    """Describe the probes' strongest neurons, for each read-out under its plainest setting.

    Each neuron's rows begin with its row of the table `weights`.
    """
    plainest: dict[object, Study] = {}
    by_setting: dict[Setting, list[Rows]] = {}
    cache = Cache(sources.folder.run)
    for results in (results for results in every if results.of("table-5.2")):
        splits = results.of("table-5.2").distinct("split")
        splits = [split for split in splits if split != "all"] or splits
        setting, dataset = results.setting, sources.dataset(results.protocol, results.setting.where)
        study = Study(
            sources, sources.options, cache, results.protocol, dataset, setting, [], splits
        )
        reading = dataset.corpus, setting.state, setting.pool, setting.span
        if not study.arg_width and plainest.setdefault(reading, study) is study:
            by_task = results.of("weights").by_task()
            strongest = (row for weights in by_task for row in weights[:_N_REPORTED])
            by_setting[setting] = _describe_briefly(
                study, [row for row in strongest if row["split"] in splits]
            )
    return by_setting


def study_of_one_task(sources: Sources, options: Options) -> Study:
    """Ask about the widest split, or about a reference task if the sense names one."""
    task = str(options.sense).casefold()
    if task in POSITIVE_CONTROLS and task not in map(str.casefold, known_senses(sources.corpus)):
        if options.split:
            raise ProbeError(f"The reference task {task} has no splits. Drop --split.")
        of_senses = evidence_study(sources, replace(options, sense=None))
        return on_known_task(of_senses, task)
    study = evidence_study(sources, options)
    return replace(study, splits=study.splits[:1])


def _inputs(study: Study) -> object:
    """Identify what a description depends on. Genres and spans are no part of a fingerprint."""
    dataset, setting, model = study.dataset, study.setting, study.extractor.checkpoint
    genres = column_digest(columns.values(dataset.corpus, "genre"))
    texts = dataset.corpus.fingerprint, genres, dataset.excerpts_digest(setting.span)
    return model.name, model.fingerprint, texts, setting.slug


def _stable_neurons(study: Study) -> list[int]:
    """Choose within the first fold, whose test rows are those that the ablation is scored on."""
    (whole_task,), _ = study.tasks(must_find=True)
    task, X = whole_task.first_fold(), study.states()[0]
    rng = task_rng(study.setting.seed, *task.name, "votes")
    with one_blas_thread():  # so that the rounding is the same everywhere
        stable = vote(X, task, rng).stable
    if stable:
        return stable
    best = best_neuron(X, task, study.protocol.last_fitted_part).neuron
    log.warning(
        "No neuron is stable for %s. Explaining the best single one, %d, which other data may not "
        "choose again.",
        *(task.name, best),
    )
    return [best]


def _explain(study: Study, name: TaskName, neurons: list[int]) -> dict[int, list[Row]]:
    asked, rows = study.options.section(ExplainOptions), distinct_rows(study)
    if not rows:
        corpus = study.dataset.corpus.name
        raise ProbeError(f"{corpus} has no relations for {name}. Choose another split.")
    tasks = _tasks_to_ablate(study) if asked.ablation else []
    n_ablated = min(asked.relations or _MOST_ABLATED, _MOST_ABLATED)
    tested = _balanced_sample(tasks, n_ablated, study.setting.seed)
    n_read = min(
        len({study.dataset.corpus[row].text for row in rows}), asked.relations or len(rows)
    )
    n_read += len(tested) * (1 + len(neurons) + asked.random_neurons)
    seconds = _seconds_per_relation(study)
    if seconds:
        duration = about_duration(n_read * seconds)
        log.info("Reading %s texts, %s. --relations N reads fewer.", f"{n_read:,}", duration)
    by_neuron = describe(study, name, neurons, asked.relations)
    for described in by_neuron.values():
        described[0] = described[0].having(inquiry=vars(asked))
    if tasks:
        for neuron, damages in zip(neurons, _ablate(study, tasks, tested, neurons), strict=True):
            about = Row.of("explain-ablation", name, neuron=neuron, n_relations=len(tested))
            by_neuron[neuron] += [_ablation_row(about, damage) for damage in damages]
    return by_neuron


def _ablation_row(about: Row, damage: Damage) -> Row:
    row = about.having(**vars(damage))
    if not damage.random:
        return row
    least, most = min(damage.random), max(damage.random)
    return row.having(random_median=median(damage.random), random_least=least, random_most=most)


def _tasks_to_ablate(study: Study) -> list[Task]:
    checkpoint = study.extractor.checkpoint
    if not isinstance(checkpoint.network, Recurrent):
        log.info(
            "No neuron is held, since %s is no mLSTM or LSTM. Try `probe ablate`.", checkpoint.name
        )
        return []
    tasks, skipped = study.tasks()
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
    study: Study, tasks: Sequence[Task], rows: list[int], neurons: list[int]
) -> list[list[Damage]]:
    setting, network = study.setting, study.extractor.runner.network
    assert isinstance(network, Recurrent)
    fits = Probe(study).fit_all(tasks)
    return measure_damage(
        network,
        study.dataset.excerpts(rows, setting.span),
        {task.first_fold(): fit.probes[0] for task, fit in fits.items()},
        setting.read_out,
        neurons,
        study.options.random_neurons,
        setting.seed,
    )


def _describe_briefly(study: Study, weights: Sequence[Row]) -> list[Rows]:
    def describer(neurons: list[int]) -> Callable[[int], list[Row]]:
        seconds = _seconds_per_relation(study)
        most = max(_LEAST_REPORTED, int(_REPORT_SECONDS / seconds) if seconds else 0)
        return describe(study, TaskName("", ""), neurons, most).__getitem__

    shared = study.splits, _inputs(study)
    inputs = {row["neuron"]: (row["neuron"], shared) for row in weights}
    described = study.cache.complete(list[Row], inputs, describer, "neuron")
    return [Rows([row, *described[row["neuron"]]]) for row in weights]


def _seconds_per_relation(study: Study) -> float | None:
    rows = distinct_rows(study)
    texts = [study.dataset.corpus[row].text for row in rows[:: len(rows) // 100 + 1]]
    seconds = study.extractor.seconds(texts)
    return seconds and seconds / len(texts)
