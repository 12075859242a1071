"""Steering: the table of `probe generate --sense`, and what it says."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict

from probe.analyses.neurons.record import SteeringResult
from probe.options.commands import spell
from probe.report.table import SENSE_AND_SPLIT, Column, Table, flat, percent, pick, with_interval
from probe.report.view import View
from probe.results.bundle import Results


def tables(results: Results) -> list[Table]:
    records = results.of(SteeringResult)
    rows = [
        pick(r, "sense", "split", "strength", "contexts_asked", "n_contexts")
        | pick(r, "probability", "steered_probability", "p", "others_ratio")
        | pick(r, "bits_per_byte", "cost", "random_cost", "has_effect", "accuracy", "above_chance")
        | flat("ratio", r.ratio)
        | flat("random", r.random)
        | {"n_directions": len(r.random_ratios), "connectives": ", ".join(r.connectives)}
        for r in records
    ]
    columns = [
        *SENSE_AND_SPLIT,
        Column("Strength", "{strength:g}"),
        Column("Contexts", "{n_contexts}"),
        Column("Probability without steering", percent("probability", 2)),
        Column("Probability with steering", percent("steered_probability", 2)),
        with_interval("Ratio", "ratio", ".2f"),
        with_interval("Ratio for random directions", "random", ".2f"),
        Column("p", "{p:.2g}"),
        Column("Ratio for other senses' connectives", "{others_ratio:.2f}"),
        Column("Cost in bits per byte", "{cost:+z.3f}"),
        Column("Cost of random directions", "{random_cost:+z.3f}"),
    ]
    notes = [
        "The ratio is the geometric mean over contexts, with its 95% interval.",
        "For random directions, it is their median and their middle 95%.",
        *dict.fromkeys(f"{r.sense}: {', '.join(r.connectives)}." for r in records),
    ]
    title = "Does steering along the probe bring out the sense's connectives after Arg1?"
    return [Table("steering", title, rows, columns, notes)]


def finding(r: SteeringResult) -> str:
    change = (
        f"Steering along the {r.sense} probe ({r.split}) at strength {r.strength:g} "
        f"makes its connectives {r.ratio.value:#.3g} times as likely"
    )
    p = f"(p = {r.p:.2g}, from {r.n_contexts} contexts, {len(r.random_ratios)} directions)"
    if r.has_effect:
        sentences = [f"{change}, more of a change than random directions give {p}."]
        if r.others_ratio is not None:
            sentences.append(f"For the other senses' connectives it is {r.others_ratio:#.3g}.")
        if r.above_chance is False:
            sentences.append(
                f"But the probe itself, at {r.accuracy:.1%}, is not clearly above chance."
            )
        return " ".join(sentences)
    sign, verb = (1, "raises") if r.strength >= 0 else (-1, "lowers")
    sentences = [
        f"{change}. That is no evidence that it {verb} them more than random directions do {p}."
    ]
    if all(sign * (r.ratio.value - ratio) < 0 for ratio in r.random_ratios):
        sentences.append("They move the other way, further than for any of those.")
    return " ".join(sentences)


def commands(results: Results) -> Iterator[list[str]]:
    for r in results.of(SteeringResult):
        how = {"strength": r.strength, "connectives": r.connectives}
        sizes = {"contexts": r.contexts_asked, "directions": len(r.random_ratios)}
        yield spell("generate", results.setting, **r.task._asdict(), **how, **sizes)


VIEW = View(
    kind=SteeringResult,
    section="steering",
    heading="Steering",
    tables=tables,
    findings=lambda results: map(finding, results.of(SteeringResult)),
    commands=commands,
    as_json=lambda results: asdict(results.of(SteeringResult)[0]),
)
