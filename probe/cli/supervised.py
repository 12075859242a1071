"""`probe semder` and `probe compare`."""

from __future__ import annotations

import logging
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import click

from probe.cli import options
from probe.errors import ProbeError

log = logging.getLogger(__name__)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_resources = options.together(
    click.option(
        "--memory",
        metavar="PATH|word2vec",
        help="word2vec or GloVe vectors for the memory. [default: trained on the train part]",
    ),
    click.option(
        "--embeddings",
        metavar="PATH|word2vec",
        help="Vectors to start the embeddings from. [default: likewise]",
    ),
    click.option(
        "--attention-size",
        type=click.IntRange(1, 4096),
        default=128,
        help="d_a; the paper tries 32, 64 and 128.",
    ),
    click.option("--lexicon", type=_FILE, help="Word polarities, for the SVM."),
    click.option("--clusters", type=_FILE, help="Brown clusters, for the SVM."),
    click.option(
        "--parses", type=_FILE, multiple=True, help="CoNLL's parses.json, for the SVM. Repeatable."
    ),
)


@click.command()
@options.tasks
@_resources
@click.option(
    "--load", type=_FILE, help="A saved SeMDER, to label --pairs with instead of training."
)
@click.option("--pairs", type=_FILE, help="A table with the columns arg1 and arg2.")
@options.corpus
@options.run
@options.device
@options.as_json
def semder(load: Path | None, pairs: Path | None, **flags: Any) -> None:
    """Train SeMDER, SCNN and an SVM under the protocol of Zhang, Xiong and Su (2016)."""
    if load and pairs:
        _label(load, pairs, flags["memory"], flags["as_json"])
    elif load or pairs:
        raise click.UsageError("--load and --pairs go together.")
    else:
        _train("semder", flags | {"protocol": "paper"})


@click.command()
@options.tasks
@click.option(
    "--protocol",
    type=options.choice("thesis", "strict", "paper"),
    default="thesis",
    help="paper: SeMDER's, with natural test parts and F1.",
)
@_resources
@options.study
@options.features
@options.as_json
def compare(**flags: Any) -> None:
    """Set the lasso probe beside SeMDER, SCNN and an SVM, on identical examples and parts."""
    _train("compare", flags)


def _train(kind: str, flags: options.Flags) -> None:
    from probe.report import output, supervised
    from probe.runs.supervised import run_supervised
    from probe.supervised.resources import Resources

    study = options.open_study(flags)
    resources = Resources(**{field.name: flags[field.name] for field in fields(Resources)})
    setting = replace(options.setting(study, flags), variant=resources.variant())
    (split,) = study.splits(flags["split"] or study.implicit_or_all(), extracted_only=False)
    senses = study.senses(flags["senses"])
    if setting.protocol == "paper" and not flags["senses"]:
        senses = [sense for sense in senses if sense != "EntRel"]
    records, skipped = run_supervised(
        study, senses, split, setting, resources, flags["device"], kind
    )
    if not records:
        raise ProbeError(
            "\n".join([*map(str, skipped), "Nothing was trained. Give more examples."])
        )
    folder = output.write_tables(study.folder, setting)
    output.write_figures(study.folder, setting, kind)
    log.info("Wrote the results and the trained models to %s.", folder)

    if flags["as_json"]:
        results = supervised.system_rows(records)
        for record in records:
            record["saved"] = str(folder / kind / record["saved"])
            del record["systems"]
        content = {"setting": asdict(setting), "results": results, "tasks": records}
        content["skipped"] = [skip._asdict() for skip in skipped]
        options.print_json(options.names(study.folder) | content)
    else:
        tables = supervised.tables(kind, records, study.folder.corpus["edition"])
        blocks = [output.caption(study.folder, setting), *(table.to_text() for table in tables)]
        click.echo("\n\n".join([*blocks, *map(str, skipped)]))


def _label(model: Path, table: Path, memory: str | None, as_json: bool) -> None:
    from probe.corpora.formats.table import read_pairs
    from probe.report.supervised import labelled
    from probe.supervised.classifier import SavedClassifier

    saved = SavedClassifier.load(model)
    rows = saved.label(read_pairs(table), memory)
    if as_json:
        options.print_json({"sense": saved.sense, "results": rows})
    else:
        click.echo(labelled(saved.sense, rows).to_text())
