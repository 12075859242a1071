"""The `probe` command. Commands import the library when they run, so that `--help` is instant."""

from __future__ import annotations

import errno
import gc
import io
import logging
import sys
import warnings
from typing import Any

import click

from probe import __version__
from probe.cli import apply, corpus, fetch, model, neurons, rerun, study, supervised
from probe.cli.flags import Group
from probe.errors import ProbeError

_BY_JOB: dict[str, list[click.Command]] = {
    "Finding a sense, and its neurons": [
        study.run,
        study.extract,
        study.lasso,
        study.evidence,
        study.sweep,
    ],
    "Looking inside the model": [neurons.ablate, neurons.explain, neurons.trace, neurons.generate],
    "Supervised systems": [supervised.semder, supervised.compare, supervised.classify],
    "Using the results": [study.status, study.plot, study.report, rerun.rerun_command, apply.apply],
    "Corpora and models": [corpus.corpus, model.model, fetch.fetch],
}
# By default, Python searches the libraries' million objects for garbage again and again.
OBJECTS_PER_COLLECTION = 30_000
_REMEDIES = {
    errno.ENOSPC: "Free some space and repeat the command; finished work is kept.",
    errno.EDQUOT: "Free some space and repeat the command; finished work is kept.",
    errno.EACCES: "Check its permissions, or choose another place.",
    errno.EROFS: "Choose a place that can be written.",
}


class _Notices(logging.Handler):
    """Prints each notice once, however often a command reads a corpus or draws a label."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message not in self._said:
            self._said.add(message)
            click.echo(message, err=True)


class _Main(Group):
    """Shows notices on standard error, and turns bad input into one message."""

    def by_job(self) -> dict[str, list[click.Command]]:
        return _BY_JOB

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(OBJECTS_PER_COLLECTION)
        logger, notices = logging.getLogger("probe"), _Notices()
        logger.setLevel(logging.INFO)
        logger.addHandler(notices)
        if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a user's characters.
            sys.stdout.reconfigure(errors="replace")
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: logger.warning("%s", message)
                return super().invoke(ctx)
        except ProbeError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough.
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            remedy = _REMEDIES.get(error.errno or 0, "Check the path and the disk, and repeat.")
            raise click.ClickException(f"{place}{error.strerror or error}. {remedy}") from None
        except MemoryError:
            raise click.ClickException(
                "There is too little memory. Free some, or use --jobs 1 or fewer examples."
            ) from None
        except RuntimeError as error:
            if type(error).__name__ != "OutOfMemoryError":  # torch's, which is slow to import
                raise
            raise click.ClickException(
                "The GPU is out of memory. Free some, or use --device cpu."
            ) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Saved work is kept; repeat the command to go on.", err=True)
            ctx.exit(130)
        finally:
            logger.removeHandler(notices)


@click.group(
    cls=_Main,
    commands=[command for commands in _BY_JOB.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="probe")
def main() -> None:
    """Ask whether a character language model holds a discourse relation, and in how few neurons.

    Start with `probe run --evidence`, which needs no download. For a spreadsheet of your own, add
    `--corpus FILE --column text=NAME --column sense=NAME`.
    """
