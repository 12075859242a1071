"""Binary tasks: one sense against the rest of a split, divided into parts."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probe.corpora.labels import (
    CLASSES,
    NOT_PROBED,
    PARTS,
    display_name,
    is_under,
    pdtb_sense,
    top_level,
)
from probe.corpora.parts import HELD_OUT_PERCENT, TEST, TRAIN, VALIDATION
from probe.corpora.relation import Corpus
from probe.errors import ProbeError, check_choice, suggest

SPLITS = {
    "all": ("Explicit", "Implicit", "EntRel", "AltLex", "AltLexC", ""),
    "explicit": ("Explicit",),
    "implicit": ("Implicit", "EntRel"),
}
MIN_PER_CLASS = 3  # in each part, which takes 20 positives in all


class TooFewExamplesError(ProbeError):
    """A task cannot be drawn. A study reports this and goes on."""


@dataclass(frozen=True, eq=False)
class Task:
    rows: np.ndarray  # (n,) positions in the corpus, or in any matrix of states
    y: np.ndarray  # (n,) True where the row has the sense
    part: np.ndarray  # (n,) TRAIN, VALIDATION or TEST

    def take(self, part: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and labels of one part."""
        return self.rows[self.part == part], self.y[self.part == part]

    def examples(self, X: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the states and labels of train, validation and test."""
        return [(X[rows], y) for rows, y in map(self.take, (TRAIN, VALIDATION, TEST))]


def split_rows(corpus: Corpus, split: str, inter_sentential: bool = False) -> np.ndarray:
    """Find the positions of a split's relations. There may be none."""
    check_choice("split", split, SPLITS)
    return np.flatnonzero(
        [
            r.type in SPLITS[split]
            and any(sense not in NOT_PROBED for sense in r.senses)
            and (r.inter_sentential or not inter_sentential or r.type not in SPLITS["implicit"])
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
    """List the top-level senses. Of a user's two labels, one task says all: the later name."""
    labels = {label for r in corpus for label in r.senses if label not in NOT_PROBED}
    senses = sorted({top_level(label) for label in labels}, key=sense_order)
    is_binary = len(senses) == 2 and all(len(r.senses) == 1 for r in corpus)
    return senses[1:] if is_binary and not any(map(pdtb_sense, senses)) else senses


def sense_order(sense: str) -> tuple[int, str]:
    """Sort as the thesis does: the four classes, EntRel, and then the rest."""
    return (0 if sense in CLASSES else 1 if sense == "EntRel" else 2), sense.casefold()


def find_sense(corpus: Corpus, name: str) -> str:
    """Return the corpus's spelling of a sense at any level, or list the near ones."""
    known = {}
    for label in {label for r in corpus for label in r.senses if label not in NOT_PROBED}:
        levels = label.split(".") if pdtb_sense(label) else [label]
        for depth in range(1, len(levels) + 1):
            sense = ".".join(levels[:depth])
            known[sense.casefold()] = display_name(sense)
    wanted = name.strip().casefold()
    if wanted in known:
        return known[wanted]
    endings = sorted(sense for key, sense in known.items() if key.endswith(f".{wanted}"))
    hint = f"Did you mean {' or '.join(endings)}?" if endings else suggest(name, known.values())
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


def task_rng(seed: int, *names: str) -> np.random.Generator:
    """Give each task its own stream, so that no result depends on what else was run."""
    return np.random.default_rng([seed, *(zlib.crc32(n.casefold().encode()) for n in names)])


def draw_task(
    positives: np.ndarray,
    negatives: np.ndarray,
    rng: np.random.Generator,
    parts: np.ndarray | None = None,
    balance: bool = True,
) -> Task:
    """Draw the examples of a task.

    With `parts`, the part of every row, classes are balanced inside each part. Without,
    they are balanced and then divided 70/15/15 at random, as in the thesis.
    """
    shuffled = [rng.permutation(positives), rng.permutation(negatives)]
    if parts is None:
        by_class = [_divide(rows) for rows in (_level(shuffled) if balance else shuffled)]
        by_part = [list(pair) for pair in zip(*by_class, strict=True)]
    else:
        by_part = [[rows[parts[rows] == p] for rows in shuffled] for p in (TRAIN, VALIDATION, TEST)]
        by_part = [_level(pair) for pair in by_part] if balance else by_part
    for name, pair in zip(PARTS, by_part, strict=True):
        if min(map(len, pair)) < MIN_PER_CLASS:
            raise TooFewExamplesError(
                f"too few examples: {len(positives)} positives and {len(negatives)} negatives "
                f"leave the {name} part with fewer than {MIN_PER_CLASS} of each"
            )
    cells = [rows for pair in by_part for rows in pair]
    sizes = [len(rows) for rows in cells]
    return Task(
        rows=np.concatenate(cells),
        y=np.repeat([True, False] * 3, sizes),
        part=np.repeat(np.repeat([TRAIN, VALIDATION, TEST], 2), sizes),
    )


def resample_train(task: Task, rng: np.random.Generator) -> Task:
    """Draw as many training negatives as positives, repeating them if they are fewer.

    That is how SeMDER's paper balances train. Validation and test stay as they are.
    """
    is_drawn = (task.part == TRAIN) & ~task.y
    n_positives = int(task.take(TRAIN)[1].sum())
    negatives = np.resize(rng.permutation(np.flatnonzero(is_drawn)), n_positives)
    kept = np.sort(np.concatenate([np.flatnonzero(~is_drawn), negatives]))
    return Task(task.rows[kept], task.y[kept], task.part[kept])


def _level(pair: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [rows[: min(map(len, pair))] for rows in pair]


def _divide(rows: np.ndarray) -> list[np.ndarray]:
    n_held_out = len(rows) * HELD_OUT_PERCENT // 100
    return np.split(rows, [len(rows) - 2 * n_held_out, len(rows) - n_held_out])
