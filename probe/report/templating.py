"""Filling the HTML templates. Every value is escaped, unless it is made here."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from probe import heat_maps
from probe.files import write_bytes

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


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def write_page(path: Path, template: str, **values: Any) -> None:
    write_bytes(path, render(template, **values).encode(errors="replace"))
