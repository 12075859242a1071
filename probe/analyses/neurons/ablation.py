"""Does the model use a neuron? It is held at its mean, and minimal pairs are scored again.

The model's preference is the mean log-probability of the good sentences less that of the bad.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from probe.analyses.neurons.explaining import study_of_one_task
from probe.analyses.neurons.pairs import Pair, exchanged_connectives, read_pairs
from probe.errors import ProbeError
from probe.extraction.extractor import Extractor
from probe.extraction.tracing import check_neuron
from probe.files import digest, file_digest, pinned
from probe.models import intervening
from probe.models.intervening import LanguageModel, Outcome
from probe.models.reading import Intervention
from probe.options.commands import DRAWING, READ_OUT, Options
from probe.options.setting import Setting
from probe.report.exports import publish
from probe.report.views import name_task
from probe.results.cache import Cache
from probe.results.paths import relative_paths
from probe.results.results import Results
from probe.results.rows import Cells, Row, flat
from probe.results.storage import ResultStore
from probe.stats.assess import Question, assess_all
from probe.stats.intervals import DocumentBootstrap
from probe.stats.sparsity import LONGEST_CURVE, fit_curves, ridge_for
from probe.stats.testing import ALPHA, corrected
from probe.study.named_corpus import keep_frame
from probe.study.sources import Sources
from probe.study.study import Study
from probe.study.systems import Probe
from probe.tasks.parts import VALIDATION
from probe.tasks.senses import available_splits
from probe.tasks.task import Task, TaskName, numbered, task_rng

log = logging.getLogger(__name__)

# Of the preference. Nearly every neuron carries a little, and many pairs make that significant.
LEAST_SHARE = 0.01
N_CANDIDATES = 5  # that the search tests
NAMED, FOR_SENSE, SEARCHED = "name", "sense", "search"  # what the neurons were chosen by

_EXCHANGED = "exchanged connectives"
_LEAST_GROUPS, _LEAST_SEARCHED = 5, 14  # of pairs. Fewer could all agree by chance.
_FEW_UNKNOWN = 0.01  # the share of characters that a model may lack without a warning


def run_ablation(
    sources: Sources, options: Options, table: object, columns: Mapping[str, str]
) -> Results:
    """Hold the named neurons, or a sense's, or else search. `table` is the pairs, if given."""
    extractor, neurons = sources.extractor, list(dict.fromkeys(options.neurons))
    _check_request(extractor, options, table is not None, columns)
    network = _language_model(extractor)
    source = None if table is None else _path_of(table, sources.folder.run)
    pairs = read_pairs(source, columns) if source else []

    name, store = TaskName("", ""), ResultStore(sources.folder, Setting(seed=options.seed))
    chosen_by = NAMED if neurons else SEARCHED
    if options.sense:
        study = _study(sources, options, has_pairs=bool(source))
        (task,), _ = study.tasks(must_find=True)
        name, store = task.name, study.store
        if not source:
            rng = task_rng(options.seed, *name, "pairs")
            pairs = exchanged_connectives(study.dataset, task.first_fold(), rng)
    pairs = _sample(pairs, source, options, is_searched=not (neurons or options.sense))
    if options.sense and not neurons:
        neurons, chosen_by = needed_neurons(study, task), FOR_SENSE
    if 2 * len(neurons) >= network.n_neurons:
        raise ProbeError(
            f"{len(neurons)} of the model's {network.n_neurons} neurons leave too few others to "
            "compare with. Name under half of them with --neuron."
        )
    _warn_of_unknown_characters(extractor, pairs)

    def measure(_: object) -> Callable[[TaskName], list[Row]]:
        how = options.random_neurons, options.seed
        tested = hold(network, pairs, [neurons], *how) if neurons else search(network, pairs, *how)
        return lambda name: [Row.of("ablate", name, **cells) for cells in tested]

    inputs = "ablate", sources.folder.model.fingerprint, digest(repr(pairs), 32), name, neurons
    keys = {name: (inputs, options.random_neurons, options.seed)}
    cache = Cache(sources.folder.run, options.refit)
    measured = cache.complete(list[Row], keys, measure, "ablate")[name]

    if 1 / (1 + measured[0]["n_random"]) > ALPHA:
        message = "With only %d random choices, no neuron can be shown to be used. It takes %d."
        log.warning(message, measured[0]["n_random"], round(1 / ALPHA) - 1)

    about: Cells = {"pairs": source.name if source else _EXCHANGED, "chosen_by": chosen_by}
    if source:
        about |= {"source": str(source), "source_digest": file_digest(source)}
    inquiry = {"columns": dict(columns), "neurons": neurons if chosen_by == NAMED else []}
    inquiry |= {option: getattr(options, option) for option in ("max_pairs", "random_neurons")}
    rows = [row.having(**about, inquiry=inquiry) for row in measured]
    place = source and relative_paths([str(source)], sources.folder.run).get(str(source), source)
    choices = place, sorted(columns.items()), sorted(set(options.neurons))
    store.save("ablate", rows, choices=choices)
    publish(store, figures_of="ablate")
    return Results(store, rows)


def hold(
    network: LanguageModel,
    pairs: Sequence[Pair],
    sets: Sequence[Sequence[int]],
    n_random: int,
    seed: int,
) -> list[Cells]:
    """Hold each set of neurons in turn, and give a row's cells for each."""
    texts = list(dict.fromkeys(text for pair in pairs for text in (pair.good, pair.bad)))
    numbers = {text: number for number, text in enumerate(texts)}
    good, bad = [numbers[pair.good] for pair in pairs], [numbers[pair.bad] for pair in pairs]

    def margins(intervention: Intervention) -> np.ndarray:
        scores = intervening.log_probabilities(network, texts, intervention)
        return scores[good] - scores[bad]

    trials = intervening.ablations(intervening.mean_states(network, texts), sets, n_random, seed)
    outcomes = intervening.compare(margins, trials, "Holding neurons")
    bootstrap = DocumentBootstrap.unlabelled(numbered(pair.group for pair in pairs), seed)
    return [
        flat(neurons=list(neurons), n_pairs=len(pairs)) | judge(outcome, bootstrap, len(sets))
        for neurons, outcome in zip(sets, outcomes, strict=True)
    ]


def search(network: LanguageModel, pairs: Sequence[Pair], n_random: int, seed: int) -> list[Cells]:
    """Screen every neuron on half of the groups of pairs, and test the best on the other half."""
    groups = numbered(pair.group for pair in pairs)
    is_screened = task_rng(seed, "screen").permutation(groups.max() + 1)[groups] % 2 == 1
    screened = [pairs[n] for n in np.flatnonzero(is_screened).tolist()]
    tested = [pairs[n] for n in np.flatnonzero(~is_screened).tolist()]
    texts = [pair.good for pair in screened] + [pair.bad for pair in screened]
    signs = np.repeat([1.0, -1.0], len(screened)).tolist()
    means = intervening.mean_states(network, texts)["hidden"]
    changes = intervening.screen(network, texts, signs, means)
    best = [[neuron] for neuron in np.argsort(changes, kind="stable")[:N_CANDIDATES].tolist()]
    rows = hold(network, tested, best, n_random, seed)
    return [cells | {"n_screened": len(screened)} for cells in rows]


def judge(outcome: Outcome[np.ndarray], bootstrap: DocumentBootstrap, n_tests: int = 1) -> Cells:
    """Compare each pair's margin before and after. Of no preference, no share can be lost."""
    sizes = bootstrap.total(np.ones(len(outcome.intact)))
    before, after = (bootstrap.total(x) / sizes for x in (outcome.intact, outcome.changed))
    zero = np.zeros_like(before)
    has_preference = bootstrap.p_of_lead(before, zero) < ALPHA
    cells = flat(
        preference=bootstrap.difference(before, zero),
        preference_after=bootstrap.difference(after, zero),
        accuracy=np.mean(outcome.intact > 0),
        accuracy_after=np.mean(outcome.changed > 0),
        has_preference=has_preference,
        n_random=len(outcome.random),
    )
    if not has_preference:
        undefined = "share_lost", "share_lost_low", "share_lost_high", "random_shares", "rank", "p"
        return cells | dict.fromkeys(undefined) | {"is_used": False}
    shares = 1 - after / before
    random_shares = [float(1 - each.mean() / before[0]) for each in outcome.random]
    rank, p = intervening.rank(1 - outcome.changed.mean() / before[0], random_shares)
    is_clear = corrected(bootstrap.p_of_lead(shares, zero + LEAST_SHARE), n_tests) < ALPHA
    return cells | flat(
        share_lost=bootstrap.difference(shares, zero),
        random_shares=random_shares,
        rank=rank,
        p=p,
        is_used=is_clear and p <= ALPHA,
    )


def needed_neurons(study: Study, task: Task) -> list[int]:
    """Give the first fold's first choices, as many as the evidence says that the sense needs."""
    probe, protocol, seed = Probe(study), study.protocol, study.setting.seed
    probes = probe.fit(task).on(probe.head.X)
    study.mark_extracted()
    (assessment,) = assess_all(protocol, [Question(task, probes, study.family_size(task))], seed)
    needed, remedy = assessment.neurons_needed, "Name some with --neuron."
    if needed is None:
        raise ProbeError(
            f"{name_task(task.name)} is not shown to be there, so it needs no neurons. {remedy}"
        )
    if needed.value > LONGEST_CURVE:
        raise ProbeError(f"{name_task(task.name)} needs over {LONGEST_CURVE} neurons. {remedy}")
    fold = task.folds[0]
    ridge = ridge_for(probes[0].selection.validation_scores, fold.take(VALIDATION)[1])
    (curves,) = fit_curves(probe.head.X, [fold], [ridge], protocol.last_fitted_part, seed)
    return curves.order[: int(needed.value)].tolist()


def _check_request(
    extractor: Extractor, options: Options, has_pairs: bool, columns: Mapping[str, str]
) -> None:
    if not has_pairs and not options.sense:
        raise ProbeError("Give a table of minimal pairs, or a --sense of explicit relations.")
    if columns and not has_pairs:
        raise ProbeError(f"The column {next(iter(columns))} needs a table of pairs. Give one.")
    for neuron in options.neurons:
        check_neuron(extractor.checkpoint, neuron)
    if has_pairs and options.neurons:
        options.refuse("sense", reason="where both the pairs and the neurons are named")
    if not options.sense:
        options.warn_unused(*DRAWING, "protocol", reason="without --sense")
    if options.neurons or not options.sense:
        options.warn_unused(*READ_OUT, "batch_size", reason="unless a probe chooses the neurons")


def _language_model(extractor: Extractor) -> LanguageModel:
    network = extractor.runner.network
    if isinstance(network, LanguageModel) and network.predicts:
        return network
    raise ProbeError(
        f"{extractor.checkpoint.name} does not predict the next symbol, so it prefers no sentence. "
        "Use a causal Hugging Face model, or the top layer of an mLSTM or LSTM, with its output "
        "layer."
    )


def _path_of(table: object, run: Path) -> Path:
    if isinstance(table, pd.DataFrame):
        return Path(keep_frame(run, table))
    if not isinstance(table, str | PathLike):
        raise ProbeError("Give the pairs by path, or as a DataFrame.")
    return Path(pinned(os.fspath(table)))


def _study(sources: Sources, options: Options, *, has_pairs: bool) -> Study:
    if not has_pairs:
        if options.split == "implicit" or "explicit" not in available_splits(sources.corpus):
            raise ProbeError("Only explicit relations give pairs of their own. Give a table.")
        options = replace(options, split=options.split or "explicit")
    study = study_of_one_task(sources, options)
    study.require_one_side("An ablation")
    return study


def _sample(
    pairs: list[Pair], source: Path | None, options: Options, *, is_searched: bool
) -> list[Pair]:
    most = options.max_pairs or len(pairs)
    is_cut = most < len(pairs)
    if source:
        drawn = task_rng(options.seed, "pairs").permutation(len(pairs))[:most]
        pairs = [pairs[n] for n in sorted(drawn)]
    else:
        pairs = pairs[: most - most % 2]  # They are in random order, and balanced two by two.
    least = _LEAST_SEARCHED if is_searched else _LEAST_GROUPS
    n_groups = len({pair.group for pair in pairs})
    if n_groups < least:
        origin = source or "The test relations with a typical connective"
        remedy = "Raise --max-pairs." if is_cut else "Give a table with more."
        raise ProbeError(
            f"{origin} gave {n_groups} pairs with different sentences and documents, and it takes "
            f"{least}. {remedy}"
        )
    return pairs


def _warn_of_unknown_characters(extractor: Extractor, pairs: Sequence[Pair]) -> None:
    share = extractor.runner.unknown_share([pair.good for pair in pairs])
    if share > _FEW_UNKNOWN:
        message = "%s lacks %.0f%% of the pairs' characters, and reads them all alike."
        log.warning(message, extractor.checkpoint.name, 100 * share)
