"""PDTB 3 stand-off files: offsets in `gold/` or `ann/`, and the text in `raw/`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from probe.corpora.annotations import (
    REJECTED,
    Annotation,
    ReadOptions,
    at_line,
    known_type,
    spans_two_sentences,
)
from probe.corpora.decoding import Encoding, plain_name, read_head, read_lines
from probe.corpora.labels import parse_part, parse_type
from probe.corpora.offsets import AlignedText
from probe.corpora.spans import Piece, parse_spans
from probe.errors import error_at

_N_COLUMNS = 34
_TYPE, _CONNECTIVE, _ARG1, _ARG2, _ADJUDICATION = 0, 1, 14, 20, 27
_SENSES = (8, 9, 11, 12)
_SPANS = (_ARG1, _ARG2, _CONNECTIVE)
_HALVES = ("_inter", "_intra")  # TED-MDB annotates one talk in two files.


def recognises(path: Path, options: ReadOptions) -> bool:
    rows = (line.split("|") for line in read_head(path, options.encoding).split("\n", 10)[:10])
    return any(
        len(row) >= _N_COLUMNS and parse_type(row[_TYPE]) and not row[1].strip().isdigit()
        for row in rows
    )


def read(path: Path, options: ReadOptions) -> Iterator[Annotation]:
    name = Path(plain_name(path))
    stem = name.stem if name.suffix in (".txt", ".pipe") else name.name
    doc = re.sub(f"({'|'.join(_HALVES)})$", "", stem)
    raw = _find_raw(path, stem)
    skip = "" if raw else "no raw file"
    if all(path.with_name(f"{stem}{half}{name.suffix}").exists() for half in _HALVES):
        skip = "document annotated twice"
    part = _gum_parts(path.absolute().parent, options.encoding).get(doc, "")

    rows = []
    for line, content in read_lines(path, options.encoding):
        cells = content.split("|")
        with at_line(path, line):
            if len(cells) < _N_COLUMNS:
                raise ValueError(f"{len(cells)} columns, where PDTB 3 has {_N_COLUMNS}")
            row = Annotation(line, doc, known_type(cells[_TYPE]), [cells[n] for n in _SENSES])
            rejected = cells[_ADJUDICATION].strip().casefold() == REJECTED
            row.skip = REJECTED if rejected else skip
            row.part = part
            row.n_first_senses = 2
            rows.append((row, [[] if row.skip else parse_spans(cells[n]) for n in _SPANS]))

    if raw and not skip:
        spans = [(row.line, span) for row, lists in rows for spans in lists for span in spans]
        document = AlignedText(raw, path, spans, options.encoding)
        for row, lists in rows:
            row.arg1, row.arg2, row.connective = map(document.pieces, lists)
            row.inter_sentential = _spans_two_sentences(row, document.text)
    return (row for row, _ in rows)


def _spans_two_sentences(row: Annotation, text: str) -> bool:
    """Let the text between the arguments count: PDTB spans leave out the final stop."""
    if not row.arg1 or not row.arg2:
        return True
    first, second = sorted((row.arg1, row.arg2))
    start, end = first[-1].start, max(first[-1].end, second[0].start)
    return spans_two_sentences((Piece(start, end, text[start:end]),), second)


def _find_raw(path: Path, stem: str) -> Path | None:
    """Find the text of an annotation file, in the `raw` folder beside one of its parents."""
    path = path.absolute()
    roots = [(parent, parent.with_name("raw")) for parent in path.parents[:3] if parent.name]
    roots = [(gold, raw) for gold, raw in roots if raw.is_dir()]
    if not roots:
        raise error_at(
            path,
            None,
            "PDTB 3 files hold only offsets, and no raw/ folder with their texts was found. "
            "Keep gold/ (or ann/) and raw/ side by side.",
        )
    folders = [raw / path.parent.relative_to(gold) for gold, raw in roots]
    names = (f"{stem}{suffix}{packed}" for packed in ("", ".gz") for suffix in ("", ".txt"))
    return next((f / name for name in names for f in folders if (f / name).is_file()), None)


@lru_cache(maxsize=1)
def _read_splits(path: Path, modified: int, encoding: Encoding | None) -> dict[str, str]:
    parts, part = {}, ""
    for _, line in read_lines(path, encoding):
        if line.startswith("#"):
            part = parse_part(line.lstrip("#")) or ""  # GENTLE's `test2` is in no part.
        elif line.strip().startswith("*"):
            parts[line.strip(" *")] = part
    return parts


def _gum_parts(folder: Path, encoding: Encoding | None) -> dict[str, str]:
    """Read `splits.md` at the root of a GUM checkout, five levels above `gold/00`."""
    for parent in folder.parents[:5]:
        path = parent / "splits.md"
        if path.is_file():
            return _read_splits(path, path.stat().st_mtime_ns, encoding)
    return {}
