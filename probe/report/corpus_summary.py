"""The statistics of a corpus, for reading."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from probe.corpora.relation import with_caveat
from probe.report.table import Column, Table

_N_PLACES_SHOWN = 3


def describe(figures: Mapping[str, Any]) -> str:
    """Lay out the result of `probe.corpora.stats.statistics`."""
    title = with_caveat(figures["corpus"], figures["caveat"])
    documents = f" in {figures['n_documents']:,} documents" if figures["n_documents"] else ""
    title = f"{title}, format {figures['format']}: {figures['n_relations']:,} relations{documents}"
    published = figures.get("published")
    senses = list(next(iter(figures["types"].values()))["senses"])
    rows = []
    for kind, counts in figures["types"].items():
        row = {"type": kind, "rows": counts["rows"], "relations": counts["relations"]}
        row |= {f"sense{n}": counts["senses"][sense] for n, sense in enumerate(senses)}
        if published:
            row["published"] = published["rows"].get(kind)
        rows.append(row)
    columns = [
        Column("Type", "{type}", left=True),
        Column("Rows", "{rows}"),
        Column("Published", "{published}"),
        Column("Relations", "{relations}"),
        *(Column(sense, f"{{sense{n}}}") for n, sense in enumerate(senses)),
    ]
    return Table("", title, rows, columns, ["", *_notes(figures)]).to_text()


def _notes(figures: Mapping[str, Any]) -> list[str]:
    n_skipped = sum(map(len, figures["skipped"].values()))
    notes = [
        f"{figures['n_rows']:,} rows = {figures['n_relations']:,} relations + "
        f"{figures['n_merged']:,} merged repeats + {n_skipped:,} skipped."
    ]
    for reason, places in figures["skipped"].items():
        notes.append(f"Skipped, {reason}: {len(places):,}")
        notes += [f"  {place}" for place in places[:_N_PLACES_SHOWN]]
        if len(places) > _N_PLACES_SHOWN:
            notes.append("  ... --json lists them all")
    unknown = figures["unknown_labels"]
    if unknown:
        listed = ", ".join(f"{label} ({count})" for label, count in unknown.items())
        notes.append(f"Labels outside the PDTB's hierarchy, not kept: {listed}")
    counts = {
        "Explicit relations whose connective has no span": figures["n_explicit_without_span"],
        "Implicit relations inside one sentence": figures["n_implicit_within_sentence"],
        "Relations that repeat the text of another": figures["n_repeated_texts"],
        "Detokenised relations": figures["n_detokenised"],
    }
    notes += [f"{what}: {count:,}" for what, count in counts.items() if count]
    if figures["parts"]:
        sizes = ", ".join(f"{part} {size:,}" for part, size in figures["parts"].items())
        notes.append(f"Its own parts (--parts given): {sizes}")
    published = figures.get("published")
    if published:
        n_rows = {kind: counts["rows"] for kind, counts in figures["types"].items()}
        differing = [kind for kind, n in published["rows"].items() if n_rows.get(kind, 0) != n]
        verdict = f"differ for {', '.join(differing)} from" if differing else "equal"
        notes.append(f"The counts {verdict} those published for {published['edition']}.")
    return notes
