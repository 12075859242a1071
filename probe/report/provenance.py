"""Where a study's results came from, and the commands that repeat them."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from probe.runs.folder import KINDS, Record, Setting, StudyFolder


def facts(folder: StudyFolder) -> dict[str, str]:
    model, corpus = folder.model, folder.corpus
    origin = "" if model["source"] else ", an Encoder given in Python"
    return {
        "Model": f"{model['name']}, {model['n_neurons']:,} neurons{origin}",
        "Model fingerprint": model["fingerprint"],
        "Corpus": ", ".join(filter(None, [folder.corpus_title, corpus["edition"]])),
        "Corpus fingerprint": corpus["fingerprint"],
        "Settings": "; ".join(map(str, folder.settings())),
        "Computed with": "; ".join(folder.versions()),
    }


def commands(folder: StudyFolder) -> list[str]:
    """List commands that give every stored result again, in an empty run folder."""
    if not folder.model["source"]:
        return []
    return [
        shlex.join(["probe", *words, *_corpus(folder), *_model(folder) * (kind != "semder")])
        for kind in KINDS
        for setting, records in folder.load(kind).items()
        for words in _invocations(folder, kind, setting, records)
    ]


def _invocations(
    folder: StudyFolder, kind: str, setting: Setting, records: Sequence[Record]
) -> Iterator[list[str]]:
    if kind == "steering":
        for record in records:
            extra = {
                "strength": record["strength"],
                "contexts": record["contexts_asked"],
                "directions": len(record["random_ratios"]),
                "connective": record["connectives"],
            }
            yield [
                "generate",
                *_tasks([record], record["split"]),
                *_setting(kind, setting),
                *_flags(extra),
            ]
        return
    splits: list[str | None] = list(dict.fromkeys(record["split"] for record in records))
    if kind == "evidence" and setting in folder.load("transfer"):  # It takes the splits together.
        splits = [None]
        if not folder.reads_features:
            yield ["extract", "--pool", setting.pool, "--precision", setting.precision]
    for split in splits:
        found = [record for record in records if split in (None, record["split"])]
        extra = dict(found[0].get("resources", {}))
        if kind == "evidence":
            extra["control"] = (
                list(dict.fromkeys(c for r in found for c in r["controls"])) or "none"
            )
        yield [kind, *_tasks(found, split), *_setting(kind, setting), *_flags(extra)]


def _tasks(records: Sequence[Record], split: str | None) -> list[str]:
    return _flags({"split": split, "sense": list(dict.fromkeys(r["sense"] for r in records))})


def _setting(kind: str, setting: Setting) -> list[str]:
    values = {
        "protocol": None if kind in ("evidence", "semder") else setting.protocol,
        "state": setting.state or None,
        "pool": setting.pool or None,
        "seed": setting.seed,
        "parts": setting.parts,
        "precision": None if setting.precision == "auto" else setting.precision,
    }
    switches = ["--no-balance"] * (not setting.balance)
    return _flags(values) + switches + ["--inter-sentential"] * setting.inter_sentential


def _corpus(folder: StudyFolder) -> list[str]:
    request = folder.corpus["request"]
    columns = [f"{role}={name}" for role, name in request["columns"].items()]
    switch = {None: [], True: ["--detokenise"], False: ["--no-detokenise"]}[request["detokenise"]]
    values = {"corpus": request["sources"], "format": request["format"], "column": columns}
    return _flags(values) + switch


def _model(folder: StudyFolder) -> list[str]:
    name = "features" if folder.reads_features else "model"
    return _flags({name: folder.model["source"], "layer": folder.model.get("layer")})


def _flags(values: Mapping[str, Any]) -> list[str]:
    return [
        word
        for name, value in values.items()
        for item in (value if isinstance(value, list | tuple) else [value])
        if item is not None
        for word in (f"--{name.replace('_', '-')}", str(item))
    ]
