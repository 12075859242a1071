"""Writing relations as a table that `load_corpus` reads back."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

from probe.corpora.relation import Relation
from probe.errors import error_at
from probe.files import write_bytes
from probe.spreadsheets import to_csv

EXPORTED = ("doc", "type", "sense", "arg1", "connective", "arg2", "text", "part")
_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def to_json_lines(relations: Iterable[Relation]) -> str:
    records = (dict(zip(EXPORTED, _cells(relation), strict=True)) for relation in relations)
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def write_relations(relations: Iterable[Relation], path: Path) -> None:
    suffix = path.suffix.casefold()
    if suffix in _DELIMITERS:
        # Without a byte order mark, Excel takes UTF-8 for the local code page.
        text = "\ufeff" + to_csv([EXPORTED, *map(_cells, relations)], _DELIMITERS[suffix])
    elif suffix == ".jsonl":
        text = to_json_lines(relations)
    else:
        raise error_at(path, None, "unknown kind of file. End its name in .jsonl, .csv or .tsv.")
    write_bytes(path, text.encode(errors="replace"))


def _cells(r: Relation) -> tuple[str, ...]:
    return r.doc, r.type, ";".join(r.senses), r.arg1, r.connective, r.arg2, r.text, r.part
