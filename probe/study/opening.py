"""Starting a study, or returning to one, from what a user names."""

from __future__ import annotations

import logging
import shutil
from dataclasses import replace
from os import PathLike
from pathlib import Path

from probe.corpora.loading import check_columns_apply
from probe.corpora.relation import Corpus
from probe.corpora.sentences import inside_sentences
from probe.corpora.stats import edition, excerpted_edition
from probe.errors import ProbeError
from probe.files import expanded
from probe.models.checkpoint import Checkpoint, Layer
from probe.models.loading import NAMES, ModelSource, load_checkpoint, model_source
from probe.models.summary import check_on_sample
from probe.options.commands import Options
from probe.results.folder import NO_MODEL, CorpusRecord, ModelRecord, StudyFolder
from probe.results.paths import paths_in
from probe.results.results import all_results
from probe.results.storage import ORDER_FILE
from probe.study import named_corpus
from probe.study.features import Features, rows_table
from probe.study.sources import (
    Sources,
    as_stored,
    default_model,
    one_layer,
    remembered_model,
    warn_of_unknown_characters,
)
from probe.tasks.protocols import Crossfit

log = logging.getLogger(__name__)

_WITH_FEATURES = "with --features, which are the states"


def open_study(
    options: Options,
    *,
    needs_model: bool = True,
    needs_results: bool = False,
    changes_folder: bool = True,
) -> Sources:
    """Load what is named, take the rest from the run folder, and make the study current."""
    run, model, layer, features = options.run, options.model, one_layer(options), None
    if options.features is not None:
        if not isinstance(options.features, str | PathLike):
            raise ProbeError("Give the features by path. numpy.save writes such a file.")
        features = expanded(options.features)
        options.refuse("model", "precision", reason=_WITH_FEATURES)
    request, frame = named_corpus.requested(options)
    previous = StudyFolder.current(run, is_needed=not options.corpus)
    if frame is None:
        request = named_corpus.resolve_corpus(request, previous)
        corpus = named_corpus.read_corpus(request)
    else:
        corpus = named_corpus.read_corpus(request, frame)
        request = replace(request, sources=[named_corpus.keep_frame(run, frame)], encoding=None)
    check_columns_apply(corpus, options.columns)
    about = CorpusRecord(
        name=corpus.name,
        caveat=corpus.caveat,
        edition=edition(corpus),
        fingerprint=corpus.fingerprint,
        request=request,
        usual_parts=Crossfit().default_parts(corpus),
        tells_of_inner_relations=bool(inside_sentences(corpus).told),
        excerpted_edition=excerpted_edition(corpus),
    )

    carried = previous if model is None and not features and _carries(previous, corpus) else None
    source: Checkpoint | Features | None = None
    record = carried.model if carried else NO_MODEL
    if needs_model:
        if carried and carried.model.features:
            options.warn_unused("precision", reason=_WITH_FEATURES)
            named_corpus.check_remembered(carried, "features", [carried.model.source])
            features = Path(carried.model.source)
            layer = carried.model.layer if layer is None else layer
        elif carried:
            model, layer = remembered_model(carried, layer)
        source, record = (
            _load_features(features, corpus, layer) if features else _load_model(model, layer, run)
        )

    remembered = [] if options.corpus else list(request.sources)
    if carried:
        remembered.append(carried.model.source)
    folder = StudyFolder(run, record, about, _still_left_behind(previous, remembered))
    if needs_results and not all_results(folder):
        raise ProbeError(f"{run} has no results for {folder.title}. Run `probe run` on them first.")
    sources = Sources(folder, options, corpus, source)
    if isinstance(source, Checkpoint):
        extractor = sources.extractor  # A wrong device is refused before any change.
        warn_of_unknown_characters(extractor, corpus)
        if record.source not in NAMES and not folder.path.exists():
            check_on_sample(source)  # A bad load would pass for a null result.
    if changes_folder and folder.is_writable:
        _make_current(folder, previous)
    return sources


def current_study(options: Options) -> Sources | None:
    """Find the current study. Its corpus and model are loaded only when something needs them."""
    folder = StudyFolder.current(options.run)
    if folder and folder.model.features:
        options.warn_unused("precision", reason=_WITH_FEATURES)
    return Sources(folder, options) if folder else None


def _carries(previous: StudyFolder | None, corpus: Corpus) -> bool:
    """Say whether the last study's model, or its features, can serve this corpus."""
    if not previous or not previous.has_model:
        return False
    if previous.model.features and previous.corpus.fingerprint != corpus.fingerprint:
        message = "%s was for another corpus, so it is not used. Name --features again."
        log.warning(message, previous.model.source)
        return False
    return True


def _still_left_behind(previous: StudyFolder | None, remembered: list[str]) -> dict[str, str]:
    """Until it is named again, a file is still sought first where it would have moved to."""
    left_behind = previous.left_behind if previous else {}
    return {path: left_behind[path] for path in paths_in(remembered) if path in left_behind}


def _load_features(path: Path, corpus: Corpus, layer: Layer | None) -> tuple[Features, ModelRecord]:
    features = Features.load(path, corpus, layer)
    facts = features.name, features.fingerprint, features.matrix.shape[1], str(path.resolve())
    has_rows_table = rows_table(path).is_file()
    return features, ModelRecord(*facts, layer, features=True, has_rows_table=has_rows_table)


def _load_model(
    model: ModelSource | None, layer: Layer | None, run: Path
) -> tuple[Checkpoint, ModelRecord]:
    model = default_model() if model is None else model
    checkpoint = as_stored(load_checkpoint(model, layer), run)
    return checkpoint, model_record(checkpoint, model_source(model), layer)


def model_record(checkpoint: Checkpoint, source: str, layer: Layer | None) -> ModelRecord:
    width = checkpoint.network.n_neurons
    return ModelRecord(checkpoint.name, checkpoint.fingerprint, width, source, layer)


def register(folder: StudyFolder) -> None:
    """Record a study. A new one starts with the supervised results, which hold for any model."""
    without_model = replace(folder, model=NO_MODEL).path
    if not folder.path.exists() and without_model.exists():
        others = shutil.ignore_patterns("*-sweep-*", "*.html", ORDER_FILE)
        shutil.copytree(without_model, folder.path, ignore=others, dirs_exist_ok=True)
    folder.write_record()


def _make_current(folder: StudyFolder, previous: StudyFolder | None) -> None:
    register(folder)
    if previous and previous.path != folder.path:
        log.info(
            "The current study is now %s. The last is kept in %s.", folder.title, previous.path
        )
    folder.make_current()
