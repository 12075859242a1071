"""A value for each character of a text, and its heat map for a page or a terminal."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from probe.terminal import WIDTH, printable

if TYPE_CHECKING:
    from rich.console import Console

# Okabe and Ito's sky blue and orange: colour-blind safe, and light enough for black text.
_POSITIVE, _NEGATIVE = (86, 180, 233), (230, 159, 0)
_BARS, _ASCII_BARS = "▁▂▃▄▅▆▇█", "12345678"
SCALE = np.linspace(-1, 1, 9)
_ZERO_WIDTH_JOINER = "\u200d"


@dataclass(frozen=True, eq=False)
class Trace:
    """A neuron's or a probe's value along a text. It shows itself as a heat map in Jupyter.

    Attributes:
        label: What was followed, in which model.
        pieces: The text as the model was given it, in characters or else in tokens.
        values: One for each piece. In a bidirectional model, each has seen the whole text.
        feature: The value when all has been read, as extraction gives it. It is the last of
            `values`, or the first for a model that reads backward.
    """

    label: str
    pieces: tuple[str, ...] = field(repr=False)
    values: np.ndarray = field(repr=False)
    feature: float

    def to_html(self) -> str:
        """Give the heat map and its colour scale, as a fragment that needs no style sheet."""
        limit = shared_limit([self])
        return (
            f"<div><b>{html.escape(self.label)}</b> {html_scale(limit)}"
            f"{html_text(self, limit)}</div>"
        )

    def _repr_html_(self) -> str:
        return self.to_html()


@dataclass(frozen=True)
class Snippet:
    """A few words with a value after each character, in a form that can be stored."""

    text: str
    values: list[float]

    def as_trace(self) -> Trace:
        return Trace("", tuple(self.text), np.array(self.values), self.values[-1])


def shared_limit(traces: Sequence[Trace]) -> float:
    """Give the value that gets the full colour. Zero is always white."""
    return max(float(np.abs(trace.values).max()) for trace in traces) or 1.0


def html_text(trace: Trace, limit: float) -> str:
    spans = "".join(
        f'<span style="background:{colour(value / limit)}" title="{value:.3g}">'
        f"{html.escape(piece)}</span>"
        for piece, value in _shown(trace)
    )
    style = "font-family:monospace;white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.7"
    return f'<p style="{style};color:#000">{spans}</p>'


def html_scale(limit: float) -> str:
    ramp = f"linear-gradient(to right,{colour(-1)},#fff,{colour(1)})"
    style = f"display:inline-block;width:8em;height:.8em;border:1px solid #999;background:{ramp}"
    bar = f'<span style="{style}"></span>'
    return f'<span style="white-space:nowrap">{-limit:.3g} {bar} {limit:+.3g}</span>'


def print_scale(console: Console, limit: float) -> None:
    from rich.text import Text

    steps = [(" ", _style(s)) for s in SCALE] if _has_colour(console) else [_bars(console)]
    console.print(Text.assemble(f"{-limit:.3g} ", *steps, f" {limit:+.3g}"))


def print_text(console: Console, trace: Trace, limit: float) -> None:
    """Colour the text or, where there is no colour, put a bar under each character."""
    from rich.cells import cell_len
    from rich.text import Text

    for line in lines(trace, limit, min(console.width, WIDTH)):
        if _has_colour(console):
            console.print(Text.assemble(*((p, _style(share)) for p, share in line)), soft_wrap=True)
            continue
        ramp = _bars(console)
        bars = (ramp[min(int((share + 1) * 4), 7)] * cell_len(piece) for piece, share in line)
        console.file.write(f"{''.join(piece for piece, _ in line)}\n{''.join(bars)}\n")


def lines(trace: Trace, limit: float, width: int) -> Iterator[list[tuple[str, float]]]:
    """Break a text into lines of pieces, each with its value as a share of the `limit`."""
    from rich.cells import cell_len

    line: list[tuple[str, float]] = []
    room = width
    for piece, value in _shown(trace):
        if line and cell_len(piece) > room:
            yield line
            line, room = [], width
        line.append((piece, value / limit))
        room -= cell_len(piece)
    yield line


def colour(share: float) -> str:
    full = _POSITIVE if share > 0 else _NEGATIVE
    return "#" + "".join(f"{round(255 + abs(share) * (part - 255)):02x}" for part in full)


def _shown(trace: Trace) -> Iterator[tuple[str, float]]:
    """Keep accents and joined emoji with their base, which takes the last of their values."""
    held, held_value = "", 0.0
    for piece, value in zip(trace.pieces, trace.values.tolist(), strict=True):
        joins = not piece or unicodedata.category(piece[0])[0] == "M"
        if held and not joins and _ZERO_WIDTH_JOINER not in (piece[0], held[-1]):
            yield printable(held), held_value
            held = ""
        held += piece
        held_value = value
    yield printable(held), held_value


def _has_colour(console: Console) -> bool:
    # Sixteen colours are too few for a ramp.
    return console.color_system in ("256", "truecolor") and not console.no_color


def _bars(console: Console) -> str:
    return _ASCII_BARS if console.options.ascii_only else _BARS


def _style(share: float) -> str:
    return f"#000000 on {colour(share)}"
