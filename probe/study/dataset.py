"""The relations that a protocol reads, and the tasks that can be drawn from them."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np

from probe.corpora.columns import column
from probe.corpora.excerpts import Excerpt, excerpt
from probe.corpora.grids import column_key
from probe.corpora.positive_controls import POSITIVE_CONTROL_SPLIT
from probe.corpora.relation import Corpus
from probe.corpora.sentences import InsideSentences, inside_sentences
from probe.corpora.variants import as_seen, with_rest_of_token
from probe.errors import ProbeError
from probe.files import digest
from probe.options.setting import Setting
from probe.results.results import protocol_of
from probe.tasks.parts import TEST, TRAIN, UNUSED, partition_groups, standard_parts
from probe.tasks.protocols import MIN_PER_CLASS, Sampling, class_sizes
from probe.tasks.sampling import labels
from probe.tasks.senses import classes, family, level, split_rows
from probe.tasks.task import (
    Fold,
    Grouping,
    Skipped,
    Task,
    TaskName,
    TooFewExamplesError,
    numbered,
    task_rng,
)

_MOST_VARIANTS = 20

Ends = Callable[[str], Sequence[int]]  # as `Encoder.ends`
Value = TypeVar("Value")


class Dataset:
    """A corpus, or one that is derived from a `base`.

    With a corpus that is `tested` on, those rows follow the base's, and have no say in a fit.
    Otherwise the corpus replaces the base's row for row, and keeps its documents and parts.
    """

    def __init__(
        self, corpus: Corpus, base: Dataset | None = None, tested: Corpus | None = None
    ) -> None:
        self.base, self._tested = base or self, tested
        self.fitted_on = self.corpus = corpus
        if tested:
            self.corpus = replace(corpus, relations=corpus.relations + tested.relations)
        self._remembered: dict[object, Any] = {}

    @cached_property
    def is_new(self) -> np.ndarray:
        """Mark the rows whose texts are not among those that are fitted on."""
        texts = self.grouping().texts
        return ~np.isin(texts, texts[: len(self.fitted_on)])

    @cached_property
    def inside_sentences(self) -> InsideSentences:
        """Judge a test corpus by itself, since it may be punctuated in another way."""
        of_fitted = inside_sentences(self.fitted_on)
        if not self._tested:
            return of_fitted
        of_tested, start = inside_sentences(self._tested), len(self.fitted_on)
        return InsideSentences(
            told=of_fitted.told | {start + row for row in of_tested.told},
            guessed=of_fitted.guessed | {start + row for row in of_tested.guessed},
        )

    def rows(self, split: str, setting: Setting) -> np.ndarray:
        """Find the relations of a split that the setting uses."""
        return self._once(self._find_rows, split, replace(setting, seed=0)).copy()

    def excerpts(self, rows: Iterable[int], span: str) -> dict[int, Excerpt]:
        """Give what is read and pooled, for those of the rows that have the span."""
        every = self._once(self._all_excerpts, span)
        return {row: every[row] for row in rows if row in every}

    def excerpts_digest(self, span: str) -> str:
        return self._once(self._hash_excerpts, span)

    def as_seen(self, span: str, direction: str, ends: Ends | None) -> Corpus:
        """Cut each relation to what a model has read of it when it gives the span's states."""
        is_whole = span == "text" and not self.corpus.has_targets
        return self.corpus if is_whole else self._once(self._cut, span, direction, ends)

    def columns(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Give every relation's value in the columns that `--by` names."""
        columns = {column_key(name): column(self.corpus, name) for name in names}
        for name, values in columns.items():
            if self._tested and not any(values[len(self.fitted_on) :]):
                raise ProbeError(f"The test corpus has no column {name}. Add it, or drop --by.")
        return columns

    def make_task(self, name: TaskName, setting: Setting) -> Task:
        """Draw a task's examples and parts."""
        rows = self.rows(name.split, setting)
        if self._tested:
            return self._with_test_rows(rows[self.is_new[rows]], name, setting)
        task = protocol_of(setting).make_task(
            classes(self.corpus, rows, name.sense),
            self.base.grouping(setting.parts),
            Sampling(task_rng(setting.seed, *name), setting.seed, setting.balance),
        )
        return replace(task, name=name)

    def make_tasks(
        self, names: Iterable[TaskName], *settings: Setting
    ) -> tuple[list[list[Task]], list[Skipped]]:
        """Draw, for each setting, the tasks that all of them allow. Say why the others fail."""
        drawn, skipped = [], []
        for name in names:
            try:
                drawn.append([self.make_task(name, setting) for setting in settings])
            except TooFewExamplesError as error:
                skipped.append(Skipped(*name, str(error)))
        return [[tasks[n] for tasks in drawn] for n in range(len(settings))], skipped

    def family_size(self, name: TaskName, setting: Setting) -> int:
        """Count the tasks that a p-value is corrected for, whichever of them were asked for.

        A positive control has the correction of the senses, and adds nothing to it.
        """
        if name.split == POSITIVE_CONTROL_SPLIT:
            return self.base._once(self.base._count_family, 1, setting)
        return self._once(self._count_family, level(name.sense), setting)

    def with_parts(self, setting: Setting) -> Grouping:
        """Give every relation a part: the corpus's own, or else by a draw of whole documents."""
        parts = self.base.grouping(setting.parts).parts
        if parts is None:
            parts = partition_groups(self.base.grouping().documents, setting.seed)
        if self._tested:
            of_test_corpus = np.where(self.is_new[len(parts) :], TEST, UNUSED)
            parts = np.concatenate([np.where(parts == TEST, UNUSED, parts), of_test_corpus])
        return replace(self.grouping(), parts=parts)

    def grouping(self, scheme: str = "random") -> Grouping:
        return self._once(self._group, scheme)

    def _once(self, compute: Callable[..., Value], *arguments: object) -> Value:
        key = compute.__name__, arguments
        if key not in self._remembered:
            self._remembered[key] = compute(*arguments)
        return self._remembered[key]

    def _find_rows(self, split: str, setting: Setting) -> np.ndarray:
        if split == POSITIVE_CONTROL_SPLIT:
            return np.flatnonzero([bool(relation.senses) for relation in self.corpus])
        left_out = protocol_of(setting).left_out_types
        in_split = split_rows(self.corpus, split).tolist()
        rows = [row for row in in_split if self.corpus[row].type not in left_out]
        if setting.inter_sentential:
            told, guessed = self.inside_sentences
            inside = told if setting.only_where_told else told | guessed
            rows = [row for row in rows if row not in inside]
        for span in setting.span.split("+"):
            rows = list(self.excerpts(rows, span))
        return np.array(rows, dtype=int)

    def _all_excerpts(self, span: str) -> dict[int, Excerpt]:
        excerpts = enumerate(excerpt(relation, span) for relation in self.corpus)
        return {row: pooled for row, pooled in excerpts if pooled}

    def _hash_excerpts(self, span: str) -> str:
        return digest(ascii(self._once(self._all_excerpts, span)), 32)

    def _cut(self, span: str, direction: str, ends: Ends | None) -> Corpus:
        relations = tuple(as_seen(relation, span, direction) for relation in self.corpus)
        if ends and direction == "forward" and span == "target":
            pairs = zip(relations, self.corpus, strict=True)
            cached = lru_cache(1)(ends)  # The words of a sentence follow each other.
            relations = tuple(with_rest_of_token(seen, r, cached(r.text)) for seen, r in pairs)
        return replace(self.corpus, relations=relations)

    def _group(self, scheme: str) -> Grouping:
        texts = numbered(without_variation([relation.text for relation in self.corpus]))
        targets = zip(texts.tolist(), (relation.target for relation in self.corpus), strict=True)
        documents = numbered(relation.doc or relation.text for relation in self.corpus)
        return Grouping(
            documents=documents,
            texts=texts,
            examples=numbered(targets),
            parts=None if scheme == "random" else standard_parts(self.corpus, scheme, documents),
        )

    def _count_family(self, depth: int, setting: Setting) -> int:
        (tasks,), _ = self.make_tasks(map(TaskName._make, family(self.fitted_on, depth)), setting)
        return max(1, len(tasks))

    def _with_test_rows(self, rows: np.ndarray, name: TaskName, setting: Setting) -> Task:
        """Test on all of the other corpus's examples, whatever the sizes of its classes."""
        assert self._tested
        tested = classes(self.corpus, rows, name.sense)
        if min(map(len, tested)) < MIN_PER_CLASS:
            raise TooFewExamplesError(
                f"too few examples of that label in {self._tested.name}: {class_sizes(tested)}"
            )
        fold = self.base.make_task(name, setting).folds[0]
        if protocol_of(setting).cross_fits:  # Every example is fitted on.
            fold = replace(fold, part=np.where(fold.part == TEST, TRAIN, fold.part))
        fold, y = fold.keep(fold.part != TEST), labels(tested)
        joined = Fold(
            rows=np.concatenate([fold.rows, *tested]),
            y=np.concatenate([fold.y, y]),
            part=np.concatenate([fold.part, np.full(len(y), TEST)]),
        )
        return Task((joined,), self.grouping(), first_test_row=len(self.fitted_on), name=name)


def without_variation(texts: Sequence[str]) -> list[str]:
    """Give one form to texts that differ only in case, punctuation and spacing.

    Where many texts would share a form, their marks are what they say, and they stay as they are.
    """
    distinct = set(texts)
    marks = {ord(c): " " for c in set("".join(distinct)) if unicodedata.category(c)[0] == "P"}
    forms = {text: " ".join(text.translate(marks).casefold().split()) for text in distinct}
    n_variants = Counter(forms.values())
    is_form = {form: bool(form) and n <= _MOST_VARIANTS for form, n in n_variants.items()}
    return [forms[text] if is_form[forms[text]] else text for text in texts]
