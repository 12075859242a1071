"""From what a user names, and what the run folder remembers, to a corpus."""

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

from probe.corpora.annotations import ReadOptions
from probe.corpora.formats.table import with_index
from probe.corpora.loading import NAMES, check_columns_apply, read_sources
from probe.corpora.relation import Corpus
from probe.errors import ProbeError
from probe.files import digest, pinned, write_if_changed
from probe.options.commands import Options
from probe.results.folder import FRAME_FILE, FRAMES, CorpusRequest, StudyFolder
from probe.results.paths import say_it_stayed
from probe.study.selection import say_what_is_kept, select

log = logging.getLogger(__name__)

DEFAULT_CORPUS = "demo"


def read_corpus(request: CorpusRequest, frame: pd.DataFrame | None = None) -> Corpus:
    options = ReadOptions(request.columns, request.detokenise, request.bins)
    sources = request.sources if frame is None else frame
    return read_sources(sources, request.format, options, request.encoding)


def resolve_corpus(request: CorpusRequest, folder: StudyFolder | None) -> CorpusRequest:
    """Take a corpus that is named as it is. Otherwise fill in the study's, or else the demo."""
    if request.sources:
        return replace(request, sources=[pinned(source, NAMES) for source in request.sources])
    if not folder:
        log.info("No --corpus: using the demo. --corpus gdtb downloads an annotated one.")
        return replace(request, sources=[DEFAULT_CORPUS])
    remembered = folder.corpus.request
    check_remembered(folder, "corpus", remembered.sources)
    return CorpusRequest(
        remembered.sources,
        request.format or remembered.format,
        request.columns or remembered.columns,
        remembered.detokenise if request.detokenise is None else request.detokenise,
        request.encoding or remembered.encoding,
        request.bins or remembered.bins,
    )


class OtherCorpus(NamedTuple):
    corpus: Corpus
    source: str  # how to load it again
    name: str  # with the start of its fingerprint


def read_test_corpus(folder: StudyFolder, given: object) -> OtherCorpus:
    """Read a corpus with the options of the study's own, its format and encoding apart."""
    if folder.corpus.request.bins:
        raise ProbeError("--bins would cut a test corpus elsewhere. Give both corpora classes.")
    if isinstance(given, pd.DataFrame):
        source = keep_frame(folder.run, given)
    elif isinstance(given, str | PathLike):
        source = pinned(fspath(given), NAMES)
    else:
        raise ProbeError("Give the test corpus by name or path, or as a DataFrame.")
    corpus = read_corpus(
        replace(folder.corpus.request, sources=[source], format=None, encoding=None)
    )
    return OtherCorpus(corpus, source, f"{corpus.name} {corpus.fingerprint[:6]}")


def requested(options: Options) -> tuple[CorpusRequest, pd.DataFrame | None]:
    sources = options.corpus
    frame = sources[0] if len(sources) == 1 and isinstance(sources[0], pd.DataFrame) else None
    if frame is None and not all(isinstance(source, str | PathLike) for source in sources):
        raise ProbeError("Give the corpus by name or path, or as one DataFrame.")
    paths = list(map(fspath, sources)) if frame is None else []
    how = options.format, dict(options.columns), options.detokenise, options.encoding, options.bins
    return CorpusRequest(paths, *how), frame


def corpus_alone(options: Options) -> Corpus:
    """Load the named corpus, or else the current study's, and leave the run folder as it is."""
    folder = None if options.corpus else StudyFolder.current(options.run)
    corpus = read_corpus(resolve_corpus(requested(options)[0], folder))
    check_columns_apply(corpus, options.columns)
    selected = select(corpus, options.where)
    say_what_is_kept(selected, corpus)
    return selected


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


def check_remembered(folder: StudyFolder, option: str, sources: Sequence[str]) -> None:
    """Call this before reading a file that the user has not named this time."""
    for source in sources:
        if source in folder.left_behind:
            say_it_stayed(source, folder.run)
        if Path(source).is_absolute() and not Path(source).exists():
            raise ProbeError(
                f"{folder.run} remembers {source}, which is gone. Name it again with --{option}."
            )
