"""One look for every figure. Figures are built without pyplot, so no global state is touched."""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from probe.files import replacing

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, VERMILION, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#666666"
_CHARACTERS_PER_INCH = 12


def literal(text: str) -> str:
    """Keep Matplotlib from reading a user's dollar signs as mathematics."""
    return text.replace("$", r"\$")


def panels(
    n_panels: int, n_columns: int, title: str, width: float = 4.2
) -> tuple[Figure, list[Axes]]:
    """Lay out a titled grid of panels."""
    n_columns = min(n_columns, n_panels)
    n_rows = -(-n_panels // n_columns)
    size = (max(width * n_columns, 6), 0.6 + 2.9 * n_rows)
    figure = Figure(figsize=size, layout="constrained")
    lines = (textwrap.fill(line, int(size[0] * _CHARACTERS_PER_INCH)) for line in title.split("\n"))
    figure.suptitle(literal("\n".join(lines)), fontsize=10)
    axes = list(np.ravel(figure.subplots(n_rows, n_columns, squeeze=False)))
    for ax in axes[n_panels:]:
        ax.remove()
    for ax in axes[:n_panels]:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=8)
    return figure, axes[:n_panels]


def label(ax: Axes, title: str, x: str, y: str) -> None:
    ax.set_title(literal(title), fontsize=9)
    ax.set_xlabel(x, fontsize=9)
    ax.set_ylabel(y, fontsize=9)


def intervals(
    ax: Axes, estimates: Mapping[str, Mapping[str, float]], colours: Sequence[str]
) -> None:
    """Draw named proportions from the top down, each a point on its interval."""
    for place, (estimate, colour) in enumerate(zip(estimates.values(), colours, strict=True)):
        ax.plot([estimate["low"], estimate["high"]], [place, place], color=colour)
        ax.plot(estimate["value"], place, "o", color=colour)
    ax.set_yticks(range(len(estimates)), list(estimates))
    ax.set_ylim(len(estimates) - 0.5, -0.5)
    in_percent(ax.xaxis)


def in_percent(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))  # so that no tick needs rounding
    axis.set_major_formatter(PercentFormatter(1, decimals=0))


def legend_below(figure: Figure, ax: Axes) -> None:
    handles, labels = ax.get_legend_handles_labels()
    if handles:
        figure.legend(
            handles, labels, loc="outside lower center", ncols=4, frameon=False, fontsize=8
        )


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A label in a script that the font lacks.
        figure.savefig(scratch, format=path.suffix[1:], dpi=150)
