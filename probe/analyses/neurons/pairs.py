"""Minimal pairs: from a user's table, or made by exchanging a corpus's connectives."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from probe.corpora import grids
from probe.corpora.connectives import typical_connectives
from probe.corpora.excerpts import Excerpt
from probe.corpora.labels import top_level
from probe.corpora.relation import MAX_TEXT_LENGTH
from probe.errors import ProbeError, check_choice, error_at
from probe.study.dataset import Dataset
from probe.tasks.senses import default_senses
from probe.tasks.task import Task
from probe.terminal import printable

log = logging.getLogger(__name__)

GOOD, BAD = "sentence_good", "sentence_bad"
ROLES = {GOOD: GOOD, BAD: BAD, "good": GOOD, "bad": BAD}  # as --column may spell them


class Pair(NamedTuple):
    good: str
    bad: str
    group: str  # An interval resamples these, and the search keeps each on one side.


def read_pairs(path: Path, columns: Mapping[str, str]) -> list[Pair]:
    """Read any table. Pairs form a group if they share a `doc`, or else their good sentence."""
    for role in columns:
        check_choice("column role", role, ROLES)
    names = {GOOD: GOOD, BAD: BAD} | {ROLES[role]: name for role, name in columns.items()}
    keys = set(map(grids.column_key, names.values()))
    if len(keys) < 2:
        raise ProbeError(f"{GOOD} and {BAD} are both the column {names[GOOD]!r}. Name two.")
    if not path.is_file():
        raise error_at(path, None, f"no such file. Give a table with {GOOD} and {BAD}.")
    records = list(grids.read_records(path, lambda header: header >= keys))
    if not any(record.keys() >= keys for _, record in records):
        raise error_at(path, None, _why_no_pairs(path, list(names.values())))

    pairs, repeats = [], []
    for line, record in records:
        good, bad = (_sentence(path, line, record, name) for name in names.values())
        if good == bad:
            repeats.append(line)
        else:
            pairs.append(Pair(good, bad, grids.cell_text(record.get("doc")) or good))
    if repeats:
        message = "%s: %d rows have one sentence twice, and are left out. The first is on line %d."
        log.warning(message, path, len(repeats), repeats[0])
    return pairs


def exchanged_connectives(dataset: Dataset, task: Task, rng: np.random.Generator) -> list[Pair]:
    """Let a test relation of the sense and one of another sense exchange their connectives.

    That gives two pairs, in which each connective is once right and once wrong. So a model gains
    nothing by liking a word that is short or common. The two are neighbours in the list.
    """
    corpus, sense, (rows, y) = dataset.corpus, task.name.sense, task.test
    other_senses = [other for other in default_senses(corpus) if other != top_level(sense)]
    of_sense = set(typical_connectives(corpus, sense))
    of_others = {c for other in other_senses for c in typical_connectives(corpus, other)} - of_sense
    marked = {
        row: excerpt
        for row, excerpt in dataset.excerpts(rows.tolist(), "connective").items()
        if corpus[row].type == "Explicit" and len(excerpt.ranges) == 1
    }

    def having(candidates: np.ndarray, connectives: set[str], is_capital: bool) -> list[int]:
        spelled = {row: _connective(marked[row]) for row in candidates.tolist() if row in marked}
        return [
            row
            for row, word in spelled.items()
            if word.strip(",").lower() in connectives and word[0].isupper() == is_capital
        ]

    def pair(row: int, donor: int) -> Pair:
        text, (start, end) = marked[row].text, marked[row].ranges[0]
        bad = text[:start] + _connective(marked[donor]) + text[end:]
        return Pair(text, bad, str(task.grouping.clusters[row]))

    couples: list[tuple[int, int]] = []
    for is_capital in (False, True):  # One that opens a sentence would not fit inside one.
        positives = having(rng.permutation(rows[y]), of_sense, is_capital)
        negatives = having(rng.permutation(rows[~y]), of_others, is_capital)
        couples += zip(positives, negatives, strict=False)
    shuffled = (couples[n] for n in rng.permutation(len(couples)))
    return [each for one, other in shuffled for each in (pair(one, other), pair(other, one))]


def _connective(excerpt: Excerpt) -> str:
    return excerpt.text[slice(*excerpt.ranges[0])]


def _sentence(path: Path, line: int, record: Mapping[str, object], name: str) -> str:
    cell = record.get(grids.column_key(name))
    if isinstance(cell, list | dict | bytes):
        fault = f"{name} is a {type(cell).__name__}, not text"
        raise error_at(path, line, f"{fault}. Give one pair of sentences in each row.")
    text = grids.cell_text(cell)
    if not text:
        raise error_at(path, line, f"{name} is empty. Fill it in, or delete the row.")
    if len(text) > MAX_TEXT_LENGTH:
        raise error_at(path, line, f"{name} has over {MAX_TEXT_LENGTH:,} characters. Shorten it.")
    return text


def _why_no_pairs(path: Path, names: Sequence[str]) -> str:
    keys = set(map(grids.column_key, names))
    if any(header >= keys for header in grids.candidate_headers(path)):
        return f"no row has both {names[0]} and {names[1]}. Give one pair in each row."
    rows = grids.candidate_rows(path, encoding=None)
    headers = [[*filter(None, map(grids.cell_text, row))] for row in rows]
    if any(len(header) == 1 and grids.is_json(header[0]) for header in headers):
        return "its first line is not JSON, though later ones are. Write one object per line."

    def likeness(header: Sequence[str]) -> tuple[int, bool]:
        return len(keys.intersection(map(grids.column_key, header))), len(header) > 1

    nearest = max(headers, key=likeness, default=[])
    listed = printable(", ".join(name[:20] for name in nearest[:12])) or "nothing"
    return (
        f"found {listed}, and not the columns {names[0]} and {names[1]}. Rename yours, or name "
        f"them, as in --column {GOOD}=NAME or, in Python, columns={{'{GOOD}': NAME}}."
    )
