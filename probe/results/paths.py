"""How a run folder finds a user's files after it has been moved or copied.

A record names each file by its absolute path, and lists beside that its path from the run folder.
The second comes first, so that a copy reads the files that were copied with it.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

PATH_CELLS = "source", "resources", "models"  # the cells of a row that may name files
_HUB_PREFIX = "hf:"  # It may stand before a model's folder.


def paths_in(content: object) -> Iterator[str]:
    """Yield the absolute paths. Anything else is a name, such as `demo` or that of a column."""
    if isinstance(content, Mapping):
        content = list(content.values())
    if isinstance(content, list | tuple):
        for item in content:
            yield from paths_in(item)
    elif isinstance(content, str) and Path(content.removeprefix(_HUB_PREFIX)).is_absolute():
        yield content.removeprefix(_HUB_PREFIX)


def with_paths(content: Any, change: Callable[[str], str]) -> Any:
    """Change each path that `paths_in` would yield."""
    if isinstance(content, Mapping):
        return {key: with_paths(item, change) for key, item in content.items()}
    if isinstance(content, list | tuple):
        return [with_paths(item, change) for item in content]
    path = next(paths_in(content), None)
    return content.removesuffix(path) + change(path) if path else content


def relative_paths(paths: Iterable[str], run: Path) -> dict[str, str]:
    relative = {}
    for path in paths:
        with suppress(ValueError):  # No path leads from one of Windows's drives to another.
            relative[path] = Path(os.path.relpath(Path(path).resolve(), run.resolve())).as_posix()
    return relative


def locate(path: str, relative: Mapping[str, str], run: Path) -> str:
    """Find a file from the run folder, or else where it was."""
    beside = _beside(path, relative, run)
    return str(beside) if beside.exists() else path


def has_stayed(path: str, relative: Mapping[str, str], run: Path) -> bool:
    """Say whether the run folder has moved, and has left this file behind."""
    return Path(path).exists() and not _beside(path, relative, run).exists()


def say_it_stayed(path: str, run: Path) -> None:
    log.warning("%s was moved or copied without %s, which is read where it was.", run, path)


def _beside(path: str, relative: Mapping[str, str], run: Path) -> Path:
    return (run.resolve() / relative[path]).resolve() if path in relative else Path(path)
