"""How one option is described, checked and spelled."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from probe.errors import ProbeError, check_choice


@dataclass(frozen=True)
class Option:
    help: str
    kind: Callable[[str], Any] = str  # of one value, or a function that reads one from a flag
    flag: str = ""  # if it is not the name, with dashes
    alias: str = ""
    metavar: str | None = None
    choices: Collection[str] | Callable[[], Collection[str]] = ()  # called, if slow to import
    within: tuple[float, float] = (-math.inf, math.inf)
    default_in_words: str = ""  # where the corpus, the model or the command decides
    in_folder_name: str = ""  # how a setting that departs from the default is named
    name: str = ""
    default: Any = None

    @property
    def is_repeatable(self) -> bool:
        return isinstance(self.default, tuple | dict)

    @property
    def negative_flag(self) -> str:
        """Give the flag that turns a switch off, unless it is off by default."""
        is_on_or_open = self.kind is bool and self.default is not False
        return f"--no-{self.flag[2:]}" if is_on_or_open else ""

    def listed_choices(self) -> list[str]:
        return list(self.choices() if callable(self.choices) else self.choices)

    def checked(self, value: Any) -> Any:
        """Give a value in its plain form, or say what is wrong with it."""
        if isinstance(self.default, dict):
            try:
                by_key = dict(value)
            except (TypeError, ValueError):
                raise ProbeError(f"{self.name} is {value!r:.60}. Give a dictionary.") from None
            return {key: self.checked_one(item) for key, item in by_key.items()}
        if not self.is_repeatable:
            return self.checked_one(value)
        if isinstance(value, Mapping) and "=" in (self.metavar or ""):
            value = [f"{key}={item}" for key, item in value.items()]
        is_one = isinstance(value, str | PathLike) or hasattr(value, "columns")  # a DataFrame
        is_several = isinstance(value, Iterable) and not is_one
        return tuple(map(self.checked_one, value if is_several else [value]))

    def spelled(self, value: Any) -> list[str]:
        """Give the words that set it on a command line."""
        if self.kind is bool:
            return [] if value == self.default else [self.flag if value else self.negative_flag]
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        values = value if isinstance(value, list | tuple) else [value]
        return [
            word for item in values if item not in (None, "") for word in (self.flag, str(item))
        ]

    def checked_one(self, value: Any) -> Any:
        if self.choices:
            word = str(value).strip().casefold()
            check_choice(self.flag[2:], word, self.listed_choices())
            return word
        if self.kind in (int, float):
            is_whole, (least, most) = self.kind is int, self.within
            is_number: bool = isinstance(value, Integral if is_whole else Real)
            if not (is_number and least <= value <= most):
                limits = f" from {least:,}" if least > -math.inf else ""
                limits += f" and no larger than {most:,}" if most < math.inf else ""
                number = "a whole number" if is_whole else "a number"
                raise ProbeError(f"{self.name} is {value!r}. Give {number}{limits}.")
        if self.kind is bool and isinstance(value, str):
            raise ProbeError(f"{self.name} is {value!r}. Give True or False.")
        return value if self.kind in (str, Path) else self.kind(value)


def option(default: Any, help: str, kind: Callable[[str], Any] = str, **more: Any) -> Any:
    """Declare a row as the field of a dataclass. A tuple or a dict makes it repeatable."""
    row = Option(help, type(default) if type(default) in (bool, int, float) else kind, **more)
    metadata = {"row": replace(row, default=default)}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


def options_of(section: Any) -> dict[str, Option]:
    rows = {column.name: column.metadata["row"] for column in fields(section) if column.metadata}
    return {
        name: replace(row, name=name, flag=row.flag or f"--{name.replace('_', '-')}")
        for name, row in rows.items()
    }
