"""The studies in a run folder. Nothing here loads a corpus or a model.

RUN/run.json                  which study is current, and the version that the folder began in
RUN/states/                   the state store, shared by all studies
RUN/fits/                     whatever is reused: see `cache`
RUN/corpora/                  copies of corpora that were given as DataFrames
RUN/STUDY/study.json          one corpus and one model
RUN/STUDY/extracted/SPLIT     marks a split as extracted
RUN/STUDY/SETTING/            its results: see `storage`
"""

from __future__ import annotations

import logging
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from filelock import FileLock

from probe.corpora.relation import with_caveat
from probe.errors import ProbeError
from probe.files import (
    DamagedFileError,
    digest,
    is_writable,
    read_json,
    slug,
    write_if_changed,
    write_json,
)
from probe.models.checkpoint import Layer
from probe.results.cache import converter
from probe.results.migrate import first_version, guess_relative_paths
from probe.results.paths import has_stayed, locate, paths_in, relative_paths, with_paths
from probe.tasks.senses import SPLITS

log = logging.getLogger(__name__)

RUN_VERSION, STUDY_VERSION = 2, 3
FRAMES, FRAME_FILE = "corpora", "DataFrame.jsonl"


@dataclass(frozen=True)
class ModelRecord:
    name: str
    fingerprint: str
    n_neurons: int
    source: str  # "" for an Encoder: a run folder never names code
    layer: Layer | None = None
    features: bool = False  # `source` is a matrix of states
    has_rows_table: bool = False  # beside that matrix


NO_MODEL = ModelRecord("no model", "", 0, "")  # The supervised systems need none.


@dataclass(frozen=True)
class CorpusRequest:
    """The arguments of `load_corpus`."""

    sources: list[str] = field(default_factory=list)
    format: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    detokenise: bool | None = None
    encoding: str | None = None
    bins: int | None = None


@dataclass(frozen=True)
class CorpusRecord:
    name: str
    caveat: str
    edition: str | None  # of the PDTB, if it has documents from all 25 WSJ sections
    fingerprint: str
    request: CorpusRequest
    # What a plain command does with this corpus
    usual_parts: str = "random"
    tells_of_inner_relations: bool = False  # implicit ones inside a sentence, which are left out
    excerpted_edition: str | None = None  # of the PDTB, if it has any of its documents

    @property
    def title(self) -> str:
        return with_caveat(self.name, self.caveat)


@dataclass(frozen=True)
class StudyFolder:
    run: Path
    model: ModelRecord
    corpus: CorpusRecord
    # The files that did not move with the run folder, each with its path from there before that.
    left_behind: dict[str, str] = field(default_factory=dict, compare=False)
    reported: set[Path] = field(default_factory=set, compare=False)  # so that each is only once

    @classmethod
    def current(cls, run: Path, *, is_needed: bool = True) -> StudyFolder | None:
        """Find the current study. If the record is damaged, fail only when it `is_needed`."""
        try:
            return cls.read(run / read_json(run / "run.json", RUN_VERSION)["current"])
        except FileNotFoundError:
            return None
        except DamagedFileError as error:
            if is_needed:
                remedy = "Name --corpus and --model again; the results are kept."
                raise ProbeError(f"{error} {remedy}") from None
            log.warning("%s It no longer says which study is current.", error)
            return None

    @classmethod
    def read(cls, path: Path) -> StudyFolder:
        stored = read_json(path / "study.json", STUDY_VERSION)
        model = converter.structure(stored["model"], ModelRecord)
        corpus = converter.structure(stored["corpus"], CorpusRecord)
        run, paths = path.parent, list(paths_in([model.source, corpus.request.sources]))
        relative = stored.get("relative_paths") or guess_relative_paths(paths, run)
        find = partial(locate, relative=relative, run=run)
        model = replace(model, source=with_paths(model.source, find))
        request = replace(corpus.request, sources=with_paths(corpus.request.sources, find))
        left_behind = {file: relative[file] for file in paths if has_stayed(file, relative, run)}
        return cls(run, model, replace(corpus, request=request), left_behind)

    @cached_property
    def path(self) -> Path:
        """Find the folder by the fingerprints at its end, so that a new name keeps its study."""
        content = digest(self.model.fingerprint + self.corpus.fingerprint, 8)
        named = self.run / f"{slug(self.model.name)[:60]}_{slug(self.corpus.name)[:60]}_{content}"
        return named if named.exists() else min(self.run.glob(f"*_*_{content}"), default=named)

    @property
    def is_writable(self) -> bool:
        return is_writable(self.path)

    @property
    def has_model(self) -> bool:
        return self.model != NO_MODEL

    @property
    def title(self) -> str:
        return f"{self.model.name} on {self.corpus.title}" if self.has_model else self.corpus.title

    def locked(self) -> AbstractContextManager[object]:
        """Keep other commands waiting while something is read, changed and written back."""
        return FileLock(self.run / ".lock") if self.is_writable else nullcontext()

    def write_record(self) -> None:
        paths = paths_in([self.model.source, self.corpus.request.sources])
        study = {
            "version": STUDY_VERSION,
            "model": asdict(self.model),
            "corpus": asdict(self.corpus),
            "relative_paths": relative_paths(paths, self.run) | self.left_behind,
        }
        write_json(self.path / "study.json", study)

    def make_current(self) -> None:
        versions = {"version": RUN_VERSION, "first_version": first_version(self.run, RUN_VERSION)}
        write_json(self.run / "run.json", versions | {"current": self.path.name})

    def mark_extracted(self, *splits: str) -> None:
        if self.is_writable:
            for name in SPLITS if "all" in splits else splits:
                write_if_changed(self.path / "extracted" / name, b"")

    def extracted(self) -> list[str]:
        return [split for split in SPLITS if (self.path / "extracted" / split).exists()]
