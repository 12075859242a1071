"""The figures of `probe sweep`. They show the first seed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probe.analyses.sweep.record import Cell, LayerReadOut, SweepResult
from probe.report import style
from probe.report.view import Drawing, by_split
from probe.results.bundle import Results

_LAYERS = (
    "{} of a probe at each layer, with 95% bands over documents. A solid line is a model's best "
    "read-out, and any others are dotted."
)
_SPANS = "{} of a probe on each span of the text, at the layer and read-out that each fold chose."
_MODELS = (
    "{} of each model at the layer and read-out that each fold chose, with 95% intervals over "
    "documents. The baselines are in brackets."
)


def plot_layers(record: SweepResult, ax: Axes) -> Axes:
    """Draw AUC against depth. Each model's chosen read-out has a band, and its others are faint."""
    seed = record.grid.seeds[0]
    chosen = next(c for c in record.cells if (c.place, c.seed) == (record.choices[0].place, seed))
    baselines = record.baselines_of(chosen)
    name = "surface" if "surface" in baselines else "ngrams"
    ax.axhline(baselines[name].value, color="black", lw=1, ls="--", label=name + chosen.seen)
    ax.axhspan(baselines[name].low, baselines[name].high, color="black", alpha=0.06, linewidth=0)
    for choice, colour in zip(record.choices, cycle(style.COLOURS)):
        curves: dict[object, list[Cell]] = {}
        for cell in record.cells:
            if (cell.place.model, cell.seed) == (choice.place.model, seed):
                curves.setdefault(_curve(cell.place), []).append(cell)
        for key, cells in curves.items():
            depths, aucs = [cell.place.depth for cell in cells], [cell.merit for cell in cells]
            values, lows, highs = zip(
                *((auc.value, auc.low, auc.high) for auc in aucs), strict=True
            )
            if key != _curve(choice.place):
                ax.plot(depths, values, ".:", color=colour, ms=2, lw=0.7, alpha=0.7)
                continue
            ax.plot(depths, values, "o-", color=colour, ms=3, lw=1.4, label=_label(choice.place))
            ax.fill_between(depths, lows, highs, color=colour, alpha=0.12, linewidth=0)
            if len(cells) == 1:
                ax.vlines(depths, lows, highs, color=colour, lw=1)
    if len({_curve(cell.place) for cell in record.cells}) > 1:
        ax.plot([], [], ".:", color=style.GREY, ms=2, lw=0.7, label="a model's other read-outs")
    ax.set_xlim(-0.03, 1.03)
    style.label(
        ax,
        str(record.task),
        "Relative depth",
        record.measure,
    )
    style.legend(ax)
    return ax


def plot_best(record: SweepResult, ax: Axes) -> Axes:
    """Draw each model's AUC at the layers that the folds chose, beside the baselines'."""
    seed, estimates = record.grid.seeds[0], {}
    for best in (best for best in record.best if best.seed == seed):
        model, span = best.places[0].model, best.places[0].span
        estimates[style.literal(model if span == "text" else f"{model}, {span}")] = best.merit
    baselines = {f"({score.name})": score.merit for score in record.baselines if score.seed == seed}
    colours = [style.BLUE] * len(estimates) + [style.VERMILION] * len(baselines)
    style.intervals(ax, estimates | baselines, colours)
    ax.xaxis.set_major_formatter("{x:.2f}")
    if not record.grid.level:
        ax.axvline(0.5, color="black", linewidth=0.6)
    style.label(ax, str(record.task), record.measure, "")
    return ax


def span_map(records: Sequence[SweepResult]) -> Figure:
    """Draw, for each model, the AUC of every sense at every span."""
    grid, models = records[0].grid, [choice.place.model for choice in records[0].choices]
    aucs = {
        (best.places[0].model, record.sense, best.places[0].span): best.merit.value
        for record in records
        for best in record.best
        if best.seed == grid.seeds[0]
    }
    figure, axes = style.panels(len(models), 2)
    for model, ax in zip(models, axes, strict=True):
        values = np.array([[aucs[model, r.sense, span] for span in grid.spans] for r in records])
        image = ax.imshow(
            values, cmap="Blues", vmin=0 if grid.level else 0.5, vmax=1, aspect="auto"
        )
        for (row, column), value in np.ndenumerate(values):
            ink = "white" if value > 0.8 else "black"
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=ink, fontsize=8)
        ax.set_xticks(range(len(grid.spans)), grid.spans)
        ax.set_yticks(range(len(records)), [style.literal(record.sense) for record in records])
        style.label(ax, model, "Span", "Sense")
    scale = figure.colorbar(image, ax=axes).ax
    style.label(scale, "", "", records[0].measure)
    return figure


def figures(results: Results) -> Iterator[Drawing]:
    for split, records in by_split(results.of(SweepResult)).items():
        first, n_columns = records[0], 2 if len(records) == 4 else 3
        measure = first.measure[0].upper() + first.measure[1:]
        if len({(cell.place.model, cell.place.layer) for cell in first.cells}) > len(first.choices):
            draw = partial(style.grid, plot_layers, n_columns)
            yield Drawing(f"sweep-layers-{split}", _LAYERS.format(measure), records, draw)
        if len(first.grid.spans) > 1:
            yield Drawing(f"sweep-spans-{split}", _SPANS.format(measure), records, span_map)
        draw = partial(style.grid, plot_best, 2)
        yield Drawing(f"sweep-models-{split}", _MODELS.format(measure), records, draw)


def _curve(place: LayerReadOut) -> object:
    return place.state, place.pool, place.span, isinstance(place.layer, str)


def _label(place: LayerReadOut) -> str:
    words = [place.model, place.pool]
    words += [word for word in (place.state, place.span) if word not in ("hidden", "text")]
    return style.literal(", ".join([*words, "MLP"] if isinstance(place.layer, str) else words))
