"""`open_run`, and the `Run` that it returns: a study from Python."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from probe.corpora.tasks import SPLITS
from probe.errors import ProbeError, check_choice
from probe.extraction.tracing import trace
from probe.files import expanded
from probe.heat_maps import Trace
from probe.models.checkpoint import ReadOut
from probe.models.loading import ModelSource
from probe.report import evidence_plots, output, probe_plots, style, supervised, thesis
from probe.report.evidence_tables import verdicts
from probe.report.findings import findings
from probe.report.page import write_report
from probe.report.templating import render
from probe.runs.control_states import NAMES as CONTROLS
from probe.runs.evidence import run_evidence
from probe.runs.folder import KINDS, Setting, StudyFolder
from probe.runs.inputs import CorpusRequest
from probe.runs.inspection import probe_gauge, probed_task
from probe.runs.opening import open_study, reopen_study
from probe.runs.probing import restore, run_probes
from probe.runs.study import Study

log = logging.getLogger(__name__)

_Path = str | PathLike[str]
_CHOICES = ("protocol", "state", "pool", "seed", "parts", "balance", "inter_sentential")


def open_run(
    folder: _Path = "probe-run",
    *,
    corpus: _Path | Sequence[_Path] | None = None,
    model: ModelSource | None = None,
    layer: int | None = None,
    columns: Mapping[str, str] | None = None,
    device: str = "auto",
) -> Run:
    """Open a run folder's current study. Naming a corpus or a model starts, or resumes, another.

    Args:
        folder: The same as the commands' `--run`.
        corpus: As for `load_corpus`, with `columns`. By default, the folder's.
        model: As for `load_model`, with `layer` and `device`. By default, the folder's.
    """
    run = expanded(folder).absolute()
    if corpus is None and model is None and layer is None and columns is None:
        if not (current := StudyFolder.current(run)):
            raise ProbeError(f"{folder} holds no study. Name a corpus and a model to start one.")
        return Run(current, device)
    sources: list[str] = []
    for source in (
        [] if corpus is None else corpus if isinstance(corpus, list | tuple) else [corpus]
    ):
        if not isinstance(source, str | PathLike):
            raise ProbeError(
                "Give the corpus by name or path, so that the folder can remember it. "
                "Save a DataFrame with to_csv first."
            )
        sources.append(fspath(source))
    request = CorpusRequest(sources, columns=columns or {})
    study = open_study(run, request, model, device=device, layer=layer)
    return Run(study.folder, device, study)


class Run:
    """One model on one corpus, with its stored results. Get one from `open_run`.

    `**setting` stands for the commands' options: `protocol`, `state`, `pool`, `seed`, `parts`,
    `balance` and `inter_sentential`. For a table or a plot, they choose among the stored results.
    """

    def __init__(self, folder: StudyFolder, device: str, study: Study | None = None) -> None:
        self._folder, self._device, self._opened = folder, device, study
        self.title = folder.title

    def __repr__(self) -> str:
        return f"<Run {self.title}: {self._folder.path}>"

    def _repr_html_(self) -> str:
        found = {setting: findings(self._folder, setting) for setting in self._folder.settings()}
        return render("summary.html", title=self.title, findings=found)

    def lasso(
        self, senses: str | Sequence[str] = (), split: str | None = None, **setting: Any
    ) -> pd.DataFrame:
        """Fit and store a probe for each sense and split, and return one row for each."""
        chosen = self._setting(setting, ["thesis", "strict"])
        probes = run_probes(self._study, *self._tasks(senses, split), chosen, None)
        for skipped in probes.skipped if probes.results else ():
            log.warning("Not probed: %s", skipped)
        return pd.DataFrame(map(thesis.summary, probes.require_results()))

    def evidence(
        self,
        senses: str | Sequence[str] = (),
        split: str | None = None,
        controls: str | Sequence[str] = (),
        **setting: Any,
    ) -> pd.DataFrame:
        """Weigh and store the evidence, and return the verdicts. `table` has the figures."""
        names = [controls] if isinstance(controls, str) else controls
        for name in names:
            check_choice("control", name, [*CONTROLS, "all", "none"])
        chosen = self._setting(setting, ["strict"])
        found = run_evidence(self._study, *self._tasks(senses, split), chosen, names, None)
        return pd.DataFrame(verdicts(found.results).rows)

    def trace(self, text: str, sense: str, split: str | None = None, **setting: Any) -> Trace:
        """Give a probe's score at every character. `Model.trace` follows one neuron."""
        study, chosen = self._study, self._setting(setting, ["thesis", "strict"])
        extractor = study.require_model().extractor
        gauge = probe_gauge(study, *probed_task(study, sense, split and split.lower()), chosen)
        return trace(extractor, [text], [gauge], ReadOut(chosen.state, chosen.pool))[0]

    def report(self, path: _Path | None = None, *, text: bool = True) -> Path:
        """Write every table and figure and the page, and return its path. See `probe report`."""
        if path and Path(path).is_dir():
            raise ProbeError(f"{path} is a folder. Name a file, such as report.html.")
        return write_report(self._folder, lambda: self._study, Path(path) if path else None, text)

    def table(self, name: str = "table-5.2", **setting: Any) -> pd.DataFrame:
        """Give the rows of a stored table, each with its setting. It is named as its CSV file."""
        tables = [
            (table, chosen)
            for chosen in self._matching(setting)
            for kind in KINDS
            for table in output.stored_tables(self._folder, chosen, kind)
        ]
        if not tables:
            raise self._nothing_stored("result", "lasso")
        name = name.removesuffix(".csv")
        check_choice("table", name, dict.fromkeys(table.name for table, _ in tables))
        return pd.DataFrame(
            {**row, **asdict(chosen)}
            for table, chosen in tables
            if table.name == name
            for row in table.rows
        )

    def plot_accuracy(self, ax: Axes | None = None, **setting: Any) -> Axes:
        """Draw each probe's accuracy against its number of active neurons."""
        results = list(map(restore, self._stored("lasso", setting)))
        return probe_plots.plot_accuracy(results, style.or_new(ax))

    def plot_weights(self, sense: str, split: str, ax: Axes | None = None, **setting: Any) -> Axes:
        """Draw a probe's active weights, as in Figures 5.2 and 5.3 of the thesis."""
        (record,) = self._stored("lasso", setting, sense, split)
        return probe_plots.plot_weights(restore(record), style.or_new(ax))

    def plot_controls(self, sense: str, split: str, ax: Axes | None = None, **setting: Any) -> Axes:
        """Draw the model's accuracy beside each control's."""
        return evidence_plots.plot_controls(self._weighed(sense, split, setting), style.or_new(ax))

    def plot_sparsity(self, sense: str, split: str, ax: Axes | None = None, **setting: Any) -> Axes:
        """Draw accuracy against the number of neurons: chosen, rotated and random."""
        return evidence_plots.plot_sparsity(self._weighed(sense, split, setting), style.or_new(ax))

    def plot_best_neuron(
        self, sense: str, split: str, ax: Axes | None = None, **setting: Any
    ) -> Axes:
        """Draw the best single neuron's values, by class."""
        record = self._weighed(sense, split, setting)
        return evidence_plots.plot_best_neuron(record, style.or_new(ax))

    def plot_comparison(
        self, sense: str, split: str, ax: Axes | None = None, **setting: Any
    ) -> Axes:
        """Draw the probe beside the supervised systems, from `probe compare`."""
        (record,) = self._stored("compare", setting, sense, split)
        return supervised.plot_systems(record, style.or_new(ax))

    @cached_property
    def _study(self) -> Study:
        return self._opened or reopen_study(self._folder, self._device)

    def _tasks(self, senses: str | Sequence[str], split: str | None) -> tuple[list[str], list[str]]:
        chosen = self._study.senses([senses] if isinstance(senses, str) else senses)
        return chosen, self._study.splits(split and split.lower(), extracted_only=False)

    def _setting(self, given: Mapping[str, Any], protocols: Sequence[str]) -> Setting:
        for name in given:
            check_choice("option", name, [*_CHOICES, "senses"])
        options = dict(given)
        check_choice("protocol", protocol := options.pop("protocol", protocols[0]), protocols)
        seed = options.get("seed", 0)
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise ProbeError(f"The seed is {seed!r}. Give a whole number from 0.")
        options["seed"] = int(seed)
        state, pool, scheme = (options.pop(name, None) for name in ("state", "pool", "parts"))
        setting = self._study.setting(protocol, scheme, **options)
        return self._study.with_read_out(setting, state, pool)

    def _matching(self, wanted: Mapping[str, Any]) -> list[Setting]:
        for name in wanted:
            check_choice("option", name, [field.name for field in fields(Setting)])
        return [s for s in self._folder.settings() if wanted.items() <= asdict(s).items()]

    def _stored(
        self, kind: str, wanted: Mapping[str, Any], sense: str = "", split: str = ""
    ) -> list[dict[str, Any]]:
        """Find the records of one setting: the only one that matches, or the only plain one."""
        if sense:
            check_choice("split", split := split.lower(), SPLITS)
        stored, task = self._folder.load(kind), (sense.casefold(), split)
        found = {
            setting: records
            for setting in self._matching(wanted)
            if (
                records := [
                    record
                    for record in stored.get(setting, [])
                    if not sense or (record["sense"].casefold(), record["split"]) == task
                ]
            )
        }
        if not found:
            raise self._nothing_stored(
                f"{kind} result" + f" for {sense}, {split}" * bool(sense), kind
            )
        first, *others = found
        if rivals := [setting for setting in others if setting.rank == first.rank]:
            differing = [
                f"{name}={value!r}"
                for name, value in asdict(first).items()
                if any(getattr(rival, name) != value for rival in rivals)
            ]
            raise ProbeError(
                f"Several settings match: {'; '.join(map(str, [first, *rivals]))}. "
                f"Choose one, as with {', '.join(differing)}."
            )
        return found[first]

    def _weighed(self, sense: str, split: str, wanted: Mapping[str, Any]) -> dict[str, Any]:
        (record,) = self._stored("evidence", wanted, sense, split)
        if not record["presence"]:
            raise ProbeError(f"There is nothing to draw for {sense}, {split}. {record['reason']}")
        return record

    def _nothing_stored(self, what: str, kind: str) -> ProbeError:
        how = f"the method {kind}" if hasattr(self, kind) else f"the command `probe {kind}`"
        return ProbeError(
            f"{self.title} has no {what} in that setting. Compute it first, with {how}."
        )
