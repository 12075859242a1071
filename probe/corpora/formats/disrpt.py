"""DISRPT `.rels` files, 2021 to 2025. `dir` tells the label, so Arg1 is simply the first unit."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from probe.corpora.annotations import Annotation, ReadOptions, at_line
from probe.corpora.decoding import read_head, read_lines
from probe.corpora.grids import column_key
from probe.corpora.labels import parse_type, part_in_name
from probe.corpora.spans import Piece

_NEEDED = {"doc", "unit1toks", "unit2toks", "unit1txt", "unit2txt", "origlabel"}
_NO_TYPE = ("", "_", "none")  # as in the RST, SDRT and dependency corpora
_GAP = "<*>"
_RANGE = re.compile(r"\s*(\d{1,12})(?:-(\d{1,12}))?\s*")


def recognises(path: Path, options: ReadOptions) -> bool:
    return any(map(_header, read_head(path, options.encoding).split("\n", 10)[:10]))


def read(path: Path, options: ReadOptions) -> Iterator[Annotation]:
    lines = read_lines(path, options.encoding)
    keys = next(filter(None, (_header(content) for _, content in lines)), [])
    natural = {"u1raw", "u2raw"} <= set(keys) and options.detokenise is not False
    text_keys = ("u1raw", "u2raw") if natural else ("unit1txt", "unit2txt")
    part = part_in_name(path.name)
    for line, content in lines:
        cells = content.split("\t")  # Quotation marks here are text.
        with at_line(path, line):
            if len(cells) < len(keys) or any(map(str.strip, cells[len(keys) :])):
                raise ValueError(f"{len(cells)} columns under a header of {len(keys)}")
            row = dict(zip(keys, map(str.strip, cells), strict=False))
            name = row.get("reltype", "")
            kind = "" if name.casefold() in _NO_TYPE else parse_type(name)
            yield Annotation(
                line=line,
                doc=row["doc"],
                type=kind or "",
                senses=row["origlabel"].split(";"),
                arg1=_pieces(row["unit1toks"], row[text_keys[0]]),
                arg2=_pieces(row["unit2toks"], row[text_keys[1]]),
                part=part,
                skip=f"unknown type {name[:20]!r}" if kind is None else "",
                inter_sentential=row["s1toks"] != row.get("s2toks") if "s1toks" in row else None,
            )


def _header(line: str) -> list[str]:
    keys = [column_key(name) for name in line.rstrip().split("\t")]
    return keys if set(keys) >= _NEEDED else []


def _pieces(tokens: str, text: str) -> tuple[Piece, ...]:
    """Pair the token ranges `5-9,12` with the pieces of text between the gap marks."""
    if tokens in ("", "_"):
        return ()
    spans = []
    for item in tokens.split(","):
        match = _RANGE.fullmatch(item)
        if not match:
            raise ValueError(f"{tokens[:40]!r} is not a list of token ranges such as 5-9,12")
        first, last = int(match[1]), int(match[2] or match[1])
        # Token n takes the place 2n, so that neighbours never touch and always get their space.
        spans.append((2 * first, 2 * last + 1))
    parts = [part.strip() for part in text.split(_GAP)]
    if len(parts) != len(spans):
        return (Piece(*spans[0], " ".join(parts)),)
    return tuple(Piece(*span, part) for span, part in zip(spans, parts, strict=True))
