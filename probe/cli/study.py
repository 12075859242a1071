"""`probe run`, `extract` and `lasso`: the thesis's study."""

from __future__ import annotations

import logging
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import click

from probe.cli import options

if TYPE_CHECKING:
    from probe.runs.probing import Probes
    from probe.runs.study import Study

log = logging.getLogger(__name__)

_probing = options.together(
    options.tasks,
    options.protocol,
    options.study,
    options.features,
    options.as_json,
)


@click.command()
@_probing
@options.with_text
def run(**flags: Any) -> None:
    """Extract, probe every sense and split, and write the tables, the figures and the report."""
    from probe.report.page import write_report

    study = options.open_study(flags)
    splits = study.splits(flags["split"], extracted_only=False)
    probes = _probe(study, splits, flags)
    narrow = None
    if "implicit" in splits and _has_wider_implicit(study, probes):
        from probe.runs.probing import run_probes

        setting = replace(probes.setting, inter_sentential=True)
        narrow = run_probes(
            study, study.senses(flags["senses"]), ["implicit"], setting, flags["jobs"]
        )
    _show(study, probes, flags["as_json"], narrow)
    path = write_report(study.folder, lambda: study, None, flags["with_text"])
    log.info("Wrote the figures, and the report: %s", path)


@click.command()
@options.split
@options.study
@options.as_json
def extract(**flags: Any) -> None:
    """Compute and store the states of a split (default: all).

    Only what is missing is computed. Under torchrun, the processes divide the work.
    """
    study = options.open_study(flags)
    setting, split = options.setting(study, flags), flags["split"] or "all"
    done = study.extract(split, setting.pool)
    if flags["as_json"]:
        options.print_json(
            options.names(study.folder) | {"split": split, "pool": setting.pool} | done._asdict()
        )
        return
    rate = f" at {done.n_bytes / done.seconds:,.0f} bytes/s" if done.seconds else ""
    click.echo(
        f"{study.folder.title}, {split}: {done.n_texts:,} distinct texts; "
        f"{done.n_computed:,} computed{rate}, {done.n_texts - done.n_computed:,} already stored."
    )


@click.command()
@_probing
def lasso(**flags: Any) -> None:
    """Fit a sparse probe for each sense in each extracted split, and print the tables."""
    study = options.open_study(flags)
    splits = study.splits(flags["split"], extracted_only=True)
    probes = _probe(study, splits, flags)
    if "implicit" in splits and _has_wider_implicit(study, probes):
        log.info(
            "Some implicit relations here lie inside one sentence, unlike the thesis's. "
            "Compare with --inter-sentential."
        )
    _show(study, probes, flags["as_json"])


def _probe(study: Study, splits: list[str], flags: options.Flags) -> Probes:
    from probe.runs.probing import run_probes

    senses = study.senses(flags["senses"])
    return run_probes(study, senses, splits, options.setting(study, flags), flags["jobs"])


def _has_wider_implicit(study: Study, probes: Probes) -> bool:
    is_wider = any(r.type == "Implicit" and not r.inter_sentential for r in study.corpus)
    return is_wider and not probes.setting.inter_sentential


def _as_json(probes: Probes) -> dict[str, Any]:
    from probe.lasso.result import correlations
    from probe.report.thesis import summary

    return {
        "setting": asdict(probes.setting),
        "precision": probes.precision,
        "results": [
            summary(r) | {"neurons": r.neurons, "weights": r.weights} for r in probes.results
        ],
        "correlations": correlations(probes.results),
        "skipped": [skipped._asdict() for skipped in probes.skipped],
    }


def _show(study: Study, probes: Probes, as_json: bool, narrow: Probes | None = None) -> None:
    """Print and save the tables; with `narrow`, the inter-sentential figures after them."""
    from probe.report import output, thesis

    reasons = list(map(str, probes.skipped))
    probes.require_results()
    edition = study.folder.corpus["edition"]
    blocks = [output.caption(study.folder, probes.setting)]
    blocks += [table.to_text() for table in thesis.tables(probes.results, edition)]
    blocks += ["\n".join(["Not probed", *reasons])] * bool(reasons)
    content = options.names(study.folder) | _as_json(probes)
    log.info("Wrote the tables to %s.", output.write_tables(study.folder, probes.setting))
    if narrow and narrow.results:
        output.write_tables(study.folder, narrow.setting)
        title = "Table 5.2 again, without the implicit relations inside a sentence"
        blocks.append(replace(thesis.accuracies(narrow.results, edition), title=title).to_text())
        content["inter_sentential"] = _as_json(narrow)
    if as_json:
        options.print_json(content)
    else:
        click.echo("\n\n".join(blocks))
