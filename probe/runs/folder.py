"""The files of a run folder. Nothing here loads a corpus or a model.

RUN/run.json                         which study is current
RUN/states/                          the state store, shared by all studies
RUN/STUDY/study.json                 one corpus and one model
RUN/STUDY/extracted/SPLIT            marks a split as extracted
RUN/STUDY/SETTING/KIND/TASK.json     one result
"""

from __future__ import annotations

import hashlib
import logging
import platform
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from probe import __version__
from probe.corpora.relation import with_caveat
from probe.corpora.tasks import SPLITS, sense_order
from probe.errors import ProbeError
from probe.files import DamagedFileError, read_json, write_bytes, write_json

log = logging.getLogger(__name__)

VERSION = 1
KINDS = ("lasso", "evidence", "steering", "semder", "compare")  # of result, besides "transfer"
_PROTOCOLS = ("thesis", "strict", "paper")
_LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn")

Record = dict[str, Any]  # one result, as it is stored


@dataclass(frozen=True)
class Setting:
    """Everything besides the sense and the split that decides a result."""

    protocol: str
    state: str = ""  # empty, as is `pool`, where no language model is run
    pool: str = ""
    seed: int = 0
    parts: str = "random"
    balance: bool = True
    inter_sentential: bool = False
    precision: str = "auto"
    variant: str = ""  # what the supervised systems were given

    @property
    def _departures(self) -> list[str]:
        return [
            *[f"{self.parts} parts"] * (self.parts != "random"),
            *["unbalanced"] * (not self.balance),
            *["inter-sentential"] * self.inter_sentential,
            *[self.precision] * (self.precision != "auto"),
            *[self.variant] * bool(self.variant),
        ]

    @property
    def rank(self) -> tuple[int, int]:
        """Sort by protocol, and plain before varied."""
        return _PROTOCOLS.index(self.protocol), len(self._departures)

    @property
    def slug(self) -> str:
        words = [self.protocol, self.pool, self.state, f"seed{self.seed}", *self._departures]
        return slug(" ".join(words))

    def __str__(self) -> str:
        read_out = [f"{self.pool} {self.state} state"] * bool(self.state)
        words = [*read_out, f"{self.protocol} protocol", f"seed {self.seed}", *self._departures]
        return ", ".join(words)


def task_order(result: Mapping[str, Any]) -> tuple[tuple[int, str], str]:
    return sense_order(result["sense"]), result["split"]


def slug(name: str) -> str:
    """Make a user's words safe as a file name."""
    return re.sub(r"[^a-z0-9]+", "-", name.casefold()).strip("-")[:200]


def unique_slug(name: str) -> str:
    """Like `slug`, but names that differ by more than letter case stay apart."""
    plain = slug(name)
    digest = hashlib.sha256(name.casefold().encode(errors="replace")).hexdigest()[:6]
    return plain if plain == name.casefold() else f"{plain}-{digest}".lstrip("-")


@dataclass(frozen=True)
class StudyFolder:
    """One corpus and one model, each with its `name`, `fingerprint` and how to load it again."""

    run: Path
    model: Mapping[str, Any]
    corpus: Mapping[str, Any]
    _damaged: set[Path] = field(default_factory=set, compare=False)  # each is reported once

    @classmethod
    def current(cls, run: Path, *, is_needed: bool = True) -> StudyFolder | None:
        """Find the current study. If the record is damaged, fail only when it `is_needed`."""
        try:
            name = read_json(run / "run.json", VERSION)["current"]
            study = read_json(run / name / "study.json", VERSION)
        except FileNotFoundError:
            return None
        except DamagedFileError as error:
            if is_needed:
                raise ProbeError(
                    f"{error} Name --corpus and --model again; the results are kept."
                ) from None
            log.warning("%s It no longer says which study is current.", error)
            return None
        return cls(run, study["model"], study["corpus"])

    @property
    def path(self) -> Path:
        both = hashlib.sha256((self.model["fingerprint"] + self.corpus["fingerprint"]).encode())
        names = slug(self.model["name"])[:60], slug(self.corpus["name"])[:60], both.hexdigest()[:8]
        return self.run / "_".join(names)

    @property
    def reads_features(self) -> bool:
        return "features" in self.model

    @property
    def corpus_title(self) -> str:
        return with_caveat(self.corpus["name"], self.corpus["caveat"])

    @property
    def title(self) -> str:
        return f"{self.model['name']} on {self.corpus_title}"

    def make_current(self) -> None:
        study = {"version": VERSION, "model": self.model, "corpus": self.corpus}
        write_json(self.path / "study.json", study)
        write_json(self.run / "run.json", {"version": VERSION, "current": self.path.name})

    def mark_extracted(self, split: str) -> None:
        for name in SPLITS if split == "all" else [split]:
            write_bytes(self.path / "extracted" / name, b"")

    def is_extracted(self, split: str) -> bool:
        return (self.path / "extracted" / split).exists()

    def save(self, kind: str, setting: Setting, result: Mapping[str, Any], tag: str = "") -> None:
        """Store the result of one sense and split. Those with other tags are kept beside it."""
        header = {
            "version": VERSION,
            "probe": __version__,
            "libraries": _library_versions(),
            "model": self.model["name"],
            "corpus": self.corpus_title,
            "setting": asdict(setting),
        }
        suffix = f"_{hashlib.sha256(tag.encode()).hexdigest()[:8]}" if tag else ""
        name = f"{unique_slug(result['sense'])}_{result['split']}{suffix}.json"
        write_json(self.path / setting.slug / kind / name, header | {"result": result})

    def settings(self) -> list[Setting]:
        return sorted(self.load("*"), key=lambda setting: setting.rank)

    def versions(self) -> list[str]:
        """Name the releases that computed the stored results."""
        found = ({"probe": s["probe"]} | s.get("libraries", {}) for s in self._read("*"))
        return sorted({", ".join(map(" ".join, versions.items())) for versions in found})

    def load(self, kind: str) -> dict[Setting, list[dict[str, Any]]]:
        """Read every stored result of one kind, in the order of the thesis's tables."""
        found: dict[Setting, list[dict[str, Any]]] = {}
        for stored in self._read(kind):
            found.setdefault(Setting(**stored["setting"]), []).append(stored["result"])
        for results in found.values():
            results.sort(key=task_order)
        return found

    def _read(self, kind: str) -> Iterator[dict[str, Any]]:
        for path in sorted(self.path.glob(f"*/{kind}/[!.]*.json")):
            try:
                yield read_json(path, VERSION)
            except DamagedFileError as error:
                if path not in self._damaged:
                    log.warning("%s It is left out until its command is repeated.", error)
                self._damaged.add(path)


@cache
def _library_versions() -> dict[str, str]:
    return {"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
