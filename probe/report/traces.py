"""Heat maps on one colour scale: in a terminal, on a page, or as a figure."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from rich.cells import cell_len

from probe import heat_maps
from probe.heat_maps import Trace
from probe.report import style
from probe.report.markup import write_page
from probe.terminal import printable, wrapped

Captioned = Sequence[tuple[str, Trace]]

_SIZE, _LINE = 8, 12.5  # points
_ADVANCE = 0.602 * _SIZE  # of DejaVu Sans Mono
_MOST_LINES = 48  # of a page


def print_traces(title: str, sections: Captioned) -> None:
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    limit = heat_maps.shared_limit([trace for _, trace in sections])
    console.print(wrapped(title), soft_wrap=True)
    heat_maps.print_scale(console, limit)
    for caption, trace in sections:
        console.print(f"\n{wrapped(caption)}", soft_wrap=True)
        heat_maps.print_text(console, trace, limit)


def write_traces(path: Path, title: str, sections: Captioned) -> None:
    write_page(path, "traces.html", title=title, sections=sections)


def draw_heat_maps(sections: Captioned) -> Figure:
    """Draw captioned texts on one colour scale, as wide as a column if they fit one."""
    limit = heat_maps.shared_limit([trace for _, trace in sections])
    longest = max(cell_len("".join(trace.pieces)) for _, trace in sections)
    width = 72 * (style.COLUMN if longest * _ADVANCE <= 2 * 72 * style.COLUMN else style.PAGE)
    room = int(width / _ADVANCE) - 1
    scale = [(" ", share) for share in heat_maps.SCALE.tolist()]
    lines: list[str | list[tuple[str, float]]] = [
        [(f"{-limit:.3g} ", 0), *scale, (f" {limit:+.3g}", 0)]
    ]
    for caption, trace in sections:
        lines += [printable(caption)[:room], *heat_maps.lines(trace, limit, room)]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = [f"... and {len(lines) - _MOST_LINES + 1:,} more lines"]

    figure = Figure(figsize=(width / 72, len(lines) * _LINE / 72))
    ax = figure.add_axes((0, 0, 1, 1), xlim=(-1, width - 1), ylim=(len(lines), 0))
    ax.set_axis_off()
    cells = []
    for row, line in enumerate(lines):
        if isinstance(line, str):
            ax.text(0, row + 0.8, style.literal(line), size=7, color=style.GREY)
            continue
        left = 0.0
        for piece, share in line:
            size = cell_len(piece) * _ADVANCE
            cells.append(
                Rectangle((left, row + 0.04), size, 0.92, fc=heat_maps.colour(share), lw=0)
            )
            left += size
        text = "".join(piece for piece, _ in line)
        ax.text(0, row + 0.72, text, size=_SIZE, family="DejaVu Sans Mono", parse_math=False)
    ax.add_collection(PatchCollection(cells, match_original=True, antialiased=False))
    return figure
