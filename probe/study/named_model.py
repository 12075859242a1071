"""From what a user names, and what the run folder remembers, to a model."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from probe.corpora.relation import Corpus
from probe.errors import ProbeError
from probe.extraction.extractor import Extractor
from probe.extraction.store import NAME_LENGTH
from probe.files import DamagedFileError
from probe.models import loading, radford
from probe.models.checkpoint import ALL_LAYERS, ALL_MLPS, Checkpoint, Layer
from probe.options.commands import Options
from probe.results.folder import StudyFolder, first_version
from probe.study.named_corpus import check_remembered

log = logging.getLogger(__name__)

_N_SAMPLED_TEXTS = 500
_FEW_UNKNOWN = 0.01  # the share of characters that a model may lack without a warning


def model_alone(options: Options) -> Extractor:
    """Load the named model, or else the current study's, and leave the run folder as it is."""
    model, layer = options.model, one_layer(options)
    study = None if model else StudyFolder.current(options.run)
    if study and study.has_model and not study.model.features:
        model, layer = remembered_model(study, layer)
    checkpoint = loading.load_checkpoint(model or default_model(), layer)
    return Extractor(checkpoint, options.device, options.precision)


def as_stored(checkpoint: Checkpoint, run: Path) -> Checkpoint:
    """Keep the fingerprint under which an earlier release stored a model's states or results."""
    if first_version(run) > 1:
        return checkpoint
    stored = {path.name for path in run.glob("states/*/*")}
    for path in run.glob("*/study.json"):
        with suppress(DamagedFileError):
            stored.add(StudyFolder.read(path.parent).model.fingerprint[:NAME_LENGTH])
    candidates = chain([checkpoint.fingerprint], loading.earlier_fingerprints(checkpoint))
    match = next((c for c in candidates if c[:NAME_LENGTH] in stored), checkpoint.fingerprint)
    return checkpoint if match == checkpoint.fingerprint else replace(checkpoint, fingerprint=match)


def one_layer(options: Options) -> Layer | None:
    if options.layer in (ALL_LAYERS, ALL_MLPS):
        raise ProbeError("This command reads one layer. `probe sweep` compares several.")
    return options.layer


def default_model() -> str:
    if radford.find():
        return "radford"
    log.info("No --model: using the small `bundled` one. `probe fetch radford` gets the thesis's.")
    return "bundled"


def remembered_model(study: StudyFolder, layer: Layer | None = None) -> tuple[str, Layer | None]:
    if not study.has_model:
        raise ProbeError(f"The current study of {study.run} has no model. Name one.")
    if not study.model.source:
        raise ProbeError(
            f"{study.run} was made from Python, with the Encoder {study.model.name}. "
            "Give it to probe.open_run again, or name another --model."
        )
    check_remembered(study, "model", [study.model.source.removeprefix(loading.HUB_PREFIX)])
    return study.model.source, study.model.layer if layer is None else layer


def warn_of_unknown_characters(extractor: Extractor, corpus: Corpus) -> None:
    sample = corpus.relations[:: len(corpus) // _N_SAMPLED_TEXTS + 1]
    if (share := extractor.runner.unknown_share([r.text for r in sample])) > _FEW_UNKNOWN:
        log.warning(
            "%s lacks %.0f%% of the characters of %s, and reads them all alike. "
            "A model of that language would see more.",
            extractor.checkpoint.name,
            100 * share,
            corpus.name,
        )
