"""The figures of `probe lasso`, among them Figures 5.2 and 5.3 of Cianflone (2017)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from probe.analyses.probes.record import ProbeResult
from probe.report import style
from probe.report.view import Drawing
from probe.results.bundle import Results
from probe.slugs import unique_slug

_THESIS_FIGURES = {
    "5.2": (("COMPARISON", "explicit"), ("COMPARISON", "implicit")),
    "5.3": (("EntRel", "implicit"), ("EXPANSION", "implicit")),
}
_WEIGHTS = "The weights of each probe's active neurons. The strongest carry their numbers."
_N_NAMED = 3
_SPLIT_COLOURS = {"explicit": style.BLUE, "implicit": style.VERMILION, "all": style.GREY}
_SPLIT_FILLS = {"explicit": "full", "implicit": "none", "all": "left"}  # for print in grey
_MARKERS = "osD^vP*X<>"


def plot_accuracy(results: Sequence[ProbeResult], ax: Axes) -> Axes:
    """Draw test accuracy against the number of active neurons: the points behind Table 5.3."""
    markers = dict(zip(dict.fromkeys(r.sense for r in results), cycle(_MARKERS), strict=False))

    def look(marker: str, split: str) -> dict[str, Any]:
        colour, fill = _SPLIT_COLOURS.get(split, "black"), _SPLIT_FILLS.get(split, "full")
        return {"marker": marker, "color": colour, "fillstyle": fill, "linestyle": "", "ms": 6}

    for r in results:
        colour, counts = _SPLIT_COLOURS[r.split], r.n_active_by_fold
        if r.makes_claims:
            ax.vlines(r.n_active, r.accuracy_low, r.accuracy_high, colour, lw=0.6)
        if counts:
            ax.hlines(r.accuracy, min(counts), max(counts), colour, lw=0.6)
        ax.plot(r.n_active, r.accuracy, **look(markers[r.sense], r.split))
    ax.axhline(0.5, color="black", linewidth=0.6)
    keys = {sense: look(marker, "") for sense, marker in list(markers.items())[: len(_MARKERS)]}
    keys |= {f"split: {r.split}": look("o", r.split) for r in results}
    handles = [Line2D([], [], **key) for key in keys.values()]
    names = list(map(style.literal, keys))
    style.legend(ax, handles, names)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    style.in_percent(ax.yaxis)
    first = results[0]
    x = "Active neurons (range over folds)" if first.n_active_by_fold else "Active neurons"
    style.label(
        ax, "", x, "Test accuracy (95% interval)" if first.makes_claims else "Test accuracy"
    )
    return ax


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
            str(result.name_of(neuron)),
            (place, weight),
            offset,
            textcoords="offset points",
            ha="center",
            fontsize=7,
        )
    ax.margins(y=0.12)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if not result.neurons:
        ax.text(0.5, 0.6, "no active neuron", ha="center", size=8, transform=ax.transAxes)
        ax.set(ylim=(-1, 1), xticks=[], yticks=[0])
    neurons = "1 neuron" if result.n_active == 1 else f"{result.n_active} neurons"
    title = f"{result.task}: {result.accuracy:.1%} with {neurons}"
    if counts := result.n_active_by_fold:
        x = f"The {len(weights)} neurons that any fold uses, by number"
        style.label(ax, f"{title} ({min(counts)} to {max(counts)} by fold)", x, "Mean weight")
    else:
        style.label(ax, title, "Active neurons, in order", "Weight")
    return ax


def figures(results: Results) -> Iterator[Drawing]:
    """Yield an overview, the thesis's two figures as far as they exist, and one per sense."""
    probes, weights = results.of(ProbeResult), partial(style.grid, plot_weights, 3)
    caption = "Each probe's test accuracy against its number of active neurons."
    yield Drawing("accuracy", caption, probes, _overview)
    for number, wanted in _THESIS_FIGURES.items():
        if shown := [probe for task in wanted for probe in probes if probe.task == task]:
            caption = f"{_WEIGHTS} The tasks are those of Figure {number} of Cianflone (2017)."
            yield Drawing(f"figure-{number}", caption, shown, weights)
    for sense in dict.fromkeys(probe.sense for probe in probes):
        shown = [probe for probe in probes if probe.sense == sense]
        yield Drawing(f"weights-{unique_slug(sense)}", _WEIGHTS, shown, weights)


def _overview(results: Sequence[ProbeResult]) -> Figure:
    figure, (ax,) = style.panels(1, 1, height=3)
    plot_accuracy(results, ax)
    return figure
