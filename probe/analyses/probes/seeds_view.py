"""Tables 5.2 and 5.3 over several seeds, and whether the published figures lie within ours."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from probe.analyses.probes import published
from probe.analyses.probes.record import Range, Replication, correlation_ranges
from probe.report.table import SENSE_AND_SPLIT, Column, Row, Table, pick
from probe.report.view import View, by_split, spell_tasks
from probe.results.bundle import Results

_ROUNDING = 5e-5  # of the published proportions and correlations


def probes(results: Results) -> Table:
    records, rows = results.of(Replication), []
    for record in records:
        theirs = published.PROBES.get(record.task) if _is_pdtb_2(results) else None
        row = pick(record, "sense", "split")
        row |= {"n_seeds": len(record.outcomes), "n_train": record.outcomes[0].n_train}
        row |= {"thesis_n_train": theirs.n_train} if theirs else {}
        row |= _beside("accuracy", record.accuracy, theirs.percent / 100 if theirs else None)
        rows.append(
            row | _beside("n_neurons", record.n_active, theirs.n_active if theirs else None)
        )
    columns = [
        *SENSE_AND_SPLIT,
        Column("Seeds", "{n_seeds}"),
        Column("Training examples", "{n_train}"),
        Column("In the thesis", "{thesis_n_train}"),
        *_columns("Accuracy", "accuracy", ".2%"),
        *_columns("Active neurons", "n_neurons", ".0f"),
    ]
    n_seeds = min(len(record.outcomes) for record in records)
    notes = [
        f"The range of {n_seeds} seeds holds one more draw of the same study about "
        f"{(n_seeds - 1) / (n_seeds + 1):.0%} of the time."
    ]
    if _is_pdtb_2(results) and not published.is_like_the_thesis(results):
        notes.append(f"{published.HOW_TO_MATCH} They need not match these.")
    title = "Table 5.2 over seeds: the median and the range"
    return Table("seeds-5.2", title, rows, columns, notes, words=list(map(_answers, rows)))


def correlations(results: Results) -> Table:
    theirs = published.CORRELATIONS if _is_pdtb_2(results) else {}
    rows = [
        pick(spread, "split", "n_seeds") | _beside("r", spread.r, theirs.get(spread.split))
        for spread in correlation_ranges(results.of(Replication))
    ]
    columns = [SENSE_AND_SPLIT[1], Column("Seeds", "{n_seeds}"), *_columns("r", "r", "+.4f")]
    title = "Table 5.3 over seeds: the correlation of active neurons with accuracy"
    return Table("seeds-5.3", title, rows, columns, words=list(map(_answers, rows)))


def findings(results: Results) -> Iterator[str]:
    rows = [*probes(results).rows, *correlations(results).rows]
    for key, what in (
        ("accuracy", "accuracies"),
        ("n_neurons", "neuron counts"),
        ("r", "correlations"),
    ):
        within = [row[f"{key}_within"] for row in rows if f"{key}_within" in row]
        if within and published.is_like_the_thesis(results):
            yield f"Of the thesis's {len(within)} {what}, {sum(within)} lie within our range."


def commands(results: Results) -> Iterator[list[str]]:
    for records in by_split(results.of(Replication)).values():
        yield spell_tasks("run", results, records, n_seeds=max(len(r.outcomes) for r in records))


def as_json(results: Results) -> dict[str, Any]:
    return {"seeds": probes(results).rows, "seed_correlations": correlations(results).rows}


def _is_pdtb_2(results: Results) -> bool:
    return results.study.corpus.edition == "PDTB 2"


def _beside(key: str, ours: Range, theirs: float | None) -> Row:
    row: Row = {key: ours.median, f"{key}_min": ours.least, f"{key}_max": ours.most}
    if theirs is None:
        return row
    is_within = ours.least - _ROUNDING <= theirs <= ours.most + _ROUNDING
    return row | {f"thesis_{key}": theirs, f"{key}_within": is_within}


def _answers(row: Row) -> Row:
    return {key: "yes" if value else "no" for key, value in row.items() if key.endswith("_within")}


def _columns(heading: str, key: str, form: str) -> Sequence[Column]:
    return (
        Column(heading, f"{{{key}:{form}}} ({{{key}_min:{form}}} to {{{key}_max:{form}}})"),
        Column("In the thesis", f"{{thesis_{key}:{form}}}"),
        Column("Within our range?", f"{{{key}_within}}", left=True),
    )


VIEW = View(
    kind=Replication,
    section="seeds",
    heading="The same probes under other seeds",
    tables=lambda results: [probes(results), correlations(results)],
    findings=findings,
    commands=commands,
    as_json=as_json,
)
