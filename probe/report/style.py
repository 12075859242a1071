"""One look for every figure. Those that go to files are built without pyplot's global state."""

from __future__ import annotations

import logging
import math
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import ScaledTranslation

from probe.files import replacing
from probe.stats.intervals import Estimate

log = logging.getLogger(__name__)

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, VERMILION, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#666666"
COLOURS = BLUE, VERMILION, GREEN, ORANGE, "#CC79A7", "#56B4E9"
COLUMN, PAGE = 3.03, 6.3  # inches, as ACL's style has them. Most others have more room.
DPI, SMALLEST = 200, 7  # the latter in points
_LETTERS_PER_INCH = 13
_LACKS_LETTERS = (
    "The figures' font lacks some letters of your labels, and draws boxes for them. "
    "Name a font that has them as font.family, in a file matplotlibrc."
)

Record = TypeVar("Record")


def literal(text: str) -> str:
    """Keep Matplotlib from reading a user's dollar signs as mathematics."""
    return text.replace("$", r"\$")


def panels(n_panels: int, n_columns: int, height: float = 2.1) -> tuple[Figure, list[Axes]]:
    """One panel is as wide as a column, and several as a page."""
    n_columns = min(n_columns, n_panels)
    n_rows = math.ceil(n_panels / n_columns)
    width = COLUMN if n_panels == 1 else PAGE
    figure = Figure(figsize=(width, 0.3 + height * n_rows), layout="constrained")
    axes = list(np.ravel(figure.subplots(n_rows, n_columns, squeeze=False)))
    for ax in axes[n_panels:]:
        ax.remove()
    return figure, axes[:n_panels]


def grid(plot: Callable[[Record, Axes], Axes], n_columns: int, records: Sequence[Record]) -> Figure:
    """Draw each record in a panel of its own, with one legend below."""
    figure, axes = panels(len(records), n_columns)
    for record, ax in zip(records, axes, strict=True):
        plot(record, ax)
    _legend_below(figure, axes[0])
    return figure


def or_new(ax: Axes | None) -> Axes:
    """Give the user's axes, or new ones that a notebook will show."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(5.5, 3.4), layout="constrained")[1]


def label(ax: Axes, title: str, x: str, y: str) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=SMALLEST)
    grid = ax.get_gridspec()
    inches = ax.figure.bbox.width / ax.figure.dpi / (grid.ncols if grid else 1)
    room = int(inches * _LETTERS_PER_INCH)
    ax.set_title(literal(textwrap.fill(title, room)), fontsize=8)
    ax.set_xlabel(textwrap.fill(x, room), fontsize=8)
    ax.set_ylabel(y, fontsize=8)


def intervals(ax: Axes, estimates: Mapping[str, Estimate], colours: Sequence[str]) -> None:
    """Draw named proportions from the top down, each a point on its interval."""
    for place, (estimate, colour) in enumerate(zip(estimates.values(), colours, strict=True)):
        point(ax, place, estimate, colour)
    ax.set_yticks(range(len(estimates)), list(estimates))
    ax.set_ylim(len(estimates) - 0.5, -0.5)
    in_percent(ax.xaxis)


def point(ax: Axes, place: int, estimate: Estimate, colour: str, is_filled: bool = True) -> None:
    ax.plot([estimate.low, estimate.high], [place, place], color=colour)
    ax.plot(estimate.value, place, "o", color=colour, mfc=colour if is_filled else "white")


def legend(ax: Axes, *entries: Sequence[Any]) -> None:
    """Put the legend under the axis's label, where no line can run through it."""
    below = ax.transAxes + ScaledTranslation(0, -0.4, ax.figure.dpi_scale_trans)  # in inches
    ax.legend(
        *entries,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=2,
        fontsize=SMALLEST,
        frameon=False,
    )


def in_percent(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))  # so that no tick needs rounding
    axis.set_major_formatter(PercentFormatter(1, decimals=0))


def width_in_inches(path: Path) -> float:
    return int.from_bytes(path.read_bytes()[16:20]) / DPI  # A PNG's header starts with the width.


def is_saved(path: Path, stamp: str, *, with_pdf: bool = True) -> bool:
    """Say whether `save` has written the files with this stamp."""
    files = [path, path.with_suffix(".pdf")] if with_pdf else [path]
    return all(file.is_file() and stamp.encode() in file.read_bytes() for file in files)


def save(figure: Figure, path: Path, stamp: str = "", *, with_pdf: bool = True) -> None:
    """Write a PNG file, and a PDF file beside it. The `stamp` goes into their metadata."""
    pdf = path.with_suffix(".pdf")
    # Publishers refuse Type 3 fonts. Without a date, the same figure gives the same file.
    with (
        warnings.catch_warnings(record=True) as caught,
        rc_context({"pdf.fonttype": 42, "text.hinting": "no_hinting"}),
    ):
        warnings.filterwarnings("always", "Glyph")
        layout = figure.get_layout_engine()
        if layout:  # Left to `savefig`, this would be done for each file, and draw it twice.
            layout.execute(figure)
            figure.set_layout_engine(None)
        with replacing(path) as scratch:
            figure.savefig(scratch, format="png", dpi=DPI, metadata={"Comment": stamp})
        if with_pdf:
            metadata = {"CreationDate": None, "Subject": stamp}
            with replacing(pdf) as scratch:
                figure.savefig(scratch, format="pdf", metadata=metadata)
        else:
            pdf.unlink(missing_ok=True)  # It would show earlier results.
    for notice in dict.fromkeys(_plainly(str(warning.message)) for warning in caught):
        log.warning("%s", notice)


def _legend_below(figure: Figure, ax: Axes) -> None:
    """Replace the panels' own legends by one."""
    handles, labels = ax.get_legend_handles_labels()
    if handles:
        for legend in filter(None, (panel.get_legend() for panel in figure.axes)):
            legend.remove()
        n_columns = 4 if len(figure.axes) > 1 else 2
        figure.legend(
            handles,
            labels,
            loc="outside lower center",
            ncols=n_columns,
            frameon=False,
            fontsize=SMALLEST,
        )


def _plainly(warning: str) -> str:
    return _LACKS_LETTERS if warning.startswith("Glyph") else warning
