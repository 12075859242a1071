"""What `--erase` names: a column of the corpus, the length, or a file of scores."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from probe.corpora import columns, grids
from probe.corpora.matching import UNMATCHED, match_rows
from probe.corpora.numbers import is_gap, is_number, read_numbers
from probe.corpora.relation import Corpus
from probe.errors import ProbeError, error_at
from probe.files import expanded
from probe.stats.erasure import MOST_LABELS, as_concept
from probe.study.request import Request

log = logging.getLogger(__name__)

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
        if len(corpus) == len(request.study.corpus):  # A protocol may have changed the texts.
            corpus = request.study.corpus
        return Concept(path.stem, str(path.resolve()), _read_scores(path, corpus, rows))
    (cells,) = request.dataset.columns([source]).values()
    return Concept(key, key, _read_column(source, cells, rows))


def _read_column(name: str, cells: Sequence[str], rows: Sequence[int]) -> np.ndarray:
    key = grids.column_key(name)
    numbers = columns.as_numbers(key, cells)
    is_missing = np.array(cells) == "" if numbers is None else np.isnan(numbers)
    if n_gaps := is_missing[rows].sum():
        raise ProbeError(
            f"The column {name} has no {'label' if numbers is None else 'number'} for "
            f"{n_gaps:,} of the relations. Fill them in, or leave those rows out."
        )
    if numbers is not None:
        return np.nan_to_num(numbers)[:, None]
    groups = columns.as_groups(key, cells)
    distinct = set(groups)
    if len(distinct) > columns.MOST_CODES and all(is_number(g) or is_gap(g) for g in distinct):
        reading = f"The numbers in the column {name} are read as {len(distinct):,} labels"
        remedy = "If they are a measure, end the column's name in count, length or score."
        if len(distinct) > MOST_LABELS:
            raise ProbeError(f"{reading}, and the limit is {MOST_LABELS}. Merge some. {remedy}")
        log.info("%s. %s", reading, remedy)
    return as_concept(np.array(groups), len(cells))


def _read_scores(path: Path, corpus: Corpus, rows: Sequence[int]) -> np.ndarray:
    remedy = "Give a table with the column score, as `probe apply` writes it."
    if not path.is_file():
        raise error_at(path, None, f"no such file or column. {remedy}")
    records = list(grids.read_records(path, lambda keys: "score" in keys))
    if not any("score" in record for _, record in records):
        raise error_at(path, 1, f"no scores found. {remedy}")
    cells = [grids.cell_text(record.pop("score", None)) for _, record in records]
    for (line, _), cell in zip(records, cells, strict=True):
        if not (is_number(cell) or is_gap(cell)):
            raise error_at(path, line, f"the score {cell[:20]!r} is no number. Correct it.")
    given = read_numbers(cells, f"{path}: the column score")
    assert given is not None

    def agree(first: int, second: int) -> bool:
        return bool(np.isclose(given[first], given[second], 0, _SAME_SCORE, equal_nan=True))

    places = match_rows(path, records, corpus, "score", agree)
    scores = np.where(places == UNMATCHED, np.nan, given[places])
    if lacking := [row for row in rows if np.isnan(scores[row])]:
        raise error_at(
            path,
            None,
            f"no score for {len(lacking):,} of the relations, such as "
            f"{corpus[lacking[0]].text[:40]!r}. Run `probe apply` on this corpus.",
        )
    return np.nan_to_num(scores)[:, None]
