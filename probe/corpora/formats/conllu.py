"""CoNLL-U: one example for each word, which is marked in its sentence."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import conllu
from conllu.exceptions import ParseException

from probe.corpora.annotation import Annotation, ReadOptions, at_line
from probe.corpora.decoding import read_head, read_text
from probe.corpora.labels import part_in_name
from probe.corpora.spans import Span
from probe.errors import ProbeError, error_at, suggest

log = logging.getLogger(__name__)

LACKING = "none"  # the label of a word that lacks a key of FEATS or MISC
_FIELDS = "form", "lemma", "upos", "xpos", "deprel"
_N_COLUMNS = 10
_WORD_LINE = re.compile(rf"(?m)^1(?:-\d+)?(?:\t[^\t\n]*){{{_N_COLUMNS - 1}}}\t*$")
_SENTENCE = re.compile(r"(?m)(?:^.*\S.*\n?)+")
_NEW_DOCUMENT = re.compile(r"(?m)^#\s*newdoc(?:[ _]id\s*=(.*)|\s*)$")


def recognises(path: Path, options: ReadOptions) -> bool:
    head = read_head(path).lstrip()
    return head.startswith(("#", "1\t", "1-")) and bool(_WORD_LINE.search(head))


def read(path: Path, options: ReadOptions) -> Iterator[Annotation]:
    name, is_of_next = _label_name(options)
    part, doc, names, rebuilt = part_in_name(path.name), "", set(_FIELDS), []
    for line, block in _blocks(read_text(path)):
        if new := _NEW_DOCUMENT.search(block):
            doc = (new[1] or "").strip() or f"{path.name}, line {line}"
        given, tokens, lines = _parse(path, line, block)
        text, words = _marked(tokens, given)
        rebuilt += [line] * bool(words and given and text != given)
        values = [_values(tokens[n]) for n in words]
        names.update(*values)
        labels: list[str | None] = [v.get(name, "" if name in _FIELDS else LACKING) for v in values]
        if is_of_next and labels:
            labels = [*labels[1:], None]
        for (n, target), cells, label in zip(words.items(), values, labels, strict=True):
            yield Annotation(
                lines[n],
                doc,
                "",
                [label or ""],
                text=text,
                target=target,
                part=part,
                skip="no next word in its sentence" if label is None else "",
                other_columns=tuple((key, cells.get(key, "")) for key in _FIELDS),
            )
    if name not in names and options.needs_labels:
        fault = f"no word has a field or key {name!r}. {suggest(name, names)}"
        if part not in ("validation", "test"):  # A rare key may be missing from a small part.
            raise error_at(path, None, fault)
        log.warning("%s: %s", path, fault)
    if rebuilt:
        message = "%s: the words of %d sentences are not in their `# text`, first at line %d. %s"
        log.warning(message, path, len(rebuilt), rebuilt[0], "The words are read instead.")


def _label_name(options: ReadOptions) -> tuple[str, bool]:
    """Give the label's field or key, and whether it is the next word's."""
    if others := options.columns.keys() - {"sense", "label"}:
        raise ProbeError(f"CoNLL-U has no column {min(others)} to name. Give only sense=NAME.")
    name = next(iter(options.columns.values()), "upos").strip().casefold()
    return name.removeprefix("next:"), name.startswith("next:")


def _blocks(text: str) -> Iterator[tuple[int, str]]:
    line, reached = 1, 0
    for match in _SENTENCE.finditer(text):
        line, reached = line + text.count("\n", reached, match.start()), match.start()
        yield line, match[0]


def _parse(path: Path, first_line: int, block: str) -> tuple[str, list[Any], list[int]]:
    """Give a sentence's `# text`, its tokens and their lines."""
    text, tokens, lines = "", [], []
    for line, content in enumerate(block.rstrip("\n").split("\n"), first_line):
        if content.lstrip().startswith("#"):
            key, _, value = content.lstrip("# ").partition("=")
            text = value.strip() if key.strip() == "text" else text
            continue
        with at_line(path, line):
            if (n_cells := len(content.strip().split("\t"))) != _N_COLUMNS:
                raise ValueError(f"{n_cells} columns, where CoNLL-U has {_N_COLUMNS}, between tabs")
            try:
                tokens.append(
                    conllu.parser.parse_line(content.strip(), conllu.parser.DEFAULT_FIELDS)
                )
            except ParseException as error:
                raise ValueError(str(error)) from None
            if tokens[-1]["id"] is None:
                raise ValueError("the word has no number")
        lines.append(line)
    return text, tokens, lines


def _marked(tokens: Sequence[Any], text: str) -> tuple[str, dict[int, Span]]:
    """Give the text, and each word's place in it by its number among the tokens."""
    written: dict[int, list[int]] = {}  # each token that stands in the text, with its words
    last_covered = 0
    for n, token in enumerate(tokens):
        if not isinstance(number := token["id"], int):
            if number[1] == "-":  # The others are empty nodes, which have no characters.
                written[n], last_covered = [], number[2]
        elif number <= last_covered:
            written[max(written)].append(n)
        else:
            written[n] = [n]
    forms = [tokens[n]["form"] for n in written]
    if not (spans := _find(forms, text, 0)):
        gaps = (" " * (_values(tokens[n]).get("spaceafter") != "No") for n in written)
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
        spans.append((start, at := start + len(form)))
    return spans


def _values(token: Any) -> dict[str, str]:
    keyed = ((token["feats"] or {}) | (token["misc"] or {})).items()  # None stands for `_`.
    fields = {name: token[name] for name in _FIELDS if token[name] not in (None, "_")}
    return {key.casefold(): value or "yes" for key, value in keyed if value is not None} | fields
