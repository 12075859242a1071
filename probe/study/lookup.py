"""Choosing among stored results, by as much of the setting as a user gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any, TypeVar

from probe.corpora.positive_controls import POSITIVE_CONTROL_SPLIT
from probe.errors import ProbeError, check_choice
from probe.options.commands import OPTIONS
from probe.options.setting import Setting
from probe.results.folder import StudyFolder
from probe.results.results import Results
from probe.results.rows import Rows
from probe.study.named_corpus import read_test_corpus
from probe.study.selection import plain_conditions
from probe.study.sources import Sources
from probe.tasks.protocols import STORED_PROTOCOLS
from probe.tasks.senses import SPLITS

Selected = TypeVar("Selected")

CELL_OPTIONS = ("state", "pool", "span", "seed")  # A sweep has several, so they choose rows.


def matching(sources: Sources, wanted: Mapping[str, Any]) -> list[Results]:
    """Find the settings that agree with `wanted`. Of the sweeps that do, take the latest."""
    for name in wanted:
        check_choice("option", name, [field.name for field in fields(Setting)])
    wanted = dict(wanted)
    test_corpus = wanted.pop("test_corpus", None)
    if test_corpus is not None:
        wanted["test_name"] = read_test_corpus(sources.folder, test_corpus).name
    for name, value in list(wanted.items()):
        if value is None:
            del wanted[name]
        elif name == "where":
            wanted[name] = plain_conditions(OPTIONS[name].checked(value or ()))
        elif name in OPTIONS and isinstance(value, str):
            wanted[name] = value.strip().casefold()
    if "protocol" in wanted:
        check_choice("protocol", wanted["protocol"], STORED_PROTOCOLS)
    of_sweep = {name: value for name, value in wanted.items() if name not in CELL_OPTIONS}
    plain: list[Results] = []
    swept: list[Results] = []
    for results in sources.results():
        matches, asked = (swept, of_sweep) if results.is_sweep else (plain, wanted)
        if asked.items() <= asdict(results.setting).items():
            matches.append(results)
    return plain + swept[:1]


def find(
    sources: Sources, select: Callable[[Results], Sequence[Selected]], wanted: Mapping[str, Any]
) -> Sequence[Selected]:
    """Select from one setting: the only one that has anything, or the only plainest one."""
    matches = [(results, select(results)) for results in matching(sources, wanted)]
    matches = [(results, selected) for results, selected in matches if selected]
    if not matches:
        return ()
    plainest = matches[0][0]
    rivals = [results.setting for results, _ in matches[1:] if results.rank == plainest.rank]
    if rivals:
        differing = [
            f"{name}={value!r}"
            for name, value in asdict(plainest.setting).items()
            if any(getattr(rival, name) != value for rival in rivals)
        ]
        raise ProbeError(
            f"Several settings match: {'; '.join(map(str, [plainest.setting, *rivals]))}. "
            f"Choose one, as with {', '.join(differing)}."
        )
    return matches[0][1]


def task_rows(
    sources: Sources, kind: str, sense: str, split: str, wanted: Mapping[str, Any]
) -> Rows:
    """Give what the method `kind` has stored for one task."""
    is_the_task = _matcher(sense, split)

    def select(results: Results) -> Rows:
        return Rows(row for row in results.store.rows(kind) if is_the_task(*row.task))

    rows = find(sources, select, wanted)
    if not rows:
        raise nothing_stored(sources.folder, f"{kind} result for {sense}, {split}", kind)
    return Rows(rows)


def predictions(
    sources: Sources, sense: str, split: str, system: str | None, wanted: Mapping[str, Any]
) -> Sequence[tuple[object, ...]]:
    """Give the lines of one setting: the plainest that has the task, and the `system` if named."""
    is_the_task = _matcher(sense, split)
    systems: dict[str, None] = {}

    def select(results: Results) -> list[tuple[Any, ...]]:
        if results.is_sweep and wanted.keys() & set(CELL_OPTIONS):
            return []
        lines = [line[2:] for line in results.store.prediction_lines() if is_the_task(*line[:2])]
        systems.update(dict.fromkeys(line[0] for line in lines))
        return [line for line in lines if system in (None, line[0])]

    lines = find(sources, select, wanted)
    if lines:
        return lines
    if system is not None and systems:
        check_choice("system", system, systems)
    raise nothing_stored(sources.folder, f"predictions for {sense}, {split}", "lasso")


def nothing_stored(folder: StudyFolder, what: str, method: str) -> ProbeError:
    return ProbeError(
        f"{folder.title} has no {what} in that setting. Compute it first, with the method {method}."
    )


def _matcher(sense: str, split: str) -> Callable[[str, str], bool]:
    """Recognise a task in any letter case."""
    if not (isinstance(sense, str) and isinstance(split, str)):
        raise ProbeError("Name one sense and one split, such as 'TEMPORAL' and 'implicit'.")
    check_choice("split", split.lower(), [*SPLITS, POSITIVE_CONTROL_SPLIT])
    wanted = sense.casefold(), split.lower()
    return lambda other_sense, other_split: (other_sense.casefold(), other_split) == wanted
