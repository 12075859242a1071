"""`--erase`: is each sense held apart from a column, such as the genre?"""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from probe.corpora import columns, grids
from probe.corpora.columns import is_gap, is_number, read_numbers
from probe.corpora.matching import UNMATCHED, match_rows
from probe.corpora.relation import Corpus
from probe.errors import ProbeError, error_at
from probe.files import digest, expanded, file_digest
from probe.results.cache import package_digest
from probe.results.rows import Row, Rows
from probe.stats.erasure import MOST_LABELS, Erasure, as_concept, erased_scores, judge
from probe.study.study import Study
from probe.study.systems import Probe, example_rows
from probe.tasks.task import Task

log = logging.getLogger(__name__)

LENGTH = "length"
_SAME_SCORE = 1e-3  # Two readings of one text may be rounded differently.


def find_concepts(study: Study, tasks: Sequence[Task]) -> list[Concept]:
    sources = dict.fromkeys(map(str, study.options.erase))
    concepts = [find_concept(study, source, example_rows(tasks)) for source in sources if tasks]
    if len({concept.name for concept in concepts}) < len(concepts):
        raise ProbeError("Two concepts to erase have one name. Rename a file, or drop one.")
    return concepts


def erase(probe: Probe, tasks: Sequence[Task], concept: Concept) -> dict[Task, Row]:
    study, seed = probe.study, probe.study.setting.seed
    digests = {task: _digest(probe, task, concept) for task in tasks}

    def eraser(_: object) -> Callable[[list[Task]], list[Erasure]]:
        head = probe.head

        def compute(group: list[Task]) -> list[Erasure]:
            by_task, erasures = erased_scores(head, group, concept.values, seed), []
            for task, scores in zip(group, by_task, strict=True):
                intact, n_tasks = probe.fit(task).on_test, study.family_size(task)
                erasures.append(judge(task, intact, scores, concept.values, seed, n_tasks))
            return erasures

        return compute

    covariance_bytes = 12 * min(probe.n_features or 0, len(example_rows(tasks))) ** 2
    erasures = study.cache.complete_in_groups(
        Erasure,
        {task: ("erasure", digests[task], seed, study.family_size(task)) for task in tasks},
        eraser,
        f"erasure of {concept.name}",
        bytes_per_job=(probe.bytes_per_fit or 0) + covariance_bytes,
        group_of=lambda task: task.name.split,
    )
    return {
        task: Row.of(
            "evidence-erasure",
            task.name,
            concept=concept.name,
            **vars(erasure),
            source=concept.source,  # what `--erase` was given
            source_digest=_digest_of_file(concept.source),
            digest=digests[task],  # The values can change while the corpus keeps its fingerprint.
        )
        for task, erasure in erasures.items()
    }


def still_standing(probe: Probe, task: Task, stored: Rows, new: Rows) -> Iterator[Row]:
    """Yield the stored erasures, unless they were for another probe or an edited concept."""
    for earlier in stored.of("evidence-erasure"):
        name, source = earlier["concept"], earlier["source"]
        later = new.first("evidence-erasure", concept=name)
        if later and later["source"] != source:
            log.warning("%s: %s replaces %s, of one name.", task.name, later["source"], source)
        elif not later and _stands(probe, task, earlier):
            yield earlier.having(source_digest=_digest_of_file(source))
        elif not later:
            log.warning("%s: the erasure of %s is out of date. Repeat --erase.", task.name, name)


def _stands(probe: Probe, task: Task, erasure: Row) -> bool:
    try:
        concept = find_concept(probe.study, erasure["source"], example_rows([task]))
    except ProbeError:  # A file that is gone cannot contradict it.
        source = Path(erasure["source"])
        is_gone = source.is_absolute() and not source.exists()
        return is_gone and erasure["digest"].startswith(_fit_digest(probe, task))
    return _digest(probe, task, concept) == erasure["digest"]


def _digest_of_file(source: str) -> str:
    """A source that is no absolute path is a column."""
    return file_digest(Path(source)) if Path(source).is_absolute() else ""


def _fit_digest(probe: Probe, task: Task) -> str:
    return digest(ascii((probe.key(task), package_digest())), 32)


def _digest(probe: Probe, task: Task, concept: Concept) -> str:
    return _fit_digest(probe, task) + concept.digest(example_rows([task]))


# What `--erase` names: a column of the corpus, the length, or a file of scores.


@dataclass(frozen=True, eq=False)
class Concept:
    name: str
    source: str  # how to name it again
    values: np.ndarray  # (n_relations, k)

    def digest(self, rows: Sequence[int]) -> str:
        return hashlib.sha256(self.values[rows].tobytes()).hexdigest()


def find_concept(study: Study, source: str, rows: Sequence[int]) -> Concept:
    """Every one of the `rows` must have a value. A column comes before a file of its name."""
    corpus, key, path = study.dataset.corpus, grids.column_key(source), expanded(source)
    is_column = any(columns.values(corpus, key))
    if not is_column and key == LENGTH:
        lengths = np.log1p([len(relation.text) for relation in study.seen])
        return Concept(LENGTH, LENGTH, lengths[:, None])
    if not is_column and (path.suffix or path.exists()):
        whole, places = _as_in_the_files(study)
        scores = _read_scores(path, whole, [places[row] for row in rows])
        return Concept(path.stem, str(path.resolve()), scores[places])
    (cells,) = study.dataset.columns([source]).values()
    return Concept(key, key, _read_column(source, cells, rows))


def _as_in_the_files(study: Study) -> tuple[Corpus, list[int]]:
    """Give every row of the corpus and the test corpus, and the place there of the study's."""
    corpus, fitted_on = study.sources.corpus, study.dataset.fitted_on
    tested = study.dataset.corpus.relations[len(fitted_on) :]
    whole = replace(corpus, relations=corpus.relations + tested)
    places = [*map(fitted_on.row_in_whole, range(len(fitted_on))), *range(len(corpus), len(whole))]
    return whole, places


def _read_column(name: str, cells: Sequence[str], rows: Sequence[int]) -> np.ndarray:
    key = grids.column_key(name)
    numbers = columns.as_numbers(key, cells)
    is_missing = np.array(cells) == "" if numbers is None else np.isnan(numbers)
    n_gaps = is_missing[rows].sum()
    if n_gaps:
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
    lacking = [row for row in rows if np.isnan(scores[row])]
    if lacking:
        raise error_at(
            path,
            None,
            f"no score for {len(lacking):,} of the relations, such as "
            f"{corpus[lacking[0]].text[:40]!r}. Run `probe apply` on this corpus.",
        )
    return np.nan_to_num(scores)[:, None]
