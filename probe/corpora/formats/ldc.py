"""PDTB 2 as LDC ships it: `.pdtb` files with one block of lines per relation."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from probe.corpora.annotations import Annotation, ReadOptions, at_line, known_type
from probe.corpora.decoding import plain_name, read_head, read_text
from probe.corpora.formats.pdtb2 import Articles, mark_inter_sentential
from probe.corpora.labels import pdtb_sense
from probe.corpora.spans import parse_spans
from probe.errors import error_at

_BAR = "_" * 56
_MARKER = re.compile(r"____(\w+?)____")
_TEXT_OPENS, _TEXT_CLOSES = "#### Text ####", "#" * 14

_Selection = tuple[str, str]  # the span list and its text


def recognises(path: Path, options: ReadOptions) -> bool:
    return bool(re.search(rf"(?m)^{_BAR}\s+{_MARKER.pattern}", read_head(path, options.encoding)))


def read(path: Path, options: ReadOptions) -> Iterator[Annotation]:
    doc = Path(plain_name(path)).stem
    articles = Articles(path, options.encoding)
    for line, block in _blocks(path, read_text(path, options.encoding)):
        with at_line(path, line):
            kind, by_connective, selections = _parse(block)
            if not {"Arg1", "Arg2"} <= selections.keys():
                raise ValueError("the relation that starts here lacks Arg1 or Arg2")
            arg1, arg2, connective = (
                articles.pieces(doc, parse_spans(spans), text)
                for spans, text in (selections.get(n, ("", "")) for n in ("Arg1", "Arg2", kind))
            )
            senses = [sense for group in by_connective for sense in group]
            row = Annotation(line, doc, known_type(kind), senses, arg1, arg2, connective)
            row.n_first_senses = len(by_connective[0]) if senses else 0
        yield mark_inter_sentential(row)


def _blocks(path: Path, content: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each relation's lines. A text becomes one item, so nothing in it is interpreted."""
    lines = enumerate(content.split("\n"), 1)
    start = 0
    block: list[str] = []
    for number, line in lines:
        if line.strip() == _BAR:
            if block:
                yield start, block
            start, block = number, []
        elif line.strip() == _TEXT_OPENS:
            text = []
            for _, text_line in lines:
                if text_line.strip() == _TEXT_CLOSES:
                    break
                text.append(text_line)
            block.append(_TEXT_OPENS + "\n".join(text))
        elif start and line.strip():
            block.append(line.strip())
    if block:
        raise error_at(path, start, "the file ends inside this relation. Copy it again.")


def _parse(block: Sequence[str]) -> tuple[str, list[list[str]], dict[str, _Selection]]:
    """Find the type, each connective's senses, and the selection that opens each section."""
    opening = _MARKER.fullmatch(block[0])
    if not opening:
        raise ValueError("the relation that starts here has no type line such as ____Explicit____")
    kind = section = opening[1]
    senses, selections = [], {}
    for index, item in enumerate(block):
        marker = _MARKER.fullmatch(item)
        if marker:
            section = marker[1]
            # A selection further down a section is its attribution.
            if len(block) > index + 3 and block[index + 3].startswith(_TEXT_OPENS):
                selections[section] = block[index + 1], block[index + 3].removeprefix(_TEXT_OPENS)
        elif section == kind and not item.startswith("#"):
            senses.append([word for word in item.split(",") if pdtb_sense(word)])
    return kind, list(filter(None, senses)), selections
