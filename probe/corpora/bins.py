"""Labels that are numbers, and classes made of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from probe.corpora.columns import as_numbers, bin_names
from probe.corpora.relation import Relation
from probe.errors import ProbeError

MOST_BINS = 100
_LEAST_EXAMPLES = 20  # of a label, for it to be a class


def is_measure(relations: Sequence[Relation]) -> bool:
    """Say whether the labels are numbers, of which none is common enough to be a class."""
    labels = [";".join(relation.senses) for relation in relations]
    if as_numbers("", labels) is None:
        return False
    return bool(np.unique(labels, return_counts=True)[1].max() < _LEAST_EXAMPLES)


def in_bins(relations: Sequence[Relation], n_bins: int, corpus: str) -> tuple[Relation, ...]:
    """Make classes of equal size, as far as ties allow. The numbers stay, in the column `value`."""
    if not isinstance(n_bins, Integral) or not 2 <= n_bins <= MOST_BINS:
        raise ProbeError(f"bins is {n_bins!r}. Give a whole number from 2 to {MOST_BINS}.")
    labels = [";".join(relation.senses) for relation in relations]
    names = bin_names(np.array([_number(label, corpus) for label in labels]), n_bins)
    return tuple(
        replace(r, senses=(name,), other_columns=(*r.other_columns, ("value", label)))
        for r, name, label in zip(relations, names, labels, strict=True)
    )


def _number(label: str, corpus: str) -> float:
    try:
        if np.isfinite(number := float(label)):
            return number
    except ValueError:
        pass
    raise ProbeError(
        f"--bins needs numbers, and {corpus} has the label {label[:40]!r}. Correct it."
    )
