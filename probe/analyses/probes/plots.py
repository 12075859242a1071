"""The figures of `probe lasso`, among them Figures 5.2 and 5.3 of Cianflone (2017)."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from probe.files import unique_slug
from probe.report import style
from probe.report.views import Drawing
from probe.results.results import Results
from probe.results.rows import Rows

_THESIS_FIGURES = {
    "5.2": (("COMPARISON", "explicit"), ("COMPARISON", "implicit")),
    "5.3": (("EntRel", "implicit"), ("EXPANSION", "implicit")),
}
_WEIGHTS = "The weights of each probe's active neurons. The strongest carry their numbers."
_N_NAMED = 3
_SPLIT_COLOURS = {"explicit": style.BLUE, "implicit": style.VERMILION, "all": style.GREY}
_SPLIT_FILLS = {"explicit": "full", "implicit": "none", "all": "left"}  # for print in grey
_MARKERS = "osD^vP*X<>"


def plot_accuracy(probes: Rows, ax: Axes) -> Axes:
    """Draw test accuracy against the number of active neurons: the points behind Table 5.3."""
    markers = dict(zip(probes.distinct("sense"), cycle(_MARKERS), strict=False))

    def look(marker: str, split: str) -> dict[str, Any]:
        colour, fill = _SPLIT_COLOURS.get(split, "black"), _SPLIT_FILLS.get(split, "full")
        return {"marker": marker, "color": colour, "fillstyle": fill, "linestyle": "", "ms": 6}

    for row in probes:
        colour, accuracy = _SPLIT_COLOURS[row["split"]], row.estimate("accuracy")
        ax.vlines(row["n_neurons"], accuracy.low, accuracy.high, colour, lw=0.6)
        if "n_neurons_min" in row:
            ax.hlines(accuracy.value, row["n_neurons_min"], row["n_neurons_max"], colour, lw=0.6)
        ax.plot(row["n_neurons"], accuracy.value, **look(markers[row["sense"]], row["split"]))
    ax.axhline(0.5, color="black", linewidth=0.6)
    keys = {sense: look(marker, "") for sense, marker in list(markers.items())[: len(_MARKERS)]}
    keys |= {f"split: {split}": look("o", split) for split in probes.distinct("split")}
    handles = [Line2D([], [], **key) for key in keys.values()]
    style.legend(ax, handles, list(map(style.literal, keys)))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    style.in_percent(ax.yaxis)
    x = "Active neurons (range over folds)" if "n_neurons_min" in probes[0] else "Active neurons"
    y = "Test accuracy" if probes[0]["accuracy_low"] is None else "Test accuracy (95% interval)"
    style.label(ax, "", x, y)
    return ax


def plot_weights(rows: Rows, ax: Axes) -> Axes:
    """Draw one task's active weights in the order of their neurons, and number the strongest."""
    (probe,), active = rows.of("table-5.2"), rows.of("weights")
    neurons, weights = active.column("neuron"), active.column("weight")
    in_order = sorted(neurons, key=_side_and_number)
    places = [in_order.index(neuron) + 1 for neuron in neurons]
    colours = [style.BLUE if weight > 0 else style.VERMILION for weight in weights]
    ax.bar(places, weights, width=0.8 if len(weights) < 150 else 1.0, color=colours, linewidth=0)
    ax.axhline(0, color="black", linewidth=0.6)
    for neuron, place, weight in zip(neurons[:_N_NAMED], places, weights, strict=False):
        offset = (0, 2 if weight > 0 else -8)
        ax.annotate(
            str(neuron), (place, weight), offset, textcoords="offset points", ha="center", size=7
        )
    ax.margins(y=0.12)
    ax.set_xticks([])  # A bar's place would be taken for its neuron's number.
    if not active:
        ax.text(0.5, 0.6, "no active neuron", ha="center", size=8, transform=ax.transAxes)
        ax.set(ylim=(-1, 1), yticks=[0])
    count = "1 neuron" if probe["n_neurons"] == 1 else f"{probe['n_neurons']} neurons"
    title = f"{probe.task}: {probe['accuracy']:.1%} with {count}"
    if "n_neurons_min" in probe:
        title += " ({n_neurons_min} to {n_neurons_max} by fold)".format_map(probe)
        x = f"The {len(weights)} neurons that any fold uses, in order"
        style.label(ax, title, x, "Mean weight")
    else:
        style.label(ax, title, "Active neurons, in order", "Weight")
    return ax


def figures(results: Results) -> Iterator[Drawing]:
    """Yield an overview, the thesis's two figures as far as they exist, and one per sense."""
    probes, draw_weights = results.of("table-5.2"), partial(style.grid, plot_weights, 3)
    panels = {rows[0].task: rows for rows in Rows([*probes, *results.of("weights")]).by_task()}
    caption = "Each probe's test accuracy against its number of active neurons."
    yield Drawing("accuracy", caption, probes, _overview)
    for number, tasks in _THESIS_FIGURES.items():
        shown = [rows for task in tasks for name, rows in panels.items() if name == task]
        if shown:
            caption = f"{_WEIGHTS} The tasks are those of Figure {number} of Cianflone (2017)."
            yield Drawing(f"figure-{number}", caption, shown, draw_weights)
    for sense in probes.distinct("sense"):
        shown = [rows for task, rows in panels.items() if task.sense == sense]
        yield Drawing(f"weights-{unique_slug(sense)}", _WEIGHTS, shown, draw_weights)


def _overview(probes: Rows) -> Figure:
    figure, (ax,) = style.panels(1, 1, height=3)
    plot_accuracy(probes, ax)
    return figure


def _side_and_number(neuron: int | str) -> tuple[str, int]:
    """A neuron of a pair has a name such as `arg2:17`."""
    side, _, number = str(neuron).rpartition(":")
    return side, int(number)
