"""A study from Python: `open_run`, the `Run` that it returns, and `sweep`."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from probe.analyses import reporting
from probe.analyses.evidence import details
from probe.analyses.evidence import plots as evidence_plots
from probe.analyses.evidence.examining import evidence_study, run_evidence
from probe.analyses.evidence.rows import Evidence
from probe.analyses.neurons import ablation, ablation_view, explanation_view, steering, tracing
from probe.analyses.neurons.explaining import run_explanation
from probe.analyses.probes import applying, thesis
from probe.analyses.probes import plots as probe_plots
from probe.analyses.probes.fitting import N_SEEDS, run_probes, run_replication
from probe.analyses.supervised import classification_view, comparison_view
from probe.analyses.supervised.classifying import run_classification
from probe.analyses.supervised.comparing import run_comparison, run_semder
from probe.analyses.sweep import plots as sweep_plots
from probe.analyses.sweep.plan import make_plan
from probe.analyses.sweep.running import run_sweep
from probe.corpora.positive_controls import POSITIVE_CONTROL_SPLIT, POSITIVE_CONTROLS
from probe.errors import ProbeError, check_choice
from probe.files import expanded
from probe.heat_maps import Trace
from probe.models.loading import ModelSource
from probe.models.reading import INTACT
from probe.options.commands import READING, Options
from probe.options.table import ExplainOptions
from probe.report import style, views
from probe.report.markup import render
from probe.results.results import Results
from probe.results.rows import Rows
from probe.results.storage import PREDICTION_COLUMNS
from probe.study import lookup, states
from probe.study.opening import current_study, open_study
from probe.study.overwriting import refuse_overwriting
from probe.study.sources import Sources
from probe.study.status import status
from probe.study.study import Study

log = logging.getLogger(__name__)

_Path = str | PathLike[str]
_Names = str | Sequence[str]


def open_run(
    folder: _Path = "probe-run",
    *,
    corpus: _Path | Sequence[_Path] | pd.DataFrame | None = None,
    model: ModelSource | None = None,
    layer: int | str | None = None,
    columns: Mapping[str, str] | None = None,
    device: str = "auto",
    format: str | None = None,
    detokenise: bool | None = None,
    encoding: str | None = None,
    features: _Path | None = None,
    precision: str = "auto",
    batch_size: int | None = None,
    jobs: int | None = None,
    bins: int | None = None,
) -> Run:
    """Open a run folder's current study. Naming a corpus or a model starts, or resumes, another.

    Args:
        folder: The same as the commands' `--run`.
        corpus: As for `load_corpus`, with `columns`, `format`, `detokenise`, `encoding` and
            `bins`. A DataFrame is copied into the folder. By default, the folder's corpus.
        model: As for `load_model`, with `layer`, `device` and `precision`. By default, the
            folder's model.
        features: In place of a model, a `.npy` file with one row for each relation.
        batch_size: The most texts in one step of the model.
        jobs: How many tasks are fitted at one time. By default, one for each core.
    """
    named = {"corpus": corpus, "model": model, "layer": layer, "features": features}
    named |= dict(zip(READING, (format, columns, detokenise, encoding, bins), strict=True))
    computing = {"device": device, "precision": precision, "batch_size": batch_size, "jobs": jobs}
    options = _opening(folder, named | computing)
    if any(value is not None for value in named.values()):
        return Run(open_study(options))
    current = current_study(options)
    if not current:
        raise ProbeError(f"{folder} holds no study. Name a corpus and a model to start one.")
    current.check_features_unchanged()
    return Run(current)


def sweep(
    folder: _Path = "probe-run",
    *,
    corpus: _Path | Sequence[_Path] | pd.DataFrame | None = None,
    models: ModelSource | Sequence[ModelSource] = (),
    layers: int | str | Sequence[int | str] = (),
    states: _Names = (),
    pools: _Names = (),
    spans: _Names = (),
    seeds: int | Sequence[int] = 0,
    senses: _Names = (),
    split: str | None = None,
    inter_sentential: bool | None = None,
    evidence: bool = False,
    refit: bool = False,
    level: int | str | None = None,
    parts: str | None = None,
    where: _Names = (),
    **opening: Any,
) -> pd.DataFrame:
    """Cross models and read-outs under the crossfit protocol, and return one row for each cell.

    `open_run(folder).table("sweep-best")` has each model's score at the layers that the training
    folds chose, and `"sweep-comparisons"` the paired tests. `docs/sweep.md` has the method.

    Args:
        folder: The run folder.
        corpus: As for `open_run`.
        models: Each as for `load_model`. By default, the folder's.
        layers: Numbers, `"mlp3"` and the like, `"all"` or `"all-mlp"`. By default, the last.
        states: By default, each model's own.
        pools: Likewise.
        spans: `"text"`, `"arg1"`, `"connective"`, `"arg2"` or `"pair"`.
        seeds: Each divides the documents into folds anew.
        senses: By default, every top-level one.
        split: By default, every one.
        inter_sentential: Leave out implicit relations inside a sentence. By default they are left
            out wherever the corpus tells which they are.
        evidence: Also give a verdict and run every control, at the place that each fold chose.
        refit: Fit stored cells again.
        level: As for `Run.classify`: choose among classes, and score that by macro-F1.
        parts: `"random"` makes five folds of a table that has parts of its own.
        where: Conditions on the corpus's rows, such as `"genre=news"`.
        **opening: `columns`, `format`, `detokenise`, `encoding`, `bins`, `device`, `precision`,
            `batch_size` and `jobs`, as for `open_run`.
    """
    for name in opening:
        check_choice("option", name, [*READING, "device", "precision", "batch_size", "jobs"])
    sources = open_study(_opening(folder, {"corpus": corpus} | opening), needs_model=False)
    axes = {"models": models, "layers": layers, "states": states, "pools": pools, "spans": spans}
    switches = {"inter_sentential": inter_sentential, "evidence": evidence, "refit": refit}
    examples = {"senses": senses, "split": split, "parts": parts, "where": where}
    options = sources.options.for_call(
        "sweep", axes | switches, seeds=seeds, level=level, **examples
    )
    results = run_sweep(make_plan(sources, options))
    return _frame(_with_notices(results).of("sweep") if results else [])


class Run:
    """One study of a run folder: a model on a corpus, with its results. Get one from `open_run`.

    `**setting` stands for the commands' options: `protocol`, `state`, `pool`, `span`, `seed`,
    `parts`, `balance`, `where`, `inter_sentential`, `precision` and `test_corpus`. A method that
    fits also takes `jobs` and `refit`. For a table or a plot, they choose among the stored ones.
    """

    def __init__(self, sources: Sources) -> None:
        self._sources, self._folder = sources, sources.folder
        self.title = sources.folder.title

    def __repr__(self) -> str:
        return f"<Run {self.title}: {self._folder.path}>"

    def _repr_html_(self) -> str:
        by_setting = {
            results.setting: views.findings(results) for results in self._sources.results()
        }
        return render("summary.html", title=self.title, findings=by_setting)

    def states(self, split: str = "all", **setting: Any) -> tuple[np.ndarray, pd.DataFrame]:
        """Give a split's states and a table of their rows. Only missing ones are computed."""
        options = self._options("states", setting, split=split)
        extracted = states.read_states(states.of_one_split(self._sources, options))
        return extracted.X, pd.DataFrame(extracted.about())

    def lasso(self, senses: _Names = (), split: str | None = None, **setting: Any) -> pd.DataFrame:
        """Fit and store a probe for each sense and split, and return one row for each."""
        results = run_probes(self._study("lasso", setting, senses=senses, split=split))
        return _frame(_with_notices(results).of("table-5.2"))

    def replicate(
        self,
        senses: _Names = (),
        split: str | None = None,
        *,
        n_seeds: int = N_SEEDS,
        **setting: Any,
    ) -> pd.DataFrame:
        """Give each probe's range over seeds, by default under the protocol `author`."""
        study = self._study("replicate", setting, senses=senses, split=split, n_seeds=n_seeds)
        results = run_replication(study, study.options.n_seeds or N_SEEDS)
        return _frame(thesis.probes_over_seeds(_with_notices(results)).rows)

    def evidence(
        self,
        senses: _Names = (),
        split: str | None = None,
        controls: _Names = (),
        *,
        by: _Names = (),
        erase: _Path | Sequence[_Path] = (),
        positive_control: bool = False,
        **setting: Any,
    ) -> pd.DataFrame:
        """Test each sense, and return the verdicts. `table("answer")` has them in plain words.

        `by` names columns of the corpus, such as `genre`, to break the scores down by.
        `erase` names columns, `"length"` or files of scores, to ask whether a sense is held
        apart from each.
        `positive_control` adds two tasks with a known answer, in the split `reference`.
        `full=True` also computes the tables that feed no answer; `table` does so when asked.
        """
        extras = {
            "controls": controls,
            "by": by,
            "erase": erase,
            "positive_control": positive_control,
        }
        options = self._options("evidence", setting, senses=senses, split=split, **extras)
        results = run_evidence(evidence_study(self._sources, options))
        return _frame(results.of("evidence-verdicts"))

    def apply(
        self, texts: Any, sense: str | None = None, split: str | None = None, **setting: Any
    ) -> pd.DataFrame:
        """Give a probe's `score` for each of a list of texts, or each row of a corpus.

        A corpus is given as to `load_corpus`, and needs no labels. `save` names a file to write the
        probe to, for `probe apply --load`.
        """
        options = self._options("apply", setting, sense=sense, split=split)
        refuse_overwriting(options, texts if isinstance(texts, str | PathLike) else None)
        study = Study.of(self._sources, options)
        return applying.apply_stored(study, applying.probe_of(study), texts)

    def semder(self, senses: _Names = (), split: str | None = None, **setting: Any) -> pd.DataFrame:
        """Train SeMDER, SCNN and an SVM, and return one row for each sense and system.

        It also takes `memory`, `embeddings`, `attention_size`, `lexicon`, `clusters` and `parses`.
        """
        options = self._options("semder", setting, senses=senses, split=split)
        return _frame(_with_notices(run_semder(self._sources, options)).of("semder-table-2"))

    def compare(
        self, senses: _Names = (), split: str | None = None, *, systems: _Names = (), **setting: Any
    ) -> pd.DataFrame:
        """Like `semder`, with the lasso probe on the same examples as the reference.

        `systems` names other heads, such as `"cnn"` and `"seq2seq"`. `table("compare-complement")`
        says what the probe adds to each.
        """
        options = self._options("compare", setting, senses=senses, split=split, systems=systems)
        return _frame(_with_notices(run_comparison(self._sources, options)).of("compare-table-2"))

    def classify(
        self,
        level: int | str = 1,
        systems: _Names = (),
        split: str | None = None,
        *,
        by: _Names = (),
        **setting: Any,
    ) -> pd.DataFrame:
        """Choose one class for each test relation, and return one row for each system.

        `level` is 1, 2 or `"conll"`. It takes the options of `semder`. `table` has the rest:
        `"classify-classes"`, `-confusion`, `-predictions`, and `-errors` for the columns in `by`.
        """
        options = self._options(
            "classify", setting, level=level, systems=systems, split=split, by=by
        )
        return _frame(classification_view.system_rows(run_classification(self._sources, options)))

    def predictions(
        self, sense: str, split: str, *, system: str | None = None, **setting: Any
    ) -> pd.DataFrame:
        """Give each example's part or fold, label and score, for one stored `system` or for all."""
        lines = lookup.predictions(self._sources, sense, split, system, setting)
        return pd.DataFrame(lines, columns=PREDICTION_COLUMNS).dropna(axis="columns", how="all")

    def trace(self, text: str, sense: str, split: str | None = None, **setting: Any) -> Trace:
        """Give a probe's score at every character. `Model.trace` follows one neuron."""
        study = self._study("trace", setting, sense=sense, split=split)
        return tracing.trace_probe(study, [text])[0]

    def extremes(
        self, of: int | str, split: str | None = None, *, n: int = 5, **setting: Any
    ) -> pd.DataFrame:
        """Give the `n` relations where a neuron, or a sense's probe, is highest and lowest."""
        sense, neuron = (of, None) if isinstance(of, str) else (None, of)
        study = self._study("trace", setting, sense=sense, split=split, top=n)
        extremes = tracing.find_extremes(study, neuron, study.options.top)
        ends = {"high": extremes.highest, "low": extremes.lowest}
        return pd.DataFrame({"end": end} | vars(row) for end in ends for row in ends[end])

    def explain(
        self,
        neuron: int | Sequence[int] | None = None,
        sense: str | None = None,
        split: str | None = None,
        *,
        relations: int | None = None,
        ablation: bool = True,
        random_neurons: int = ExplainOptions.random_neurons,
        **setting: Any,
    ) -> pd.DataFrame:
        """Say what neurons respond to, and what happens without them: a row for each neuron.

        With a `sense` and no `neuron`, they are the stable ones of its probe. `table` has the
        details: `"explain-contexts"`, `-words`, `-senses`, `-variance`, `-copies` and `-ablation`.
        """
        if isinstance(neuron, str):
            raise ProbeError(f"{neuron!r} is no neuron's number. Write sense={neuron!r}.")
        if split == POSITIVE_CONTROL_SPLIT and str(sense).casefold() in POSITIVE_CONTROLS:
            split = None
        if "neurons" in setting:
            raise ProbeError("explain has no option 'neurons'. Write neuron=, with one or a list.")
        how = {"relations": relations, "ablation": ablation, "random_neurons": random_neurons}
        options = self._options("explain", setting, neurons=neuron, sense=sense, split=split, **how)
        results = run_explanation(self._sources, options)
        return _frame(explanation_view.summary_rows(results))

    def ablate(
        self,
        pairs: _Path | pd.DataFrame | None = None,
        neurons: int | Sequence[int] = (),
        sense: str | None = None,
        split: str | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        **setting: Any,
    ) -> pd.DataFrame:
        """Hold neurons at their means, and give the `share_lost` of the model's preference.

        `pairs` has the columns `sentence_good` and `sentence_bad`, unless `columns` names others.
        A `sense` gives its neurons, and for explicit relations the pairs too. With neither that nor
        `neurons`, a search gives a row for each of the best. It also takes `max_pairs` and
        `random_neurons`.
        """
        options = self._options("ablate", setting, neurons=neurons, sense=sense, split=split)
        results = ablation.run_ablation(self._sources, options, pairs, columns or {})
        return _frame(ablation_view.public_rows(results))

    def generate(
        self,
        prompt: str = "",
        sense: str | None = None,
        split: str | None = None,
        *,
        measure: bool = True,
        **setting: Any,
    ) -> pd.DataFrame:
        """Continue a prompt, steered along a sense's probe if one is named: a row for each sample.

        It also takes `clamps` (values by neuron), `strength`, `samples`, `length`, `temperature`,
        `connectives`, `contexts` and `directions`. `table("steering")` has the measured effect.
        """
        study = self._study("generate", setting, sense=sense, split=split, measure=measure)
        steering.check_generation(study.options)
        if not sense:
            study.options.warn_unused("span", reason="without --sense")
        push = steering.along_probe(study) if sense else INTACT
        extractor, state = self._sources.extractor, study.setting.state
        samples = steering.continue_text(extractor, prompt, study.options, state, push)
        if sense and measure:
            steering.run_steering(study, push)
        return pd.DataFrame({"prompt": prompt, "sample": samples})

    def report(self, path: _Path | None = None, *, text: bool = True) -> Path:
        """Write every table and figure and the page, and return its path. See `probe report`."""
        page = expanded(path) if path else None
        refuse_overwriting(self._sources.options.having({"output": page}))
        return reporting.write_report(self._sources, page, text)

    def status(self) -> pd.DataFrame:
        """List what every study of the run folder holds: a row for each setting and kind."""
        return pd.DataFrame(
            {"model": study.model, "corpus": study.corpus, "current": study.current}
            | {"kind": stored.kind, "n_results": len(stored.tasks), **asdict(stored.setting)}
            | {"tasks": stored.tasks, "figures": stored.figures, "commands": stored.commands}
            for study in status(self._folder.run)
            for stored in study.results
        )

    def table(self, name: str = "table-5.2", **setting: Any) -> pd.DataFrame:
        """Give the rows of a stored table, each with its setting. It is named as its CSV file."""
        name = name.removesuffix(".csv")
        tables = [
            (table, results.setting)
            for results in lookup.matching(self._sources, setting)
            for table in views.tables(details.for_table(self._sources, results, name))
        ]
        if not tables:
            raise lookup.nothing_stored(self._folder, "result", "that gives this table")
        of_cells = {key: setting[key] for key in lookup.CELL_OPTIONS if key in setting}
        check_choice("table", name, dict.fromkeys(table.name for table, _ in tables))
        return pd.DataFrame(
            {**row, **{key: value for key, value in asdict(chosen).items() if key not in row}}
            for table, chosen in tables
            if table.name == name
            for row in table.rows
            if all(row.get(key, value) == value for key, value in of_cells.items())
        )

    def plot_neuron(
        self, neuron: int, ax: Axes | None = None, *, split: str | None = None, **setting: Any
    ) -> Axes:
        """Draw the histograms by sense of a neuron that `explain` has been asked about.

        Without a `split`, it is the first in which the neuron was explained, as in the report.
        """

        def select(results: Results) -> list[Rows]:
            explained = explanation_view.by_neuron(results)
            return [
                r for r in explained if r[0]["neuron"] == neuron and split in (None, r[0]["split"])
            ]

        matches = lookup.find(self._sources, select, setting)
        if not matches:
            raise lookup.nothing_stored(self._folder, f"explanation of neuron {neuron}", "explain")
        return explanation_view.plot_histograms(matches[0], style.or_new(ax))

    def plot_accuracy(self, ax: Axes | None = None, **setting: Any) -> Axes:
        """Draw each probe's accuracy against its number of active neurons."""
        probes = lookup.find(self._sources, lambda results: results.of("table-5.2"), setting)
        if not probes:
            raise lookup.nothing_stored(self._folder, "lasso result", "lasso")
        return probe_plots.plot_accuracy(Rows(probes), style.or_new(ax))

    def plot_weights(self, sense: str, split: str, ax: Axes | None = None, **setting: Any) -> Axes:
        """Draw a probe's active weights, as in Figures 5.2 and 5.3 of the thesis."""
        rows = lookup.task_rows(self._sources, "lasso", sense, split, setting)
        return probe_plots.plot_weights(rows, style.or_new(ax))

    def plot_controls(self, sense: str, split: str, ax: Axes | None = None, **setting: Any) -> Axes:
        """Draw the model's accuracy beside each control's."""
        return evidence_plots.plot_controls(self._assessed(sense, split, setting), style.or_new(ax))

    def plot_sparsity(self, sense: str, split: str, ax: Axes | None = None, **setting: Any) -> Axes:
        """Draw AUC against the number of neurons and of arbitrary directions, with the counts."""
        return evidence_plots.plot_sparsity(self._assessed(sense, split, setting), style.or_new(ax))

    def plot_best_neuron(
        self, sense: str, split: str, ax: Axes | None = None, **setting: Any
    ) -> Axes:
        """Draw the best single neuron's values, by class."""
        result = self._assessed(sense, split, setting)
        return evidence_plots.plot_best_neuron(result, style.or_new(ax))

    def plot_comparison(
        self, sense: str, split: str, ax: Axes | None = None, **setting: Any
    ) -> Axes:
        """Draw the probe beside the supervised systems, from `compare`."""
        rows = lookup.task_rows(self._sources, "compare", sense, split, setting)
        return comparison_view.plot_systems(rows.of("compare-table-2"), style.or_new(ax))

    def plot_sweep(self, sense: str, split: str, ax: Axes | None = None, **setting: Any) -> Axes:
        """Draw the latest sweep: each model's score by layer, or side by side if each had one."""
        rows = lookup.task_rows(self._sources, "sweep", sense, split, setting)
        plot = sweep_plots.plot_layers if sweep_plots.has_layers(rows) else sweep_plots.plot_best
        return plot(rows, style.or_new(ax))

    def _options(self, command: str, setting: Mapping[str, Any], **named: Any) -> Options:
        return self._sources.options.for_call(command, setting, **named)

    def _study(self, command: str, setting: Mapping[str, Any], **named: Any) -> Study:
        return Study.of(self._sources, self._options(command, setting, **named))

    def _assessed(self, sense: str, split: str, setting: Mapping[str, Any]) -> Evidence:
        evidence = Evidence(lookup.task_rows(self._sources, "evidence", sense, split, setting))
        if not evidence.presence:
            reason = evidence.verdict["reason"]
            raise ProbeError(f"There is nothing to draw for {sense}, {split}. {reason}")
        return evidence


def _opening(folder: object, values: Mapping[str, Any]) -> Options:
    if not isinstance(folder, str | PathLike):
        raise ProbeError(f"The first argument is the run folder's path, and not {folder!r:.60}.")
    return Options(run=expanded(folder).absolute()).having(values)


def _with_notices(results: Results) -> Results:
    for skipped in results.skipped:
        log.warning("Not probed: %s", skipped)
    return results


def _frame(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(map(dict, rows))
