"""The columns that a corpus's relations can be grouped by."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from probe.corpora.grids import column_key
from probe.corpora.relation import Corpus, Relation
from probe.errors import check_choice

_GENRE_IN_NAME = re.compile(r"(?:GUM|GENTLE)_([a-z]+)_")
_LIKE_A_DOCUMENT = re.compile("doc|article|file|source|id$")
_MOST_CODES, _N_BINS = 12, 5  # A column of more distinct numbers is a measure.
_LEAST_DOCUMENTS = 10
_GAPS = "", "na", "n/a", "#n/a", "null", "none", "-", "?"


def column(corpus: Corpus, name: str) -> list[str]:
    """Give `values`, or say which columns there are."""
    if not any(cells := values(corpus, column_key(name))):
        known = {key for r in corpus for key, value in _cells(r).items() if value}
        check_choice("column", name, known)
    return cells


def values(corpus: Corpus, key: str) -> list[str]:
    """Give each relation's value, or "" where it has none."""
    return [_cells(relation).get(key, "") for relation in corpus]


def as_numbers(key: str, cells: Sequence[str]) -> np.ndarray | None:
    """Read a measure, with NaN for a gap. Give None for words, codes and identifiers."""
    try:
        numbers = np.array([np.nan if c.casefold() in _GAPS else float(c) for c in cells])
    except ValueError:
        return None
    numbers[np.isinf(numbers)] = np.nan
    are_names = _is_identifier(key) and not (numbers % 1 > 0).any()
    return numbers if len(np.unique(numbers)) > _MOST_CODES and not are_names else None


def as_groups(key: str, cells: Sequence[str]) -> list[str]:
    """Name each cell's group: a fifth of the rows by a measure, or a word in its commonest case."""
    if (numbers := as_numbers(key, cells)) is None:
        spellings = {cell.casefold(): cell for cell, _ in Counter(cells).most_common()[::-1]}
        return [cell if _is_identifier(key) else spellings[cell.casefold()] for cell in cells]
    return bin_names(numbers, _N_BINS)


def bin_names(numbers: np.ndarray, n_bins: int) -> list[str]:
    """Name each number's bin, of `n_bins` equally full ones. The names sort as the numbers do."""
    cuts, width = np.nanquantile(numbers, np.arange(1, n_bins) / n_bins), len(str(n_bins))
    # Ties go below a cut, so one at the very top would divide nothing.
    highest_cut = np.max(numbers, where=numbers < np.nanmax(numbers), initial=np.nanmin(numbers))
    cuts = np.unique(np.minimum(cuts, highest_cut))
    bins, names = np.searchsorted(cuts, numbers), np.full(len(numbers), "", dtype=object)
    for n in np.unique(bins[~np.isnan(numbers)]):
        is_member = (bins == n) & ~np.isnan(numbers)
        names[is_member] = (
            f"{n + 1:0{width}}: {numbers[is_member].min():.4g} to {numbers[is_member].max():.4g}"
        )
    return names.tolist()


def likely_documents(corpus: Corpus) -> str:
    """Find a further column that could name documents, by its name or else by its many values."""
    keys = sorted({key for relation in corpus for key, _ in relation.other_columns})
    sizes = {key: len({dict(r.other_columns).get(key) for r in corpus}) for key in keys}
    possible = [key for key in keys if _LEAST_DOCUMENTS <= sizes[key] <= len(corpus) / 2]
    return max(possible, key=lambda k: (bool(_LIKE_A_DOCUMENT.search(k)), sizes[k]), default="")


def _is_identifier(key: str) -> bool:
    return key == "doc" or key.endswith("id")


def _cells(r: Relation) -> dict[str, str]:
    genre = _GENRE_IN_NAME.match(r.doc)
    standard = {"doc": r.doc, "type": r.type, "part": r.part, "connective": r.connective.casefold()}
    return standard | {"genre": genre[1] if genre else ""} | dict(r.other_columns)
