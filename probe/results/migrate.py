"""Results that earlier releases stored, in the form that this one reads. Nothing is lost.

A figure that is no longer measured goes into the result's `archive`, under its old path.
"""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean, pstdev
from typing import Any

import numpy as np

Plain = dict[str, Any]  # a record as JSON has it

VERSION = 3


def migrate(kind: str, version: int, record: Plain) -> Plain:
    """The `record` is changed in place, and returned."""
    if version < 2 and kind == "lasso":
        _complete_probe(record)
    if version < 2 and kind == "steering":
        middle = np.quantile(record["random_ratios"], [0.5, 0.025, 0.975]).tolist()
        record["random"] = dict(zip(("value", "low", "high"), middle, strict=True))
    if version < 3 and kind == "evidence":
        _reshape_evidence(record)
    if version < 3 and kind == "sweep":
        for choice in record.get("choices", ()):
            if choice.get("evidence"):
                _reshape_evidence(choice["evidence"])
    return record


def _complete_probe(record: Plain) -> None:
    """Release 0.1.0 left to its tables what follows from the weights."""
    weights = record["weights"] or [0.0]
    deviations, sigma = np.subtract(weights, fmean(weights)), pstdev(weights)
    record["spread"] = {"sigma": sigma}
    for side, distances in {"beyond": abs(deviations), "above": deviations}.items():
        for k in (1, 2):
            record["spread"][f"{side}_{k}_sigma"] = int((distances > k * sigma * (1 + 1e-9)).sum())
    record["above_chance"] = record["accuracy_low"] > record["majority"]
    record["n_active"] = len(record["neurons"])


def _reshape_evidence(record: Plain) -> None:
    """Up to release 0.3.0 the verdict rested on two shares, and curves were of accuracy."""
    retired = {"shares": record.pop("shares", None)}
    if presence := record["presence"]:
        presence["is_above_chance"] = _was_above_chance(presence)
        record["compression"] = {
            "ratio": presence.pop("compression"),
            "bits": presence.pop("code_bits"),
        }
        retired["presence"] = _take(presence, "accuracy_by_draw", "draws_mean", "draws_sd")
        retired["sparsity"] = old = record["sparsity"]
        presence["n_active"], record["best"] = old.pop("n_active", []), old.pop("best")
        record["sparsity"] = {
            "sizes": old["ks"],
            "neurons": _curve(old, "chosen"),
            "directions": _curve(old, "rotated"),
            "measure": "accuracy",
        }
        location = record["location"]
        record["rankings"] = {
            "tops": location.pop("rankings"),
            "overlap": location.pop("ranking_overlap"),
            **_take(location, "information_gap", "duplicates", "removed", "accuracy_without"),
        }
    controls = record.get("controls", {})
    retired["controls"] = {name: _take(controls[name], "compression") for name in controls}
    record["archive"] = dict(_leaves(retired))


def _was_above_chance(presence: Plain) -> bool:
    draws = presence["accuracy_by_draw"]
    return (
        presence["p_corrected"] < 0.05
        and min(presence["accuracy"]["low"], fmean(draws)) > 0.5
        and sum(accuracy <= 0.5 for accuracy in draws) <= 1
        and not presence.get("shared_documents")
    )


def _curve(sparsity: Plain, name: str) -> list[Plain]:
    without_bands = [dict.fromkeys(("value", "low", "high"), value) for value in sparsity[name]]
    return sparsity.get("bands", {}).get(name) or without_bands


def _take(record: Plain, *names: str) -> Plain:
    return {name: record.pop(name) for name in names if name in record}


def _leaves(content: object, path: str = "") -> Iterator[tuple[str, object]]:
    """Yield each number with its path, such as `shares.few.low`."""
    if isinstance(content, list):
        content = dict(enumerate(content))
    if isinstance(content, dict):
        for key, value in content.items():
            yield from _leaves(value, f"{path}.{key}" if path else key)
    elif content is not None:
        yield path, content
