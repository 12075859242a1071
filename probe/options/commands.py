"""Which options each command accepts, and the `Options` that one call of it has."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, TypeVar

from probe.errors import ProbeError, suggest
from probe.options.option import options_of
from probe.options.setting import Setting
from probe.options.table import AllOptions, ExplainOptions, Resources

log = logging.getLogger(__name__)

Section = TypeVar("Section", Setting, Resources, ExplainOptions)


def _without(names: tuple[str, ...], *unwanted: str) -> tuple[str, ...]:
    return tuple(name for name in names if name not in unwanted)


OPTIONS = options_of(AllOptions)
READING = "format", "columns", "detokenise", "encoding", "bins"
READ_OUT = "state", "pool", "span", "precision"
SAMPLING = "seed", "parts", "balance"
DRAWING = "split", "where", "inter_sentential", "parts", "balance", "test_corpus"
STEERING = "strength", "connectives", "contexts", "directions"
_SETTING = *options_of(Setting), "test_corpus"
_TASKS = "senses", "split", *_SETTING, "jobs", "refit"
_ONE_PROBE = "sense", "split", *_SETTING, "refit"
_ONE_SPLIT = _without(_TASKS, "senses", "balance", "jobs")
_AXES = "models", "layers", "states", "pools", "spans", "seeds"
_RESOURCES = tuple(options_of(Resources))
_CORPUS = "corpus", *READING, "run", "as_json"
_COMPUTING = "device", "batch_size"
_STUDY = "model", "layer", *_COMPUTING, *_CORPUS
_PROBED = "features", "full", *_STUDY

# For --help, after a command's main options. The others are those of its own analysis.
GROUPS = {
    "The corpus": (
        "corpus",
        *READING,
        "where",
        "split",
        "senses",
        "sense",
        "inter_sentential",
        "test_corpus",
    ),
    "The model and its read-out": (
        "model",
        "models",
        "layer",
        "layers",
        "features",
        *READ_OUT,
        *_AXES[2:5],
    ),
    "Dividing the examples": ("protocol", *SAMPLING, "seeds", "n_seeds"),
    "Running and printing": ("run", *_COMPUTING, "jobs", "refit", "dry_run", "full", "as_json"),
}
_MAIN = {
    "run": ("evidence",),
    "extract": ("split", "output"),
    "lasso": ("senses", "split"),
    "evidence": ("senses", "split", "erase"),
    "apply": ("sense", "output", "save", "load"),
    "sweep": ("layers", "senses", "split", "level"),
    "semder": ("senses", "memory"),
    "compare": ("systems", "senses"),
    "classify": ("level", "systems", "protocol"),
    "explain": ("neurons", "sense", "split"),
    "ablate": ("neurons", "sense", "split"),
    "trace": ("neuron", "sense", "output"),
    "generate": ("clamps", "sense"),
    "report": ("output", "with_text"),
    "export": ("output",),
}


class Command(NamedTuple):
    keywords: tuple[str, ...] = ()  # of its method, and flags too
    flags: tuple[str, ...] = ()  # Python has these in `open_run`, or has no need of them.
    protocol: str = "crossfit"  # by default


COMMANDS = {
    "run": Command(("evidence", "n_seeds", *_TASKS), ("with_text", *_PROBED)),
    "extract": Command(
        ("split", "where", "inter_sentential", "protocol", "state", "pool", "spans", "precision"),
        ("output", "model", "layers", *_COMPUTING, *_CORPUS),
    ),
    "states": Command(("split", "where", "protocol", *READ_OUT, "inter_sentential")),
    "lasso": Command(_TASKS, _PROBED),
    "replicate": Command(("n_seeds", *_TASKS), protocol="author"),
    "evidence": Command(
        ("controls", "erase", "by", "positive_control", "full", *_TASKS), ("features", *_STUDY)
    ),
    "apply": Command(("save", *_without(_ONE_PROBE, "test_corpus")), ("output", "load", *_STUDY)),
    "sweep": Command(
        (
            *_AXES,
            "senses",
            "level",
            "split",
            "where",
            "inter_sentential",
            "parts",
            "evidence",
            "refit",
            "jobs",
            "precision",
        ),
        ("dry_run", "full", *_COMPUTING, *_CORPUS),
    ),
    "semder": Command(
        (*_without(_TASKS, *READ_OUT), *_RESOURCES),
        ("load", "pairs", "full", "device", *_CORPUS),
        "paper",
    ),
    "compare": Command(("systems", *_TASKS, *_RESOURCES), _PROBED),
    "classify": Command(
        ("level", "systems", "by", *_ONE_SPLIT, *_RESOURCES),
        ("load", "pairs", "output", *_PROBED),
        "multi-class",
    ),
    "explain": Command(
        ("neurons", *options_of(ExplainOptions), *_without(_ONE_PROBE, "test_corpus")),
        ("full", *_STUDY),
    ),
    "ablate": Command(
        ("neurons", "random_neurons", "max_pairs", *_without(_ONE_PROBE, "test_corpus")),
        ("full", *_STUDY),
    ),
    "trace": Command(_ONE_PROBE, ("neuron", "file", "top", "html", "output", *_STUDY)),
    "generate": Command(
        ("clamps", "samples", "length", "temperature", "measure", *STEERING, *_ONE_PROBE),
        _STUDY,
    ),
    "plot": Command(flags=("model", "layer", "features", *_CORPUS)),
    "report": Command(
        flags=("output", "with_text", "model", "layer", "features", "device", *_CORPUS)
    ),
    "status": Command(flags=("run", "as_json")),
    "rerun": Command(flags=("to", "run", "device", "as_json")),
    "stats": Command(flags=("where", *_CORPUS)),
    "export": Command(flags=("split", "where", "output", "corpus", *READING, "run")),
    "mine": Command(flags=("output", "seed")),
    "info": Command(flags=("model", "layer", "run", "as_json")),
    "verify": Command(flags=("device", "as_json")),
    "train": Command(flags=("seed", "device", "as_json")),
    "fetch": Command(),
}


@dataclass(frozen=True, kw_only=True)
class Options(AllOptions):
    """What one call asks for."""

    given: frozenset[str] = frozenset()  # by the user, if only at the default

    def for_call(self, command: str, keywords: Mapping[str, Any], **named: Any) -> Options:
        """Add a call's `keywords`, which must be the command's, and its `named` arguments."""
        accepted = [name for name in COMMANDS[command].keywords if name not in named]
        for name in keywords:
            if name not in accepted:
                hint = suggest(name, [*accepted, *(key for key in named if key != name)])
                raise ProbeError(f"{command} has no use for the option {name!r}. {hint}")
        base = replace(self, protocol=COMMANDS[command].protocol, given=frozenset())
        return base.having({**keywords, **named})

    def having(self, values: Mapping[str, Any]) -> Options:
        """Check and set values. None, or an empty text or list, leaves an option as it is."""
        checked = {
            name: OPTIONS[name].checked(value)
            for name, value in values.items()
            if value is not None and not (isinstance(value, str | list | tuple) and not value)
        }
        return replace(self, **checked, given=self.given | checked.keys())

    def section(self, kind: type[Section]) -> Section:
        return kind(**{name: getattr(self, name) for name in options_of(kind)})

    def refuse(self, *names: str, reason: str) -> None:
        """Stop if any of these options is set, since the user expects what will not happen."""
        flags = self._flags_set(names)
        if flags:
            raise ProbeError(f"{flags[0]} has no effect {reason}. Drop it.")

    def warn_unused(self, *names: str, reason: str) -> None:
        """Only say that they have no effect, where nobody could mistake the result for it."""
        for flag in self._flags_set(names):
            log.warning("%s has no effect %s.", flag, reason)

    def _flags_set(self, names: tuple[str, ...]) -> list[str]:
        rows = [(OPTIONS[name], getattr(self, name)) for name in names if name in self.given]
        return [
            row.spelled(value)[0] if row.kind is bool else row.flag
            for row, value in rows
            if not isinstance(value, type(row.default)) or value != row.default
        ]


def main_options(command: str) -> tuple[str, ...]:
    return "corpus", "model", "models", *_MAIN.get(command, ())


def command_line(command: str, setting: Setting | None = None, **values: Any) -> list[str]:
    """Give the words of a command with these `values`, under as much of a setting as it takes."""
    accepted = COMMANDS[command].keywords + COMMANDS[command].flags
    for name in (column.name for column in fields(Setting) if setting and column.name in accepted):
        value = getattr(setting, name)
        # The default of these depends on the corpus or the command.
        if name in ("protocol", "parts", "seed") or value != OPTIONS[name].default:
            values.setdefault(name, value)
    if setting and setting.only_where_told:  # That is the default, and the flag would guess too.
        values.pop("inter_sentential", None)
    unknown = values.keys() - set(accepted)
    if unknown:
        raise ValueError(f"{command} does not take {unknown}")
    return [command, *(word for name in values for word in OPTIONS[name].spelled(values[name]))]
