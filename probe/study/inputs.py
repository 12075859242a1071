"""From what a user names, and what the run folder remembers, to a corpus or a model."""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from probe.corpora.annotation import ReadOptions
from probe.corpora.formats.table import with_index
from probe.corpora.loading import NAMES, check_columns_apply, read_sources
from probe.corpora.relation import Corpus
from probe.errors import ProbeError
from probe.extraction.extractor import Extractor
from probe.files import expanded, write_if_changed
from probe.models import loading, radford
from probe.models.checkpoint import ALL_LAYERS, ALL_MLPS, Layer
from probe.models.encoder import Encoder
from probe.options.commands import Options
from probe.results.folder import FRAME_FILE, FRAMES, CorpusRequest, StudyFolder
from probe.slugs import digest

log = logging.getLogger(__name__)

DEFAULT_CORPUS = "demo"
_N_SAMPLED_TEXTS = 500
_FEW_UNKNOWN = 0.01  # the share of characters that a model may lack without a warning


def read_corpus(request: CorpusRequest, frame: pd.DataFrame | None = None) -> Corpus:
    options = ReadOptions(request.columns, request.detokenise)
    sources = request.sources if frame is None else frame
    return read_sources(sources, request.format, options, request.encoding)


def resolve_corpus(request: CorpusRequest, study: StudyFolder | None) -> CorpusRequest:
    """Take a corpus that is named as it is. Otherwise fill in the study's, or else the demo."""
    if request.sources:
        return replace(request, sources=[pinned(source, NAMES) for source in request.sources])
    if not study:
        log.info("No --corpus: using the demo. --corpus gdtb downloads an annotated one.")
        return replace(request, sources=[DEFAULT_CORPUS])
    remembered = study.corpus.request
    check_remembered(study, "corpus", remembered.sources)
    return CorpusRequest(
        remembered.sources,
        request.format or remembered.format,
        request.columns or remembered.columns,
        remembered.detokenise if request.detokenise is None else request.detokenise,
        request.encoding or remembered.encoding,
    )


class OtherCorpus(NamedTuple):
    corpus: Corpus
    source: str  # how to load it again
    name: str  # with the start of its fingerprint


def read_test_corpus(study: StudyFolder, given: object) -> OtherCorpus:
    """Read a corpus with the options of the study's own, its format and encoding apart."""
    if isinstance(given, pd.DataFrame):
        source = keep_frame(study.run, given)
    elif isinstance(given, str | PathLike):
        source = pinned(fspath(given), NAMES)
    else:
        raise ProbeError("Give the test corpus by name or path, or as a DataFrame.")
    corpus = read_corpus(
        replace(study.corpus.request, sources=[source], format=None, encoding=None)
    )
    return OtherCorpus(corpus, source, f"{corpus.name} {corpus.fingerprint[:6]}")


def named_corpus(options: Options) -> tuple[CorpusRequest, pd.DataFrame | None]:
    sources = options.corpus
    frame = sources[0] if len(sources) == 1 and isinstance(sources[0], pd.DataFrame) else None
    if frame is None and not all(isinstance(source, str | PathLike) for source in sources):
        raise ProbeError("Give the corpus by name or path, or as one DataFrame.")
    paths = list(map(fspath, sources)) if frame is None else []
    how = options.format, dict(options.columns), options.detokenise, options.encoding
    return CorpusRequest(paths, *how), frame


def corpus_alone(options: Options) -> Corpus:
    """Load the named corpus, or else the current study's, and leave the run folder as it is."""
    study = None if options.corpus else StudyFolder.current(options.run)
    corpus = read_corpus(resolve_corpus(named_corpus(options)[0], study))
    check_columns_apply(corpus, options.columns)
    return corpus


def model_alone(options: Options) -> Extractor:
    """Load the named model, or else the current study's, and leave the run folder as it is."""
    model, layer = options.model, one_layer(options)
    study = None if model else StudyFolder.current(options.run)
    if study and study.has_model and not study.model.features:
        model, layer = remembered_model(study, layer)
    checkpoint = loading.load_checkpoint(model or default_model(), layer)
    return Extractor(checkpoint, options.device, options.precision)


def one_layer(options: Options) -> Layer | None:
    if options.layer in (ALL_LAYERS, ALL_MLPS):
        raise ProbeError("This command reads one layer. `probe sweep` compares several.")
    return options.layer


def keep_frame(run: Path, frame: pd.DataFrame) -> str:
    """Copy a DataFrame into the run folder, so that its study can be opened again."""
    frame = with_index(frame)
    records = frame.astype(object).where(frame.notna(), None).rename(columns=str).to_dict("records")
    lines = "".join(f"{json.dumps(record, default=_plain)}\n" for record in records)
    path = run / FRAMES / digest(lines) / FRAME_FILE
    write_if_changed(path, lines.encode())
    return str(path.absolute())


def _plain(cell: object) -> object:
    return cell.tolist() if isinstance(cell, np.ndarray) else str(cell)


def pinned(source: str, names: Sequence[str] = ()) -> str:
    """Make a path absolute, so that it holds from any working folder. A name stays a name."""
    return source if source in names else str(expanded(source).resolve())


def default_model() -> str:
    if radford.find():
        return "radford"
    log.info("No --model: using the small `bundled` one. `probe fetch radford` gets the thesis's.")
    return "bundled"


def model_source(model: loading.ModelSource) -> str:
    """Say how to load a model again."""
    if isinstance(model, Encoder):
        return ""
    if not isinstance(model, str):
        return pinned(str(Path(model)))
    name = model.removeprefix(loading.HUB_PREFIX)
    if name == model:
        return pinned(model, loading.NAMES)
    return loading.HUB_PREFIX + (pinned(name) if Path(name).is_dir() else name)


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


def check_remembered(study: StudyFolder, option: str, sources: Sequence[str]) -> None:
    for source in map(Path, sources):
        if source.is_absolute() and not source.exists():
            raise ProbeError(
                f"{study.run} remembers {source}, which is gone. Name it again with --{option}."
            )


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
