"""A sweep: its tables and figures, and what they say."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from probe.analyses.sweep import plots, tables
from probe.analyses.sweep.record import Lead, SweepResult
from probe.options.commands import spell
from probe.report.methods import SPANS, between
from probe.report.view import View, by_split, listed, name_tasks, spell_tasks
from probe.results.bundle import Results
from probe.stats.testing import ALPHA, LEAST_GAIN


def findings(results: Results) -> Iterator[str]:
    records = results.of(SweepResult)
    claims = {"ngrams": "beat character n-grams"}
    claims |= {
        x.question: f"add to {x.against}" for x in records[0].leads if x.question == "conditional"
    }
    for model, span in dict.fromkeys((lead.model, lead.span) for lead in records[0].leads):
        who = model if span == "text" else f"{model}, on the {span},"
        for question, claim in claims.items():
            if won := [r for r in records if _is_clear(r.leads, question, model, span)]:
                yield f"{who} is shown to {claim} for {name_tasks(won)}."
            else:
                yield f"{who} is not shown to {claim} for any task."
    for split, sweeps in by_split(records).items():
        if len(sweeps[0].cells) > len(sweeps[0].best):
            places = listed(
                f"{tables.spelled(c.place)} for {c.place.model}" for c in sweeps[0].choices
            )
            yield f"Over the tasks of the split {split}, the validation parts favour {places}."
    if len(records[0].grid.seeds) > 1:
        yield "A lead counts here only if it is clear under every seed. Figures show the first."


def paragraphs(results: Results) -> Iterator[str]:
    records = results.of(SweepResult)
    first, n_cells = records[0], len(records[0].cells) // len(records[0].grid.seeds)
    models = listed(choice.place.model for choice in first.choices)
    baselines = listed(dict.fromkeys(baseline.name for baseline in first.baselines))
    n_tasks = [
        round(x.p_corrected / x.p) for r in records for x in r.leads if 0 < x.p_corrected < 1
    ]
    spans = "; ".join(dict.fromkeys(SPANS[cell.place.span] for cell in first.cells))
    task = f"A probe chose among the classes of level {first.grid.level}. " * bool(first.grid.level)
    yield (
        f"{task}We probed {models}, with {n_cells} combinations of layer and read-out in all. "
        f"States were pooled over {spans}. All had the same "
        f"{between(r.n_examples for r in records)} examples for each task. Each fold chose a "
        f"model's layer and read-out by its validation part, and the score is {first.measure}. The "
        f"baselines were {baselines}. Differences were tested in pairs, with Bonferroni's "
        f"correction for the corpus's tasks{f' ({between(n_tasks)})' if n_tasks else ''}, and not "
        "for the number of models."
    )


def commands(results: Results) -> Iterator[list[str]]:
    records = results.of(SweepResult)
    if all((grid := records[0].grid).models):  # An Encoder cannot be named.
        has_evidence = any(choice.evidence for choice in records[0].choices)
        if grid.level:
            yield spell("sweep", results.setting, **vars(grid), split=records[0].split)
        else:
            yield spell_tasks("sweep", results, records, **vars(grid), evidence=has_evidence)


def as_json(results: Results) -> dict[str, Any]:
    records = results.of(SweepResult)
    return {
        "results": tables.cell_rows(records),
        "best": tables.best(records).rows,
        "comparisons": tables.comparisons(records).rows,
        "choices": tables.choices(records).rows,
        "evidence": tables.evidence(records).rows,
    }


def _is_clear(leads: Sequence[Lead], question: str, model: str, span: str) -> bool:
    key, least = (question, model, span), LEAST_GAIN if question == "conditional" else 0
    by_seed = [lead for lead in leads if (lead.question, lead.model, lead.span) == key]
    return all(lead.merit.value > least and lead.p_corrected < ALPHA for lead in by_seed)


VIEW = View(
    kind=SweepResult,
    section="sweep",
    heading="Sweep: which model, which layer, and where in the text",
    tables=tables.tables,
    figures=plots.figures,
    findings=findings,
    methods=paragraphs,
    commands=commands,
    as_json=as_json,
)
