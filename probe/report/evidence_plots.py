"""The figures of `probe evidence`: one panel per sense and split."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probe.evidence.controls import BASELINES
from probe.report import style
from probe.runs.folder import Record


def plot_sparsity(result: Record, ax: Axes) -> Axes:
    """Draw test accuracy against the number of neurons, beside its two controls."""
    curves = result["sparsity"]
    ax.plot(curves["ks"], curves["chosen"], "o-", color=style.BLUE, ms=4, label="chosen neurons")
    ax.plot(
        curves["ks"],
        curves["rotated"],
        "s--",
        color=style.ORANGE,
        ms=4,
        label="chosen after rotation",
    )
    ax.plot(curves["ks"], curves["random"], "^:", color=style.GREY, ms=4, label="random neurons")
    ax.axhline(
        result["presence"]["accuracy"]["value"], color=style.GREEN, lw=1, label="lasso probe"
    )
    ax.axhline(0.5, color="black", linewidth=0.6)
    ax.set_xscale("log", base=2)
    ax.set_xticks(curves["ks"], list(map(str, curves["ks"])))
    style.in_percent(ax.yaxis)
    style.label(ax, f"{_name(result)}: {result['verdict']}", "Neurons", "Test accuracy")
    ax.legend(fontsize=7, frameon=False)
    return ax


def plot_controls(result: Record, ax: Axes) -> Axes:
    """Draw the model's test accuracy and each control's, with 95% intervals."""
    estimates = {"model": result["presence"]["accuracy"]}
    estimates |= {name: control["accuracy"] for name, control in result["controls"].items()}
    colours = [
        style.BLUE if n == "model" else style.VERMILION if n in BASELINES else style.GREY
        for n in estimates
    ]
    style.intervals(ax, estimates, colours)
    ax.axvline(0.5, color="black", linewidth=0.6)
    style.label(ax, _name(result), "Test accuracy, with its 95% interval", "Features")
    return ax


def plot_best_neuron(result: Record, ax: Axes) -> Axes:
    """Draw the best single neuron's values on the test part, by class."""
    best = result["sparsity"]["best"]
    for key, label, colour in (
        ("positives", "the sense", style.BLUE),
        ("negatives", "others", style.ORANGE),
    ):
        ax.stairs(best[key], best["edges"], fill=True, alpha=0.55, color=colour, label=label)
    title = f"{_name(result)}: neuron {best['neuron']}, {best['accuracy']:.1%}"
    style.label(ax, title, "Value, in standard deviations", "Test examples")
    ax.legend(fontsize=7, frameon=False)
    return ax


_FIGURES = {
    "sparsity": ("In how few neurons?", plot_sparsity),
    "controls": ("Did the language model learn it?", plot_controls),
    "best-neuron": ("The best single neuron", plot_best_neuron),
}


def figures(results: Sequence[Record], caption: str) -> Iterator[tuple[str, Figure]]:
    """Yield each kind of figure for each split."""
    fitted = [result for result in results if result["presence"]]
    for split in dict.fromkeys(result["split"] for result in fitted):
        found = [result for result in fitted if result["split"] == split]
        for name, (question, plot) in _FIGURES.items():
            figure, axes = style.panels(
                len(found), 2 if len(found) == 4 else 3, f"{question}\n{caption}"
            )
            for result, ax in zip(found, axes, strict=True):
                plot(result, ax)
            style.legend_below(figure, axes[0])
            yield f"{name}-{split}", figure


def _name(result: Record) -> str:
    return f"{result['sense']}, {result['split']}"
