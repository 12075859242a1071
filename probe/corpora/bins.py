"""Labels that are numbers, and classes made of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from probe.corpora.columns import MOST_CODES, bin_names
from probe.corpora.numbers import is_gap, is_number, read_numbers
from probe.corpora.relation import Relation
from probe.errors import ProbeError

MOST_BINS = 100
_LEAST_EXAMPLES = 20  # of a label, for it to be a class


def is_measure(relations: Sequence[Relation]) -> bool:
    """Say whether the labels are numbers, of which none is common enough to be a class."""
    labels = [";".join(relation.senses) for relation in relations]
    counts = Counter(labels)
    if len(counts) <= MOST_CODES or max(counts.values()) >= _LEAST_EXAMPLES:
        return False
    return all(is_number(label) or is_gap(label) for label in counts)


def in_bins(relations: Sequence[Relation], n_bins: int, corpus: str) -> tuple[Relation, ...]:
    """Make `n_bins` classes, as equal as ties allow. The numbers stay, in the column `value`."""
    if not isinstance(n_bins, Integral) or not 2 <= n_bins <= MOST_BINS:
        raise ProbeError(f"bins is {n_bins!r}. Give a whole number from 2 to {MOST_BINS}.")
    labels = [";".join(relation.senses) for relation in relations]
    odd = [label for label in dict.fromkeys(labels) if not is_number(label)]
    numbers = None if odd else read_numbers(labels, f"The labels' column of {corpus}")
    if numbers is None:
        raise ProbeError(
            f"--bins needs numbers, and {corpus} has the label {odd[0][:40]!r}. Correct it."
        )
    if (n_values := len(np.unique(numbers))) < n_bins:
        raise ProbeError(
            f"--bins {n_bins} needs {n_bins} different numbers, and ties leave the labels of "
            f"{corpus} only {n_values}. Ask for fewer, or drop --bins to make each a class."
        )
    names = bin_names(numbers, n_bins)
    return tuple(
        replace(r, senses=(name,), other_columns=(*r.other_columns, ("value", label)))
        for r, name, label in zip(relations, names, labels, strict=True)
    )
