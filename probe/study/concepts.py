"""What `--erase` names: a column of the corpus, the length, or a file of scores."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from probe.corpora import columns, grids
from probe.corpora.relation import Relation
from probe.errors import ProbeError, error_at
from probe.files import expanded
from probe.stats.erasure import as_concept
from probe.study.request import Request

LENGTH = "length"
_SAME_SCORE = 1e-3  # Two readings of one text may be rounded differently.


@dataclass(frozen=True, eq=False)
class Concept:
    name: str
    source: str  # how to name it again
    values: np.ndarray  # (n_relations, k)

    def digest(self, rows: Sequence[int]) -> str:
        return hashlib.sha256(self.values[rows].tobytes()).hexdigest()


def find_concept(request: Request, source: str, rows: Sequence[int]) -> Concept:
    """Every one of the `rows` must have a value. A column comes before a file of its name."""
    corpus, key, path = request.dataset.corpus, grids.column_key(source), expanded(source)
    is_column = any(columns.values(corpus, key))
    if not is_column and key == LENGTH:
        lengths = np.log1p([len(relation.text) for relation in request.seen])
        return Concept(LENGTH, LENGTH, lengths[:, None])
    if not is_column and (path.suffix or path.exists()):
        return Concept(path.stem, str(path.resolve()), _read_scores(path, corpus.relations, rows))
    (cells,) = request.dataset.columns([source]).values()
    numbers = columns.as_numbers(key, cells)
    is_gap = np.array(cells) == "" if numbers is None else np.isnan(numbers)
    if n_gaps := is_gap[rows].sum():
        raise ProbeError(
            f"The column {source} has no {'label' if numbers is None else 'number'} for "
            f"{n_gaps:,} of the relations. Fill them in, or leave those rows out."
        )
    if numbers is None:
        return Concept(key, key, as_concept(np.array(columns.as_groups(key, cells)), len(cells)))
    return Concept(key, key, np.nan_to_num(numbers)[:, None])


def _read_scores(path: Path, relations: Sequence[Relation], rows: Sequence[int]) -> np.ndarray:
    """Match scores to relations by their texts, or else by their order."""
    remedy = "Give a table with the column score, as `probe apply` writes it."
    if not path.is_file():
        raise error_at(path, None, f"no such file or column. {remedy}")
    if not (records := list(grids.read_records(path, lambda keys: "score" in keys))):
        raise error_at(path, 1, f"no scores found. {remedy}")
    if "row" in records[0][1]:  # The file may have been sorted by score.
        records.sort(key=lambda pair: _number(path, pair[0], pair[1], "row"))
    scores = [_number(path, line, record, "score") for line, record in records]
    if "text" in records[0][1]:
        keys = ("text", "start", "end") if "end" in records[0][1] else ("text",)
        names = [tuple(grids.cell_text(record.get(key)) for key in keys) for _, record in records]
        wanted = [(r.text.strip(), *map(str, r.target or ()))[: len(keys)] for r in relations]
        if names != wanted:
            by_name = dict(zip(names, scores, strict=True))
            for name, score, (line, _) in zip(names, scores, records, strict=True):
                if abs(score - by_name[name]) > _SAME_SCORE:
                    fault = "a later row gives this text another score"
                    raise error_at(path, line, f"{fault}. Keep one, or follow the corpus's rows.")
            scores = [by_name.get(name, math.nan) for name in wanted]
    elif len(scores) != len(relations):
        fault = f"{len(scores):,} scores for {len(relations):,} relations"
        raise error_at(path, None, f"{fault}. Give one for each, or add the column text.")
    if lacking := [row for row in rows if math.isnan(scores[row])]:
        raise error_at(
            path,
            None,
            f"no score for {len(lacking):,} of the relations, such as "
            f"{relations[lacking[0]].text[:40]!r}. Run `probe apply` on this corpus.",
        )
    return np.nan_to_num(scores)[:, None]


def _number(path: Path, line: int, record: Mapping[str, object], key: str) -> float:
    cell = grids.cell_text(record.get(key))
    try:
        if math.isinf(number := float(cell or "nan")):
            raise ValueError(cell)
    except ValueError:
        raise error_at(path, line, f"the {key} {cell[:20]!r} is no number. Correct it.") from None
    return number
