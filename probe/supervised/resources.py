"""The files and sizes that a user can give the supervised systems."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from probe.corpora.relation import Relation
from probe.errors import error_at
from probe.files import expanded
from probe.supervised import lexicons, svm, vectors
from probe.supervised.parses import Parses

log = logging.getLogger(__name__)

ATTENTION_SIZE = 128


@dataclass(frozen=True)
class Resources:
    memory: str | None = None  # a path or `word2vec`, as is `embeddings`
    embeddings: str | None = None
    attention_size: int = ATTENTION_SIZE
    lexicon: Path | None = None
    clusters: Path | None = None
    parses: Sequence[Path] = ()

    def variant(self) -> str:
        """Name the departures from the defaults, so that their results are kept apart."""
        sources = [
            (role, getattr(self, role)) for role in ("memory", "embeddings", "lexicon", "clusters")
        ]
        sources += [("parses", path) for path in self.parses]
        words = [f"{role} {_identify(source)}" for role, source in sources if source]
        if self.attention_size != ATTENTION_SIZE:
            words.insert(0, f"attention size {self.attention_size}")
        return ", ".join(words)

    def svm_families(self, relations: Sequence[Relation]) -> dict[str, svm.Family]:
        parses = Parses(self.parses) if self.parses else None
        n_unparsed = sum(not parses.covers(relation) for relation in relations) if parses else 0
        if n_unparsed == len(relations):
            raise error_at(
                self.parses[0], None, "it parses none of these relations. Give this corpus's."
            )
        if n_unparsed:
            log.warning("%d relations have no parse. Repeat --parses for each file.", n_unparsed)
        return svm.families(
            lexicons.read_polarity(self.lexicon) if self.lexicon else None,
            lexicons.read_clusters(self.clusters) if self.clusters else None,
            parses,
        )


def given_vectors(source: str | None, words: Collection[str]) -> vectors.Vectors:
    """Read the vectors of `words`, or return none if the user gave no source."""
    if not source:
        return {}
    path = vectors.locate(source)
    if not (found := vectors.read_vectors(path, words)):
        raise error_at(
            path, None, "it has none of the corpus's words. Give vectors of its language."
        )
    return found


def _identify(source: str | Path) -> str:
    """Tell files of one name apart, by their size and first megabyte."""
    if source == vectors.SAMPLE.name:
        return vectors.SAMPLE.name
    path = expanded(source)
    with path.open("rb") as file:
        mark = zlib.crc32(b"%d" % path.stat().st_size + file.read(1 << 20))
    return f"{path.name[:20]} {mark >> 16:04x}"
