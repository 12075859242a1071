"""The supervised systems, alone or beside the probe, on identical examples and parts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from os import PathLike, fspath
from statistics import fmean
from typing import Any

import numpy as np
from tqdm import tqdm

from probe.corpora.labels import PARTS
from probe.devices import choose_device
from probe.errors import ProbeError
from probe.evidence.intervals import DocumentBootstrap
from probe.heads.head import Details, Fitted, Head, Refitted, scores_on_test
from probe.heads.lasso import LassoHead
from probe.heads.materials import Materials
from probe.heads.resources import ATTENTION_SIZE, Resources
from probe.heads.stacking import FoldScores, stacked_scores
from probe.heads.supervised import HEADS, LASSO, OF_THE_SEMDER_PAPER, choose_systems
from probe.heads.vectors import SAMPLE
from probe.report.exports import write_figures, write_tables
from probe.results.bundle import Results
from probe.results.predictions import Predictions
from probe.results.record import TaskName, file_stem
from probe.results.setting import Setting
from probe.results.supervised import Comparison, Complement, SemderResult, SupervisedResult, System
from probe.study.inputs import pinned
from probe.study.request import Options, Request
from probe.study.study import Study
from probe.tasks import metrics
from probe.tasks.parts import TEST, VALIDATION
from probe.tasks.protocol import Protocol
from probe.tasks.senses import split_rows
from probe.tasks.task import Fold, Task

RESOURCE_OPTIONS = tuple(field.name for field in fields(Resources))


def take_resources(options: dict[str, Any]) -> Resources:
    """Remove the supervised systems' options, and pin their paths to hold from any folder."""
    given = {name: options.pop(name, None) for name in RESOURCE_OPTIONS}
    size, parses = given.pop("attention_size"), given.pop("parses") or ()
    if size is not None and (not isinstance(size, int) or not 1 <= size <= 4096):
        raise ProbeError(f"attention_size is {size!r}. Give a whole number from 1 to 4096.")
    paths = {name: pinned(fspath(own), [SAMPLE.name]) for name, own in given.items() if own}
    parses = [parses] if isinstance(parses, str | PathLike) else parses
    return Resources(
        **paths, attention_size=size or ATTENTION_SIZE, parses=[pinned(fspath(p)) for p in parses]
    )


def run_semder(study: Study, options: Options, resources: Resources) -> Results:
    refuse_read_out(options, "SeMDER reads no language model")
    request = Request.of(study, with_one_split(study, options), "paper", reads_states=False)
    return _run(SemderResult, request, resources, OF_THE_SEMDER_PAPER)


def run_comparison(
    study: Study, options: Options, resources: Resources, systems: Sequence[str] = ()
) -> Results:
    """Set the probe beside the `systems`, by default those of the SeMDER paper."""
    request = Request.of(study, with_one_split(study, options))
    return _run(Comparison, request, resources, [LASSO, *(systems or OF_THE_SEMDER_PAPER)])


def refuse_read_out(options: Options, reason: str) -> None:
    if options.state or options.pool or options.span or options.precision:
        raise ProbeError(f"{reason}. Drop state, pool, span and precision.")


def with_one_split(study: Study, options: Options) -> Options:
    default = "implicit" if len(split_rows(study.corpus, "implicit")) else "all"
    return replace(options, split=options.split or default)


def make_heads(
    request: Request,
    systems: Sequence[str],
    rows: Sequence[int],
    resources: Resources,
    rules: Protocol,
) -> list[Head]:
    """Prepare each system's features for some rows of the corpus."""
    study, setting, heads = request.study, request.setting, list[Head]()
    if supervised := [HEADS[name] for name in systems if name != LASSO]:
        device = choose_device(study.computing.device)
        materials = Materials(study.corpus, rows, resources, rules, setting.seed, device)
        heads = [make(materials) for make in supervised]
    if LASSO in systems:
        heads.insert(0, LassoHead(study.states_of(rows, setting)[0], rules))
    return heads


def _run(
    kind: type[SupervisedResult], request: Request, resources: Resources, asked: Sequence[str]
) -> Results:
    systems = choose_systems(asked, resources)
    others = tuple(name for name in systems if name != LASSO)
    if not others:
        raise ProbeError("The lasso is always included. Name another --system to compare it with.")
    words = [] if others == OF_THE_SEMDER_PAPER else [" ".join(others)]
    variant = ", ".join(filter(None, [*words, resources.variant()]))
    study, setting = request.study, replace(request.setting, variant=variant)
    request = replace(request, setting=setting)
    left_out = () if request.options.senses else setting.rules.left_out_types
    drawn, skipped = study.draw_all([n for n in request.tasks if n.sense not in left_out], setting)
    if not drawn:
        raise ProbeError(
            "\n".join([*map(str, skipped), "Nothing was trained. Give more examples."])
        )
    inputs, folder = resources.digests(), request.shelf.path / kind.KIND
    found = {
        name: result
        for name, result in request.finished(kind, drawn, inputs).items()
        if all((folder / file).exists() for file in result.models.values())
    }
    if missing := {name: task for name, task in drawn.items() if name not in found}:
        rows = sorted({row for t in missing.values() for f in t.folds for row in f.rows.tolist()})
        heads = make_heads(request, systems, rows, resources, setting.rules)
        if LASSO in systems and not study.folder.model.features:
            study.folder.mark_extracted(*request.splits)  # A plain `lasso` then takes that split.
        for name, task in tqdm(missing.items(), "Training", delay=2, leave=False):
            found[name], predictions = _train(kind, request, name, task, heads, resources)
            request.shelf.save(found[name], predictions, inputs)
    write_tables(request.shelf)
    if study.folder.is_writable:
        write_figures(Results.stored(request.shelf), kind)
    return Results.found(request.shelf, found.values(), skipped)


def _train(
    kind: type[SupervisedResult],
    request: Request,
    name: TaskName,
    task: Task,
    heads: Sequence[Head],
    resources: Resources,
) -> tuple[SupervisedResult, Predictions]:
    by_fold = [[_fit(head, fold, request) for head in heads] for fold in task.folds]
    fitted = {head.name: [own[n] for own in by_fold] for n, head in enumerate(heads)}
    models, details = {}, Details()
    for system, (first, *_) in fitted.items():
        suffix = "" if system == "SeMDER" else f"_{system.casefold()}"
        file = f"{file_stem(name)}{suffix}.safetensors"
        path = request.shelf.path / kind.KIND / file
        if request.study.folder.is_writable and first.save(path, [name.sense]):
            models[system] = file
        first.add_details(details, task.folds[0])
    labels = [task.test[1] if part == TEST else task.folds[0].take(part)[1] for part in range(3)]
    n_tests = request.study.family_size(name.sense, request.setting)
    result = kind(
        sense=name.sense,
        split=name.split,
        systems=score_systems(fitted, task, request.setting),
        sizes={
            part: [int(y.sum()), int((~y).sum())] for part, y in zip(PARTS, labels, strict=True)
        },
        resources=resources,
        saved=models.get("SeMDER", ""),
        models=models,
        complements=_complements(fitted, task, request, n_tests) if kind is Comparison else [],
        **vars(details),
    )
    return result, Predictions.of(request.study.corpus, task, fitted)


def _fit(head: Head, fold: Fold, request: Request) -> Fitted:
    chosen = head.fit(fold)
    if isinstance(head, LassoHead) or not request.setting.rules.cross_fits:
        return chosen
    return Refitted(chosen, head.refit(fold.with_validation_in_train(), chosen))


def score_systems(
    fitted: Mapping[str, Sequence[Fitted]], task: Task, setting: Setting
) -> list[System]:
    """Score each system's fits on the test rows. Its lead is over the first system."""
    metric, y = setting.rules.metric, task.test[1]
    bootstrap = DocumentBootstrap.of(task, setting.seed)
    reference = bootstrap.measure(metric.name, scores_on_test(next(iter(fitted.values())), task))
    systems = []
    for name, fits in fitted.items():
        scores = scores_on_test(fits, task)
        n_hits, resampled = int(((scores > 0) & y).sum()), bootstrap.measure(metric.name, scores)
        validation = fmean(
            metric.compute(fit.validation_scores(fold), fold.take(VALIDATION)[1])
            for fit, fold in zip(fits, task.folds, strict=True)
        )
        systems.append(
            System(
                system=name,
                precision=n_hits / max(int((scores > 0).sum()), 1),
                recall=n_hits / int(y.sum()),
                f1=metrics.f1(scores, y),
                f1_all_positive=metrics.f1(np.ones(len(y)), y),
                accuracy=metrics.accuracy(scores, y),
                measure=metric.name,
                validation=validation,
                estimate=bootstrap.proportion(resampled),
                lead=bootstrap.difference(resampled, reference),
                balanced_accuracy=bootstrap.balanced(bootstrap.accuracies(scores)),
                auc=bootstrap.balanced(bootstrap.aucs(scores)),
                majority=metrics.majority(y),
            )
        )
    return systems


def _complements(
    fitted: Mapping[str, Sequence[Fitted]], task: Task, request: Request, n_tests: int
) -> list[Complement]:
    """Ask what the probe adds to each head. Alone, the head goes through the same regression."""
    heads = {name: FoldScores.of(fits, task) for name, fits in fitted.items()}
    probe, bootstrap = heads.pop(LassoHead.name), DocumentBootstrap.of(task, request.setting.seed)
    found = []
    for name, head in heads.items():
        alone, together = (bootstrap.aucs(stacked_scores(s, task)) for s in ([head], [head, probe]))
        figures = bootstrap.proportion(alone), bootstrap.proportion(together)
        p = min(1.0, n_tests * bootstrap.p_of_lead(together, alone))
        found.append(Complement(name, *figures, bootstrap.difference(together, alone), p))
    return found
