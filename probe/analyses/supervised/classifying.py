"""`classify`: each system chooses one class among several, as the field's papers do."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from statistics import fmean

import numpy as np

from probe.analyses.supervised import systems
from probe.corpora.columns import as_groups, values
from probe.heads.head import FoldScores
from probe.heads.supervised import LASSO, OF_THE_SEMDER_PAPER
from probe.options.commands import READ_OUT, Options
from probe.report.exports import publish
from probe.results.results import Results
from probe.results.rows import Cells, Row, Rows, flat
from probe.stats.classes import Scores
from probe.study.multi_class import MultiClassProblem, with_one_split
from probe.study.sources import Sources
from probe.study.study import Study
from probe.study.systems import Probe, example_rows
from probe.tasks.parts import TRAIN, VALIDATION

log = logging.getLogger(__name__)

SYSTEMS = (LASSO, *OF_THE_SEMDER_PAPER, "cnn", "seq2seq")  # by default

_ERRORS = "classify-errors"

_Columns = Mapping[str, Sequence[str]]


def reads_states(asked: Sequence[str]) -> bool:
    return not asked or LASSO in (str(name).strip().casefold() for name in asked)


def run_classification(sources: Sources, options: Options) -> Results:
    """Train and score each system, and count its errors by columns of the corpus."""
    asked = options.systems
    if not asked and not all(relation.arg1 for relation in sources.selected(options.where)):
        log.info("Only the lasso is run: the other systems read two arguments.")
        asked = (LASSO,)
    names = systems.choose_systems(asked or SYSTEMS, options)
    problem = MultiClassProblem(_study(sources, options, LASSO in names))
    study, task = problem.study, problem.task
    columns, store = study.dataset.columns(options.by), study.store
    classes = systems.Classes([problem.level.labels[n] for n in problem.known], problem.choosers[0])
    heads = systems.supervised_systems(study, names, [task], "classify", classes)
    every_row = []
    for name in names:
        if name in heads:
            rows = Rows(_score(problem, name, heads[name].fit(task), heads[name].saved_model(task)))
        else:
            rows = Rows(_score(problem, name, Probe(study, example_rows([task])).fit(task), ""))
        _store(problem, rows, columns)
        every_row += _with_errors(problem, rows, columns)
    publish(store, figures_of="classify")
    return Results(store, every_row)


def _study(sources: Sources, options: Options, has_probe: bool) -> Study:
    if not has_probe:
        options.refuse(*READ_OUT, reason="without the lasso, which alone reads a language model")
        options.warn_unused("batch_size", reason="without the lasso")
    study = Study.of(
        sources,
        with_one_split(sources, options),
        reads_states=has_probe,
        has_classes=True,
        keeps_whole_set=True,
    )
    if options.level == "conll" and study.setting.parts == "ji" and "parts" not in options.given:
        study = study.with_setting(parts="conll")
    resources = systems.resources_of(options)
    return study.with_setting(variant=systems.variant(resources, f"level {options.level}"))


def _score(problem: MultiClassProblem, system: str, fit: FoldScores, saved: str) -> Iterator[Row]:
    """Yield one system's rows. In place of a sense, they name the level."""
    study, scorer, labels = problem.study, problem.scorer, problem.level.labels
    chosen = problem.choices(fit)
    scores, majority = scorer.scores(chosen), scorer.scores(problem.majority)
    chance, leak = scorer.chance(chosen), problem.drawn.leak()

    def row(table: str, **cells: object) -> Row:
        return Row.of(table, problem.name, system=system, **cells)

    def figures(of: Scores) -> Cells:
        cells = flat(level=problem.level.name, accuracy=of.accuracy, macro_f1=of.macro_f1)
        return cells | flat(conll_f1=of.conll_f1) if problem.level.name == "conll" else cells

    yield row(
        "classify",
        **figures(scores),
        lead=scorer.lead(chosen, problem.majority),  # in macro-F1
        majority_accuracy=majority.accuracy.value,
        majority_macro_f1=majority.macro_f1.value,
        validation=fmean(problem.validation(fit)),  # macro-F1, or for conll accuracy
        n_train=problem.drawn.size(TRAIN),
        n_val=problem.drawn.size(VALIDATION),
        n_test=len(chosen),
        n_classes=len(labels),
        n_averaged=scores.n_averaged,
        **{f"n_{reason}": n for reason, n in asdict(problem.left_out).items()},
        chance_macro_f1=chance.macro_f1,
        chance_p=chance.p,
        chance_lead=chance.lead,
    )
    yield Row.of("classify-majority", problem.name, system="majority", **figures(majority))
    yield row(
        "classify-setup",
        labels=labels,
        resources=asdict(systems.resources_of(study.options)),
        saved=saved,  # beside this result's file
        shared_documents=leak.documents,
        shared_texts=leak.texts,
    )
    for number, (label, counts) in enumerate(zip(labels, scores.classes, strict=True)):
        precision = counts.n_right / counts.n_chosen if counts.n_chosen else None
        recall = counts.n_right / counts.n_gold if counts.n_gold else None
        yield row(
            "classify-classes", label=label, **vars(counts), precision=precision, recall=recall
        )
        confusions = {f"chosen_{n}": count for n, count in enumerate(scores.confusion[number], 1)}
        yield row("classify-confusion", number=number + 1, label=label, **confusions)
    start = len(study.dataset.fitted_on) if study.setting.test_name else 0
    for tested, choice in zip(problem.task.test[0].tolist(), chosen.tolist(), strict=True):
        yield row(
            "classify-predictions",
            row=study.dataset.corpus.row_in_whole(tested) - start,  # in any test corpus
            doc=study.dataset.corpus[tested].doc,
            gold=";".join(labels[n] for n in problem.gold[tested]),
            chosen=labels[choice],
            right=choice in problem.gold[tested],
        )


def _store(problem: MultiClassProblem, new: Rows, asked: _Columns) -> None:
    """Count all systems' errors by every column that was ever asked for, as it is today."""
    store, corpus = problem.study.store, problem.study.dataset.corpus
    with store.folder.locked():
        stored = store.rows("classify").where(**problem.name._asdict())
        earlier = {name: values(corpus, name) for name in stored.of(_ERRORS).distinct("column")}
        columns = {name: column for name, column in earlier.items() if any(column)} | {**asked}
        system, tested = new[0]["system"], new.of("classify-predictions").column("row")
        store.save("classify", _with_errors(problem, new, columns), choices=system)
        for other in set(stored.of("classify").column("system")) - {system}:
            rows = store.find("classify", problem.name, other)
            if rows.of("classify-predictions").column("row") == tested:
                counted = _with_errors(problem, rows, columns)
                if Rows(counted).of(_ERRORS) != rows.of(_ERRORS):  # Saving names today's release.
                    store.save("classify", counted, choices=other)


def _with_errors(problem: MultiClassProblem, rows: Rows, columns: _Columns) -> list[Row]:
    """Count one system's errors for each value of some columns, in place of earlier counts."""
    labels, answers = problem.level.labels, rows.of("classify-predictions")
    chosen = np.array([labels.index(label) for label in answers.column("chosen")])
    counted = [row for row in rows if row.table != _ERRORS]
    for name in sorted(columns):
        groups = np.array(as_groups(name, columns[name]), object)[problem.task.test[0]]
        for errors in problem.scorer.errors(chosen, problem.majority, groups):
            commonest = None
            if errors.commonest:
                gold, choice, count = errors.commonest
                commonest = f"{labels[gold]} taken for {labels[choice]} ({count})"
            cells = flat(
                system=answers[0]["system"],
                column=name,
                value=errors.value,
                n_test=errors.n_test,
                n_documents=errors.n_documents,
                n_wrong=errors.n_wrong,
                error_rate=errors.rate,
                majority_error_rate=errors.majority_rate,
                commonest_error=commonest,
            )
            counted.append(Row.of(_ERRORS, problem.name, **cells))
    return counted
