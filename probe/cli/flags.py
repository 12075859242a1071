"""From the table of options to a command's flags, so that none is dropped in silence."""

from __future__ import annotations

import copy
import json
import logging
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from probe.errors import ProbeError
from probe.options.commands import COMMANDS, GROUPS, OPTIONS, Options, main_options
from probe.options.option import Option

if TYPE_CHECKING:
    from probe.results.results import Results

log = logging.getLogger(__name__)

_FEW_OPTIONS = 13
_METAVARS: dict[object, str] = {int: "N", float: "NUMBER", Path: "FILE"}


class Group(click.Group):
    """Lists each command with its whole first sentence. click would cut that to one line."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, commands in self.by_job().items():
            with formatter.section(job):
                formatter.write_dl(
                    [(str(each.name), each.get_short_help_str(limit=200)) for each in commands]
                )

    def by_job(self) -> dict[str, list[click.Command]]:
        return {"Commands": list(self.commands.values())}


class Command(click.Command):
    """Refuses two values for an option that takes one. click would keep the last."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Put the few main options first, and group the rest."""
        records = {str(parameter.name): parameter.get_help_record(ctx) for parameter in self.params}
        unlisted = {name: record for name, record in records.items() if record}
        if len(unlisted) < _FEW_OPTIONS:
            return super().format_options(ctx, formatter)
        grouped = {name for names in GROUPS.values() for name in names}
        sections = {
            "Main options": main_options(str(self.name)),
            "More options": [name for name in unlisted if name not in grouped],
            **GROUPS,
        }
        for title, names in sections.items():
            section = [unlisted.pop(name) for name in names if name in unlisted]
            if section:
                with formatter.section(title):
                    formatter.write_dl(section)
        return None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        single = [p for p in self.params if isinstance(p, click.Option) and not p.multiple]
        repeatable = [copy.copy(parameter) for parameter in self.get_params(ctx)]
        for parameter in repeatable:
            parameter.multiple = isinstance(parameter, click.Option)
        parser = click.Command(None, params=repeatable, add_help_option=False).make_parser(ctx)
        given = parser.parse_args(list(args))[0]
        for option in single:
            values = given.get(str(option.name), ())
            if len({option.type.convert(value, option, ctx) for value in values}) > 1:
                names = " and ".join(option.opts[:1] + option.secondary_opts)
                fault = f"takes one value, but was given {' and '.join(map(str, values))}"
                fault = "contradict each other" if option.is_flag else fault
                raise click.UsageError(f"{names} {fault}. Give one.", ctx)
        return super().parse_args(ctx, args)


def command(function: Callable[..., None], name: str = "") -> Command:
    """Make a command with the flags that `COMMANDS` lists. The function gets them as `Options`."""
    name = name or function.__name__
    accepted = COMMANDS[name]
    names = accepted.keywords + accepted.flags

    def call(**values: Any) -> None:
        source = click.get_current_context().get_parameter_source
        flags = {name: values.pop(name) for name in names}
        given = {name: flags[name] for name in names if source(name) is not ParameterSource.DEFAULT}
        options = Options(protocol=accepted.protocol).having(given)
        if options.output or options.save or options.html:
            from probe.study.overwriting import refuse_overwriting

            refuse_overwriting(options, values.get("texts"))
        function(options, **values)

    particular = reversed(getattr(function, "__click_params__", []))
    shared = (_flag(OPTIONS[name], accepted.protocol) for name in names)
    params = [*particular, *shared]
    return Command(name, callback=call, params=params, help=function.__doc__)


def show(results: Results, options: Options) -> None:
    from probe.report import terminal, views

    if results.folder.is_writable:
        log.info("The tables are in %s.", results.store.path)
    if options.as_json:
        if not results.of("evidence-verdicts"):  # There, --full also computes more.
            options.warn_unused("full", reason="with --json, which has everything")
        print_json(views.names(results.folder) | views.as_json(results))
    else:
        terminal.print_results(results, is_full=options.full)


def print_json(content: object) -> None:
    click.echo(json.dumps(_finite(content), indent=1, allow_nan=False))


def _finite(content: object) -> object:
    """JSON has no infinity, so a count past the end of its curve is null."""
    if isinstance(content, Mapping):
        return {key: _finite(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return list(map(_finite, content))
    return None if content == math.inf else content


def _flag(row: Option, protocol: str) -> click.Option:
    words = [row.help]
    if row.is_repeatable:
        words.append("Repeatable.")
    if row.default_in_words:
        words.append(f"[default: {row.default_in_words}]")
    how: dict[str, Any] = {"help": " ".join(words)}
    if row.kind is bool:
        both = "/".join(filter(None, [row.flag, row.negative_flag]))
        return click.Option([both, row.name], is_flag=True, default=row.default, **how)
    if not (row.is_repeatable or row.default_in_words or row.default is None):
        default = protocol if row.name == "protocol" else row.default
        how["default"] = str(default) if row.kind is Path else default
    if isinstance(row.default, dict):
        how["callback"] = _one_value_each
    names = list(filter(None, [row.flag, row.alias, row.name]))
    return click.Option(names, type=_Value(row), multiple=row.is_repeatable, **how)


class _Value(click.ParamType):
    """Reads one value of an option, and checks it as a keyword would be."""

    name = "value"

    def __init__(self, row: Option) -> None:
        self._row = row
        self.choices = [] if row.metavar else row.listed_choices()

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        usual = _METAVARS.get(self._row.kind, "NAME")
        return self._row.metavar or (f"[{'|'.join(self.choices)}]" if self.choices else usual)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        row, key = self._row, None
        try:
            if isinstance(row.default, dict):
                name, value = value.split("=", 1)
                key = int(name) if row.kind is float else name.strip().casefold()
            checked = row.checked_one(row.kind(value))
        except ProbeError as error:
            self.fail(str(error), param, ctx)
        except ValueError:
            wanted = row.metavar or ("a whole number" if row.kind is int else "a number")
            self.fail(f"write {wanted}, and not {value!r}.", param, ctx)
        if row.kind is Path:
            is_folder = row.metavar == "DIR"
            click.Path(file_okay=not is_folder, dir_okay=is_folder).convert(value, param, ctx)
        return checked if key is None else (key, checked)


def _one_value_each(_: click.Context, __: click.Parameter, pairs: tuple) -> dict:
    values: dict = {}
    for key, value in pairs:
        if values.setdefault(key, value) != value:
            raise click.BadParameter(f"{key} is given both {values[key]} and {value}. Give one.")
    return values
