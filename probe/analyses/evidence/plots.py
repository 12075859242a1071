"""The figures of `probe evidence`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probe.analyses.evidence.rows import BASELINES, Evidence, evidence_by_task
from probe.report import style
from probe.report.views import Drawing
from probe.results.results import Results
from probe.stats.intervals import Estimate
from probe.stats.sparsity import KEPT_SHARE, LONGEST_CURVE
from probe.stats.verdict import as_number, as_range

_PAST_THE_CURVE = 2 * LONGEST_CURVE  # where a count of "more than" stands on an axis


def draw_answer(tasks: Sequence[Evidence]) -> Figure:
    """Draw the three questions side by side, with a line for each task."""
    figure = Figure(figsize=(style.PAGE, 1.1 + 0.19 * len(tasks)), layout="constrained")
    there, beyond, few = figure.subplots(1, 3, sharey=True)
    names = []
    for place, evidence in enumerate(tasks):
        task, is_control = evidence.task, evidence.is_positive_control
        names.append(style.literal(f"Control: {task.sense}" if is_control else str(task)))
        colour, verdict = style.GREEN if is_control else style.BLUE, evidence.verdict
        accuracy = verdict.estimate("accuracy")
        style.point(there, place, accuracy, colour, is_filled=bool(evidence.is_there))
        if "conditional" in evidence.controls:
            added = evidence.controls["conditional"].estimate("auc_lead")
            style.point(beyond, place, added, colour, is_filled=bool(evidence.is_beyond_surface))
        if evidence.neurons_needed:
            ends = (min(count, _PAST_THE_CURVE) for count in vars(evidence.neurons_needed).values())
            style.point(few, place, Estimate(*ends), colour, is_filled=verdict["beats_directions"])
            directions = min(verdict["directions_needed"], _PAST_THE_CURVE)
            few.plot(directions, place, "x", color=style.ORANGE)
    there.set_yticks(range(len(tasks)), names)
    there.set_ylim(len(tasks) - 0.5, -0.5)
    style.label(there, "Is it there?", "Balanced accuracy", "")
    style.in_percent(there.xaxis)

    if not any("conditional" in evidence.controls for evidence in tasks):
        beyond.set_xticks([])
        beyond.text(
            0.5, 0.5, "not tested", ha="center", va="center", size=8, transform=beyond.transAxes
        )
    style.label(beyond, "Beyond the surface?", "AUC added to the surface", "")
    for ax, nothing in ((there, 0.5), (beyond, 0)):
        ax.axvline(nothing, color=style.GREY, linewidth=0.6, linestyle="--")

    style.label(few, "In how few neurons?", "Number needed", "")
    few.set_xscale("log", base=2)
    few.set_xlim(0.7, 1.4 * _PAST_THE_CURVE)
    few.set_xticks([1, 4, 16, 64, _PAST_THE_CURVE], ["1", "4", "16", "64", f">{LONGEST_CURVE}"])
    few.minorticks_off()
    few.plot(
        [], [], "o", color=style.BLUE, label="neurons (every panel: a filled point is significant)"
    )
    few.plot([], [], "x", color=style.ORANGE, label="arbitrary directions")
    figure.legend(loc="outside lower right", ncols=2, frameon=False, fontsize=style.SMALLEST)
    return figure


def plot_sparsity(evidence: Evidence, ax: Axes) -> Axes:
    """Draw the curves of neurons and of directions with 95% bands, and mark how many are needed."""
    assert evidence.presence
    points, needed = evidence.rows.of("evidence-curves"), evidence.neurons_needed
    if not points:
        style.label(ax, f"{evidence.task}: not found, so nothing is counted", "Neurons", "AUC")
        return ax
    sizes, measure = points.column("size"), points[0]["measure"]
    whole = evidence.presence[measure]
    enough = 0.5 + KEPT_SHARE * (whole - 0.5)
    for name, label, line, colour in (
        ("neurons", "neurons", "-", style.BLUE),
        ("directions", "arbitrary directions", "--", style.ORANGE),
    ):
        values, lows, highs = np.transpose([[*vars(p.estimate(name)).values()] for p in points])
        ax.plot(sizes, values, line, color=colour, label=label)
        ax.fill_between(sizes, lows, highs, color=colour, alpha=0.15, linewidth=0)
        count = evidence.verdict.get(f"{name}_needed")
        if count and math.isfinite(count):
            ax.vlines(count, 0.5, enough, colour, lw=0.8)
            ax.plot(count, enough, "o", color=colour, ms=4)
    ax.axhline(whole, color=style.GREEN, lw=1, label="the whole probe")
    outcome = evidence.verdict["verdict"]
    if needed:
        share = f"{KEPT_SHARE:.0%} of it above chance"
        ax.axhline(enough, color=style.GREEN, lw=0.8, linestyle=":", label=share)
        outcome = f"needs {as_number(needed.value)} ({as_range(needed)})"
    ax.axhline(0.5, color="black", linewidth=0.6)
    ax.set_xscale("log", base=2)
    ticks = [size for size in (1, 4, 16, 64, 256) if size <= sizes[-1]]
    ax.set_xticks(ticks, list(map(str, ticks)))
    y = "AUC" if measure == "auc" else "Balanced accuracy"
    style.label(ax, f"{evidence.task}: {outcome}", "Neurons", y)
    style.legend(ax)
    return ax


def plot_controls(evidence: Evidence, ax: Axes) -> Axes:
    """Draw the model's test accuracy and each control's, with 95% intervals."""
    estimates, colours = {"model": evidence.verdict.estimate("accuracy")}, [style.BLUE]
    for name, control in evidence.controls.items():
        estimates["surface" if name == "conditional" else name] = control.estimate("accuracy")
        colours.append(style.VERMILION if name in BASELINES else style.GREY)
    style.intervals(ax, estimates, colours)
    ax.axvline(0.5, color="black", linewidth=0.6)
    style.label(ax, str(evidence.task), "Balanced accuracy", "")
    return ax


def plot_best_neuron(evidence: Evidence, ax: Axes) -> Axes:
    """Draw the best single neuron's values on the test part, by class."""
    (histogram,) = evidence.rows.of("evidence-histogram")
    (best,) = evidence.rows.of("evidence-sparsity")
    for counts, label, colour in (
        (histogram["positives"], "the sense", style.BLUE),
        (histogram["negatives"], "others", style.ORANGE),
    ):
        shares = np.array(counts) / max(sum(counts), 1)  # In counts, a rare sense is hidden.
        ax.stairs(shares, histogram["edges"], fill=True, alpha=0.55, color=colour, label=label)
    title = f"{evidence.task}: neuron {best['best_neuron']}"
    if best.get("best_agreement", 1) == 1:  # Otherwise the accuracy is of several neurons.
        title += f", {best['best_accuracy']:.1%}"
    style.label(ax, title, "Standardised value", "Share of the class")
    style.in_percent(ax.yaxis)
    style.legend(ax)
    return ax


_FIGURES = (  # the name, the table that a task needs for a panel, the plot and the caption
    (
        "sparsity",
        "evidence-curves",
        plot_sparsity,
        "A probe on the best few neurons, and on as many arbitrary directions. Points mark how "
        "many are needed. Bands are 95% intervals over documents.",
    ),
    (
        "controls",
        "evidence-presence",
        plot_controls,
        "Accuracy of the probe on the model, and of each control on the same examples, with 95% "
        "intervals.",
    ),
    (
        "best-neuron",
        "evidence-histogram",
        plot_best_neuron,
        "The best single neuron's values on test examples, by class.",
    ),
)


def figures(results: Results) -> Iterator[Drawing]:
    tasks = evidence_by_task(results)
    for split in results.of("evidence-presence").distinct("split"):
        for name, table, plot, caption in _FIGURES:
            panels = [evidence for evidence in tasks if evidence.rows.of(table, split=split)]
            if panels:
                draw = partial(style.grid, plot, 2 if len(panels) == 4 else 3)
                yield Drawing(f"{name}-{split}", caption, panels, draw)
