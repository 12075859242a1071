"""`--where`: some rows of a corpus, as a corpus of their own.

Nothing later sees the other rows, so a result is that of a file with only these.
"""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from probe.corpora import columns
from probe.corpora.grids import column_key
from probe.corpora.labels import is_under
from probe.corpora.relation import Corpus, Ledger
from probe.errors import ProbeError, suggest
from probe.files import digest
from probe.options.setting import CONDITION
from probe.tasks.senses import find_sense

log = logging.getLogger(__name__)

_LABEL_COLUMNS = "sense", "label"


class Condition(NamedTuple):
    column: str
    is_negated: bool
    value: str

    @classmethod
    def of(cls, text: str) -> Condition:
        """Read a condition in its plain form, so that two spellings of it share their results."""
        match = CONDITION.fullmatch(text)
        assert match  # The option has checked it.
        key = column_key(match["column"])
        return cls(key, bool(match["negation"]), columns.meaning(key, match["value"].strip()))

    def __str__(self) -> str:
        return f"{self.column}{'!=' if self.is_negated else '='}{self.value}"


def plain_conditions(where: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(str, sorted(set(map(Condition.of, where)))))


def select(corpus: Corpus, where: Iterable[str]) -> Corpus:
    """Keep the rows that have one of the values given for each column, and none that is negated."""
    conditions = sorted(set(map(Condition.of, where)))
    if not conditions:
        return corpus
    kept = set(range(len(corpus)))
    wanted_by_column: dict[str, set[int]] = {}
    for condition in conditions:
        rows = _rows_with_value(corpus, condition)
        if condition.is_negated:
            kept -= rows
        else:
            wanted_by_column.setdefault(condition.column, set()).update(rows)
    kept.intersection_update(*wanted_by_column.values())
    if not kept:
        asked = " ".join(f"--where {condition}" for condition in conditions)
        raise ProbeError(f"{asked} leaves no row of {corpus.name}. Drop or change a condition.")
    relations = tuple(corpus[row] for row in sorted(kept))
    ledger = Ledger(
        n_rows=len(relations),
        rows_by_type=Counter(relation.type for relation in relations),
        sources_without_parts=corpus.ledger.sources_without_parts,
    )
    return replace(corpus, relations=relations, ledger=ledger, selected_rows=tuple(sorted(kept)))


def say_what_is_kept(selected: Corpus, whole: Corpus) -> None:
    if selected.selected_rows:
        message = "--where keeps %s of the %s relations of %s."
        log.info(message, f"{len(selected):,}", f"{len(whole):,}", whole.name)


def rows_digest(selected: Corpus) -> str:
    """Identify the rows. A column can be edited while the corpus keeps its fingerprint."""
    return digest(repr(selected.selected_rows), 8) if selected.selected_rows else ""


def _rows_with_value(corpus: Corpus, condition: Condition) -> set[int]:
    key, _, value = condition
    if key in _LABEL_COLUMNS and not any(columns.values(corpus, key)):
        sense = find_sense(corpus, value)
        return {
            row
            for row, relation in enumerate(corpus)
            if any(is_under(label, sense) for label in relation.senses)
        }
    cells = columns.column(corpus, key)
    spellings = {cell for cell in set(cells) if columns.meaning(key, cell) == value}
    if not spellings:
        hint = suggest(value, filter(None, cells))
        raise ProbeError(f"No row of {corpus.name} has {value!r} in the column {key}. {hint}")
    return {row for row, cell in enumerate(cells) if cell in spellings}
