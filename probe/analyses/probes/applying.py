"""`probe apply`: a probe's score for each row of another corpus, and the file that carries it."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cattrs import BaseValidationError

from probe.analyses.probes.fitting import fitted_probe
from probe.corpora.annotations import ReadOptions
from probe.corpora.excerpts import Excerpt, excerpt
from probe.corpora.loading import read_sources
from probe.corpora.relation import Corpus, Relation
from probe.errors import ProbeError, error_at
from probe.extraction.extractor import Extractor, checked_texts
from probe.files import DamagedFileError, expanded, read_json, write_json
from probe.models.checkpoint import Layer, ReadOut
from probe.models.loading import earlier_fingerprints, load_checkpoint
from probe.options.commands import Options
from probe.results.cache import converter
from probe.results.results import all_results
from probe.results.rows import Rows
from probe.stats.details import overlap
from probe.study.sources import one_layer, warn_of_unknown_characters
from probe.study.study import Study
from probe.tasks.protocols import STORED_PROTOCOLS
from probe.tasks.task import TaskName

log = logging.getLogger(__name__)

FORMAT, VERSION = "probe-lasso", 1
_REMEDY = "Name a file that `probe apply --save` wrote."


@dataclass(frozen=True)
class SavedProbe:
    """Its score is `weights @ state[neurons] + intercept`, in log odds."""

    sense: str
    split: str
    corpus: str
    protocol: str
    model_name: str
    model: str  # how to load it
    layer: Layer | None
    fingerprint: str
    state: str
    pool: str
    span: str
    neurons: list[int]
    weights: list[float]
    intercept: float
    accuracy: float
    is_above_chance: bool

    @classmethod
    def of(cls, study: Study) -> SavedProbe:
        """Fit the probe unless it is stored."""
        summary, fit = fitted_probe(study)
        assert fit.mean
        folder, setting = study.folder, study.setting
        model = folder.model
        return cls(
            sense=summary["sense"],
            split=summary["split"],
            corpus=folder.corpus.name,
            protocol=setting.protocol,
            model_name=model.name,
            model=model.source,
            layer=model.layer,
            fingerprint=model.fingerprint,
            state=setting.state,
            pool=setting.pool,
            span=setting.span,
            neurons=fit.mean.neurons.tolist(),
            weights=(fit.mean.weights / fit.mean.scales).tolist(),
            intercept=fit.mean.intercept,
            accuracy=summary["accuracy"],
            is_above_chance=bool(summary["above_chance"]),
        )

    @classmethod
    def load(cls, path: Path) -> SavedProbe:
        try:
            stored = read_json(path, VERSION)
            if stored.get("format") != FORMAT:
                raise error_at(path, None, f"not a saved probe. {_REMEDY}")
            saved = converter.structure(stored["probe"], cls)
        except (DamagedFileError, BaseValidationError):
            raise error_at(path, None, f"not a saved probe, or an edited one. {_REMEDY}") from None
        if saved.protocol not in STORED_PROTOCOLS:
            raise error_at(path, None, "this release lacks its protocol. Upgrade probe.")
        return saved

    def save(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, "version": VERSION, "probe": asdict(self)}, indent=None)

    def say_how_good(self) -> None:
        message = "The probe of '%s' on %s has %.1f%% accuracy under the %s protocol."
        log.info(message, self.sense, self.corpus, 100 * self.accuracy, self.protocol)
        if STORED_PROTOCOLS[self.protocol].makes_claims and not self.is_above_chance:
            log.warning("It is not shown to be above chance, so its scores may mean nothing.")

    def excerpts(self, corpus: Corpus) -> dict[int, Excerpt]:
        if corpus.has_targets and self.span != "target":
            message = "%s marks stretches of its texts, but the probe scores the whole %s."
            log.warning(message, corpus.name, self.span)
        relations = STORED_PROTOCOLS[self.protocol].reading(corpus)
        every = enumerate(excerpt(relation, self.span) for relation in relations)
        excerpts = {row: pooled for row, pooled in every if pooled}
        if not excerpts:
            raise ProbeError(f"The probe reads the {self.span}, which no row of {corpus.name} has.")
        n_lacking = len(corpus) - len(excerpts)
        if n_lacking:
            log.warning("%d rows lack the %s, and get no score.", n_lacking, self.span)
        return excerpts

    def table(self, corpus: Corpus, rows: Sequence[int], states: np.ndarray) -> pd.DataFrame:
        """`states` are those of the `rows` that get a score."""
        scores = np.full(len(corpus), np.nan)
        scores[rows] = states[:, self.neurons] @ np.array(self.weights) + self.intercept
        about = (
            {"doc": r.doc, "type": r.type, "sense": ";".join(r.senses)}
            | {"text": r.text.encode(errors="replace").decode()}  # pandas refuses half an emoji.
            | r.offsets
            for r in corpus
        )
        in_file = corpus.ledger.sheet_rows or range(len(corpus))
        by_row = zip(in_file, scores, about, strict=True)
        table = pd.DataFrame({"row": row, "score": score} | cells for row, score, cells in by_row)
        if corpus.format == "table" and corpus.ledger.merged_sheet_rows:
            table = _with_repeats(table, corpus.ledger.merged_sheet_rows)
        return table.loc[:, (table != "").any()]


def _with_repeats(table: pd.DataFrame, first_rows: Mapping[int, int]) -> pd.DataFrame:
    """Give back the rows of a user's table that were merged into an earlier one."""
    repeats = table.set_index("row").loc[list(first_rows.values())].assign(row=list(first_rows))
    return pd.concat([table, repeats], ignore_index=True).sort_values("row", ignore_index=True)


def probe_of(study: Study) -> SavedProbe:
    """Fit the probe unless it is stored, save it if that is asked for, and say how good it is."""
    study.sources.require_model()
    if len(study.senses) > 1:
        raise ProbeError(f"Name the probe's --sense: {', '.join(study.senses[:12])}.")
    saved = SavedProbe.of(study)
    saved.say_how_good()
    if study.options.save:
        saved.save(expanded(study.options.save))
        log.info("Wrote %s.", study.options.save)
    return saved


def apply_stored(study: Study, saved: SavedProbe, source: Any) -> pd.DataFrame:
    """The states go into the run folder, where a study of that corpus finds them."""
    sources = study.sources
    how = sources.folder.corpus.request
    try:
        corpus = read_unlabelled(source, ReadOptions(how.columns, how.detokenise))
    except ProbeError:  # The new texts need not have the study's names for their columns.
        corpus = read_unlabelled(source, ReadOptions(detokenise=how.detokenise))
    known = {relation.text for relation in sources.selected(study.setting.where)}
    n_known = sum(relation.text in known for relation in corpus)
    if n_known:
        log.warning(
            "%d of these texts are in %s, which the probe learned from.", n_known, saved.corpus
        )
    excerpts, cache = saved.excerpts(corpus), sources.require_model()
    in_order = dict(enumerate(excerpts.values()))
    states, _ = cache.at_precision(study.setting.precision).states(
        in_order, len(in_order), study.setting.read_out
    )
    for sentence in shared_neurons(study, TaskName(saved.sense, saved.split), corpus):
        log.info("%s", sentence)
    return saved.table(corpus, list(excerpts), states)


def apply_saved(path: Path, source: Any, options: Options) -> pd.DataFrame:
    """No run folder is read or written."""
    saved = SavedProbe.load(path)
    if not options.model and not saved.model:
        raise error_at(path, None, f"it is for the Encoder {saved.model_name}. Use Run.apply.")
    layer = saved.layer if options.layer is None else one_layer(options)
    checkpoint = load_checkpoint(options.model or saved.model, layer)
    if saved.fingerprint not in chain([checkpoint.fingerprint], earlier_fingerprints(checkpoint)):
        raise error_at(
            path,
            None,
            f"this probe is for {saved.model_name} ({saved.fingerprint[:8]}), and not for "
            f"{checkpoint.name} ({checkpoint.fingerprint[:8]}). Name that --model.",
        )
    saved.say_how_good()
    corpus = read_as_asked(source, options)
    extractor = Extractor(checkpoint, options.device, options.precision)
    excerpts = saved.excerpts(corpus)
    warn_of_unknown_characters(extractor, corpus)
    read_out = ReadOut(saved.state, saved.pool)
    states = extractor.encode(excerpts.values(), read_out, options.batch_size)
    return saved.table(corpus, list(excerpts), states)


def read_as_asked(source: Any, options: Options) -> Corpus:
    how = ReadOptions(options.columns, options.detokenise)
    return read_unlabelled(source, how, options.format, options.encoding)


def read_unlabelled(
    source: Any, options: ReadOptions, format: str | None = None, encoding: str | None = None
) -> Corpus:
    """Read a name, a path or a DataFrame as a corpus, and anything else as a list of texts."""
    if isinstance(source, Corpus):
        return source
    if isinstance(source, str | PathLike | pd.DataFrame):
        return read_sources(source, format, replace(options, needs_labels=False), encoding)
    relations = (Relation("", "", (), "", "", item.text) for item in checked_texts(source))
    return Corpus("the texts", "table", tuple(relations))


def shared_neurons(study: Study, task: TaskName, corpus: Corpus) -> Iterator[str]:
    """Compare with the probes that the folder has for that corpus, at the same read-out."""
    folder, setting = study.folder, study.setting
    labelled = replace(corpus, relations=tuple(r for r in corpus if r.senses))
    other = replace(folder, corpus=replace(folder.corpus, fingerprint=labelled.fingerprint))
    if other.path == folder.path:
        return
    theirs: dict[str, list[int | str]] = {}
    for results in all_results(other):
        if (results.setting.read_out, results.setting.span) == (setting.read_out, setting.span):
            by_task = {row.task: row["active"] for row in results.of("evidence-location")}
            for name in results.of("table-5.2").tasks:
                by_task[name] = _usual_neurons(results.rows.where(**name._asdict()))
            theirs |= {f"{name} ({results.setting.protocol})": by_task[name] for name in by_task}
    ours = _usual_neurons(study.store.find("lasso", task))
    for title, active in theirs.items() if ours else ():
        shared, expected, p = overlap(ours, active, study.n_neurons)
        yield (
            f"Of its {len(ours)} neurons, {shared} are among the {len(active)} of {title} in "
            f"{corpus.name}. Chance gives {expected:.1f} (p = {p:.2g})."
        )


def _usual_neurons(rows: Rows) -> list[int | str]:
    """List those that most folds use."""
    summary = rows.first("table-5.2")
    n_folds = len(summary.get("n_active_by_fold", ())) if summary else 0
    return [row["neuron"] for row in rows.of("weights") if row.get("n_folds", 1) > n_folds / 2]
