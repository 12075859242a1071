"""The commands that repeat each kind of result, as lists of words, from its stored rows.

They stand apart from their views, since `probe status` loads nothing that fits or draws.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from probe.corpora.positive_controls import POSITIVE_CONTROL_SPLIT
from probe.options.commands import COMMANDS, OPTIONS, READING, command_line
from probe.options.option import options_of
from probe.options.table import ExplainOptions, Resources
from probe.results.folder import StudyFolder
from probe.results.results import Results
from probe.results.rows import Cells, Row, Rows
from probe.results.storage import ResultStore
from probe.tasks.protocols import EVERY_PROTOCOL

_Commands = Iterator[list[str]]
_ABLATE_OPTIONS = "columns", "neurons", "max_pairs", "random_neurons"


def why_not_repeatable(store: ResultStore) -> str:
    if store.setting.protocol not in EVERY_PROTOCOL:
        return f"This release does not run the protocol {store.setting.protocol}."
    folder, grid = store.folder, store.rows("sweep").first("sweep-grid")
    has_sources = all(grid["models"]) if grid else folder.model.source or not folder.has_model
    return "" if has_sources else "It needs an Encoder, which only Python can give."


def with_study(words: list[str], folder: StudyFolder) -> list[str]:
    """Name the corpus and the model too, so that a command works in an empty run folder."""
    model, corpus = folder.model, folder.corpus.request
    named = {"corpus": corpus.sources} | {name: getattr(corpus, name) for name in READING}
    named |= {"features" if model.features else "model": model.source, "layer": model.layer}
    accepted = (name for name in named if name in COMMANDS[words[0]].flags)
    return [*words, *(word for name in accepted for word in OPTIONS[name].spelled(named[name]))]


def lasso(results: Results) -> _Commands:
    for probes in results.of("table-5.2").grouped("split"):
        yield _for_tasks("lasso", results, probes)


def replication(results: Results) -> _Commands:
    counted = Rows(rows[0].having(n_seeds=len(rows)) for rows in results.of("seeds").by_task())
    for tasks in counted.grouped("split", "n_seeds"):
        yield _for_tasks("run", results, tasks, n_seeds=tasks[0]["n_seeds"])


class _Extras(NamedTuple):
    """What `evidence` was asked about one task."""

    controls: tuple[str, ...]
    erase: tuple[str, ...]
    by: tuple[str, ...]
    full: bool

    @classmethod
    def of(cls, rows: Rows) -> _Extras:
        has_compression = any("compression" in row for row in rows.of("evidence-presence"))
        return cls(
            controls=tuple(rows.of("evidence-controls").distinct("control")) or ("none",),
            erase=tuple(rows.of("evidence-erasure").distinct("source")),
            by=tuple(rows.of("evidence-columns").distinct("column")),
            full=has_compression or bool(rows.of("evidence-neurons")),
        )


def evidence(results: Results) -> _Commands:
    """Tasks share a command only if they were asked the same, since a verdict counts controls."""
    groups: dict[tuple[str, _Extras], Rows] = {}
    for rows in results.rows.by_task():
        verdict = rows.first("evidence-verdicts")
        if verdict and verdict["split"] != POSITIVE_CONTROL_SPLIT:
            key = verdict["split"], _Extras.of(rows)
            groups[key] = Rows([*groups.get(key, ()), verdict])

    # The positive control runs only beside a sense, and gets that command's controls.
    known_tasks, beside = results.rows.where(split=POSITIVE_CONTROL_SPLIT), None
    if groups and known_tasks.of("evidence-verdicts"):
        wanted = _Extras.of(known_tasks)
        beside = max(groups, key=lambda key: len({*key[1].controls} & {*wanted.controls}))
        if (beside[1].controls, beside[1].full) != (wanted.controls, wanted.full):
            verdicts, beside = groups[beside], None
            yield _for_tasks(
                "evidence", results, verdicts, **wanted._asdict(), positive_control=True
            )
    for key, verdicts in groups.items():
        extras = key[1]._asdict()
        yield _for_tasks("evidence", results, verdicts, **extras, positive_control=key == beside)


def transfer(results: Results) -> _Commands:
    """It needs both splits at once, and `evidence` takes those that have been extracted."""
    if not results.folder.model.features:
        yield command_line("extract", results.setting, spans=results.setting.span)
    rows = results.of("evidence-transfer")
    yield _for_tasks("evidence", results, rows, controls="none", full=True)


def explain(results: Results) -> _Commands:
    for about in results.of("explain"):
        split = None if about["split"] == POSITIVE_CONTROL_SPLIT else about["split"]
        task = {"neurons": about["neuron"], "sense": about["sense"], "split": split}
        inquiry = _of_section(ExplainOptions, about["inquiry"])
        yield command_line("explain", results.setting, **task, **inquiry)


def ablations_by_request(results: Results) -> list[Rows]:
    """Give the rows of each `ablate` command: one, or those of a search."""
    requests: dict[str, list[Row]] = {}
    for row in results.of("ablate"):
        requests.setdefault(repr([row.task, row.get("source"), row["inquiry"]]), []).append(row)
    return list(map(Rows, requests.values()))


def ablate(results: Results) -> _Commands:
    for row, *_ in ablations_by_request(results):
        inquiry = {name: row["inquiry"][name] for name in _ABLATE_OPTIONS}
        if row["sense"]:
            split = None if row["split"] == POSITIVE_CONTROL_SPLIT else row["split"]
            task = {"sense": row["sense"], "split": split}
            command, *flags = command_line("ablate", results.setting, **task, **inquiry)
        else:
            command, *flags = command_line("ablate", seed=results.setting.seed, **inquiry)
        yield [command, *filter(None, [row.get("source")]), *flags]


def steering(results: Results) -> _Commands:
    for row in results.of("steering"):
        how = row.pick("sense", "split", "strength", "connectives")
        sizes = {"contexts": row["contexts_asked"], "directions": row["n_directions"]}
        yield command_line("generate", results.setting, **how, **sizes)


def semder(results: Results) -> _Commands:
    for setups in results.of("semder-setup").grouped("split"):
        yield _for_tasks("semder", results, setups, **_resources(setups))


def compare(results: Results) -> _Commands:
    names = [name.casefold() for name in results.of("compare-table-2").distinct("system")]
    systems = [name for name in names if name != "probe"]
    for setups in results.of("compare-setup").grouped("split"):
        yield _for_tasks("compare", results, setups, systems=systems, **_resources(setups))


def classify(results: Results) -> _Commands:
    for rows in results.of("classify").grouped("split"):
        systems, split = set(rows.column("system")), rows[0]["split"]
        if results.setting.state:  # It may have been interrupted before the lasso was stored.
            systems.add("lasso")
        yield command_line(
            "classify",
            results.setting,
            level=rows[0]["level"],
            split=split,
            systems=sorted(systems),
            by=results.of("classify-errors", split=split).distinct("column"),
            **_resources(results.of("classify-setup", split=split)),
        )


def sweep(results: Results) -> _Commands:
    grid = results.of("sweep-grid")[0]
    axes = grid.pick("models", "layers", "states", "pools", "spans", "seeds", "level")
    if grid["level"]:
        yield command_line("sweep", results.setting, **axes, split=grid["split"])
    else:
        has_evidence = bool(results.of("sweep-evidence"))
        yield _for_tasks("sweep", results, results.of("sweep"), **axes, evidence=has_evidence)


def _for_tasks(command: str, results: Results, rows: Rows, **values: Any) -> list[str]:
    """Give the command that repeats some rows: their senses, and their split if it is one."""
    splits = rows.distinct("split")
    split = splits[0] if len(splits) == 1 else None
    senses = rows.distinct("sense")
    return command_line(command, results.setting, split=split, senses=senses, **values)


def _resources(setups: Rows) -> Cells:
    return _of_section(Resources, setups[0]["resources"])


def _of_section(section: type, stored: Cells) -> Cells:
    """A record supplies the values of options, and never decides which options are given."""
    return {name: stored[name] for name in options_of(section) if name in stored}
