"""Markdown, LaTeX and HTML. Whatever a cell holds stays text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from probe import heat_maps
from probe.files import write_bytes
from probe.report.style import COLUMN, PAGE
from probe.report.table import Table

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_<>|&~$#]|(?<=\])[(\[:]")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_MINUS = re.compile(r"(?<![\w-])-(?=\d)")
_POWER = re.compile(r"\b2\\textasciicircum\{\}(-?\d+(?:\.\d+)?)")
_SHRUNK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_ROWS_ON_A_PAGE = 40
_MOST_FLOATS = 5  # A longer table is no part of a paper's body.
_SHORT_HEADING = 10  # characters; a longer one is stacked, so that it does not widen its column
_LONG_CELL = 44  # characters; a column with a longer one is wrapped
_LETTER = 0.57  # ems, in Computer Modern at 7 points, which is among the widest
_EMS = dict.fromkeys(" .,:;[]il", 0.34) | dict.fromkeys("%+-mw", 0.92)

Escape = Callable[[str], str]

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("probe.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["sentence"] = lambda value: str(value)[:1].upper() + str(value)[1:]
_TEMPLATES.globals |= {
    "shared_limit": heat_maps.shared_limit,
    "heat_scale": lambda limit: Markup(heat_maps.html_scale(limit)),
    "heat_text": lambda trace, limit: Markup(heat_maps.html_text(trace, limit)),
}


class _Form(NamedTuple):
    environment: str
    room: float  # in points
    size: str
    points: int  # of its type, in a document of 10


_FORMS = [
    _Form(environment, 72 * inches, size, points)
    for environment, inches in (("table", COLUMN), ("table*", PAGE))
    for size, points in (("small", 9), ("footnotesize", 8), ("scriptsize", 7))
]


def to_markdown(table: Table, caption: str) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(map(markdown, cells))} |"

    rule = "".join("|:---" if column.left else "|---:" for column in table.columns) + "|"
    grid = [line([c.heading for c in table.columns]), rule, *map(line, table.cells())]
    notes = markdown(" ".join([f"Results for {caption}.", *table.notes]))
    return "\n\n".join([f"**{markdown(table.title)}**", "\n".join(grid), notes]) + "\n"


def to_latex(whole: Table, caption: str) -> str:
    """Give floats as wide as a column or a page, in type of 7 points or more."""
    table = whole.brief()
    cells = table.cells()
    widths = [_width(c.heading, [row[n] for row in cells]) for n, c in enumerate(table.columns)]
    fitting = (form for form in _FORMS if sum(widths) * form.points <= form.room)
    form = next(fitting, _FORMS[-1])
    blocks = table.blocks(widths, form.room / form.points)
    title = re.sub(r"^Table [\d.]+: (.)", lambda match: match[1].upper(), table.title)
    words = latex(f"{title}{'' if title.endswith('?') else '.'} Results for {caption}.")
    heading = rf"\caption{{{words}}}\label{{tab:{table.name}}}"
    notes = [rf"\par\smallskip {latex(' '.join(table.notes))}\par"] if table.notes else []
    size = rf"\{form.size}\setlength{{\tabcolsep}}{{0.4em}}"
    if len(cells) * len(blocks) > _MOST_FLOATS * _ROWS_ON_A_PAGE:
        layout, head, body = _grid(table, cells, range(len(widths)))
        lines = [r"% Needs \usepackage{booktabs,longtable}", r"% and \onecolumn", "{" + size]
        lines += [rf"\begin{{longtable}}{{{layout}}}", heading + r" \\", *head, r"\endfirsthead"]
        lines += [*head, r"\endhead", *body, r"\end{longtable}", *notes, "}"]
        return "\n".join(lines) + "\n"
    n_rows = _ROWS_ON_A_PAGE // len(blocks)
    if any(len(cell) > _LONG_CELL for row in cells for cell in row):
        n_rows //= 3  # A wrapped cell takes several lines.
    n_rows = max(n_rows, 1)
    lines = [r"% Needs \usepackage{booktabs}"]
    for start in range(0, len(cells) or 1, n_rows):
        continued = rf"\caption{{Table~\ref{{tab:{table.name}}}, continued.}}"
        lines += [
            rf"\begin{{{form.environment}}}",
            r"\centering",
            continued if start else heading,
            size,
        ]
        for block in blocks:
            layout, head, body = _grid(table, cells[start : start + n_rows], block)
            lines += [
                rf"\par\medskip\begin{{tabular}}{{{layout}}}",
                *head,
                *body,
                r"\end{tabular}",
            ]
        if start == 0:
            lines += notes
        lines.append(rf"\end{{{form.environment}}}")
    return "\n".join(lines) + "\n"


def latex_figure(name: str, caption: str, *, is_wide: bool) -> str:
    """Give a float for the PDF file of that name. It shrinks only on a line narrower than usual."""
    picture = rf"\includegraphics{{{name}.pdf}}"
    environment = "figure*" if is_wide else "figure"
    lines = [
        r"% Needs \usepackage{graphicx}, and this folder in \graphicspath",
        rf"\begin{{{environment}}}",
        r"\centering",
        rf"{_SHRUNK}{{{picture}}}",
        rf"\caption{{{latex(caption)}}}\label{{fig:{name}}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def latex(text: str) -> str:
    escaped = " ".join(text.split()).translate(_LATEX)
    return _MINUS.sub("$-$", _POWER.sub(r"2\\textsuperscript{\1}", escaped))


def render(template: str, **values: Any) -> str:
    """Fill an HTML template. Every value is escaped, unless it is made here."""
    return _TEMPLATES.get_template(template).render(values)


def write_page(path: Path, template: str, **values: Any) -> None:
    write_bytes(path, render(template, **values).encode(errors="replace"))


def _grid(
    table: Table, cells: Sequence[Sequence[str]], block: Sequence[int]
) -> tuple[str, list[str], list[str]]:
    """Give the layout, head and body of some columns."""

    def line(row: Sequence[str]) -> str:
        # The braces keep a leading [ or * from joining the \\ before it.
        guard = "{}" if row[0].startswith(("[", "*")) else ""
        return guard + " & ".join(row) + r" \\"

    layout, headings = "", []
    for n in block:
        column = table.columns[n]
        longest = max((len(row[n]) for row in cells), default=0)
        side = "l" if column.left else "r"
        layout += f"p{{{_LONG_CELL * _LETTER:.0f}em}}" if longest > _LONG_CELL else side
        lines = textwrap.wrap(column.heading, max(longest, _SHORT_HEADING), break_long_words=False)
        stacked = r"\\{}".join(map(latex, lines))
        if len(lines) > 1:
            stacked = rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"
        headings.append(stacked)
    body = [line([latex(row[n]) for n in block]) for row in cells]
    return layout, [r"\toprule", line(headings), r"\midrule"], [*body, r"\bottomrule"]


def _width(heading: str, cells: Sequence[str]) -> float:
    """Estimate a column's width in ems, generously."""
    room = max([_SHORT_HEADING, *map(len, cells)])
    texts = [*cells, *textwrap.wrap(heading, room, break_long_words=False)]
    sizes = (sum(_EMS.get(c, 0.82 if c.isupper() else _LETTER) for c in text) for text in texts)
    return 0.8 + (_LONG_CELL * _LETTER if room > _LONG_CELL else max(sizes, default=0))
