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
    return "".join(json.dumps(_record(r), ensure_ascii=False) + "\n" for r in relations)


def write_relations(relations: Iterable[Relation], path: Path) -> None:
    suffix = path.suffix.casefold()
    if suffix in _DELIMITERS:
        records = list(map(_record, relations))
        keys = dict.fromkeys(key for record in records for key in record)
        rows = [keys, *(map(record.get, keys) for record in records)]
        # Without a byte order mark, Excel takes UTF-8 for the local code page.
        text = "\ufeff" + to_csv(rows, _DELIMITERS[suffix])
    elif suffix == ".jsonl":
        text = to_json_lines(relations)
    else:
        raise error_at(path, None, "unknown kind of file. End its name in .jsonl, .csv or .tsv.")
    write_bytes(path, text.encode(errors="replace"))


def _record(r: Relation) -> dict[str, object]:
    cells = r.doc, r.type, ";".join(r.senses), r.arg1, r.connective, r.arg2, r.text, r.part
    record: dict[str, object] = {**dict(zip(EXPORTED, cells, strict=True)), **r.offsets}
    if r.has_known_sentences:  # Read back without this, a table would not tell.
        record["inter_sentential"] = "yes" if r.inter_sentential else "no"
    for name, value in r.other_columns:  # One of these may have the name of a role.
        record[f"other {name}" if name in record else name or "unnamed"] = value
    return record
