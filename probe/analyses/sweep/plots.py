"""The figures of `probe sweep`. They show the first seed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probe.report import style
from probe.report.views import Drawing
from probe.results.results import Results
from probe.results.rows import Row, Rows

_LAYERS = (
    "{} of a probe at each layer, with 95% bands over documents. A solid line is a model's best "
    "read-out, and any others are dotted."
)
_SPANS = "{} of a probe on each span of the text, at the layer and read-out that each fold chose."
_MODELS = (
    "{} of each model at the layer and read-out that each fold chose, with 95% intervals over "
    "documents. The baselines are in brackets."
)


def measure_name(grid: Row) -> str:
    return "macro-F1" if grid["level"] else "AUC"


def plot_layers(task: Rows, ax: Axes) -> Axes:
    """Draw AUC against depth. Each model's chosen read-out has a band, and its others are faint."""
    (grid,), choices = task.of("sweep-grid"), task.of("sweep-choices")
    cells, measure = task.of("sweep", seed=grid["seeds"][0]), _measure(grid)
    seen = cells.where(**choices[0].pick("model", "span"))[0]["seen"]
    baselines = {row["model"]: row for row in task.of("sweep-best", seed=grid["seeds"][0])}
    name = f"surface{seen}" if f"surface{seen}" in baselines else f"ngrams{seen}"
    baseline = baselines[name].estimate(measure)
    ax.axhline(baseline.value, color="black", lw=1, ls="--", label=name)
    ax.axhspan(baseline.low, baseline.high, color="black", alpha=0.06, linewidth=0)
    for choice, colour in zip(choices, cycle(style.COLOURS)):
        of_model = cells.where(model=choice["model"])
        for read_out in dict.fromkeys(map(_read_out, of_model)):
            curve = Rows(cell for cell in of_model if _read_out(cell) == read_out)
            depths, values = curve.column("depth"), curve.column(measure)
            if read_out != _read_out(choice):
                ax.plot(depths, values, ".:", color=colour, ms=2, lw=0.7, alpha=0.7)
                continue
            lows, highs = curve.column(f"{measure}_low"), curve.column(f"{measure}_high")
            ax.plot(depths, values, "o-", color=colour, ms=3, lw=1.4, label=_label(choice))
            ax.fill_between(depths, lows, highs, color=colour, alpha=0.12, linewidth=0)
            if len(curve) == 1:
                ax.vlines(depths, lows, highs, color=colour, lw=1)
    if len(set(map(_read_out, cells))) > 1:
        ax.plot([], [], ".:", color=style.GREY, ms=2, lw=0.7, label="a model's other read-outs")
    ax.set_xlim(-0.03, 1.03)
    style.label(ax, str(grid.task), "Relative depth", measure_name(grid))
    style.legend(ax)
    return ax


def plot_best(task: Rows, ax: Axes) -> Axes:
    """Draw each model's AUC at the layers that the folds chose, beside the baselines'."""
    (grid,), estimates, colours = task.of("sweep-grid"), {}, []
    for row in task.of("sweep-best", seed=grid["seeds"][0]):
        if "span" not in row:
            name, colour = f"({row['model']})", style.VERMILION
        else:
            span = "" if row["span"] == "text" else f", {row['span']}"
            name, colour = style.literal(row["model"] + span), style.BLUE
        estimates[name] = row.estimate(_measure(grid))
        colours.append(colour)
    style.intervals(ax, estimates, colours)
    ax.xaxis.set_major_formatter("{x:.2f}")
    if not grid["level"]:
        ax.axvline(0.5, color="black", linewidth=0.6)
    style.label(ax, str(grid.task), measure_name(grid), "")
    return ax


def span_map(tasks: Sequence[Rows]) -> Figure:
    """Draw, for each model, the AUC of every sense at every span."""
    (grid,), models = tasks[0].of("sweep-grid"), tasks[0].of("sweep").distinct("model")
    figure, axes = style.panels(len(models), 2)
    for model, ax in zip(models, axes, strict=True):
        by_task = (task.of("sweep-best", model=model, seed=grid["seeds"][0]) for task in tasks)
        values = np.array([by_span.column(_measure(grid)) for by_span in by_task])
        lowest = 0 if grid["level"] else 0.5
        image = ax.imshow(values, cmap="Blues", vmin=lowest, vmax=1, aspect="auto")
        for (row, column), value in np.ndenumerate(values):
            ink = "white" if value > 0.8 else "black"
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=ink, fontsize=8)
        ax.set_xticks(range(len(grid["spans"])), grid["spans"])
        ax.set_yticks(range(len(tasks)), [style.literal(task[0]["sense"]) for task in tasks])
        style.label(ax, model, "Span", "Sense")
    style.label(figure.colorbar(image, ax=axes).ax, "", "", measure_name(grid))
    return figure


def has_layers(task: Rows) -> bool:
    cells = task.of("sweep")
    return len(cells.grouped("model", "layer")) > len(cells.distinct("model"))


def figures(results: Results) -> Iterator[Drawing]:
    for of_split in results.rows.grouped("split"):
        tasks, grid = of_split.by_task(), of_split.of("sweep-grid")[0]
        split, measure = grid["split"], "Macro-F1" if grid["level"] else "AUC"
        if has_layers(tasks[0]):
            draw = partial(style.grid, plot_layers, 2 if len(tasks) == 4 else 3)
            yield Drawing(f"sweep-layers-{split}", _LAYERS.format(measure), tasks, draw)
        if len(grid["spans"]) > 1:
            yield Drawing(f"sweep-spans-{split}", _SPANS.format(measure), tasks, span_map)
        draw = partial(style.grid, plot_best, 2)
        yield Drawing(f"sweep-models-{split}", _MODELS.format(measure), tasks, draw)


def _measure(grid: Row) -> str:
    return "macro_f1" if grid["level"] else "auc"


def _read_out(place: Row) -> object:
    """Give what the points of one curve share. The MLPs have a curve of their own."""
    return place["state"], place["pool"], place["span"], isinstance(place["layer"], str)


def _label(place: Row) -> str:
    words = [place["model"], place["pool"]]
    words += [word for word in (place["state"], place["span"]) if word not in ("hidden", "text")]
    if isinstance(place["layer"], str):
        words.append("MLP")
    return style.literal(", ".join(words))
