"""The figures of `probe evidence`: one panel per sense and split."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from probe.analyses.evidence.record import BASELINES, EvidenceResult
from probe.report import style
from probe.report.view import Drawing, by_split
from probe.results.bundle import Results
from probe.stats.sparsity import KEPT_SHARE
from probe.stats.verdict import as_number, as_range


def plot_sparsity(result: EvidenceResult, ax: Axes) -> Axes:
    """Draw the curves of neurons and of directions with 95% bands, and mark how many are needed."""
    assert result.presence
    curves, needed = result.sparsity, result.neurons_needed
    if not curves:
        style.label(ax, f"{result.task}: not found, so nothing is counted", "Neurons", "AUC")
        return ax
    is_auc = curves.measure == "auc"
    whole = (result.presence.auc if is_auc else result.presence.accuracy).value
    enough = 0.5 + KEPT_SHARE * (whole - 0.5)
    for label, points, count, line, colour in (
        ("neurons", curves.neurons, needed, "-", style.BLUE),
        ("arbitrary directions", curves.directions, result.directions_needed, "--", style.ORANGE),
    ):
        values, lows, highs = zip(*(vars(point).values() for point in points), strict=True)
        ax.plot(curves.sizes, values, line, color=colour, label=label)
        ax.fill_between(curves.sizes, lows, highs, color=colour, alpha=0.15, linewidth=0)
        if count and math.isfinite(count.value):
            ax.vlines(count.value, 0.5, enough, colour, lw=0.8)
            ax.plot(count.value, enough, "o", color=colour, ms=4)
    ax.axhline(whole, color=style.GREEN, lw=1, label="the whole probe")
    if needed:
        share = f"{KEPT_SHARE:.0%} of it above chance"
        ax.axhline(enough, color=style.GREEN, lw=0.8, linestyle=":", label=share)
    ax.axhline(0.5, color="black", linewidth=0.6)
    ax.set_xscale("log", base=2)
    ticks = [size for size in (1, 4, 16, 64, 256) if size <= curves.sizes[-1]]
    ax.set_xticks(ticks, list(map(str, ticks)))
    outcome = f"needs {as_number(needed.value)} ({as_range(needed)})" if needed else result.verdict
    measure = "AUC" if is_auc else "Balanced accuracy"
    style.label(ax, f"{result.task}: {outcome}", "Neurons", measure)
    style.legend(ax)
    return ax


def plot_controls(result: EvidenceResult, ax: Axes) -> Axes:
    """Draw the model's test accuracy and each control's, with 95% intervals."""
    assert result.presence
    estimates = {"model": result.presence.accuracy}
    for name, control in result.controls.items():
        estimates["surface" if name == "conditional" else name] = control.accuracy
    colours = [style.VERMILION if name in BASELINES else style.GREY for name in result.controls]
    style.intervals(ax, estimates, [style.BLUE, *colours])
    ax.axvline(0.5, color="black", linewidth=0.6)
    style.label(ax, str(result.task), "Balanced accuracy", "")
    return ax


def plot_best_neuron(result: EvidenceResult, ax: Axes) -> Axes:
    """Draw the best single neuron's values on the test part, by class."""
    best = result.best
    assert best
    for counts, label, colour in (
        (best.positives, "the sense", style.BLUE),
        (best.negatives, "others", style.ORANGE),
    ):
        shares = np.array(counts) / max(sum(counts), 1)  # In counts, a rare sense is hidden.
        ax.stairs(shares, best.edges, fill=True, alpha=0.55, color=colour, label=label)
    title = f"{result.task}: neuron {result.name_of(best.neuron)}"
    if best.agreement == 1:  # Otherwise the accuracy is of several neurons.
        title += f", {best.accuracy:.1%}"
    style.label(ax, title, "Standardised value", "Share of the class")
    style.in_percent(ax.yaxis)
    style.legend(ax)
    return ax


_FIGURES = {
    "sparsity": (
        "A probe on the best few neurons, and on as many arbitrary directions. Points mark how "
        "many are needed. Bands are 95% intervals over documents.",
        plot_sparsity,
    ),
    "controls": (
        "Accuracy of the probe on the model, and of each control on the same examples, with 95% "
        "intervals.",
        plot_controls,
    ),
    "best-neuron": (
        "The best single neuron's values on test examples, by class.",
        plot_best_neuron,
    ),
}


def figures(results: Results) -> Iterator[Drawing]:
    fitted = [result for result in results.of(EvidenceResult) if result.presence]
    for split, records in by_split(fitted).items():
        for name, (caption, plot) in _FIGURES.items():
            shown = [r for r in records if r.sparsity or plot is not plot_sparsity]
            if shown:
                draw = partial(style.grid, plot, 2 if len(shown) == 4 else 3)
                yield Drawing(f"{name}-{split}", caption, shown, draw)
