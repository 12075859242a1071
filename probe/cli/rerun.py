"""`probe rerun`. A record's words go to the commands' own parsers, and never to a shell."""

from __future__ import annotations

import io
import logging
import shlex
from contextlib import redirect_stdout
from dataclasses import asdict
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from probe.cli.flags import command, print_json
from probe.errors import ProbeError
from probe.files import expanded
from probe.options.commands import COMMANDS, OPTIONS, Options
from probe.terminal import printable

if TYPE_CHECKING:
    import pandas as pd

    from probe.analyses.rerunning import Outcome

log = logging.getLogger(__name__)

_NEVER_REPEATED = "output", "save", "html", "load"  # No stored result depends on these.


@partial(command, name="rerun")
def rerun_command(options: Options) -> None:
    """Compute every stored result again, and say whether each figure came out the same.

    No stored state or fit is used, and the run folder stays as it is. The status is 1 if a figure
    differs, if a command fails, or if nothing can be repeated.
    """
    from probe.analyses.rerunning import TOLERANCE, describe, is_success

    outcomes = _outcomes(options)
    if options.as_json:
        results = list(map(asdict, outcomes))
        print_json({"same": is_success(outcomes), "tolerance": TOLERANCE, "results": results})
    else:
        click.echo(describe(outcomes))
    if not is_success(outcomes):
        click.get_current_context().exit(1)


def rerun(
    folder: str | PathLike[str] = "probe-run",
    to: str | PathLike[str] | None = None,
    *,
    device: str = "auto",
) -> pd.DataFrame:
    """Do as `probe rerun`, and return a row for each kind of result under each setting.

    Its `outcome` is `"same"`, `"differs"`, `"failed"` or `"cannot be repeated"`. The columns
    `differences` and `reason` say more.
    """
    import pandas as pd

    options = Options(run=expanded(folder)).having({"to": to, "device": device})
    return pd.DataFrame(map(asdict, _outcomes(options)))


def _outcomes(options: Options) -> list[Outcome]:
    from probe.analyses import rerunning
    from probe.devices import choose_device

    choose_device(options.device)  # A wrong one is refused once, and not for every result.
    execute = partial(_execute, device=str(options.device))
    if options.to:
        return rerunning.rerun(options, expanded(options.to), execute)
    with TemporaryDirectory(prefix="probe-rerun-") as scratch:
        return rerunning.rerun(options, Path(scratch), execute)


def _execute(words: list[str], target: Path, device: str) -> None:
    """Run a command in the target folder, without its tables and its progress notices."""
    from probe.cli import main

    log.info("%s", printable(shlex.join(["probe", *words])))
    name, *arguments = words
    ours = ["--run", str(target)]
    if "device" in COMMANDS[name].flags:
        ours += ["--device", device]
    logger = logging.getLogger("probe")
    level = logger.level
    logger.setLevel(max(level, logging.WARNING))
    try:
        parse = partial(main.commands[name].make_context, help_option_names=[])
        with parse(name, [*ours, *arguments]) as context:
            for option in _NEVER_REPEATED:
                if context.params.get(option):
                    raise ProbeError(f"Its record asks for {OPTIONS[option].flag}.")
            with redirect_stdout(io.StringIO()):
                context.command.invoke(context)
    except click.ClickException as error:
        raise ProbeError(error.format_message()) from None
    finally:
        logger.setLevel(level)
