"""A study at work: its corpus and model loaded, and its states at hand."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from probe.corpora import parts, tasks
from probe.corpora.relation import Corpus
from probe.errors import ProbeError, check_choice
from probe.extraction.cache import Extracted, StateCache
from probe.models.checkpoint import ReadOut
from probe.runs.features import Features
from probe.runs.folder import Setting, StudyFolder

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Study:
    folder: StudyFolder
    corpus: Corpus
    source: StateCache | Features

    def setting(self, protocol: str, scheme: str | None = None, **choices: Any) -> Setting:
        """Fill in the parts, if the user left them to the corpus."""
        chosen = scheme or parts.default_scheme(self.corpus, protocol)
        check_choice("parts", chosen, parts.SCHEMES)
        sizes = Counter(relation.part for relation in self.corpus)
        if chosen == "given" and sizes[""]:
            log.warning(
                "%d relations are in none of the corpus's parts, and are left out.", sizes[""]
            )
        elif chosen == "random" and not scheme and self.corpus.format == "table" and len(sizes) > 1:
            log.warning("The table's own parts are not used: it takes train, validation and test.")
        return Setting(protocol, parts=chosen, **choices)

    def with_read_out(self, setting: Setting, state: str | None, pool: str | None) -> Setting:
        """Add the read-out, taking from the model what the user left open."""
        if isinstance(self.source, Features):
            if state or pool:
                raise ProbeError(
                    "--features gives the states as they are. Drop --state and --pool."
                )
            return setting
        extractor = self.source.extractor
        read_out = extractor.read_out(state, pool)
        if pool is None and read_out.pool != "final":
            log.info(
                "Reading the %s, this model's default. --pool final gives the thesis's read-out.",
                read_out,
            )
        return replace(setting, **asdict(read_out), precision=extractor.precision)

    def splits(self, split: str | None, *, extracted_only: bool) -> list[str]:
        """Choose the named split, or else those extracted, or else all that the corpus has."""
        if split:
            tasks.require_split(self.corpus, split)
            return [split]
        available = tasks.available_splits(self.corpus)
        extracted = [name for name in available if self.folder.is_extracted(name)]
        return extracted if extracted and extracted_only else available

    def implicit_or_all(self) -> str:
        return "implicit" if len(tasks.split_rows(self.corpus, "implicit")) else "all"

    def senses(self, names: Sequence[str]) -> list[str]:
        chosen = dict.fromkeys(tasks.find_sense(self.corpus, name) for name in names)
        return sorted(chosen, key=tasks.sense_order) or tasks.default_senses(self.corpus)

    def require_model(self) -> StateCache:
        if isinstance(self.source, Features):
            raise ProbeError(
                "This study reads --features, and has no model to run. Name a --model."
            )
        return self.source

    def extract(self, split: str, pool: str) -> Extracted:
        tasks.require_split(self.corpus, split)
        texts = (self.corpus[row].text for row in tasks.split_rows(self.corpus, split))
        extracted = self.require_model().extract(texts, pool)
        self.folder.mark_extracted(split)
        return extracted

    def states(self, splits: Sequence[str], setting: Setting) -> tuple[np.ndarray, str]:
        """Return one row per relation, filled in for those of `splits`, and their precision."""
        if isinstance(self.source, Features):
            return self.source.matrix, ""
        wanted = {row for split in splits for row in tasks.split_rows(self.corpus, split).tolist()}
        texts = {row: self.corpus[row].text for row in wanted}
        cache = self.source.at_precision(setting.precision)
        found = cache.states(texts, len(self.corpus), ReadOut(setting.state, setting.pool))
        for split in splits:
            self.folder.mark_extracted(split)
        return found

    def draw(self, sense: str, split: str, setting: Setting, draw: int = 0) -> tasks.Task:
        """Draw a task's negatives and parts. Each `draw` of one seed is another sample."""
        rows = tasks.split_rows(self.corpus, split, setting.inter_sentential)
        if setting.protocol == "paper":  # It sets one class against the other three.
            rows = rows[[self.corpus[row].type != "EntRel" for row in rows]]
        row_parts = None
        if setting.parts != "random":
            row_parts = parts.standard_parts(self.corpus, setting.parts)
        elif setting.protocol != "thesis":  # One partition serves every task.
            row_parts = parts.partition_groups(self.documents, setting.seed, draw)
        rng = tasks.task_rng(setting.seed, sense, split, *[str(draw)] * (draw > 0))
        positives, negatives = tasks.classes(self.corpus, rows, sense)
        if setting.protocol == "paper":
            natural = tasks.draw_task(positives, negatives, rng, row_parts, balance=False)
            return tasks.resample_train(natural, rng)
        return tasks.draw_task(positives, negatives, rng, row_parts, setting.balance)

    @cached_property
    def documents(self) -> np.ndarray:
        return parts.document_ids(self.corpus)
