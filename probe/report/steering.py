"""The table of `probe generate --sense`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from probe.report.table import SENSE_AND_SPLIT, Column, Table, flat, percent, with_interval
from probe.runs.folder import Record


def table(records: Sequence[Record]) -> Table:
    def row(record: Record) -> dict[str, Any]:
        low, middle, high = np.quantile(record["random_ratios"], [0.025, 0.5, 0.975]).tolist()
        return (
            {key: value for key, value in record.items() if not isinstance(value, dict | list)}
            | flat("ratio", record["ratio"])
            | flat("random", {"value": middle, "low": low, "high": high})
            | {"n_directions": len(record["random_ratios"])}
            | {"connectives": ", ".join(record["connectives"])}
        )

    columns = [
        *SENSE_AND_SPLIT,
        Column("Strength", "{strength:g}"),
        Column("Contexts", "{n_contexts}"),
        Column("Plain", percent("probability", 2)),
        Column("Steered", percent("steered_probability", 2)),
        with_interval("Ratio", "ratio", ".2f"),
        with_interval("Random directions", "random", ".2f"),
        Column("p", "{p:.2g}"),
        Column("Others", "{others_ratio:.2f}"),
        Column("Cost", "{cost:+.3f} ({random_cost:+.3f})"),
    ]
    notes = [
        "Plain, steered: the connectives' mean probability. Ratio: the geometric mean of the",
        "second over the first, context by context, with its 95% interval.",
        "Random directions: their median, and middle 95%. Others: the other senses' connectives.",
        "Cost: in bits per byte on Arg1; in brackets, that of the random directions.",
        *dict.fromkeys(f"{r['sense']}: {', '.join(r['connectives'])}." for r in records),
    ]
    title = "Does steering along the probe bring out the sense's connectives after Arg1?"
    return Table("steering", title, list(map(row, records)), columns, notes)


def finding(record: Record) -> str:
    change = (
        f"Steering along the {record['sense']} probe ({record['split']}) at strength "
        f"{record['strength']:g} makes its connectives "
        f"{record['ratio']['value']:#.3g} times as likely"
    )
    basis = f"{record['n_contexts']} contexts, {len(record['random_ratios'])} directions"
    p = f"(p = {record['p']:.2g}, from {basis})"
    if not record["has_effect"]:
        sign, verb = (1, "raises") if record["strength"] >= 0 else (-1, "lowers")
        is_contrary = all(
            sign * (record["ratio"]["value"] - r) < 0 for r in record["random_ratios"]
        )
        contrary = " They move the other way, further than for any of those." * is_contrary
        doubt = f"That is no evidence that it {verb} them more than random directions do {p}."
        return f"{change}. {doubt}{contrary}"
    sentences = [f"{change}, more of a change than random directions give {p}."]
    if record["others_ratio"] is not None:
        sentences.append(f"For the other senses' connectives it is {record['others_ratio']:#.3g}.")
    if not record["above_chance"]:
        accuracy = f"{record['accuracy']:.1%}"
        sentences.append(f"But the probe itself, at {accuracy}, is not clearly above chance.")
    return " ".join(sentences)
