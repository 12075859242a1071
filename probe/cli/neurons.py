"""`probe explain`, `ablate`, `trace` and `generate`."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from probe.cli.flags import command, print_json, show
from probe.options.commands import DRAWING, READING, Options

if TYPE_CHECKING:
    from probe.extraction.extractor import Extractor
    from probe.report.traces import Captioned
    from probe.study.study import Study

log = logging.getLogger(__name__)


@command
def explain(options: Options) -> None:
    """Say what a neuron responds to, and what happens without it.

    With --sense alone, the stable neurons of its probe are explained. "open quotation" and
    "open bracket" name the positive controls.
    """
    if not options.neurons and not options.sense:
        raise click.UsageError("Give --neuron or --sense.")
    from probe.analyses.neurons.explaining import run_explanation
    from probe.study.opening import open_study

    show(run_explanation(open_study(options), options), options)


@command
@click.argument("pairs", required=False)
def ablate(options: Options, pairs: str | None) -> None:
    """Ask whether the model uses some neurons, by holding them at their means.

    PAIRS is a table with the columns sentence_good and sentence_bad, or others as in --column
    sentence_good=NAME. --sense holds the neurons that a sense needs, and for explicit relations
    needs no PAIRS. With neither --neuron nor --sense, those that the model needs most are sought.
    """
    if not pairs and not options.sense:
        raise click.UsageError("Give PAIRS, or a --sense of explicit relations.")
    from probe.analyses.neurons.ablation import run_ablation
    from probe.analyses.neurons.pairs import ROLES
    from probe.study.named_corpus import DEFAULT_CORPUS
    from probe.study.opening import current_study, open_study

    of_pairs = {role: name for role, name in options.columns.items() if role in ROLES}
    if pairs and not options.corpus:
        of_pairs = dict(options.columns)
        others = (name for name in READING if name != "columns")
        options.refuse(*others, reason="on PAIRS, and no --corpus is named")
        if not options.sense and not current_study(options):  # A study has one, if only by name.
            options = replace(options, corpus=(DEFAULT_CORPUS,))
    of_corpus = {role: name for role, name in options.columns.items() if role not in of_pairs}
    options = replace(options, columns=of_corpus)
    show(run_ablation(open_study(options), options, pairs, of_pairs), options)


@command
@click.argument("texts", nargs=-1)
def trace(options: Options, texts: tuple[str, ...]) -> None:
    """Show a neuron's value, or a sense's probe's, at every character of TEXTS.

    Without a text, show the relations of the corpus that drive it highest and lowest. --output
    also draws the heat maps, as PDF and PNG.
    """
    if (options.neuron is None) == (options.sense is None):
        raise click.UsageError("Give either --neuron or --sense.")
    if options.output and options.output.suffix.casefold() not in (".pdf", ".png"):
        raise click.UsageError("--output is a figure. End its name in .pdf or .png.")
    from probe.corpora.decoding import read_text
    from probe.report.traces import print_traces, write_traces

    texts += (read_text(options.file),) if options.file else ()
    title, sections, content = _of_texts(texts, options) if texts else _of_corpus(options)
    if options.as_json:
        print_json(content)
    else:
        print_traces(title, sections)
    if options.output:
        from probe.report import style, traces

        style.save(traces.draw_heat_maps(sections), options.output.with_suffix(".png"))
        log.info("Wrote %s, as PNG and PDF.", options.output.with_suffix(""))
    if options.html:
        write_traces(options.html, title, sections)
        log.info("Wrote %s.", options.html)


@command
@click.argument("prompt", default="")
def generate(options: Options, prompt: str) -> None:
    """Continue PROMPT, with neurons clamped or steered along a sense's probe."""
    from probe.analyses.neurons import steering
    from probe.models.reading import INTACT
    from probe.report import terminal, views
    from probe.terminal import printable, wrapped

    steering.check_generation(options)
    study = _study(options) if options.sense else None
    if study:
        extractor, names = study.extractor, views.names(study.folder)
        state, push = study.setting.state, steering.along_probe(study)
    else:
        extractor = _model_alone(options)
        names = {"model": extractor.checkpoint.name}
        state, push = extractor.read_out(options.state, None).state, INTACT
    samples = steering.continue_text(extractor, prompt, options, state, push)
    if not options.as_json:  # before the measuring, which takes longer
        click.echo("\n\n".join(printable(prompt + text) for text in samples))
    results = steering.run_steering(study, push) if study and options.measure else None
    if options.as_json:
        effect = steering.VIEW.as_json(results) if results else None
        print_json(names | {"prompt": prompt, "samples": samples, "effect": effect})
    elif results:
        click.echo()
        terminal.print_results(results, is_full=True)
        click.echo("\n".join(map(wrapped, views.findings(results))))


def _study(options: Options) -> Study:
    from probe.study.opening import open_study
    from probe.study.study import Study

    return Study.of(open_study(options), options)


def _model_alone(options: Options) -> Extractor:
    """No corpus is needed, and the run folder stays as it is."""
    from probe.study.sources import model_alone

    options.refuse("span", reason="on a text of your own, which has no spans")
    if options.protocol == "author":
        raise click.UsageError(
            "--protocol author needs --sense. For its state alone, give --state cell."
        )
    of_a_study = "corpus", *READING, *DRAWING, "protocol", "refit", "batch_size", "precision"
    options.warn_unused(*of_a_study, reason="without --sense")
    return model_alone(options)


def _of_texts(texts: tuple[str, ...], options: Options) -> tuple[str, Captioned, dict[str, Any]]:
    from probe.analyses.neurons.tracing import trace_neuron, trace_probe
    from probe.report.views import names
    from probe.results.cache import converter

    options.warn_unused("top", reason="with a text")
    if options.neuron is None:
        study = _study(options)
        traces = trace_probe(study, texts)
        about = names(study.folder)
    else:
        options.warn_unused("seed", reason="without --sense")
        extractor = _model_alone(options)
        traces = trace_neuron(extractor, options.neuron, texts, options.state, options.pool)
        about = {"model": extractor.checkpoint.name}
    sections = [(f"Feature: {traced.feature:+.4g}", traced) for traced in traces]
    content = {"label": traces[0].label, "traces": converter.unstructure(traces)}
    return traces[0].label, sections, about | content


def _of_corpus(options: Options) -> tuple[str, Captioned, dict[str, Any]]:
    from probe.analyses.neurons.tracing import find_extremes
    from probe.report.views import names
    from probe.results.cache import converter

    study = _study(options)
    ends = find_extremes(study, options.neuron, options.top)
    title = (
        f"{ends.label}. The ends of the {study.splits[0]} split of "
        f"{study.dataset.corpus.title}, by the {study.setting.read_out}"
    )
    return title, ends.captioned(), names(study.folder) | converter.unstructure(ends)
