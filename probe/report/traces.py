"""Several heat maps on one colour scale, in a terminal or on a page of their own."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from probe import heat_maps
from probe.heat_maps import Trace
from probe.report.templating import write_page
from probe.terminal import wrapped

Captioned = Sequence[tuple[str, Trace]]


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
