"""`probe semder`, `compare` and `classify`."""

from __future__ import annotations

from dataclasses import asdict

import click

from probe.cli.flags import command, print_json, show
from probe.options.commands import Options

_FOR_LABELLING = {"load", "pairs", "output", "memory", "as_json"}


@command
def semder(options: Options) -> None:
    """Train SeMDER, SCNN and an SVM under the protocol of Zhang, Xiong and Su (2016)."""
    from probe.analyses.supervised.comparing import run_semder
    from probe.study.opening import open_study

    if options.load or options.pairs:
        options.warn_unused(*sorted(options.given - _FOR_LABELLING), reason="with --load")
        _label(options)
    else:
        show(run_semder(open_study(options, needs_model=False), options), options)


@command
def compare(options: Options) -> None:
    """Set the lasso probe beside supervised systems, and ask whether it adds to them."""
    from probe.analyses.supervised.comparing import run_comparison
    from probe.study.opening import open_study

    show(run_comparison(open_study(options), options), options)


@command
def classify(options: Options) -> None:
    """Choose one class for each relation, and give accuracy, macro-F1 and the confusions.

    With --load, --output FILE.png also draws a seq2seq's attention on the first pairs.
    """
    from probe.analyses.supervised.classifying import reads_states, run_classification
    from probe.study.opening import open_study

    if options.load:
        options.refuse(*sorted(options.given - _FOR_LABELLING), reason="with --load")
    if options.load or options.pairs or options.output:
        _label(options)
        return
    is_named = bool(options.given & {"model", "layer", "features"})
    sources = open_study(options, needs_model=is_named or reads_states(options.systems))
    show(run_classification(sources, options), options)


def _label(options: Options) -> None:
    from probe.analyses.supervised.attention import write_attention
    from probe.analyses.supervised.comparison_view import labelled
    from probe.heads.supervised import label

    if not (options.load and options.pairs):
        raise click.UsageError("--load and --pairs go together, and --output needs them.")
    sense, pairs = label(options.load, options.pairs, options.memory)
    if options.output:
        write_attention(options.load, [(pair.arg1, pair.arg2) for pair in pairs], options.output)
    if options.as_json:
        print_json({"sense": sense, "results": list(map(asdict, pairs))})
    else:
        click.echo(labelled(sense, pairs).to_text())
