"""`probe trace`."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from probe.cli import options

if TYPE_CHECKING:
    from probe.heat_maps import Trace
    from probe.runs.inspection import Example

log = logging.getLogger(__name__)


@click.command()
@click.argument("texts", nargs=-1)
@click.option("--file", type=click.Path(dir_okay=False, path_type=Path), help="A text to trace.")
@click.option("--neuron", type=int, help="Counted from 0.")
@options.one_probe
@click.option(
    "--top", type=click.IntRange(1, 100), default=5, help="Relations from each end, without TEXTS."
)
@click.option(
    "--html",
    "page",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the heat maps to this page.",
)
@options.study
@options.as_json
def trace(texts: tuple[str, ...], file: Path | None, page: Path | None, **flags: Any) -> None:
    """Show a neuron's value, or a sense's probe's, at every character of TEXTS.

    Without a text, show the relations of the corpus that drive it highest and lowest.
    """
    if (flags["neuron"] is None) == (flags["sense"] is None):
        raise click.UsageError("Give either --neuron or --sense.")
    from probe.corpora.decoding import read_text
    from probe.report.traces import print_traces, write_traces

    texts += (read_text(file),) if file else ()
    title, sections, content = _of_texts(texts, flags) if texts else _of_corpus(flags)
    if flags["as_json"]:
        options.print_json(content)
    else:
        print_traces(title, sections)
    if page:
        write_traces(page, title, sections)
        log.info("Wrote %s.", page)


_Shown = tuple[str, list[tuple[str, "Trace"]], dict[str, Any]]


def _of_texts(texts: tuple[str, ...], flags: options.Flags) -> _Shown:
    from probe.extraction import tracing
    from probe.runs.inspection import probe_gauge, probed_task

    if flags["sense"] is None:  # No corpus is needed, and the run folder stays as it is.
        extractor = options.open_extractor(flags)
        gauge = tracing.Gauge.of_neuron(extractor.checkpoint, flags["neuron"])
        names = {"model": extractor.checkpoint.name}
    else:
        study = options.open_study(flags)
        extractor, names = study.require_model().extractor, options.names(study.folder)
        task = probed_task(study, flags["sense"], flags["split"])
        gauge = probe_gauge(study, *task, options.setting(study, flags))
    read_out = extractor.read_out(flags["state"], flags["pool"])
    if read_out.pool != "final" and not flags["pool"] and flags["sense"] is None:
        log.info("This model's feature is the %s. --pool final shows the state itself.", read_out)
    traces = tracing.trace(extractor, texts, [gauge] * len(texts), read_out)
    sections = [(f"Feature: {found.feature:+.4g}", found) for found in traces]
    content = {"label": traces[0].label, "traces": list(map(_as_json, traces))}
    return traces[0].label, sections, names | content


def _of_corpus(flags: options.Flags) -> _Shown:
    from probe.extraction.tracing import Gauge
    from probe.report.traces import captioned
    from probe.runs.inspection import extremes, probe_gauge, probed_task

    study = options.open_study(flags)
    setting = options.setting(study, flags)
    if flags["sense"] is None:
        gauge = Gauge.of_neuron(study.require_model().extractor.checkpoint, flags["neuron"])
        split = study.splits(flags["split"], extracted_only=False)[0]
    else:
        sense, split = probed_task(study, flags["sense"], flags["split"])
        gauge = probe_gauge(study, sense, split, setting)
    (found,) = extremes(study, [(gauge, split)], setting, flags["top"])
    title = (
        f"{found.label}. The ends of the {split} split of {study.corpus.title}, "
        f"by the {setting.pool} {setting.state} state"
    )
    content = {
        "label": found.label,
        "highest": list(map(_example_as_json, found.highest)),
        "lowest": list(map(_example_as_json, found.lowest)),
    }
    return title, captioned(found), options.names(study.folder) | content


def _as_json(found: Trace) -> dict[str, Any]:
    return {"pieces": found.pieces, "values": found.values.tolist(), "feature": found.feature}


def _example_as_json(example: Example) -> dict[str, Any]:
    about = {name: getattr(example.relation, name) for name in ("doc", "type", "senses", "text")}
    return about | {"value": example.value, "trace": _as_json(example.trace)}
