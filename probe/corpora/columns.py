"""A corpus's columns: numbers or categories, and the groups and classes made of them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from probe.corpora.formats.conllu import FIELDS
from probe.corpora.grids import column_key
from probe.corpora.relation import Corpus, Relation
from probe.errors import ProbeError, check_choice

_GAPS = "", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"
_LEAST_FRACTIONS = 13  # So many different ones are a measure, even if some cell is a word.

_GENRE_IN_NAME = re.compile(r"(?:GUM|GENTLE)_([a-z]+)_")
_LIKE_A_DOCUMENT = re.compile("doc|article|file|source|id$")
# How the name of a column of whole numbers may end, to say what they are
_NAMES_A_CODE = re.compile(r"(?:^doc|id|code)$")
_NAMES_A_MEASURE = re.compile(
    r"(?:^age|count|length|len|size|score|rating|year|frequency|freq|words|tokens|chars|"
    r"characters|position|distance|depth|duration)$"
)
_NAMES_A_WORD = {*FIELDS, "word", "token"}
MOST_CODES = 12  # So few distinct numbers are categories, whatever they are.
_N_BINS = 5
_LEAST_DOCUMENTS = 10

_MOST_BINS = 100
_LEAST_EXAMPLES = 20  # of a label, for it to be a class


def column(corpus: Corpus, name: str) -> list[str]:
    """Give `values`, or say which columns there are."""
    cells = values(corpus, column_key(name))
    if not any(cells):
        known = {key for r in corpus for key, value in _cells(r).items() if value}
        check_choice("column", name, known)
    return cells


def values(corpus: Corpus, key: str) -> list[str]:
    """Give each relation's value, or "" where it has none."""
    return [_cells(relation).get(key, "") for relation in corpus]


def as_numbers(key: str, cells: Sequence[str]) -> np.ndarray | None:
    """Read a measure, with NaN for a gap. Give None for categories, named or coded.

    Whole numbers that repeat are taken for codes. A measure that is treated as categories is
    still controlled for, whereas codes that are treated as a measure are not.
    """
    if len(set(cells)) <= MOST_CODES or key.endswith("code"):
        return None
    numbers = read_numbers(cells, f"The column {key}")
    if numbers is None or len(np.unique(numbers)) <= MOST_CODES:
        return None
    if (numbers % 1 > 0).any() or _NAMES_A_MEASURE.search(key):
        return numbers
    known = numbers[~np.isnan(numbers)]
    repeat = len(np.unique(known)) <= len(known) / 2
    return None if repeat or _NAMES_A_CODE.search(key) else numbers


def as_groups(key: str, cells: Sequence[str]) -> list[str]:
    """Name each cell's group: a fifth of the rows by a measure, or its commonest spelling."""
    numbers = as_numbers(key, cells)
    if numbers is not None:
        return bin_names(numbers, _N_BINS)
    spellings = {meaning(key, cell): cell for cell, _ in Counter(cells).most_common()[::-1]}
    return [spellings[meaning(key, cell)] for cell in cells]


def meaning(key: str, cell: str) -> str:
    """Give what all spellings of a column's value share."""
    code = re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell)  # as a spreadsheet or pandas writes it
    return code if _is_identifier(key) else unicodedata.normalize("NFC", code).casefold()


def bin_names(numbers: np.ndarray, n_bins: int) -> list[str]:
    """Name each number's bin, of `n_bins` equally full ones. The names sort as the numbers do.

    There must be as many distinct numbers as bins.
    """
    is_known = ~np.isnan(numbers)
    bins = np.full(len(numbers), -1)
    bins[is_known] = _by_quantiles(numbers[is_known], n_bins)
    if len(np.unique(bins[is_known])) < n_bins:
        bins[is_known] = _around_ties(numbers[is_known], n_bins)
    names = np.full(len(numbers), "", dtype=object)
    width = len(str(n_bins))
    for n in range(n_bins):
        members = numbers[bins == n]
        names[bins == n] = f"{n + 1:0{width}}: {members.min():.4g} to {members.max():.4g}"
    return names.tolist()


def _by_quantiles(numbers: np.ndarray, n_bins: int) -> np.ndarray:
    cuts = np.quantile(numbers, np.arange(1, n_bins) / n_bins)
    # Ties go below a cut, so one at the very top would divide nothing.
    highest_cut = np.max(numbers, where=numbers < numbers.max(), initial=numbers.min())
    return np.searchsorted(np.unique(np.minimum(cuts, highest_cut)), numbers)


def _around_ties(numbers: np.ndarray, n_bins: int) -> np.ndarray:
    """Count a value that would overfill a bin as one full bin, so that none stays empty."""
    _, value_of_row, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    n_rows_left, n_bins_left = len(numbers), n_bins
    for count in np.sort(counts)[::-1]:
        if count * n_bins_left <= n_rows_left:
            break
        n_rows_left -= count
        n_bins_left -= 1
    # In whole numbers, in which a full bin weighs `n_rows_left`. A value goes where its middle is.
    weights = np.minimum(counts * n_bins_left, n_rows_left)
    return ((2 * np.cumsum(weights) - weights) // (2 * n_rows_left))[value_of_row]


def likely_documents(corpus: Corpus) -> str:
    """Find a further column that could name documents, by its name or else by its many values."""
    if "conllu" in corpus.format.split("+"):  # Its columns describe words, and none can be named.
        return ""
    sizes = {}
    for key in sorted({key for r in corpus for key, _ in r.other_columns} - _NAMES_A_WORD):
        cells = [dict(relation.other_columns).get(key) for relation in corpus]
        texts = [relation.text for relation in corpus]
        n_pairs = len(set(zip(texts, cells, strict=True)))
        describes_words = corpus.has_targets and n_pairs > 1.1 * len(set(texts))
        is_score = as_numbers(key, values(corpus, key)) is not None
        has_few_values = _LEAST_DOCUMENTS <= len(set(cells)) <= len(corpus) / 2
        if has_few_values and not describes_words and not is_score:
            sizes[key] = len(set(cells))
    return max(sizes, key=lambda k: (bool(_LIKE_A_DOCUMENT.search(k)), sizes[k]), default="")


def _is_identifier(key: str) -> bool:
    return key == "doc" or key.endswith("id")


def _cells(relation: Relation) -> dict[str, str]:
    genre = _GENRE_IN_NAME.match(relation.doc)
    standard = {
        "doc": relation.doc,
        "type": relation.type,
        "part": relation.part,
        "connective": relation.connective.casefold(),
        "genre": genre[1] if genre else "",
    }
    return standard | dict(relation.other_columns)


# Labels that are numbers, and classes made of them.


def is_measure(relations: Sequence[Relation]) -> bool:
    """Say whether the labels are numbers, of which none is common enough to be a class."""
    labels = [";".join(relation.senses) for relation in relations]
    counts = Counter(labels)
    if len(counts) <= MOST_CODES or max(counts.values()) >= _LEAST_EXAMPLES:
        return False
    return all(is_number(label) or is_gap(label) for label in counts)


def in_bins(relations: Sequence[Relation], n_bins: int, corpus: str) -> tuple[Relation, ...]:
    """Make `n_bins` classes, as equal as ties allow. The numbers stay, in the column `value`."""
    if not isinstance(n_bins, Integral) or not 2 <= n_bins <= _MOST_BINS:
        raise ProbeError(f"bins is {n_bins!r}. Give a whole number from 2 to {_MOST_BINS}.")
    labels = [";".join(relation.senses) for relation in relations]
    odd = [label for label in dict.fromkeys(labels) if not is_number(label)]
    numbers = None if odd else read_numbers(labels, f"The labels' column of {corpus}")
    if numbers is None:
        raise ProbeError(
            f"--bins needs numbers, and {corpus} has the label {odd[0][:40]!r}. Correct it."
        )
    n_values = len(np.unique(numbers))
    if n_values < n_bins:
        raise ProbeError(
            f"--bins {n_bins} needs {n_bins} different numbers, and ties leave the labels of "
            f"{corpus} only {n_values}. Ask for fewer, or drop --bins to make each a class."
        )
    names = bin_names(numbers, n_bins)
    return tuple(
        replace(r, senses=(name,), other_columns=(*r.other_columns, ("value", label)))
        for r, name, label in zip(relations, names, labels, strict=True)
    )


# Cells that are numbers, with decimal points or decimal commas.


def is_gap(cell: str) -> bool:
    return cell.casefold() in _GAPS


def is_number(cell: str) -> bool:
    return any(_is_written_with(cell, mark) for mark in _BY_DECIMAL_MARK)


def read_numbers(cells: Sequence[str], column: str) -> np.ndarray | None:
    """Give the numbers, with NaN for a gap, or None for words. `column` opens a message.

    The whole column decides what a comma is, and one that does not show it is refused.
    """
    filled = [cell for cell in dict.fromkeys(cells) if not is_gap(cell) and not _is_infinite(cell)]
    words = [cell for cell in filled if not is_number(cell)]
    if words:
        n_fractions = sum(is_number(cell) and bool(re.search("[.,]", cell)) for cell in filled)
        if n_fractions >= max(_LEAST_FRACTIONS, 5 * len(words)):
            raise ProbeError(f"{column} holds numbers, and also {words[0][:20]!r}. Correct that.")
        return None
    misfits = {
        mark: [cell for cell in filled if not _is_written_with(cell, mark)]
        for mark in _BY_DECIMAL_MARK
    }
    if misfits["."] and misfits[","]:
        raise ProbeError(
            f"{column} has decimal commas, as in {misfits['.'][0]!r}, and decimal points, as in "
            f"{misfits[','][0]!r}. Write all its numbers one way."
        )
    with_comma = [cell for cell in filled if "," in cell]
    if with_comma and not misfits["."] and not misfits[","]:
        raise ProbeError(
            f"{column} has {with_comma[0]!r}, which may have a decimal comma or a separator of "
            "thousands. Write its numbers with decimal points, and without separators."
        )
    values = {cell: _value(cell, "," if misfits["."] else ".") for cell in filled}
    return np.array([values.get(cell, np.nan) for cell in cells], dtype=np.float64)


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{grouping} \u00a0\u202f']\d{{3}})+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?\s?%?")


_BY_DECIMAL_MARK = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _is_infinite(cell: str) -> bool:
    return cell.lstrip("+-").casefold() in ("inf", "infinity")


def _is_written_with(cell: str, mark: str) -> bool:
    return bool(_BY_DECIMAL_MARK[mark].fullmatch(cell)) and math.isfinite(_value(cell, mark))


def _value(cell: str, mark: str) -> float:
    number = float(re.sub(rf"[^-+\deE{mark}]", "", cell.replace("−", "-")).replace(mark, "."))
    return number / 100 if cell.endswith("%") else number
