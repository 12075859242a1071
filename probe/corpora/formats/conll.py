"""The `relations.json` of the CoNLL-2015 and 2016 shared tasks."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from probe.corpora.annotations import Annotation, ReadOptions, at_line, known_type
from probe.corpora.decoding import read_head
from probe.corpora.formats.pdtb2 import Articles, mark_inter_sentential
from probe.corpora.grids import read_json_objects
from probe.corpora.labels import part_in_name
from probe.corpora.spans import Piece
from probe.errors import error_at

log = logging.getLogger(__name__)


def recognises(path: Path, options: ReadOptions) -> bool:
    head = read_head(path, options.encoding).lstrip()
    return head.startswith(("{", "[")) and '"CharacterSpanList"' in head and '"Arg1"' in head


def read(path: Path, options: ReadOptions) -> Iterator[Annotation]:
    part = part_in_name(path.name) or part_in_name(path.absolute().parent.name)
    articles = Articles(path, options.encoding)
    for line, record in read_json_objects(path, options.encoding):
        if not record.get("Type") and not record.get("Sense"):
            raise error_at(
                path,
                line,
                "no type and no sense, as in relations-no-senses.json. Use relations.json.",
            )
        with at_line(path, line):
            senses = record.get("Sense") or []
            row = Annotation(
                line=line,
                doc=str(record.get("DocID", "")),
                type=known_type(str(record.get("Type"))),
                senses=list(map(str, senses if isinstance(senses, list) else [senses])),
                arg1=_pieces(articles, record, "Arg1"),
                arg2=_pieces(articles, record, "Arg2"),
                part=part,
            )
            if record.get("Connective"):
                row.connective = _pieces(articles, record, "Connective")
            if row.doc.startswith("chtb"):  # The Chinese corpus has relations between clauses too.
                row.inter_sentential = _in_two_sentences(record)
            else:
                mark_inter_sentential(row)  # The English one follows PDTB 2.
        yield row


def set_blind_test_apart(files: Mapping[Path, Sequence[Annotation]]) -> None:
    """Keep the blind test set, which is from Wikinews, out of the parts of the other files."""
    with_parts = [path for path, rows in files.items() if any(row.part for row in rows)]
    blind = [p for p in with_parts if "blind" in f"{p.absolute().parent.name}/{p.name}".casefold()]
    if len(blind) == len(with_parts):
        return
    for path in blind:
        log.warning("%s is the blind test set, and is in no part. --test-corpus can name it.", path)
        for row in files[path]:
            row.part = ""


def _in_two_sentences(record: Mapping[str, Any]) -> bool | None:
    """A token's fourth number is its sentence. Give None if the file has no tokens."""
    try:
        first, second = ({t[3] for t in record[key]["TokenList"]} for key in ("Arg1", "Arg2"))
    except (KeyError, TypeError, IndexError):
        return None
    return first.isdisjoint(second) if first and second else None


def _pieces(articles: Articles, record: Mapping[str, Any], key: str) -> tuple[Piece, ...]:
    try:
        spans = sorted((int(start), int(end)) for start, end in record[key]["CharacterSpanList"])
        text = record[key]["RawText"] if spans else ""
        stored = text if isinstance(text, str) else " ".join(text)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ValueError(f"{key} needs RawText and a CharacterSpanList of [start, end]") from None
    return articles.pieces(str(record.get("DocID", "")), spans, stored)
