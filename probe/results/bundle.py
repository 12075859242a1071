"""The results of one setting: all that a table or a figure reads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from probe.corpora.spans import sides_of
from probe.errors import error_at
from probe.files import write_json
from probe.options.setting import Setting
from probe.results.folder import NO_MODEL, StudyFolder
from probe.results.record import KINDS, Result, Skipped
from probe.results.storage import Kind, ResultStore, read_stored, stores
from probe.tasks.protocol import Protocol
from probe.tasks.protocols import STORED_PROTOCOLS

ORDER_FILE, ORDER_VERSION = "latest.json", 1


def protocol_of(setting: Setting) -> Protocol:
    return STORED_PROTOCOLS[setting.protocol].on_parts(setting.parts)


class Results:
    def __init__(
        self, store: ResultStore, records: Iterable[Result], skipped: Sequence[Skipped] = ()
    ) -> None:
        self.store, self.study, self.setting = store, store.study, store.setting
        if store.setting.protocol not in STORED_PROTOCOLS:
            raise error_at(store.path, None, "this release lacks that protocol. Upgrade probe.")
        self.protocol = protocol_of(store.setting)
        self.records = sorted(records, key=lambda record: record.order)
        self.skipped = skipped

    @classmethod
    def stored(cls, store: ResultStore) -> Results:
        return cls(store, store.records())

    @property
    def rank(self) -> tuple[int, int]:
        """Sort by protocol, and then what a plain command gives before what took options."""
        setting, corpus = self.setting, self.study.corpus
        others = replace(setting, parts="random", inter_sentential=False, only_where_told=False)
        n_options = len(others.departures) + (setting.parts != corpus.usual_parts)
        n_options += setting.inter_sentential != corpus.tells_of_inner_relations
        return list(STORED_PROTOCOLS).index(setting.protocol), n_options

    @property
    def n_neurons(self) -> int:
        return self.study.model.n_neurons * len(sides_of(self.setting.span))

    @property
    def caption(self) -> str:
        return f"{self.study.title}; {self.setting}"

    @property
    def is_of_several_models(self) -> bool:
        return any(record.IS_OF_SEVERAL_MODELS for record in self.records)

    def of(self, kind: type[Kind]) -> list[Kind]:
        return [record for record in self.records if isinstance(record, kind)]

    def of_kind(self, name: str) -> list[Result]:
        return [record for record in self.records if name == record.KIND]


def all_results(study: StudyFolder) -> list[Results]:
    """Give a study's results, and then those of several models on its corpus, the latest first."""
    of_one_model = (r for r in map(Results.stored, stores(study)) if not r.is_of_several_models)
    in_order = sorted(of_one_model, key=lambda results: results.rank)
    return [*in_order, *map(Results.stored, of_several_models(study))]


def of_several_models(study: StudyFolder) -> list[ResultStore]:
    study = replace(study, model=NO_MODEL)
    order = (read_stored(study, study.path / ORDER_FILE, ORDER_VERSION) or {}).get("settings", [])
    places = {name: place for place, name in enumerate(order)}
    kinds = [name for name, kind in KINDS.items() if kind.IS_OF_SEVERAL_MODELS]
    folders = {s.path / kind: s for s in stores(study) for kind in kinds}

    def age(folder: Path) -> tuple[int, int]:
        """Release 0.2.0 stored no order, and left it to the folders' times of change."""
        return places.get(folder.parent.name, len(order)), -folder.stat().st_mtime_ns

    return [folders[folder] for folder in sorted(filter(Path.is_dir, folders), key=age)]


def mark_latest(store: ResultStore) -> None:
    with store.study.locked():
        order = dict.fromkeys(s.setting.slug for s in [store, *of_several_models(store.study)])
        content = {"version": ORDER_VERSION, "settings": list(order)}
        write_json(store.study.path / ORDER_FILE, content)
