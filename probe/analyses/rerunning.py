"""Computing every stored result again in an empty run folder, and comparing the figures."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from probe.errors import ProbeError
from probe.options.commands import COMMANDS, Options
from probe.report import commands, views
from probe.results.folder import StudyFolder
from probe.results.paths import PATH_CELLS
from probe.results.results import Results
from probe.results.rows import Row, Rows
from probe.results.storage import ResultStore, stores, sweeps
from probe.study.sources import Sources
from probe.study.status import studies
from probe.terminal import wrapped

TOLERANCE = 1e-3  # absolute, or relative above 1. Other machines round in other ways.
SAME, DIFFERS, FAILED, NOT_REPEATABLE = "same", "differs", "failed", "cannot be repeated"

_MOST_SHOWN = 10  # differences of one result
_NAMING_CELLS = "system", "control", "concept", "column", "neuron", "pairs"
_NOT_FIGURES = {*PATH_CELLS, "digest", "source_digest", "states_precision", "sense", "split"}

Execute = Callable[[list[str], Path], None]  # a command's words, in a run folder


@dataclass(frozen=True)
class Difference:
    table: str
    row: str
    column: str
    stored: Any  # None if the row is new
    again: Any  # None if the row is gone


@dataclass(frozen=True)
class Outcome:
    """How one kind of result came out, under one setting."""

    study: str
    setting: str
    kind: str
    outcome: str
    reason: str = ""  # why it was not repeated
    n_figures: int = 0
    differences: list[Difference] = field(default_factory=list)


def rerun(options: Options, target: Path, execute: Execute) -> list[Outcome]:
    """Nothing in the run folder is changed, and none of its states or fits is read."""
    if target.is_file() or (target.exists() and any(target.iterdir())):
        raise ProbeError(f"{target} is not empty. Name a new folder, so that nothing is reused.")
    current, outcomes = StudyFolder.current(options.run, is_needed=False), []
    # The current study comes last, and so is the new folder's too.
    for folder in sorted(studies(options.run), key=lambda folder: folder == current):
        sources = Sources(folder, options)
        for store in stores(folder):
            for kind in store.kinds():
                outcomes.append(_repeat(sources, store, kind, target, execute))
    if not outcomes:
        raise ProbeError(f"{options.run} has no results yet. Run `probe run` or `probe lasso`.")
    return outcomes


def is_success(outcomes: Sequence[Outcome]) -> bool:
    """Something was repeated, and all that can be came out the same."""
    return {outcome.outcome for outcome in outcomes} - {NOT_REPEATABLE} == {SAME}


def describe(outcomes: Sequence[Outcome]) -> str:
    lines = []
    for study in dict.fromkeys(outcome.study for outcome in outcomes):
        lines.append(wrapped(study))
        for outcome in outcomes:
            if outcome.study == study:
                lines += _lines(outcome)
        lines.append("")
    n_figures = sum(outcome.n_figures for outcome in outcomes)
    n_different = sum(len(outcome.differences) for outcome in outcomes)
    n_left = sum(outcome.outcome in (FAILED, NOT_REPEATABLE) for outcome in outcomes)
    summary = "Nothing was compared."
    if n_figures:
        summary = f"All {n_figures:,} figures came out the same."
        if n_different:
            summary = f"{n_different:,} of {n_figures:,} figures came out differently."
        summary += f" The tolerance is {TOLERANCE:g}, or {TOLERANCE:.1%} of a figure above 1."
    if n_left:
        summary += f" {n_left} of the {len(outcomes)} results above could not be repeated."
    return "\n".join([*lines, wrapped(summary)])


def _lines(outcome: Outcome) -> Iterator[str]:
    n_different = len(outcome.differences)
    words = {
        SAME: f"the same, in all {outcome.n_figures:,} figures.",
        DIFFERS: f"differs in {n_different:,} of {outcome.n_figures:,} figures.",
    }.get(outcome.outcome, f"{outcome.outcome}. {outcome.reason}")
    yield wrapped(f"{outcome.kind} ({outcome.setting}): {words}", "  ")
    for difference in outcome.differences[:_MOST_SHOWN]:
        was, now = _briefly(difference.stored), _briefly(difference.again)
        place = f"{difference.table}, {difference.row}"
        yield wrapped(f"{place}: {difference.column} was {was}, and is {now}.", "    - ")
    if n_different > _MOST_SHOWN:
        yield f"    --json lists the other {n_different - _MOST_SHOWN:,}."


def _briefly(value: object) -> str:
    if value is None:
        return "missing"
    return f"{value:.5g}" if isinstance(value, float) else f"{value!s:.60}"


def _repeat(
    sources: Sources, store: ResultStore, kind: str, target: Path, execute: Execute
) -> Outcome:
    about = Outcome(store.folder.title, str(store.setting), kind, NOT_REPEATABLE)
    reason = commands.why_not_repeatable(store)
    if reason:
        return replace(about, reason=reason)
    changed = store.changed_files(kind)
    if changed:
        return replace(about, outcome=FAILED, reason=f"{changed[0]} has changed. Restore it.")
    results = Results(store, store.rows(kind))
    if not results.rows:
        return replace(about, outcome=FAILED, reason="Its files are damaged.")
    of_kind = [view for view in views.VIEWS if view.kind == kind]
    lines = [words for view in of_kind for words in view.commands(results)]
    if not lines:
        return replace(about, reason="This release has no command for it.")
    try:
        for words in lines:
            _check_inputs(sources, results, words[0])
            execute(commands.with_study(words, results.folder), target)
        again = _stored_again(results, kind, target)
    except (ProbeError, OSError) as error:
        return replace(about, outcome=FAILED, reason=str(error))
    stored = Rows(row for row in results.rows if row.table != "archive")
    if not results.protocol.makes_claims:  # A figure that is not shown is not compared.
        stored = Rows(row.without_claims() for row in stored)
        again = Rows(row.without_claims() for row in again)
    figures = list(_side_by_side(stored, again))
    differences = [pair for pair in figures if not _agree(pair.stored, pair.again)]
    outcome = DIFFERS if differences else SAME
    return replace(about, outcome=outcome, n_figures=len(figures), differences=differences)


def _check_inputs(sources: Sources, results: Results, command: str) -> None:
    """Loading a corpus or a model fails if it is not the one that gave the results."""
    _ = sources.corpus
    if sources.folder.has_model and "model" in COMMANDS[command].flags:
        _ = sources.source
    if not sources.selects_same_rows(results.setting):
        raise ProbeError("A column was edited, and --where now keeps other rows.")


def _stored_again(results: Results, kind: str, target: Path) -> Rows:
    """Find what the last command stored. Its folder's name may differ from an earlier release's."""
    folder = StudyFolder.current(target)
    assert folder
    store = sweeps(folder)[0] if results.is_sweep else ResultStore(folder, results.setting)
    rows = store.rows(kind)
    if not rows:
        raise ProbeError("Its command gave another setting. A file that it reads may have changed.")
    return rows


def _side_by_side(stored: Rows, again: Rows) -> Iterator[Difference]:
    """Pair every stored figure with its repetition. A command may also make further tables."""
    asked = {(row.table, row.task) for row in stored}
    before, after = _by_name(stored), _by_name(Rows(r for r in again if (r.table, r.task) in asked))
    for table, name in before | after:
        pairs = list(zip_longest(before.get((table, name), []), after.get((table, name), [])))
        for number, (first, second) in enumerate(pairs, 1):
            row = name if len(pairs) == 1 else f"{name}, row {number}"
            if first is None or second is None:
                yield Difference(table, row, "the row", first and "there", second and "there")
                continue
            for column, value in first.items():
                is_empty = value is None and second.get(column) is None
                if column not in _NOT_FIGURES and not is_empty:
                    yield Difference(table, row, column, value, second.get(column))


def _by_name(rows: Rows) -> dict[tuple[str, str], list[Row]]:
    named: dict[tuple[str, str], list[Row]] = {}
    for row in sorted(rows, key=_request):
        words = [f"{cell} {row[cell]}" for cell in _NAMING_CELLS if cell in row]
        name = ", ".join(filter(None, [*row.task, *words]))
        named.setdefault((row.table, name), []).append(row)
    return named


def _request(row: Row) -> str:
    """Tell ablations apart. Their order on disk depends on the path from run folder to pairs."""
    return repr((row.get("source"), row["inquiry"])) if "inquiry" in row else ""


def _agree(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_agree(first[k], second[k]) for k in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_agree, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return bool(first == second)
