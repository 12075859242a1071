"""`probe apply`."""

from __future__ import annotations

import logging
import sys
from dataclasses import replace

import click

from probe.cli.flags import command, print_json
from probe.options.commands import Options
from probe.terminal import printable

log = logging.getLogger(__name__)

_READING = {"format", "columns", "detokenise", "encoding"}
_WITH_LOAD = {"load", "output", "as_json", "model", "layer", "device", "precision", "batch_size"}


@command
@click.argument("texts", metavar="[CORPUS]", required=False)
def apply(options: Options, texts: str | None) -> None:
    """Give a probe's score for each row of CORPUS, which needs no labels.

    The probe is that of --sense in the run folder's study, and is fitted unless it is stored.
    The scores go to --output as CSV, or else to standard output. --save writes the probe to a
    file, and --load uses that file in place of a run folder.
    """
    if not texts and (options.load or options.output or options.as_json or not options.save):
        raise click.UsageError("Name a CORPUS to score, or give only --save.")
    from probe.analyses.probes import applying
    from probe.files import write_bytes
    from probe.spreadsheets import to_csv
    from probe.study.opening import open_study
    from probe.study.study import Study

    if options.output and options.output.suffix.casefold() != ".csv":
        raise click.UsageError("The scores are written as CSV. End the name of --output in .csv.")
    if options.load:
        options.refuse(*sorted(options.given - _WITH_LOAD - _READING), reason="with --load")
        scores = applying.apply_saved(options.load, texts, options)
    else:
        # The remembered corpus is read as before, so these options can only be for the new one.
        of_texts = options.given & _READING if texts and not options.corpus else set()
        unset = {name: getattr(Options(), name) for name in of_texts}
        of_study = replace(options, **unset, given=options.given - of_texts)
        study = Study.of(open_study(of_study), of_study)
        saved = applying.probe_of(study)
        if not texts:
            return
        corpus = applying.read_as_asked(texts, options) if of_texts else texts
        scores = applying.apply_stored(study, saved, corpus)
    rows = scores.astype(object).where(scores.notna(), None)
    cells = rows.to_numpy().tolist()
    if not options.output and sys.stdout.isatty():
        cells = [[printable(c) if isinstance(c, str) else c for c in row] for row in cells]
    content = to_csv([list(rows), *cells]).encode(errors="replace")
    if options.output:
        write_bytes(options.output, content)
        log.info("Wrote %s scores to %s.", f"{len(rows):,}", options.output)
    if options.as_json:
        print_json({"results": rows.to_dict("records")})
    elif not options.output:
        click.echo(content, nl=False)
