"""Options that several commands share, and the objects that they stand for."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from probe.models.checkpoint import POOLS, STATES

if TYPE_CHECKING:
    from probe.extraction.extractor import Extractor
    from probe.runs.folder import Setting, StudyFolder
    from probe.runs.inputs import CorpusRequest
    from probe.runs.study import Study

log = logging.getLogger(__name__)

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
Flags = dict[str, Any]


def choice(*values: str) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _parse_columns(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter('write ROLE=NAME, as in --column "sense=My label".')
    return {role.strip().casefold(): name for role, name in (pair.split("=", 1) for pair in pairs)}


seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="Of every random draw.",
)
device = click.option(
    "--device", default="auto", metavar="auto|cpu|cuda[:N]", help="Where the model runs."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
with_text = click.option(
    "--text/--no-text",
    "with_text",
    default=True,
    help="Quote the corpus in the report. The PDTB may not be redistributed.",
)
split = click.option(
    "--split", type=choice("implicit", "explicit", "all"), help="Which types of relation."
)
jobs = click.option(
    "--jobs", type=click.IntRange(min=1), help="Fits at one time. [default: all cores]"
)
run = click.option(
    "--run",
    "--run-dir",  # torchrun takes --run for an option of its own.
    "run",
    type=click.Path(file_okay=False, path_type=Path),
    default="probe-run",
    help="The run folder. It remembers the corpus and the model.",
)
model = together(
    click.option(
        "--model",
        metavar="PATH|NAME",
        help="A checkpoint, `radford`, `bundled` or hf:NAME. "
        "[default: radford if present, else bundled]",
    ),
    click.option("--layer", type=int, help="Of a model with several. [default: the last]"),
)
features = click.option(
    "--features",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.npy",
    help="States from another tool, one row per line of `probe corpus export`.",
)
corpus = together(
    click.option(
        "--corpus",
        multiple=True,
        metavar="PATH|NAME",
        help="A file, a folder, `gdtb` or `demo`. Repeat it to join several. [default: demo]",
    ),
    click.option("--format", metavar="NAME", help="The corpus's format, if it is not recognised."),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=NAME",
        callback=_parse_columns,
        help="A table's column for arg1, arg2, text, sense, type, doc, connective or part.",
    ),
    click.option(
        "--detokenise/--no-detokenise",
        default=None,
        help="Turn `wo n't .` into `won't.`. [default: in files that look tokenised]",
    ),
)
extraction = together(
    click.option("--state", type=choice(*STATES), help="Both are always stored. [default: hidden]"),
    click.option("--pool", type=choice(*POOLS), help="Over the text. [default: the model's own]"),
    device,
    click.option(
        "--precision",
        type=choice("auto", "fp32", "fp16", "bf16"),
        default="auto",
        help="Of the matrix products. auto: fp32 on a CPU, checked fp16 on a GPU.",
    ),
    click.option("--batch-size", type=click.IntRange(min=1), help="The most texts in one step."),
)
study = together(corpus, model, run, extraction)
drawing = together(
    split,
    click.option(
        "--parts",
        type=choice("random", "given", "ji", "lin", "conll"),
        help="Drawn 70/15/15, the corpus's own, or WSJ sections. "
        "[default: given for a table that has them, else random]",
    ),
    click.option(
        "--inter-sentential", is_flag=True, help="Drop implicit relations inside a sentence."
    ),
    seed,
)
tasks = together(
    click.option(
        "--sense",
        "senses",
        multiple=True,
        help="At any level, such as Contingency.Cause. Repeatable. [default: every top-level one]",
    ),
    drawing,
    jobs,
)
protocol = together(
    click.option(
        "--protocol",
        type=choice("thesis", "strict"),
        default="thesis",
        help="strict: whole documents in one part, standardised features, a cautious C.",
    ),
    click.option("--balance/--no-balance", default=True, help="As many negatives as positives."),
)
one_probe = together(
    click.option("--sense", help="Use this sense's probe, as `probe lasso` fits it."),
    drawing,
    protocol,
)


def corpus_request(flags: Flags) -> CorpusRequest:
    from probe.runs.inputs import CorpusRequest

    return CorpusRequest(flags["corpus"], flags["format"], flags["columns"], flags["detokenise"])


def open_study(flags: Flags) -> Study:
    from probe.runs.opening import open_study

    names = ("model", "layer", "features", "device", "precision", "batch_size", "must_have_results")
    given = {name: flags[name] for name in names if name in flags}
    return open_study(flags["run"], corpus_request(flags), **given)


def open_extractor(flags: Flags) -> Extractor:
    """Load the model alone, and leave the run folder as it is."""
    from probe.extraction.extractor import Extractor
    from probe.runs.inputs import resolve_model

    if flags["corpus"]:
        log.info("Without --sense, --corpus is not used.")
    checkpoint = resolve_model(flags["run"], flags["model"], flags["layer"])
    return Extractor(checkpoint, flags["device"], flags["precision"])


def setting(opened: Study, flags: Flags) -> Setting:
    given = {name: flags[name] for name in ("seed", "balance", "inter_sentential") if name in flags}
    protocol = flags.get("protocol", "thesis")
    if "state" not in flags:  # The command uses no language model.
        return opened.setting(protocol, flags["parts"], **given)
    return opened.with_read_out(
        opened.setting(protocol, flags.get("parts"), **given), flags["state"], flags["pool"]
    )


def names(folder: StudyFolder) -> dict[str, Any]:
    """Open every JSON answer with the model and the corpus."""
    caveat = {"caveat": folder.corpus["caveat"]} if folder.corpus["caveat"] else {}
    return {"model": folder.model["name"], "corpus": folder.corpus["name"]} | caveat


def print_json(content: object) -> None:
    click.echo(json.dumps(content, indent=1, allow_nan=False))
