"""The one exception that means "the input is at fault", and its wording."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from os import PathLike

_MOST_LISTED = 12


class ProbeError(ValueError):
    """Bad input. The message gives the place, the cause and the remedy."""


def error_at(path: str | PathLike[str], line: int | None, message: str) -> ProbeError:
    """Build an error that starts with the file and, where there is one, the line."""
    return ProbeError(f"{path}: {message}" if line is None else f"{path}, line {line}: {message}")


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def suggest(name: str, known: Iterable[str]) -> str:
    """Name the known values nearest to a mistyped one, or list them if none is near."""
    spelling = {value.casefold(): value for value in known}
    near = difflib.get_close_matches(name.casefold(), spelling, n=4)
    if near:
        return f"Did you mean {' or '.join(spelling[key] for key in near)}?"
    values = sorted(spelling.values())
    ending = ", ..." if len(values) > _MOST_LISTED else "."
    return f"Choose from: {', '.join(values[:_MOST_LISTED])}{ending}"


def check_choice(what: str, value: str, choices: Iterable[str]) -> None:
    """Refuse a value that is not one of the fixed choices."""
    choices = list(choices)
    if value not in choices:
        raise ProbeError(f"Unknown {what} {value!r}. {suggest(str(value), choices)}")
