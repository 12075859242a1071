"""`--erase`: is each sense held apart from a column, such as the genre?"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from probe.code_digest import package_digest
from probe.errors import ProbeError
from probe.files import file_digest
from probe.results.rows import Row, Rows
from probe.slugs import digest
from probe.stats.erasure import Erasure, erased_scores, judge
from probe.study.concepts import Concept, find_concept
from probe.study.request import Request
from probe.study.systems import Probe, rows_of
from probe.tasks.task import Task

log = logging.getLogger(__name__)


def find_concepts(request: Request, tasks: Sequence[Task]) -> list[Concept]:
    sources = dict.fromkeys(map(str, request.options.erase))
    concepts = [find_concept(request, source, rows_of(tasks)) for source in sources if tasks]
    if len({concept.name for concept in concepts}) < len(concepts):
        raise ProbeError("Two concepts to erase have one name. Rename a file, or drop one.")
    return concepts


def erase(probe: Probe, tasks: Sequence[Task], concept: Concept) -> dict[Task, Row]:
    request, seed = probe.request, probe.request.setting.seed
    digests = {task: _digest(probe, task, concept) for task in tasks}

    def eraser(_: object) -> Callable[[list[Task]], list[Erasure]]:
        head = probe.head

        def compute(group: list[Task]) -> list[Erasure]:
            by_task, erasures = erased_scores(head, group, concept.values, seed), []
            for task, scores in zip(group, by_task, strict=True):
                intact, n_tasks = probe.fit(task).on_test, request.family_size(task)
                erasures.append(judge(task, intact, scores, concept.values, seed, n_tasks))
            return erasures

        return compute

    covariance_bytes = 12 * min(probe.n_features or 0, len(rows_of(tasks))) ** 2
    erasures = request.cache.complete_in_groups(
        Erasure,
        {task: ("erasure", digests[task], seed, request.family_size(task)) for task in tasks},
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
        concept = find_concept(probe.request, erasure["source"], rows_of([task]))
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
    return _fit_digest(probe, task) + concept.digest(rows_of([task]))
