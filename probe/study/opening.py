"""Starting a study, or returning to one, from what a user names."""

from __future__ import annotations

import logging
import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from probe.corpora.loading import check_columns_apply
from probe.corpora.relation import Corpus
from probe.corpora.stats import edition
from probe.errors import ProbeError
from probe.models.checkpoint import Checkpoint, Layer
from probe.models.loading import NAMES, ModelSource, load_checkpoint
from probe.models.summary import check_on_sample
from probe.results.bundle import with_sweeps
from probe.results.folder import StudyFolder
from probe.results.identity import NO_MODEL, CorpusRecord, CorpusRequest, ModelRecord
from probe.study import inputs
from probe.study.features import Features
from probe.study.study import Computing, Study

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def open_study(
    run: Path,
    request: CorpusRequest,
    computing: Computing,
    *,
    frame: pd.DataFrame | None = None,
    model: ModelSource | None = None,
    layer: Layer | None = None,
    features: Path | None = None,
    needs_model: bool = True,
    needs_results: bool = False,
    changes_folder: bool = True,
) -> Study:
    """Load what is named, take the rest from the run folder, and make the study current."""
    if features and (model or layer is not None):
        raise ProbeError("--features gives the states as they are. Drop --model and --layer.")
    previous = StudyFolder.current(run, is_needed=frame is None and not request.sources)
    named_columns = request.columns
    if frame is None:
        corpus = inputs.read_corpus(request := inputs.resolve_corpus(request, previous))
    else:
        corpus = inputs.read_corpus(request, frame)
        request = replace(request, sources=[inputs.keep_frame(run, frame)], encoding=None)
    check_columns_apply(corpus, named_columns)
    about = CorpusRecord(corpus.name, corpus.caveat, edition(corpus), corpus.fingerprint, request)

    carried = previous if model is None and not features and _carries(previous, corpus) else None
    source: Checkpoint | Features | None = None
    record = carried.model if carried else NO_MODEL
    if needs_model:
        if carried and carried.model.features:
            inputs.check_remembered(carried, "features", [carried.model.source])
            features = Path(carried.model.source)
        elif carried:
            model, layer = inputs.remembered_model(carried, layer)
        source, record = _load_features(features, corpus) if features else _load_model(model, layer)

    folder = StudyFolder(run, record, about)
    if needs_results and not with_sweeps(folder):
        raise ProbeError(f"{run} has no results for {folder.title}. Run `probe run` on them first.")
    study = Study(folder, computing, corpus, source)
    if isinstance(source, Checkpoint):
        extractor = study.require_model().extractor  # A wrong device is refused before any change.
        inputs.warn_of_unknown_characters(extractor, corpus)
        if record.source not in NAMES and not folder.path.exists():
            check_on_sample(source)  # A bad load would pass for a null result.
    if changes_folder and folder.is_writable:
        _make_current(folder, previous)
    return study


def current_study(run: Path, computing: Computing) -> Study | None:
    """Find the current study. Its corpus and model are loaded only when something needs them."""
    folder = StudyFolder.current(run)
    return Study(folder, computing) if folder else None


def _carries(previous: StudyFolder | None, corpus: Corpus) -> bool:
    """Say whether the last study's model, or its features, can serve this corpus."""
    if not previous or not previous.has_model:
        return False
    if previous.model.features and previous.corpus.fingerprint != corpus.fingerprint:
        message = "%s was for another corpus, so it is not used. Name --features again."
        log.warning(message, previous.model.source)
        return False
    return True


def _load_features(path: Path, corpus: Corpus) -> tuple[Features, ModelRecord]:
    found = Features.load(path, corpus)
    facts = found.name, found.fingerprint, found.matrix.shape[1], str(path.resolve())
    return found, ModelRecord(*facts, features=True)


def _load_model(model: ModelSource | None, layer: Layer | None) -> tuple[Checkpoint, ModelRecord]:
    model = inputs.default_model() if model is None else model
    found = load_checkpoint(model, layer)
    facts = found.name, found.fingerprint, found.network.n_neurons, inputs.model_source(model)
    return found, ModelRecord(*facts, layer)


def register(folder: StudyFolder) -> None:
    """Record a study. A new one starts with the supervised results, which hold for any model."""
    without_model = replace(folder, model=NO_MODEL).path
    if not folder.path.exists() and without_model.exists():
        others = shutil.ignore_patterns("*-sweep-*", "*.html")
        shutil.copytree(without_model, folder.path, ignore=others, dirs_exist_ok=True)
    folder.write_record()


def _make_current(folder: StudyFolder, previous: StudyFolder | None) -> None:
    register(folder)
    if previous and previous.path != folder.path:
        log.info(
            "The current study is now %s. The last is kept in %s.", folder.title, previous.path
        )
    folder.make_current()
