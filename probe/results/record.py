"""What every kind of result has in common, and how records become JSON and return."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import cattrs
import numpy as np
from cattrs.strategies import configure_union_passthrough

from probe.corpora.labels import sense_order
from probe.slugs import digest, unique_slug
from probe.stats.intervals import Estimate
from probe.tasks.task import TaskName

converter = cattrs.Converter()
converter.register_unstructure_hook(np.ndarray, np.ndarray.tolist)
converter.register_structure_hook(np.ndarray, lambda values, _: np.array(values))
configure_union_passthrough(int | str | None, converter)
# JSON has no infinity, so a count past the end of its curve is stored as null.
converter.register_unstructure_hook(
    Estimate, lambda e: {key: None if math.isinf(x) else x for key, x in vars(e).items()}
)
converter.register_structure_hook(
    Estimate, lambda e, _: Estimate(**{key: math.inf if x is None else x for key, x in e.items()})
)

KINDS: dict[str, type[Result]] = {}


@dataclass(frozen=True, kw_only=True)
class Result:
    """What was found for one task. A subclass with a `KIND` can be stored and read back."""

    KIND: ClassVar[str]
    IS_OF_SEVERAL_MODELS: ClassVar[bool] = False  # It then shows in every study of its corpus.

    sense: str
    split: str

    def __init_subclass__(cls) -> None:
        if "KIND" in vars(cls):
            KINDS[cls.KIND] = cls

    def up_to_date(self) -> Self:
        """Leave out whatever rests on a file that has changed since."""
        return self

    @property
    def task(self) -> TaskName:
        return TaskName(self.sense, self.split)

    @property
    def order(self) -> tuple[tuple[int, str], str]:
        """Sort as the thesis's tables do."""
        return sense_order(self.sense), self.split

    @property
    def file_stem(self) -> str:
        return file_stem(self.task)

    @property
    def has_predictions(self) -> bool:
        """Say whether its examples' scores belong beside it."""
        return False


def file_stem(task: TaskName, choices: object = None) -> str:
    """Name a task's files. Results with other `choices` are kept beside each other."""
    suffix = "" if choices is None else f"_{digest(repr(choices), 8)}"
    return f"{unique_slug(task.sense)}_{task.split}{suffix}"


@dataclass(frozen=True)
class Skipped:
    """A task that could not be drawn."""

    sense: str
    split: str
    reason: str

    def __str__(self) -> str:
        return f"{self.sense}, {self.split}: {self.reason}."


@dataclass(frozen=True, kw_only=True)
class NamesNeurons(Result):
    arg_width: int = 0  # Of a pair, so many neurons are Arg1's, and as many more Arg2's.

    def name_of(self, neuron: int) -> int | str:
        return neuron_name(neuron, self.arg_width)


def neuron_name(neuron: int, arg_width: int) -> int | str:
    return f"arg{neuron // arg_width + 1}:{neuron % arg_width}" if arg_width else neuron
