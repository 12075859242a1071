"""The figures of `probe evidence`: one panel per sense and split."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from probe.analyses.evidence.record import BASELINES, EvidenceResult
from probe.report import style
from probe.report.view import Drawing, by_split
from probe.results.bundle import Results

_CURVES = {
    "chosen": ("chosen neurons", "o-", style.BLUE),
    "rotated": ("chosen arbitrary directions", "s--", style.ORANGE),
    "random": ("random neurons", "^:", style.GREY),
}


def plot_sparsity(result: EvidenceResult, ax: Axes) -> Axes:
    """Draw test accuracy against the number of neurons, beside its two controls, with 95% bands."""
    assert result.sparsity
    assert result.presence
    ks, whole = result.sparsity.ks, result.presence.accuracy
    for name, (label, line, colour) in _CURVES.items():
        ax.plot(ks, getattr(result.sparsity, name), line, color=colour, ms=4, label=label)
        if band := result.sparsity.bands.get(name):
            lows, highs = [point.low for point in band], [point.high for point in band]
            ax.fill_between(ks, lows, highs, color=colour, alpha=0.15, linewidth=0)
    ax.axhline(whole.value, color=style.GREEN, lw=1, label="the whole probe")
    ax.axhspan(whole.low, whole.high, color=style.GREEN, alpha=0.08, linewidth=0)
    ax.axhline(0.5, color="black", linewidth=0.6)
    ax.set_xscale("log", base=2)
    ax.set_xticks(ks, list(map(str, ks)))
    style.in_percent(ax.yaxis)
    style.label(ax, f"{result.task}: {result.verdict}", "Neurons", "Balanced accuracy")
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
    assert result.sparsity
    best = result.sparsity.best
    for counts, label, colour in (
        (best.positives, "the sense", style.BLUE),
        (best.negatives, "others", style.ORANGE),
    ):
        shares = np.array(counts) / max(sum(counts), 1)  # In counts, a rare sense is hidden.
        ax.stairs(shares, best.edges, fill=True, alpha=0.55, color=colour, label=label)
    title = f"{result.task}: neuron {result.name_of(best.neuron)}, {best.accuracy:.1%}"
    style.label(ax, title, "Standardised value", "Share of the class")
    style.in_percent(ax.yaxis)
    style.legend(ax)
    return ax


_FIGURES = {
    "sparsity": (
        "Accuracy of a probe on a few neurons, beside as many arbitrary directions and random "
        "neurons. Bands are 95% intervals over documents.",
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
            draw = partial(style.grid, plot, 2 if len(records) == 4 else 3)
            yield Drawing(f"{name}-{split}", caption, records, draw)
