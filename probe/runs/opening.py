"""From what a user names, and what the run folder remembers, to a study."""

from __future__ import annotations

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from probe.corpora.stats import edition
from probe.errors import ProbeError
from probe.extraction.cache import StateCache
from probe.extraction.extractor import Extractor
from probe.models.loading import NAMES, ModelSource, load_checkpoint
from probe.models.summary import check_on_sample
from probe.runs.features import Features
from probe.runs.folder import StudyFolder
from probe.runs.inputs import (
    CorpusRequest,
    check_remembered,
    default_model,
    model_source,
    remembered_model,
    resolve_corpus,
)
from probe.runs.study import Study

log = logging.getLogger(__name__)


def open_study(
    run: Path,
    corpus: CorpusRequest,
    model: ModelSource | None = None,
    features: Path | None = None,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    layer: int | None = None,
    must_have_results: bool = False,
) -> Study:
    """Load what is named, take the rest from the run folder, and make the study current."""
    if features and (model or layer is not None):
        raise ProbeError("--features gives the states as they are. Drop --model and --layer.")
    previous = StudyFolder.current(run, is_needed=not corpus.sources)
    request = resolve_corpus(corpus, previous)
    loaded = request.load()
    if previous and model is None and not features:
        source_path = previous.model["source"]
        if not previous.reads_features:
            model, layer = remembered_model(previous, layer)
        elif previous.corpus["fingerprint"] == loaded.fingerprint:
            check_remembered(previous, "features", [source_path])
            features = Path(source_path)
        else:
            log.warning(
                "%s was for another corpus, so it is not used. Name --features again.", source_path
            )

    source: StateCache | Features
    about: dict[str, Any]
    if features:
        source = Features.load(features, loaded)
        about = {"source": str(features.resolve()), "features": True}
        name, fingerprint, n_neurons = source.name, source.fingerprint, source.matrix.shape[1]
    else:
        model = default_model() if model is None else model
        checkpoint = load_checkpoint(model, layer)
        source = StateCache(run / "states", Extractor(checkpoint, device, precision), batch_size)
        about = {"source": model_source(model), "layer": layer}
        name, fingerprint = checkpoint.name, checkpoint.fingerprint
        n_neurons = checkpoint.network.n_neurons
    folder = StudyFolder(
        run,
        model={"name": name, "fingerprint": fingerprint, "n_neurons": n_neurons} | about,
        corpus={
            "name": loaded.name,
            "caveat": loaded.caveat,
            "edition": edition(loaded),
            "fingerprint": loaded.fingerprint,
            "request": asdict(request),
        },
    )
    if must_have_results and not folder.settings():
        raise ProbeError(f"{run} has no results for {folder.title}. Run `probe run` on them first.")
    if isinstance(source, StateCache) and model not in NAMES and not folder.path.exists():
        check_on_sample(source.extractor.checkpoint)  # A bad load would pass for a null result.
    if previous and previous.path != folder.path:
        log.info(
            "The current study is now %s. The last is kept in %s.", folder.title, previous.path
        )
    folder.make_current()
    return Study(folder, loaded, source)


def reopen_study(folder: StudyFolder, device: str) -> Study:
    """Load a stored study's own corpus and model. The run folder stays as it is."""
    corpus = resolve_corpus(CorpusRequest(), folder).load()
    source: StateCache | Features
    if folder.reads_features:
        source = Features.load(Path(folder.model["source"]), corpus)
        fingerprint = source.fingerprint
    else:
        checkpoint = load_checkpoint(*remembered_model(folder, None))
        source = StateCache(folder.run / "states", Extractor(checkpoint, device))
        fingerprint = checkpoint.fingerprint
    for what, found in (("model", fingerprint), ("corpus", corpus.fingerprint)):
        if found != getattr(folder, what)["fingerprint"]:
            raise ProbeError(
                f"The {what} has changed since {folder.path} was made. "
                "Restore it, or name it again to start a new study."
            )
    return Study(folder, corpus, source)
