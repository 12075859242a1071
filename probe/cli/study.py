"""The commands of a study: from `probe extract` to `probe report`."""

from __future__ import annotations

import logging
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import click

from probe.cli.flags import command, print_json, show
from probe.errors import ProbeError
from probe.models.checkpoint import ALL_LAYERS, ALL_MLPS
from probe.options.commands import READING, Options

if TYPE_CHECKING:
    from probe.study.sources import Sources

log = logging.getLogger(__name__)


@command
def run(options: Options) -> None:
    """Do a whole study: extract the states, fit every probe, and write a report.

    The figures are PNG files. `probe plot` adds each as PDF.
    """
    from probe.analyses.evidence.examining import first_evidence
    from probe.analyses.probes.fitting import run_probes, with_other_seeds
    from probe.analyses.reporting import write_report
    from probe.report import terminal, views
    from probe.study.study import Study

    study = Study.of(_open_for_probing(options), options)
    results = with_other_seeds(study, run_probes(study))
    answer = first_evidence(study) if options.evidence else None
    if options.as_json:
        options.warn_unused("full", reason="with --json, which has everything")
        content = views.names(results.folder) | views.as_json(results)
        if answer:
            content["evidence"] = views.as_json(answer)
        print_json(content)
    else:
        if answer:
            terminal.print_results(answer, is_full=options.full)
        if not answer or options.full:
            terminal.print_results(results, is_full=options.full)
    path = write_report(study.sources, None, options.with_text, with_pdf=False)
    log.info("Wrote the tables, the figures and the report: %s", path)


@command
def extract(options: Options) -> None:
    """Let the model read the texts, and store its states.

    Only what is missing is computed. --output also writes the states to a .npy file, with a table
    of their rows beside it. Under torchrun, the processes divide the work. Of the protocols, only
    `author` reads other texts.
    """
    from probe.report.views import names
    from probe.study import states
    from probe.study.opening import open_study
    from probe.study.study import spans_of

    layers = set(options.layers)
    has_one_layer = len(layers) <= 1 and layers.isdisjoint([ALL_LAYERS, ALL_MLPS])
    if options.output:
        states.check_output(
            options.output, is_one_matrix=has_one_layer and len(set(options.spans)) <= 1
        )
    sources = open_study(replace(options, layer=next(iter(layers), None) if has_one_layer else -1))
    study, written = states.of_one_split(sources, options), {}
    spans = spans_of(sources, options.spans)
    done = states.extract(study, spans, () if has_one_layer else options.layers)
    if options.output:
        table = states.read_states(study.with_setting(span=spans[0])).write(options.output)
        written = {"states": str(options.output), "rows": str(table)}
        log.info("Wrote %s and %s.", *written.values())
    if options.as_json:
        asked = {"split": study.splits[0], "pool": study.setting.pool}
        print_json(names(sources.folder) | asked | done._asdict() | written)
    else:
        rate = f" at {done.n_bytes / done.seconds:,.0f} bytes/s" if done.seconds else ""
        n_stored = done.n_texts - done.n_computed
        click.echo(
            f"{sources.folder.title}, {study.splits[0]}: {done.n_texts:,} distinct texts; "
            f"{done.n_computed:,} computed{rate}, {n_stored:,} already stored."
        )


@command
def lasso(options: Options) -> None:
    """Fit a lasso probe for each sense, and give its accuracy and active neurons."""
    from probe.analyses.probes.fitting import run_probes
    from probe.study.study import Study, on_extracted_splits

    study = on_extracted_splits(Study.of(_open_for_probing(options), options))
    show(run_probes(study), options)


@command
def evidence(options: Options) -> None:
    """Test whether each sense is there, whether the model learned it, and in how few neurons."""
    from probe.analyses.evidence.examining import evidence_study, run_evidence
    from probe.study.study import on_extracted_splits

    study = on_extracted_splits(evidence_study(_open_for_probing(options), options))
    show(run_evidence(study), options)


@command
def sweep(options: Options) -> None:
    """Compare models, layers and read-outs on the same examples.

    Repeat --model, --layer, --state, --pool, --span and --seed: every combination is fitted.
    --level chooses among classes, by macro-F1.
    --evidence runs every control at the layer that each fold chose. Under torchrun, the processes
    divide the work.
    """
    from probe.analyses.sweep.plan import make_plan
    from probe.analyses.sweep.running import run_sweep
    from probe.study.opening import open_study

    sources = open_study(options, needs_model=False, changes_folder=not options.dry_run)
    plan = make_plan(sources, options)
    if options.dry_run and options.as_json:
        print_json({"cost": plan.cost(with_evidence=options.evidence)})
    elif options.dry_run:
        click.echo(plan.cost(with_evidence=options.evidence))
    else:
        results = run_sweep(plan)
        if results:  # Of several processes, only one gets them.
            show(results, options)


@command
def status(options: Options) -> None:
    """List the run folder's studies, with each result's main figure and its command."""
    from probe.study.status import describe, status

    if options.as_json:
        print_json({"studies": list(map(asdict, status(options.run)))})
    else:
        click.echo("\n\n".join(map(describe, status(options.run))))


@command
def plot(options: Options) -> None:
    """Draw every stored result as PNG and PDF, and print the paths of the PNG files."""
    from probe.analyses.reporting import draw_figures
    from probe.report.views import names

    sources = _with_results(options)
    paths = list(map(str, draw_figures(sources)))
    if options.as_json:
        print_json(names(sources.folder) | {"figures": paths})
    else:
        click.echo("\n".join(paths))


@command
def report(options: Options) -> None:
    """Write one HTML page with every stored result, and print its path.

    The page goes to --output, or else into the study's folder. Every table is also written as
    CSV, Markdown and LaTeX, and every figure as PNG and PDF.
    """
    from probe.analyses.reporting import write_report
    from probe.report.views import names

    sources = _with_results(options)
    path = write_report(sources, options.output, options.with_text)
    if options.as_json:
        print_json(names(sources.folder) | {"report": str(path)})
    else:
        click.echo(path)


def _with_results(options: Options) -> Sources:
    from probe.study.opening import current_study, open_study

    if options.given & {"corpus", *READING, "model", "layer", "features"}:
        needs_model = bool(options.given & {"model", "layer", "features"})
        return open_study(options, needs_model=needs_model, needs_results=True)
    sources = current_study(options)
    if not sources:
        raise ProbeError(f"{options.run} has no results yet. Run `probe run` or `probe lasso`.")
    return sources


def _open_for_probing(options: Options) -> Sources:
    from probe.study.opening import open_study

    sources = open_study(options)
    if sources.folder.model.features:
        options.warn_unused("device", reason="with --features, since probes are fitted on the CPU")
    return sources
