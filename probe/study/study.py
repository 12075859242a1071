"""A study with its corpus and its states at hand, each loaded when first needed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from probe.corpora.columns import column
from probe.corpora.excerpts import Excerpt, excerpt
from probe.corpora.grids import column_key
from probe.corpora.relation import Corpus
from probe.errors import ProbeError
from probe.extraction.cache import StateCache
from probe.extraction.extractor import Extractor
from probe.models.checkpoint import Checkpoint
from probe.models.loading import load_checkpoint
from probe.results.folder import StudyFolder
from probe.results.identity import CorpusRequest
from probe.results.record import Skipped, TaskName
from probe.results.setting import Setting
from probe.study import inputs
from probe.study.features import Features
from probe.tasks.parts import partition_groups, standard_parts
from probe.tasks.protocol import Protocol, Sampling
from probe.tasks.senses import classes, family, level, split_rows
from probe.tasks.task import Grouping, Task, TooFewExamplesError, numbered, task_rng


@dataclass(frozen=True)
class Computing:
    """Where and how the work is done."""

    device: str = "auto"
    precision: str = "auto"
    batch_size: int | None = None
    jobs: int | None = None


class Study:
    def __init__(
        self,
        folder: StudyFolder,
        computing: Computing,
        corpus: Corpus | None = None,
        source: Checkpoint | Features | None = None,
    ) -> None:
        self.folder, self.computing = folder, computing
        self._corpus, self._source = corpus, source
        self._groupings: dict[str, Grouping] = {}
        self._excerpts: dict[str, list[Excerpt | None]] = {}
        self._readings: dict[str, Study] = {}
        self._rows: dict[tuple[str, Setting], np.ndarray] = {}

    @cached_property
    def corpus(self) -> Corpus:
        if self._corpus:
            return self._corpus
        corpus = inputs.read_corpus(inputs.resolve_corpus(CorpusRequest(), self.folder))
        self._check_unchanged("corpus", corpus.fingerprint, self.folder.corpus.fingerprint)
        return corpus

    @property
    def own_corpus(self) -> Corpus:
        """Give the corpus without any other that is tested on."""
        return self.corpus

    @cached_property
    def source(self) -> StateCache | Features:
        source, model = self._source, self.folder.model
        if source is None and model.features:
            inputs.check_remembered(self.folder, "features", [model.source])
            source = Features.load(Path(model.source), self.corpus)
        elif source is None:
            source = load_checkpoint(*inputs.remembered_model(self.folder))
        self._check_unchanged("model", source.fingerprint, model.fingerprint)
        return source if isinstance(source, Features) else self.cache_for(source)

    def as_read_by(self, rules: Protocol) -> Study:
        """Give the same study, with the texts and senses that a protocol reads."""
        if rules.name not in self._readings:
            corpus = rules.reading(self.corpus)
            other = Study(self.folder, self.computing, corpus, self._source)
            self._readings[rules.name] = self if corpus is self.corpus else other
        return self._readings[rules.name]

    def cache_for(self, model: Checkpoint) -> StateCache:
        extractor = Extractor(model, self.computing.device, self.computing.precision)
        return StateCache(self.folder.run / "states", extractor, self.computing.batch_size)

    def require_model(self) -> StateCache:
        if isinstance(self.source, Features):
            raise ProbeError(
                "This study reads --features, and has no model to run. Name a --model."
            )
        return self.source

    def rows(self, split: str, setting: Setting) -> np.ndarray:
        """Find the relations of a split that the setting uses."""
        if (split, setting) not in self._rows:
            self._rows[split, setting] = self._find_rows(split, setting)
        return self._rows[split, setting].copy()

    def _find_rows(self, split: str, setting: Setting) -> np.ndarray:
        rows = split_rows(self.corpus, split, setting.inter_sentential)
        left_out = setting.rules.left_out_types
        is_used = [self.corpus[row].type not in left_out for row in rows]
        rows = rows[np.array(is_used, dtype=bool)]
        for span in set(setting.span.split("+")) - {"text"}:
            rows = np.array(list(self.excerpts(rows.tolist(), span)), dtype=int)
        return rows

    def excerpts(self, rows: Iterable[int], span: str) -> dict[int, Excerpt]:
        """Give what is read and pooled, for those of the rows that have the span."""
        if span not in self._excerpts:
            self._excerpts[span] = [excerpt(relation, span) for relation in self.corpus]
        return {row: found for row in rows if (found := self._excerpts[span][row])}

    def columns(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Give every relation's value in the columns that `--by` names."""
        found = {column_key(name): column(self.corpus, name) for name in names}
        for name, values in found.items():
            if (tested := values[len(self.own_corpus) :]) and not any(tested):
                raise ProbeError(f"The test corpus has no column {name}. Add it, or drop --by.")
        return found

    def states(self, splits: Sequence[str], setting: Setting) -> tuple[np.ndarray, str]:
        """Return one row per relation, filled in for those of `splits`, and their precision."""
        rows = {row for split in splits for row in self.rows(split, setting).tolist()}
        found = self.states_of(rows, setting)
        if not self.folder.model.features:
            for split in splits:
                self.folder.mark_extracted(split)
        return found

    def states_of(self, rows: Iterable[int], setting: Setting) -> tuple[np.ndarray, str]:
        if isinstance(self.source, Features):
            return self.source.matrix, ""
        cache = self.source.at_precision(setting.precision)
        return cache.states(self.excerpts(rows, setting.span), len(self.corpus), setting.read_out)

    def draw(self, name: TaskName, setting: Setting, draw: int = 0) -> Task:
        """Draw a task's examples and parts. Each `draw` of one seed is another sample."""
        rng = task_rng(setting.seed, *name, str(draw)) if draw else task_rng(setting.seed, *name)
        return setting.rules.draw(
            classes(self.corpus, self.rows(name.split, setting), name.sense),
            self._grouping(setting.parts),
            Sampling(rng, setting.seed, draw, setting.balance),
        )

    def draw_all(
        self, names: Iterable[TaskName], setting: Setting
    ) -> tuple[dict[TaskName, Task], list[Skipped]]:
        """Draw every task that has enough examples, and say why the others have not."""
        drawn, skipped = {}, []
        for name in names:
            try:
                drawn[name] = self.draw(name, setting)
            except TooFewExamplesError as error:
                skipped.append(Skipped(*name, str(error)))
        return drawn, skipped

    def family_size(self, sense: str, setting: Setting) -> int:
        """Count the tasks that a p-value of this sense is corrected for."""
        names = [TaskName(*name) for name in family(self.own_corpus, level(sense))]
        return max(1, len(self.draw_all(names, setting)[0]))

    def with_parts(self, setting: Setting) -> Grouping:
        """Give every relation a part: the corpus's own, or else by a draw of whole documents."""
        grouping = self._grouping(setting.parts)
        if grouping.parts is not None:
            return grouping
        return replace(grouping, parts=partition_groups(grouping.documents, setting.seed))

    def _grouping(self, scheme: str) -> Grouping:
        if scheme not in self._groupings:
            self._groupings[scheme] = Grouping(
                documents=numbered(r.doc or r.text for r in self.corpus),
                texts=numbered(r.text for r in self.corpus),
                parts=None if scheme == "random" else standard_parts(self.corpus, scheme),
            )
        return self._groupings[scheme]

    def _check_unchanged(self, what: str, found: str, remembered: str) -> None:
        if found != remembered:
            raise ProbeError(
                f"The {what} has changed since {self.folder.path} was made. "
                "Restore it, or name it again to start a new study."
            )
