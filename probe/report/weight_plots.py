"""The active weights of a probe, as in Figures 5.2 and 5.3 of Cianflone (2017)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from probe.lasso.result import ProbeResult
from probe.report import style
from probe.runs.folder import unique_slug

_THESIS_FIGURES = {
    "5.2": (("COMPARISON", "explicit"), ("COMPARISON", "implicit")),
    "5.3": (("EntRel", "implicit"), ("EXPANSION", "implicit")),
}
_N_NAMED = 3


def plot_weights(result: ProbeResult, ax: Axes) -> Axes:
    """Draw the active weights in the order of their neurons, and number the strongest."""
    weights = np.array(result.weights)
    places = np.argsort(np.argsort(result.neurons)) + 1
    colours = [style.BLUE if weight > 0 else style.VERMILION for weight in weights]
    ax.bar(places, weights, width=0.8 if len(weights) < 150 else 1.0, color=colours, linewidth=0)
    ax.axhline(0, color="black", linewidth=0.6)
    for neuron, place, weight in list(zip(result.neurons, places, weights, strict=True))[:_N_NAMED]:
        offset = (0, 2 if weight > 0 else -8)
        ax.annotate(
            str(neuron),
            (place, weight),
            offset,
            textcoords="offset points",
            ha="center",
            fontsize=7,
        )
    if not result.neurons:
        ax.text(0.5, 0.6, "no active neuron", ha="center", transform=ax.transAxes)
    ax.margins(y=0.12)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    title = f"{result.sense}, {result.split}: {result.accuracy:.1%} with {result.n_neurons} neurons"
    style.label(ax, title, "Active neurons, in the order of their numbers", "Weight")
    return ax


def figures(results: Sequence[ProbeResult], caption: str) -> Iterator[tuple[str, Figure]]:
    """Yield the thesis's two figures, with the panels that exist, and then one per sense."""
    by_task = {(result.sense, result.split): result for result in results}
    for number, wanted in _THESIS_FIGURES.items():
        if found := [by_task[task] for task in wanted if task in by_task]:
            yield f"figure-{number}", _figure(found, f"Figure {number}: active weights\n{caption}")
    for sense in dict.fromkeys(result.sense for result in results):
        found = [result for result in results if result.sense == sense]
        yield f"weights-{unique_slug(sense)}", _figure(found, f"Active weights\n{caption}")


def _figure(results: Sequence[ProbeResult], title: str) -> Figure:
    figure, axes = style.panels(len(results), 3, title)
    for result, ax in zip(results, axes, strict=True):
        plot_weights(result, ax)
    return figure
