"""Every kind of result that can be shown, in the order of the page."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from probe.report.table import Table
from probe.report.view import View
from probe.results.bundle import Results
from probe.results.folder import StudyFolder

VIEWS: list[View] = []  # `analyses` puts its own first.


def present(results: Results) -> list[View]:
    return [view for view in VIEWS if results.of(view.kind)]


def tables(results: Results) -> list[Table]:
    return [table for view in present(results) for table in view.filled_tables(results)]


def findings(results: Results) -> list[str]:
    return [sentence for view in present(results) for sentence in view.findings(results)]


def as_json(results: Results) -> dict[str, Any]:
    content: dict[str, Any] = {"setting": asdict(results.setting)}
    for view in present(results):
        content |= view.as_json(results)
    return content | {"skipped": list(map(asdict, results.skipped))}


def names(study: StudyFolder) -> dict[str, str]:
    """Give what opens every JSON answer."""
    caveat = {"caveat": study.corpus.caveat} if study.corpus.caveat else {}
    return {"model": study.model.name, "corpus": study.corpus.name} | caveat
