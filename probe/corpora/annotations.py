"""From the rows that a reader hands over to relations, with every row accounted for."""

from __future__ import annotations

import difflib
import itertools
import re
import unicodedata
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from probe.corpora.decoding import Encoding
from probe.corpora.detokenise import detokenise, looks_tokenised
from probe.corpora.labels import (
    CLASSES,
    SENSELESS,
    TYPES,
    TYPES_WITH_CONNECTIVE,
    parse_type,
    pdtb_sense,
)
from probe.corpora.relation import MAX_TEXT_LENGTH, Ledger, Relation, Skip
from probe.corpora.spans import Piece, Span, join, without
from probe.errors import ProbeError, error_at, suggest
from probe.terminal import printable

REJECTED, MASKED = "rejected", "masked"  # two of the reasons to skip a row
PROGRESS: dict[str, Any] = {"unit": " rows", "delay": 3, "leave": False}
_SENTENCE_END = re.compile(r"[.?!…。？！؟।][\s\"'”’»)\]]*$")
_OPENERS = "\"'“‘«([¿¡-–— "
_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # role -> the user's column name
    detokenise: bool | None = None  # None: only files that look tokenised
    bins: int | None = None
    needs_labels: bool = True
    label_is_feature: bool = False  # a key of CoNLL-U's FEATS, as `conllu.survey` finds
    encoding: Encoding | None = None  # for a reader to pass on to whatever decodes its files


@dataclass(slots=True)
class Annotation:
    """What a reader hands over: one row of a file, before it is checked and merged."""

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
    relation_type = parse_type(name)
    if relation_type is None:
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


def collect(
    files: Mapping[Path, Sequence[Annotation]], options: ReadOptions, *, own_labels: bool
) -> tuple[tuple[Relation, ...], Ledger]:
    """Build the relations, with labels checked and repeats merged.

    In a corpus of PDTB senses, a near miss of one is skipped as a typo, unless `own_labels` is set.
    Any other label becomes a class.
    """
    _drop_hidden_labels([row for rows in files.values() for row in rows])
    labels = dict.fromkeys(s for rows in files.values() for row in rows for s in row.senses)
    spelling = _spell(list(labels), own_labels)
    ledger = Ledger()
    relations: dict[Hashable, Relation] = {}
    first_rows: dict[Hashable, int] = {}
    sheet_row = -1
    for path, rows in files.items():
        tokenised = _is_to_be_detokenised(path, rows, options.detokenise)
        for row in tqdm(rows, f"Checking {path.name}", **PROGRESS):
            ledger.n_rows += 1
            sheet_row += 1 + row.n_passed_over
            ledger.rows_by_type[row.type] += 0 if row.skip == REJECTED else 1
            ledger.unknown_labels.update(s for s in row.senses if s not in spelling and s.strip())
            if row.type not in TYPES_WITH_CONNECTIVE:
                row.connective = ()  # The one gate that keeps an annotator's from the model.
            relation = _relation(row, spelling, tokenised)
            if len(relation.text) > MAX_TEXT_LENGTH:
                raise error_at(
                    path, row.line, f"the text has over {MAX_TEXT_LENGTH:,} characters. Shorten it."
                )
            reason = row.skip or _fault(row, relation, options.needs_labels)
            if reason:
                ledger.skipped.append(Skip(reason, f"{path}, line {row.line}"))
                continue
            # Plain texts, and rows with a number or no label, are taken as given, repeats included.
            paired = (row.doc, row.type, row.part, row.arg1, row.arg2, row.connective, row.text)
            key: Hashable = (path, len(relations))
            if row.arg1 and relation.senses and options.bins is None:
                key = paired
            if key in relations:
                relations[key] = _merged(relations[key], relation)
                ledger.n_merged += 1
                ledger.merged_sheet_rows[sheet_row] = first_rows[key]
            else:
                relations[key] = relation
                ledger.kept_rows.append(ledger.n_rows - 1)
                ledger.sheet_rows.append(sheet_row)
                first_rows[key] = sheet_row
                if tokenised:
                    ledger.n_detokenised += 1
    return tuple(relations.values()), ledger


def _drop_hidden_labels(rows: Sequence[Annotation]) -> None:
    """GLUE and others give -1 to every test row, and to no other, where the labels are secret."""
    if all((list(row.senses) == ["-1"]) == (row.part == "test") for row in rows):
        for row in rows:
            if row.part == "test":
                row.senses = []


def _merged(earlier: Relation, later: Relation) -> Relation:
    senses = tuple(dict.fromkeys(earlier.senses + later.senses))
    first = {s for r in (earlier, later) for s in r.senses if s not in r.second_senses}
    return replace(earlier, senses=senses, second_senses=tuple(s for s in senses if s not in first))


def _spell(labels: Sequence[str], own_labels: bool) -> dict[str, str]:
    """Map each usable label to one spelling."""
    known = {label: sense for label in labels if (sense := pdtb_sense(label))}
    tidied = {label: " ".join(label.split()) for label in labels if label.strip()}
    if not own_labels and any("." in sense for sense in known.values()):
        tidied = {label: tidy for label, tidy in tidied.items() if not _is_slip(tidy)}
    first_seen: dict[str, str] = {}
    spelling = {k: first_seen.setdefault(_same_label(tidy), tidy) for k, tidy in tidied.items()}
    return {label: printable(name) for label, name in (spelling | known).items()}


def _is_slip(label: str) -> bool:
    top = label.split(".")[0].upper()
    cutoff = 0.65 if len(top) < 4 else 0.85
    return bool(difflib.get_close_matches(top, [*CLASSES, "Q\\A"], cutoff=cutoff))


def _same_label(label: str) -> str:
    """Letter case does not tell labels apart, nor how an accent is stored, nor pandas's `.0`."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFC", label)).casefold()


def _is_to_be_detokenised(path: Path, rows: Sequence[Annotation], asked: bool | None) -> bool:
    if any(row.target for row in rows):
        if asked:
            raise error_at(path, None, "detokenising would move its offsets. Drop --detokenise.")
        return False
    if asked is not None:
        return asked
    sample = itertools.islice(rows, 0, None, len(rows) // _SAMPLE_ROWS + 1)
    return looks_tokenised(row.text or join(row.arg1 + row.arg2) for row in sample)


def _relation(row: Annotation, spelling: Mapping[str, str], tokenised: bool) -> Relation:
    def tidy(text: str) -> str:
        return detokenise(text) if tokenised and text else text

    senses = [spelling[label] for label in row.senses if label in spelling]
    if row.type == "EntRel":  # Many files fold it into Expansion. The thesis does not.
        senses = [row.type]
    elif row.type in SENSELESS:
        senses = [row.type, *(sense for sense in senses if sense not in SENSELESS)]
    elif row.type:
        senses = [sense for sense in senses if sense != "NoRel"]  # It contradicts the type.
    first = {row.type, *map(spelling.get, row.senses[: row.n_first_senses])}
    arguments, connective = row.arg1 + row.arg2, row.connective
    bare = ""
    if connective:
        text = row.text or ""
        bare = join(without(arguments or [Piece(0, len(text), text)], connective))
    inter_sentential = row.inter_sentential
    if inter_sentential is None:
        inter_sentential = spans_two_sentences(row.arg1, row.arg2)
    return Relation(
        doc=row.doc,
        type=row.type,
        senses=tuple(dict.fromkeys(senses)),
        second_senses=tuple(sense for sense in dict.fromkeys(senses) if sense not in first),
        arg1=tidy(join(row.arg1)),
        arg2=tidy(join(row.arg2)),
        text=tidy(join(arguments + connective) if row.text is None else row.text),
        connective=tidy(join(connective)),
        text_without_connective=tidy(bare),
        part=row.part,
        target=row.target,
        other_columns=row.other_columns,
        pieces=(row.arg1, row.arg2, connective),
        spans=tuple(tuple(p[:2] for p in pieces) for pieces in (row.arg1, row.arg2, connective)),
        inter_sentential=inter_sentential,
        has_known_sentences=row.inter_sentential is not None,
    )


def _fault(row: Annotation, relation: Relation, needs_labels: bool) -> str:
    if row.text is None and not (relation.arg1 and relation.arg2):
        return "empty argument"
    if not relation.text:
        return "empty text"
    if not relation.text.strip("_ "):
        return MASKED
    if not relation.senses and needs_labels:
        return "unknown label" if any(map(str.strip, row.senses)) else "no label"
    return ""
