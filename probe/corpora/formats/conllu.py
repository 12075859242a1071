"""CoNLL-U and CoNLL-U Plus: one example for each word, which is marked in its sentence."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import conllu
from conllu.exceptions import ParseException

from probe.corpora.annotations import Annotation, ReadOptions, at_line
from probe.corpora.decoding import Encoding, check_rows, read_head, read_text
from probe.corpora.grids import column_key
from probe.corpora.labels import part_in_name
from probe.corpora.spans import Span
from probe.errors import ProbeError, error_at, suggest

log = logging.getLogger(__name__)

_LACKING = "none"  # the label of a word that lacks a key of MISC
FIELDS = "form", "lemma", "upos", "xpos", "deprel"  # kept as further columns
_COLUMNS: tuple[str, ...] = conllu.parser.DEFAULT_FIELDS
_WORD_LINE = re.compile(rf"(?m)^[01](?:-\d+)?(?:\t[^\t\n]*){{{len(_COLUMNS) - 1}}}\t*$")
_SENTENCE = re.compile(r"(?m)(?:^.*\S.*\n?)+")
_NEW_DOCUMENT = re.compile(r"(?m)^#\s*newdoc(?:[ _]id\s*=(.*)|\s*)$")
_DECLARED_COLUMNS = re.compile(r"(?m)^#\s*global\.columns\s*=(.*)$")


class _Label(NamedTuple):
    name: str  # of a field, or of a key of FEATS or MISC
    is_of_next: bool
    is_presence: bool


def recognises(path: Path, options: ReadOptions) -> bool:
    head = read_head(path, options.encoding).lstrip()
    has_words = _WORD_LINE.search(head) or _DECLARED_COLUMNS.search(head)
    return head.startswith(("#", "0\t", "1\t", "1-")) and bool(has_words)


def survey(paths: Sequence[Path], options: ReadOptions) -> ReadOptions:
    """Count the words before the slow parse, and see whether the label is a key of FEATS.

    All files are asked, since a small one may have no word with a rare key.
    """
    has_key = re.compile(rf"(?i)(?:^|\|){re.escape(_label(options).name)}=").search
    n_words, is_feature = 0, False
    for path in paths:
        for _, block, columns in _sentences(path, options.encoding):
            rows = [content.strip().split("\t") for content in block.split("\n")]
            rows = [cells for cells in rows if len(cells) == len(columns)]
            place = columns.index("id")
            n_words += sum(cells[place].isdecimal() for cells in rows)
            check_rows(path, n_words)
            if not is_feature and "feats" in columns:
                place = columns.index("feats")
                is_feature = any(has_key(cells[place]) for cells in rows)
    return replace(options, label_is_feature=is_feature)


def read(path: Path, options: ReadOptions) -> Iterator[Annotation]:
    label = _label(options)
    part = part_in_name(path.name)
    doc = ""
    rebuilt_lines = []
    names: set[str] = set()
    for line, block, columns in _sentences(path, options.encoding):
        new_document = _NEW_DOCUMENT.search(block)
        if new_document:
            doc = (new_document[1] or "").strip() or f"{path.name}, line {line}"
        given, tokens, lines = _parse(path, line, block, columns)
        text, words = _marked(tokens, given)
        if words and given and text != given:
            rebuilt_lines.append(line)
        values = [_values(tokens[n]) for n in words]
        further_fields = [name for name in columns if name not in _COLUMNS]
        fields = [name for name in columns if name in FIELDS] + further_fields
        names.update(fields, *values)
        labels = [_classes(cells, label, fields, options) for cells in values]
        if label.is_of_next and labels:
            labels = [*labels[1:], ([], "no next word in its sentence")]
        for (n, target), cells, (senses, skip) in zip(words.items(), values, labels, strict=True):
            yield Annotation(
                lines[n],
                doc,
                "",
                senses,
                text=text,
                target=target,
                part=part,
                skip=skip,
                other_columns=tuple((key, cells.get(key, "")) for key in FIELDS)
                + tuple((column_key(name), cells.get(name, "")) for name in further_fields),
            )
    if names and label.name not in names and options.needs_labels and not options.label_is_feature:
        fault = f"no word has a field or key {label.name!r}. {suggest(label.name, names)}"
        if part not in ("validation", "test"):  # A rare key may be missing from a small part.
            raise error_at(path, None, fault)
        log.warning("%s: %s", path, fault)
    if rebuilt_lines:
        log.warning(
            "%s: the words of %d sentences are not in their `# text`, first at line %d. "
            "The words are read instead.",
            path,
            len(rebuilt_lines),
            rebuilt_lines[0],
        )


def _label(options: ReadOptions) -> _Label:
    others = options.columns.keys() - {"sense", "label"}
    if others:
        raise ProbeError(
            f"CoNLL-U has no column {min(others)} to name. Give only sense=NAME. "
            "A line `# newdoc` starts a document."
        )
    asked = next(iter(options.columns.values()), "upos").strip().casefold()
    name = asked.removeprefix("next:")
    return _Label(name.removeprefix("has:"), asked.startswith("next:"), name.startswith("has:"))


def _classes(
    values: dict[str, str], label: _Label, fields: Sequence[str], options: ReadOptions
) -> tuple[list[str], str]:
    """Give a word's classes, or the reason to leave it out."""
    value = values.get(label.name, "")
    if label.is_presence:
        return ["yes" if value else "no"], ""
    if label.name in fields:
        return [value], ""
    if not options.label_is_feature:  # MISC marks a few words, such as those that open a unit.
        return [value or _LACKING], ""
    if value:
        return value.split(","), ""
    # Against words that have no tense at all, a probe for the past would only find the verbs.
    return [], f"no {label.name} in FEATS" if options.needs_labels else ""


def _sentences(path: Path, encoding: Encoding | None) -> Iterator[tuple[int, str, tuple[str, ...]]]:
    """Yield each sentence's first line, its lines, and the columns that are in force."""
    columns = _COLUMNS
    for line, block in _blocks(read_text(path, encoding)):
        declared = _DECLARED_COLUMNS.search(block)
        if declared:
            columns = tuple(declared[1].casefold().split())
            if not {"id", "form"} <= set(columns) or len(set(columns)) < len(columns):
                fault = "CoNLL-U Plus is read only with ID and FORM, and with no column twice"
                raise error_at(path, line, f"{fault}. Correct `# global.columns`.")
        yield line, block, columns


def _blocks(text: str) -> Iterator[tuple[int, str]]:
    line, reached = 1, 0
    for match in _SENTENCE.finditer(text):
        line += text.count("\n", reached, match.start())
        reached = match.start()
        yield line, match[0]


def _parse(
    path: Path, first_line: int, block: str, columns: Sequence[str]
) -> tuple[str, list[Any], list[int]]:
    """Give a sentence's `# text`, its tokens and their lines."""
    text, tokens, lines = "", [], []
    for line, content in enumerate(block.rstrip("\n").split("\n"), first_line):
        if content.lstrip().startswith("#"):
            key, _, value = content.lstrip("# ").partition("=")
            if key.strip() == "text":
                text = value.strip()
            continue
        with at_line(path, line):
            tokens.append(_token(content.strip(), columns))
        lines.append(line)
    return text, tokens, lines


def _token(content: str, columns: Sequence[str]) -> Any:
    n_cells = content.count("\t") + 1
    if n_cells != len(columns):
        norm = "CoNLL-U" if columns == _COLUMNS else "the `# global.columns` of CoNLL-U Plus"
        raise ValueError(f"{n_cells} columns, where {norm} has {len(columns)}, between tabs")
    try:
        token = conllu.parser.parse_line(content, columns)
    except ParseException as error:
        raise ValueError(str(error)) from None
    if token["id"] is None:
        raise ValueError("the word has no number")
    if token["id"] == 0:
        raise ValueError("the word id is 0, and words count from 1")
    return token


def _marked(tokens: Sequence[Any], text: str) -> tuple[str, dict[int, Span]]:
    """Give the text, and each word's place in it by its number among the tokens."""
    written: dict[int, list[int]] = {}  # each token that stands in the text, with its words
    last_covered = 0
    for n, token in enumerate(tokens):
        number = token["id"]  # or a tuple: (1, "-", 2) for a range, (1, ".", 1) for an empty node
        if not isinstance(number, int):
            if number[1] == "-":  # The others are empty nodes, which have no characters.
                written[n] = []
                last_covered = number[2]
        elif number <= last_covered:
            written[max(written)].append(n)
        else:
            written[n] = [n]
    forms = [tokens[n]["form"] for n in written]
    spans = _find(forms, text, 0)
    if not spans:
        gaps = ("" if _values(tokens[n]).get("spaceafter") == "No" else " " for n in written)
        text = "".join(form + gap for form, gap in zip(forms, gaps, strict=True)).strip()
        spans = _find(forms, text, 0)
    places: dict[int, Span] = {}
    for words, (start, end) in zip(written.values(), spans, strict=True):
        # The words of "don't" lie in it. Those of the French "du" do not, and each takes all of it.
        inside = _find([tokens[n]["form"] for n in words], text[:end], start)
        places.update(zip(words, inside or [(start, end)] * len(words), strict=True))
    return text, places


def _find(forms: Sequence[str], text: str, at: int) -> list[Span]:
    """Find forms one after another, with only spaces between them. Give none if that fails."""
    spans = []
    for form in map(str.strip, forms):
        start = text.find(form, at)
        if start < 0 or text[at:start].strip():
            return []
        at = start + len(form)
        spans.append((start, at))
    return spans


def _values(token: Any) -> dict[str, str]:
    """Of equal names, a field comes before a key of FEATS, and that before one of MISC."""
    values = {}
    for column in ("misc", "feats"):
        for key, value in (token.get(column) or {}).items():
            if value is not None:  # None stands for `_`.
                values[key.casefold()] = value or "yes"
    for name, value in token.items():
        if (name in FIELDS or name not in _COLUMNS) and value not in (None, "_"):
            values[name] = value
    return values
