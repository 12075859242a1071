"""The files and sizes that a user can give the supervised systems."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from probe.errors import error_at
from probe.files import expanded
from probe.heads import vectors

ATTENTION_SIZE = 128


@dataclass(frozen=True)
class Resources:
    memory: str | None = None  # a path or `word2vec`, as is `embeddings`
    embeddings: str | None = None
    attention_size: int = ATTENTION_SIZE
    lexicon: str | None = None
    clusters: str | None = None
    parses: list[str] = field(default_factory=list)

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

    def digests(self) -> list[str]:
        """Hash the user's files whole. `variant` knows only their beginnings."""
        found = []
        for path in self.files():
            with path.open("rb") as file:
                found.append(hashlib.file_digest(file, "sha256").hexdigest())
        return found

    def files(self) -> list[Path]:
        """List the user's files. The downloaded vectors are checked when they are fetched."""
        sources = [self.memory, self.embeddings, self.lexicon, self.clusters, *self.parses]
        return [expanded(source) for source in sources if source and source != vectors.SAMPLE.name]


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


def _identify(source: str) -> str:
    """Tell files of one name apart, by their size and first megabyte."""
    if source == vectors.SAMPLE.name:
        return vectors.SAMPLE.name
    path = expanded(source)
    with path.open("rb") as file:
        mark = zlib.crc32(b"%d" % path.stat().st_size + file.read(1 << 20))
    return f"{path.name[:20]} {mark >> 16:04x}"
