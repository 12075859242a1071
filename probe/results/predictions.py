"""Each example's label and scores, for error analysis and paired tests."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from probe.corpora.labels import PARTS
from probe.corpora.relation import Corpus
from probe.heads.fold_scores import FoldScores
from probe.tasks.parts import TEST
from probe.tasks.task import Task

COLUMNS = ("system", "row", "doc", "part", "fold", "label", "score")


@dataclass(frozen=True)
class Predictions:
    """One entry for each example, in the order of the corpus. A row drawn twice has two."""

    row: list[int]  # in the corpus, or for the test part in the test corpus if there is one
    doc: list[str]
    part: list[str]  # Cross-fitting tests every example.
    fold: list[int] | None  # that tested it, if the protocol cross-fits
    label: list[bool]
    scores: dict[str, list[float]]  # by system; above zero says yes

    @classmethod
    def of(cls, corpus: Corpus, task: Task, systems: Mapping[str, FoldScores]) -> Predictions:
        folds = task.folds
        has_every_part = all(fit.hold_out is not None for fit in systems.values())
        if not has_every_part:
            folds = tuple(fold.keep(fold.part == TEST) for fold in folds)
        order = np.argsort(np.concatenate([fold.rows for fold in folds]), kind="stable")

        def joined(by_fold: Sequence[Any]) -> np.ndarray:
            return np.concatenate(by_fold)[order]

        rows, parts = joined([fold.rows for fold in folds]), joined([fold.part for fold in folds])
        numbers = joined([np.full(len(fold.rows), n) for n, fold in enumerate(folds)])
        return cls(
            row=np.where(parts == TEST, rows - task.first_test_row, rows).tolist(),
            doc=[corpus[row].doc for row in rows],
            part=[PARTS[part] for part in parts],
            fold=numbers.tolist() if task.is_cross_fitted else None,
            label=joined([fold.y for fold in folds]).tolist(),
            scores={
                name: joined([fit.hold_out] if has_every_part else fit.test).tolist()
                for name, fit in systems.items()
            },
        )

    def lines(self, system: str) -> Iterator[tuple[object, ...]]:
        """Yield one system's values of `COLUMNS` for each example."""
        folds: Sequence[int | None] = self.fold or [None] * len(self.row)
        columns = self.row, self.doc, self.part, folds, self.label, self.scores[system]
        return ((system, *line) for line in zip(*columns, strict=True))
