"""What every kind of result has in common, and how records become JSON and return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import cattrs
import numpy as np
from cattrs.strategies import configure_union_passthrough

from probe.corpora.labels import sense_order
from probe.slugs import digest, unique_slug
from probe.tasks.task import TaskName

Plain = dict[str, Any]  # a record as JSON has it

converter = cattrs.Converter()
converter.register_unstructure_hook(np.ndarray, np.ndarray.tolist)
converter.register_structure_hook(np.ndarray, lambda values, _: np.array(values))
configure_union_passthrough(int | str | None, converter)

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

    @classmethod
    def from_version_1(cls, plain: Plain) -> Plain:
        """Add the fields that release 0.1.0 did not store, if they follow from those it did."""
        return plain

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
