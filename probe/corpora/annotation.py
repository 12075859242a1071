"""What a reader hands over: one row of a file, before it is checked and merged."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from probe.corpora.labels import TYPES, parse_type
from probe.corpora.spans import Piece, Span
from probe.errors import ProbeError, error_at, suggest

REJECTED = "rejected"
_SENTENCE_END = re.compile(r"[.?!…。？！؟।][\s\"'”’»)\]]*$")
_OPENERS = "\"'“‘«([¿¡-–— "


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # role -> the user's column name
    detokenise: bool | None = None  # None: only files that look tokenised
    bins: int | None = None
    needs_labels: bool = True
    label_is_feature: bool = False  # a key of CoNLL-U's FEATS, as `conllu.survey` finds


@dataclass(slots=True)
class Annotation:
    line: int
    doc: str
    type: str
    senses: Sequence[str]
    arg1: tuple[Piece, ...] = ()
    arg2: tuple[Piece, ...] = ()
    connective: tuple[Piece, ...] = ()
    text: str | None = None  # set only if the file gives the model's text itself
    part: str = ""
    inter_sentential: bool | None = None  # None if the format does not say
    skip: str = ""  # the reason, if the file itself disowns the row
    other_columns: tuple[tuple[str, str], ...] = ()
    n_first_senses: int | None = None  # The others are those of a second implicit connective.
    target: Span | None = None  # in `text`
    n_passed_over: int = 0  # the blank rows of its table just above it


def known_type(name: str) -> str:
    if (relation_type := parse_type(name)) is None:
        raise ValueError(f"unknown relation type {name[:40]!r}. {suggest(name, TYPES).rstrip('.')}")
    return relation_type


def spans_two_sentences(arg1: Sequence[Piece], arg2: Sequence[Piece]) -> bool:
    """Judge from punctuation and capitals whether a sentence ends between the arguments."""
    if not arg1 or not arg2:
        return True
    first, second = sorted((arg1, arg2), key=min)
    if first[-1].start > second[0].start:
        return False
    opening = second[0].text.lstrip(_OPENERS)
    capital = opening[:1].isupper() and not re.match(r"I\b", opening)
    return capital or bool(_SENTENCE_END.search(first[-1].text[-20:]))


@contextmanager
def at_line(path: Path, line: int) -> Iterator[None]:
    """Give a ValueError from parsing one row its file, line and remedy."""
    try:
        yield
    except ProbeError:
        raise
    except ValueError as error:
        cause = str(error) if str(error).endswith("?") else f"{error}."
        raise error_at(path, line, f"{cause} Correct or remove the line.") from None
