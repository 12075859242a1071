"""The splits and senses of a corpus, and the rows that make up each class."""

from __future__ import annotations

from itertools import product

import numpy as np

from probe.corpora.labels import (
    NOT_PROBED,
    display_name,
    is_under,
    pdtb_sense,
    sense_order,
    top_level,
)
from probe.corpora.relation import Corpus
from probe.corpora.sentences import IMPLICIT_TYPES
from probe.errors import ProbeError, check_choice, suggest

SPLITS = {
    "all": ("Explicit", "Implicit", "EntRel", "AltLex", "AltLexC", ""),
    "explicit": ("Explicit",),
    "implicit": IMPLICIT_TYPES,
}


def split_rows(corpus: Corpus, split: str) -> np.ndarray:
    """Find the positions of a split's relations. There may be none."""
    check_choice("split", split, SPLITS)
    return np.flatnonzero(
        [
            r.type in SPLITS[split] and any(sense not in NOT_PROBED for sense in r.senses)
            for r in corpus
        ]
    )


def available_splits(corpus: Corpus) -> list[str]:
    """List the splits that the corpus can give, without `all` if it only repeats another."""
    sizes = {split: n for split in SPLITS if (n := len(split_rows(corpus, split)))}
    if not sizes:
        raise ProbeError(f"{corpus.name} has only NoRel and Hypophora rows, which are not probed.")
    repeats = list(sizes.values()).count(sizes["all"]) > 1
    return [split for split in sizes if split != "all" or not repeats]


def require_split(corpus: Corpus, split: str) -> None:
    if not len(split_rows(corpus, split)):
        raise ProbeError(
            f"{corpus.name} has no relations of type {' or '.join(SPLITS[split])}, so it has no "
            f"{split} split. Use --split {available_splits(corpus)[0]}, or a corpus with types."
        )


def default_senses(corpus: Corpus) -> list[str]:
    """List the top-level senses.

    With two labels of the user's, one task is enough. The label that sorts last is positive.
    """
    return top_level_senses(corpus)[1:] if has_two_labels(corpus) else top_level_senses(corpus)


def top_level_senses(corpus: Corpus) -> list[str]:
    labels = {label for r in corpus for label in r.senses if label not in NOT_PROBED}
    return sorted({top_level(label) for label in labels}, key=sense_order)


def has_two_labels(corpus: Corpus) -> bool:
    """Say whether every row has one of two labels, which are the user's own."""
    senses = top_level_senses(corpus)
    is_binary = len(senses) == 2 and all(len(r.senses) == 1 for r in corpus)
    return is_binary and not any(map(pdtb_sense, senses))


def known_senses(corpus: Corpus) -> list[str]:
    """List the senses at every level."""
    known = {}
    for label in {label for r in corpus for label in r.senses if label not in NOT_PROBED}:
        levels = label.split(".") if pdtb_sense(label) else [label]
        for depth in range(1, len(levels) + 1):
            sense = ".".join(levels[:depth])
            known[sense.casefold()] = display_name(sense)
    return sorted(known.values(), key=sense_order)


def level(sense: str) -> int:
    """Give 1 for a class or a user's own label, 2 for Contingency.Cause, and so on."""
    return sense.count(".") + 1 if pdtb_sense(sense) else 1


def family(corpus: Corpus, depth: int) -> list[tuple[str, str]]:
    """List every sense down to a level, in every split. Two labels of a user's are one task."""
    deeper = [sense for sense in known_senses(corpus) if 1 < level(sense) <= depth]
    return list(product([*default_senses(corpus), *deeper], available_splits(corpus)))


def find_sense(corpus: Corpus, name: str | int) -> str:
    """Return the corpus's spelling of a sense at any level, or list the near ones."""
    known = {sense.casefold(): sense for sense in known_senses(corpus)}
    wanted = str(name).strip().casefold()
    if wanted in known:
        return known[wanted]
    endings = sorted(sense for key, sense in known.items() if key.endswith(f".{wanted}"))
    if endings:
        hint = f"Did you mean {' or '.join(endings)}?"
    else:
        hint = suggest(str(name), known.values())
    raise ProbeError(f"{corpus.name} has no sense {name!r}. {hint}")


def classes(corpus: Corpus, rows: np.ndarray, sense: str) -> tuple[np.ndarray, np.ndarray]:
    """Divide rows into positives and negatives.

    A label too coarse to tell, such as Contingency for Contingency.Cause, is neither.
    """
    labels = {label for row in rows for label in corpus[row].senses}
    within = {label for label in labels if is_under(label, sense)}
    related = within | {label for label in labels if is_under(sense, label)}
    is_positive = [not within.isdisjoint(corpus[row].senses) for row in rows]
    is_negative = [related.isdisjoint(corpus[row].senses) for row in rows]
    return rows[np.array(is_positive, dtype=bool)], rows[np.array(is_negative, dtype=bool)]
