"""Choosing among stored results, by as much of the setting as a user gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, fields
from typing import Any

from probe.corpora.reference import REFERENCE_SPLIT
from probe.errors import ProbeError, check_choice
from probe.options.commands import ROWS
from probe.options.setting import Setting
from probe.report.exports import prediction_lines
from probe.results.bundle import Results, all_results
from probe.results.folder import StudyFolder
from probe.results.record import Result
from probe.results.storage import Kind
from probe.study.named_corpus import read_test_corpus
from probe.tasks.protocols import STORED_PROTOCOLS
from probe.tasks.senses import SPLITS

CELL_OPTIONS = ("state", "pool", "span", "seed")  # A sweep has several, so they choose rows.


def matching(folder: StudyFolder, wanted: Mapping[str, Any]) -> list[Results]:
    """Find the settings that agree with `wanted`. Of the sweeps that do, take the latest."""
    for name in wanted:
        check_choice("option", name, [field.name for field in fields(Setting)])
    wanted = dict(wanted)
    if (source := wanted.pop("test_corpus", None)) is not None:
        wanted["test_name"] = read_test_corpus(folder, source).name
    for name, value in list(wanted.items()):
        if value is None:
            del wanted[name]
        elif name in ROWS and isinstance(value, str):
            wanted[name] = value.strip().casefold()
    if "protocol" in wanted:
        check_choice("protocol", wanted["protocol"], STORED_PROTOCOLS)
    of_sweep = {name: value for name, value in wanted.items() if name not in CELL_OPTIONS}
    plain: list[Results] = []
    swept: list[Results] = []
    for results in all_results(folder):
        matches, asked = (swept, of_sweep) if results.is_of_several_models else (plain, wanted)
        if asked.items() <= asdict(results.setting).items():
            matches.append(results)
    return plain + swept[:1]


def find(
    folder: StudyFolder,
    kind: type[Kind],
    wanted: Mapping[str, Any],
    sense: str = "",
    split: str = "",
    is_wanted: Callable[[Results, Kind], bool] = lambda *_: True,
) -> tuple[Results, list[Kind]] | None:
    """Find the records of one setting: the only one that matches, or the only plainest one."""
    if not (isinstance(sense, str) and isinstance(split, str)):
        raise ProbeError("Name one sense and one split, such as 'TEMPORAL' and 'implicit'.")
    if sense:
        check_choice("split", split.lower(), [*SPLITS, REFERENCE_SPLIT])
    task, matches = (sense.casefold(), split.lower()), []
    for results in matching(folder, wanted):
        records = [
            r for r in results.of(kind) if not sense or (r.sense.casefold(), r.split) == task
        ]
        if records := [record for record in records if is_wanted(results, record)]:
            matches.append((results, records))
    if not matches:
        return None
    first, rank = matches[0][0].setting, matches[0][0].rank
    if rivals := [results.setting for results, _ in matches[1:] if results.rank == rank]:
        differing = [
            f"{name}={value!r}"
            for name, value in asdict(first).items()
            if any(getattr(rival, name) != value for rival in rivals)
        ]
        raise ProbeError(
            f"Several settings match: {'; '.join(map(str, [first, *rivals]))}. "
            f"Choose one, as with {', '.join(differing)}."
        )
    return matches[0]


def require(
    folder: StudyFolder,
    kind: type[Kind],
    wanted: Mapping[str, Any],
    sense: str = "",
    split: str = "",
) -> list[Kind]:
    if matches := find(folder, kind, wanted, sense, split):
        return matches[1]
    raise nothing_stored(folder, f"{kind.KIND} result", kind.KIND, sense, split)


def nothing_stored(
    folder: StudyFolder, what: str, method: str, sense: str = "", split: str = ""
) -> ProbeError:
    task = f" for {sense}, {split}" if sense else ""
    return ProbeError(
        f"{folder.title} has no {what}{task} in that setting. "
        f"Compute it first, with the method {method}."
    )


def predictions(
    folder: StudyFolder, sense: str, split: str, system: str | None, wanted: Mapping[str, Any]
) -> list[tuple[object, ...]]:
    """Give the lines of one setting: the plainest that has the task, and the `system` if named."""
    systems: dict[str, None] = {}

    def has_system(results: Results, record: Result) -> bool:
        stored = record.has_predictions and results.store.predictions(record)
        if not stored or (record.IS_OF_SEVERAL_MODELS and wanted.keys() & set(CELL_OPTIONS)):
            return False
        systems.update(dict.fromkeys(stored.scores))
        return system is None or system in stored.scores

    if matches := find(folder, Result, wanted, sense, split, has_system):
        lines = (line[2:] for line in prediction_lines(matches[0].store, matches[1]))
        return [line for line in lines if system in (None, line[0])]
    if system is not None and systems:
        check_choice("system", system, systems)
    raise nothing_stored(folder, "predictions", "lasso", sense, split)
