"""What every corpus format is read into."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from probe.corpora.spans import Piece, Span

MAX_TEXT_LENGTH = 1_000_000  # characters, in a corpus or given straight to a model


@dataclass(frozen=True, slots=True)
class Relation:
    """One labelled example. `text` is all that a model reads of it."""

    doc: str  # "" if the corpus names no documents
    type: str  # as the PDTB spells it, or "" if the corpus has no types
    senses: tuple[str, ...]
    arg1: str
    arg2: str
    text: str
    connective: str = ""  # only one that stands in the text, never an annotator's
    text_without_connective: str = ""  # "" if there is no connective to remove
    part: str = ""  # train, validation or test, if the corpus assigns one
    inter_sentential: bool = True
    # The file says where its sentences end. Otherwise `inter_sentential` is a guess.
    has_known_sentences: bool = field(default=False, compare=False, repr=False, kw_only=True)
    # The (start, end) offsets in Arg1, Arg2 and the connective, if the format has any.
    spans: tuple[tuple[Span, ...], ...] = field(default=((), (), ()), compare=False, repr=False)
    # A table's further columns, such as a genre: (name, value).
    other_columns: tuple[tuple[str, str], ...] = field(default=(), compare=False, repr=False)
    # `spans` with their texts, from which `excerpts` finds them in `text`.
    pieces: tuple[tuple[Piece, ...], ...] = field(default=((), (), ()), compare=False, repr=False)
    # Those of `senses` that only an annotator's second connective has.
    second_senses: tuple[str, ...] = field(default=(), compare=False, repr=False)
    target: Span | None = None  # the characters of `text` that the label is about, if not all

    @property
    def example(self) -> tuple[str, Span | None]:
        """Give what a copy of it would have too."""
        return self.text, self.target

    @property
    def offsets(self) -> dict[str, int]:
        return dict(zip(("start", "end"), self.target or (), strict=False))


class Skip(NamedTuple):
    """A row of a corpus file that did not become a relation."""

    reason: str
    place: str


@dataclass
class Ledger:
    """Where each row went: rows read = relations + merged + skipped."""

    n_rows: int = 0
    rows_by_type: Counter[str] = field(default_factory=Counter)  # without rejected rows
    n_merged: int = 0
    n_detokenised: int = 0
    unknown_labels: Counter[str] = field(default_factory=Counter)  # also beside known ones
    skipped: list[Skip] = field(default_factory=list)
    kept_rows: list[int] = field(default_factory=list)  # the row that each relation began as
    # Each relation's rows as a spreadsheet counts them, blank ones too, from 0 below the header
    sheet_rows: list[int] = field(default_factory=list)
    merged_sheet_rows: dict[int, int] = field(default_factory=dict)  # -> the relation's first
    files: list[str] = field(default_factory=list)  # in the order of reading
    sources_without_parts: list[str] = field(default_factory=list)  # if other sources have them


@dataclass(frozen=True, eq=False)
class Corpus:
    """Relations in the order of their files."""

    name: str
    format: str
    relations: tuple[Relation, ...]
    ledger: Ledger = field(default_factory=Ledger)
    caveat: str = ""  # to be repeated wherever the corpus is named
    selected_rows: tuple[int, ...] = ()  # of the whole corpus, if `--where` has kept only these

    def __len__(self) -> int:
        return len(self.relations)

    def __iter__(self) -> Iterator[Relation]:
        return iter(self.relations)

    def __getitem__(self, index: int) -> Relation:
        return self.relations[index]

    def __repr__(self) -> str:
        return f"<Corpus {self.title}: {len(self):,} relations>"

    def row_in_whole(self, row: int) -> int:
        """Number a relation as a user does, who counts those that `--where` leaves out too."""
        return self.selected_rows[row] if row < len(self.selected_rows) else row

    @property
    def title(self) -> str:
        return with_caveat(self.name, self.caveat)

    @cached_property
    def has_targets(self) -> bool:
        return any(relation.target for relation in self.relations)

    @cached_property
    def fingerprint(self) -> str:
        """Identify the content that a study depends on, whatever file it came from."""
        digest = hashlib.sha256()
        for r in self.relations:
            texts = (r.text, r.arg1, r.arg2, r.connective, r.text_without_connective)
            fields = (
                r.doc,
                r.type,
                *r.senses,
                *texts,
                r.part,
                str(r.inter_sentential),
                *map(str, r.target or ()),
            )
            digest.update(("\0".join(fields) + "\n").encode(errors="replace"))
        return digest.hexdigest()


def with_caveat(name: str, caveat: str) -> str:
    return f"{name} ({caveat})" if caveat else name
