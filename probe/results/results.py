"""The rows of one setting, as a view gets them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from probe.corpora.spans import sides_of
from probe.errors import error_at
from probe.options.setting import Setting
from probe.results.folder import StudyFolder
from probe.results.rows import Row, Rows
from probe.results.storage import ResultStore, stores, sweeps, task_order
from probe.tasks.protocols import STORED_PROTOCOLS, Protocol
from probe.tasks.task import Skipped


class Results:
    """Rows of one setting: all that a table, a sentence or a figure reads."""

    def __init__(
        self, store: ResultStore, rows: Iterable[Row], skipped: Sequence[Skipped] = ()
    ) -> None:
        if store.setting.protocol not in STORED_PROTOCOLS:
            raise error_at(store.path, None, "this release lacks that protocol. Upgrade probe.")
        self.store, self.folder, self.setting = store, store.folder, store.setting
        self.protocol = protocol_of(store.setting)
        self.rows = Rows(sorted(rows, key=lambda row: task_order(row.task)))
        self.skipped = skipped

    @classmethod
    def stored(cls, store: ResultStore) -> Results:
        return cls(store, store.rows())

    def of(self, table: str, **cells: Any) -> Rows:
        return self.rows.of(table, **cells)

    @property
    def rank(self) -> tuple[int, int]:
        """Sort by protocol, and then what a plain command gives before what took options."""
        setting, corpus = self.setting, self.folder.corpus
        others = replace(setting, parts="random", inter_sentential=False, only_where_told=False)
        n_options = len(others.non_defaults) + (setting.parts != corpus.usual_parts)
        n_options += setting.inter_sentential != corpus.tells_of_inner_relations
        return list(STORED_PROTOCOLS).index(setting.protocol), n_options

    @property
    def n_neurons(self) -> int:
        return self.folder.model.n_neurons * len(sides_of(self.setting.span))

    @property
    def uses_corpus(self) -> bool:
        """The rows of a user's own minimal pairs have no split, and owe nothing to the corpus."""
        return not self.rows or any(row["split"] for row in self.rows)

    @property
    def caption(self) -> str:
        if not self.uses_corpus:
            return f"{self.folder.model.name} on minimal pairs; seed {self.setting.seed}"
        return f"{self.folder.title}; {self.setting}"

    @property
    def is_sweep(self) -> bool:
        """A sweep is of several models, and so shows in every study of its corpus."""
        return bool(self.of("sweep"))


def protocol_of(setting: Setting) -> Protocol:
    return STORED_PROTOCOLS[setting.protocol].on_parts(setting.parts)


def all_results(folder: StudyFolder) -> list[Results]:
    """Give a study's results, and then the sweeps of its corpus, the latest first."""
    of_one_model = [r for r in map(Results.stored, stores(folder)) if not r.is_sweep]
    of_one_model.sort(key=lambda results: results.rank)
    return [*of_one_model, *map(Results.stored, sweeps(folder))]
