"""Choosing among stored results, by as much of the setting as a user gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, fields
from os import fspath
from typing import Any

from probe.corpora.loading import NAMES
from probe.errors import ProbeError, check_choice
from probe.results.bundle import Results, with_sweeps
from probe.results.folder import StudyFolder
from probe.results.setting import Setting
from probe.results.storage import Kind
from probe.study.inputs import pinned
from probe.tasks.senses import SPLITS


def matching(folder: StudyFolder, wanted: Mapping[str, Any]) -> list[Results]:
    for name in wanted:
        check_choice("option", name, [field.name for field in fields(Setting)])
    if source := wanted.get("test_corpus"):
        wanted = {**wanted, "test_corpus": pinned(fspath(source), NAMES)}
    return [r for r in with_sweeps(folder) if wanted.items() <= asdict(r.setting).items()]


def find(
    folder: StudyFolder,
    kind: type[Kind],
    wanted: Mapping[str, Any],
    sense: str = "",
    split: str = "",
) -> tuple[Results, list[Kind]] | None:
    """Find the records of one setting: the only one that matches, or the only plainest one."""
    if sense:
        check_choice("split", split.lower(), SPLITS)
    task, found = (sense.casefold(), split.lower()), []
    for results in matching(folder, wanted):
        records = [
            r for r in results.of(kind) if not sense or (r.sense.casefold(), r.split) == task
        ]
        if records:
            found.append((results, records))
    if not found:
        return None
    first, *others = (results.setting for results, _ in found)
    if rivals := [setting for setting in others if setting.rank == first.rank]:
        differing = [
            f"{name}={value!r}"
            for name, value in asdict(first).items()
            if any(getattr(rival, name) != value for rival in rivals)
        ]
        raise ProbeError(
            f"Several settings match: {'; '.join(map(str, [first, *rivals]))}. "
            f"Choose one, as with {', '.join(differing)}."
        )
    return found[0]


def require(
    folder: StudyFolder,
    kind: type[Kind],
    wanted: Mapping[str, Any],
    sense: str = "",
    split: str = "",
) -> list[Kind]:
    if found := find(folder, kind, wanted, sense, split):
        return found[1]
    raise nothing_stored(folder, f"{kind.KIND} result", kind.KIND, sense, split)


def nothing_stored(
    folder: StudyFolder, what: str, method: str, sense: str = "", split: str = ""
) -> ProbeError:
    task = f" for {sense}, {split}" if sense else ""
    return ProbeError(
        f"{folder.title} has no {what}{task} in that setting. "
        f"Compute it first, with the method {method}."
    )
