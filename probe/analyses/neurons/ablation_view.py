"""How the rows of `ablate` read: one sentence, a table, a figure and the methods."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probe.analyses.neurons.ablation import FOR_SENSE, LEAST_SHARE, N_CANDIDATES, SEARCHED
from probe.report import commands, methods, style
from probe.report.table import Column, Table, percent, with_interval
from probe.report.views import Drawing, View, listed, name_tasks
from probe.results.results import Results
from probe.results.rows import Cells, Row, Rows
from probe.stats.intervals import N_RESAMPLES
from probe.stats.testing import ALPHA

_MOST_NAMED = 4  # neurons, in a sentence or a figure
_PREFERENCE = "{preference:+.2f} nats [{preference_low:+.2f}, {preference_high:+.2f}]"
_LOSS = (
    "{share_lost:z.1%} [{share_lost_low:z.1%}, {share_lost_high:z.1%}] of its preference "
    "(accuracy {accuracy:.0%} to {accuracy_after:.0%})"
)


def public_rows(results: Results) -> list[Cells]:
    return [row.pick(*(key for key in row if key != "inquiry")) for row in results.of("ablate")]


def finding(rows: Rows) -> str:
    """Answer in one sentence."""
    used = rows.where(is_used=True)
    row = max(used or rows, key=lambda each: each["share_lost"] or 0)
    pairs = f"{row['n_pairs']:,} pairs of {row['pairs']}"
    if not row["has_preference"]:
        return (
            f"There was no preference to lose: on {pairs}, the model is not shown to favour "
            f"the good sentence ({_PREFERENCE.format_map(row)})."
        )
    neurons, verb = _name_neurons(row["neurons"]), "uses" if used else "is not shown to use"
    held = "it at its mean" if len(row["neurons"]) == 1 else "them at their means"
    if row["chosen_by"] == FOR_SENSE:
        neurons += f", which {name_tasks([row.task])} needs"
    elif row["chosen_by"] == SEARCHED:
        neurons = f"any of the {len(rows)} neurons that the search put first"
        if used:
            neurons = _name_neurons([each["neurons"][0] for each in used], N_CANDIDATES)
            neurons += ", which the search found"
        if len(used) != 1:
            held = f"neuron {row['neurons'][0]} at its mean"
    loss = _LOSS.format_map(row)
    rank = f"rank {row['rank']} beside {row['n_random']} random choices"
    return f"The model {verb} {neurons}: on {pairs}, holding {held} takes away {loss}, {rank}."


def table(results: Results) -> Table:
    words = [
        {"held": _name_neurons(row["neurons"]), "used": "yes" if row["is_used"] else "not shown"}
        | {"task": str(row.task) if row["sense"] else None}
        | _range_of(row["random_shares"])
        for row in results.of("ablate")
    ]
    columns = [
        Column("Held", "{held}", left=True),
        Column(
            "Sense", "{task}", left=True, is_detail=len(commands.ablations_by_request(results)) == 1
        ),
        Column(
            "Pairs",
            "{pairs}",
            left=True,
            is_detail=len(commands.ablations_by_request(results)) == 1,
        ),
        Column("Number of pairs", "{n_pairs:,}", is_detail=True),
        Column("Preference", "{preference:z.2f} to {preference_after:z.2f}"),
        Column("Accuracy", f"{percent('accuracy', 0)} to {percent('accuracy_after', 0)}"),
        with_interval("Share lost", "share_lost", "z.1%"),
        Column("Most for random neurons", "{most:z.1%}"),
        Column("Median for random neurons", "{median:z.1%}", is_detail=True),
        Column("Rank", "{rank}"),
        Column("p", "{p:.2g}", is_detail=True),
        Column("Used", "{used}", left=True, is_detail=len(words) == 1),
    ]
    notes = ["The preference is in nats. It and the accuracy are given before and after."]
    for row in results.of("ablate"):
        if len(row["neurons"]) > _MOST_NAMED:
            notes.append(f"The {len(row['neurons'])} neurons: {listed(map(str, row['neurons']))}.")
    title = "What does the model lose when the neurons are held at their means?"
    return Table("ablate", title, public_rows(results), columns, notes, words=words)


def plot_shares(rows: Sequence[Row], ax: Axes) -> Axes:
    """Draw each share that is lost, on its interval, over those of the random neurons."""
    for place, row in enumerate(rows):
        shares, is_first = row["random_shares"], place == 0
        label = "As many random neurons" if is_first else None
        ax.plot(shares, [place + 0.25] * len(shares), "|", color=style.GREY, ms=4, label=label)
        style.point(ax, place, row.estimate("share_lost"), style.BLUE, row["is_used"])
    names = [f"{_name_neurons(row['neurons'])}\n{row['sense'] or row['pairs']:.22}" for row in rows]
    ax.set_yticks(range(len(rows)), list(map(style.literal, names)))
    ax.set_ylim(len(rows) - 0.4, -0.5)
    ax.axvline(0, color=style.GREY, lw=0.5)
    style.in_percent(ax.xaxis)
    style.label(ax, "", "Share of the preference lost", "")
    style.legend(ax)
    return ax


def _figures(results: Results) -> Iterator[Drawing]:
    def draw(rows: Sequence[Row]) -> Figure:
        figure, (ax,) = style.panels(1, 1, height=0.8 + 0.35 * len(rows))
        plot_shares(rows, ax)
        return figure

    rows = results.of("ablate", has_preference=True)
    caption = (
        "The share of the model's preference that is lost when neurons are held at their means, "
        "with 95% intervals. A point is filled if the model is shown to use them."
    )
    if rows:
        yield Drawing("ablation", caption, rows, draw)


def _methods(results: Results) -> Iterator[str]:
    rows = results.of("ablate")
    sentences = [
        f"To test what {results.folder.model.name} uses, we held neurons at their means at every "
        "position of minimal pairs [@lakretz2019], in the cell state too if there was one. Its "
        "preference was the mean log-probability of the good sentences less that of the bad.",
        f"Each test had {methods.between(rows.column('n_pairs'))} pairs, of "
        f"{listed(rows.distinct('pairs'))}, which also gave the means.",
    ]
    if rows.where(chosen_by=FOR_SENSE):
        sentences.append(
            "A sense's neurons were the first of the first fold's forward selection, as many as "
            "the sense needed over all folds."
        )
    if rows.where(source=None):
        sentences.append(
            "Explicit relations of that fold's test part, one with the sense and one without, "
            "exchanged their connectives to give two pairs."
        )
    if rows.where(chosen_by=SEARCHED):
        sentences.append(
            "A search ranked all neurons by the gradient times the change on half of the pairs. "
            f"The first {N_CANDIDATES} were tested on the other half, with Bonferroni's correction."
        )
    sentences.append(
        f"Neurons counted as used if the share of the preference that was lost lay above "
        f"{LEAST_SHARE:.0%} with its 95% interval, from {N_RESAMPLES:,} resamples of pairs or of "
        f"their documents, and if its rank beside {methods.between(rows.column('n_random'))} "
        f"random choices of as many neurons gave a p of at most {ALPHA}."
    )
    yield " ".join(sentences)


def _name_neurons(neurons: Sequence[int], most: int = _MOST_NAMED) -> str:
    if len(neurons) > most:
        return f"{len(neurons)} neurons"
    return f"{'neuron' if len(neurons) == 1 else 'neurons'} {listed(map(str, neurons))}"


def _range_of(shares: Sequence[float] | None) -> Cells:
    return {"median": median(shares), "most": max(shares)} if shares else {}


VIEW = View(
    kind="ablate",
    main_table="ablate",
    section="ablation",
    heading="Does the model use them?",
    tables=lambda results: [table(results)],
    figures=_figures,
    findings=lambda results: map(finding, commands.ablations_by_request(results)),
    headline=lambda results: map(finding, commands.ablations_by_request(results)),
    commands=commands.ablate,
    methods=_methods,
    as_json=lambda results: {"results": public_rows(results)},
)
