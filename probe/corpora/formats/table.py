"""A user's own table: `arg1, arg2, sense` or `text, label`, with optional columns."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from probe.corpora import grids
from probe.corpora.annotations import Annotation, ReadOptions, at_line, known_type
from probe.corpora.export import EXPORTED
from probe.corpora.labels import TYPES, parse_part, parse_type, part_in_name, pdtb_sense
from probe.corpora.offsets import count_in_characters
from probe.corpora.spans import Piece, Span, in_sequence
from probe.errors import ProbeError, check_choice, error_at
from probe.terminal import printable

if TYPE_CHECKING:
    import pandas as pd


log = logging.getLogger(__name__)

# Each role, with the column names that mean it, in order of preference.
ROLES = {
    "arg1": ("arg1", "argument1"),
    "arg2": ("arg2", "argument2"),
    "text": ("text", "sentence"),
    "sense": ("sense", "senses", "label", "labels"),
    "type": ("type",),
    "doc": ("doc", "document", "docid"),
    "connective": ("connective", "conn"),
    "part": ("part", "split"),
    "start": ("start",),
    "end": ("end",),
}
_NEEDS = "A table needs the columns arg1, arg2 and sense, or text and label"
_REMEDY = (
    "Rename yours, or name them, as in --column sense=NAME or, in Python, columns={'sense': NAME}"
)
_FOR_WORDS = (
    "For a label on each token, give CoNLL-U, or a row for each with the columns text, start, end "
    "and label"
)
_FROM_PANDAS = 'Write one object for each row, as by DataFrame.to_json(orient="records").'
_PRINTED_ITEM = r"""'([^']*)'|"([^"]*)"|(-?\d+(?:\.\d+)?)"""
_PRINTED_LIST = re.compile(
    rf"\[\s*(?:(?:{_PRINTED_ITEM})(?:,\s*|\s+|(?=\])))*+\]|\((?:'[^']*',? ?)++\)"
)

_PRINTED_SPANS = re.compile(
    r"""[\[(]\s*(?:[\[({]|array\()"""  # a list of lists, tuples or objects
    r"""|\{\s*["']\w+["']\s*:\s*\[|\{.*["']start["']\s*:"""
    r"""|[\[(]\s*\d+\s*,\s*\d+\s*,\s*["']"""  # one (start, end, label)
)
_TOKEN = re.compile(r"\w+|[^\w\s]")
_LEAST_SHARE = 0.8  # of the rows; tokenisers differ, so not every count will fit

_TEXTS = "text", "arg1", "arg2"


def recognises(path: Path, options: ReadOptions) -> bool:
    return any(
        _is_header(keys, options) for keys in grids.candidate_headers(path, options.encoding)
    )


def read(path: Path, options: ReadOptions) -> Iterator[Annotation]:
    if not recognises(path, options):
        missing = describe_missing(grids.candidate_rows(path, options.encoding), options)
        raise error_at(path, 1, f"{missing}.")
    records = grids.read_records(path, lambda keys: _is_header(keys, options), options.encoding)
    return _annotations(path, records, options)


def read_frame(frame: pd.DataFrame, options: ReadOptions) -> Iterator[Annotation]:
    """Read a DataFrame. In messages, its rows count as lines from 0."""
    frame = with_index(frame)
    keys = set(map(grids.column_key, frame.columns))
    if not _is_header(keys, options):
        raise ProbeError(f"DataFrame: {describe_missing([list(frame.columns)], options)}.")
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    cells = [[list(c) if isinstance(c, tuple | np.ndarray) else c for c in row] for row in cells]
    rows = enumerate([list(frame.columns), *cells], -1)
    place = Path("DataFrame")
    return _annotations(place, grids.records_below(place, rows, lambda _: True), options)


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Make a further column of an index that repeats its values, since those may be documents."""
    index = frame.index.get_level_values(0)
    is_taken = "index" in map(grids.column_key, frame.columns)
    return frame if index.is_unique or is_taken else frame.assign(index=index.astype(str))


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """Read unlabelled arguments."""
    records = list(grids.read_records(path, lambda keys: keys >= {"arg1", "arg2"}))
    if any(grids.cell_text(record.get("connective")) for _, record in records):
        log.warning("%s: the column connective is not read. Put it at the head of arg2.", path)
    pairs = [(grids.cell_text(r.get("arg1")), grids.cell_text(r.get("arg2"))) for _, r in records]
    if not any(map(any, pairs)):
        raise error_at(path, 1, "no pairs found. Give a table with the columns arg1 and arg2.")
    return pairs


def describe_missing(rows: Iterable[Sequence[Any]], options: ReadOptions) -> str:
    """Say what the likeliest header among some rows lacks."""

    def n_roles(names: Sequence[str]) -> int:
        return len(_columns(set(map(grids.column_key, names)), options))

    headers = ([name for name in map(grids.cell_text, row) if name] for row in rows)
    nearest = max(headers, key=lambda names: (n_roles(names), len(names) > 1), default=[])
    if not n_roles(nearest) and len(nearest) > 1 and any(len(n.split()) > 3 for n in nearest):
        return f"found {len(nearest)} columns, but no header. Add a first line of names. {_NEEDS}"
    keys = set(map(grids.column_key, nearest))
    if keys & {"tokens", "words"} and not keys & {"text", "sentence"}:
        return f"found tokens. {_FOR_WORDS}"
    absent = [name for name in options.columns.values() if grids.column_key(name) not in keys]
    listed = printable(", ".join(name[:20] for name in nearest[:12])) or "nothing"
    needs = f"There is no column {absent[0]!r}" if absent else _NEEDS
    return f"found the columns {listed}. {needs}. {_REMEDY}"


def _columns(keys: Iterable[str], options: ReadOptions) -> dict[str, str]:
    """Map each role to the key of the column that plays it."""
    for role in options.columns:
        check_choice("column role", role, [*ROLES, "label"])
    named = {
        "sense" if role == "label" else role: grids.column_key(name)
        for role, name in options.columns.items()
    }
    free = set(keys) - set(named.values())
    usual = {role: key for role, names in ROLES.items() for key in reversed(names) if key in free}
    if "arg1" in usual | named and not free >= set(EXPORTED):
        usual.pop("text", None)  # Beside arguments it may be a title, or context that leaks.
    usual = {role: key for role, key in usual.items() if role not in named}
    return usual | {role: key for role, key in named.items() if key in keys}


def _is_header(keys: set[str], options: ReadOptions) -> bool:
    roles = _columns(keys, options).keys()
    needed = (
        name for role, name in options.columns.items() if options.needs_labels or role in _TEXTS
    )
    has_named = all(grids.column_key(name) in keys for name in needed)
    return (
        has_named
        and ("sense" in roles or not options.needs_labels)
        and (roles >= {"arg1", "arg2"} or "text" in roles)
    )


def _annotations(
    path: Path, records: Iterable[grids.KeyedRow], options: ReadOptions
) -> Iterator[Annotation]:
    columns_by_keys: dict[tuple[str, ...], dict[str, str]] = {}
    file_part = part_in_name(path.name)
    n_untyped_connectives = 0
    odd_parts: set[str] = set()
    records = list(records)
    columns = _columns({key for _, record in records for key in record}, options)
    if options.needs_labels:
        _refuse_labels_of_words(path, records, columns)
    if columns.keys() >= {"text", "start", "end"}:
        count_in_characters(path, records, columns)
    unused = _roles_of_other_meaning(path, [record for _, record in records], options)
    for line, record in records:
        keys = tuple(record)
        if keys not in columns_by_keys:
            columns_by_keys[keys] = {
                role: key for role, key in _columns(keys, options).items() if role not in unused
            }
        with at_line(path, line):
            annotation = _annotation(path, line, record, columns_by_keys[keys])
        if "part" in columns_by_keys[keys] and not annotation.part:
            odd_parts.add(grids.cell_text(record.get(columns_by_keys[keys]["part"])).casefold())
        annotation.part = annotation.part or file_part
        annotation.n_passed_over = record.n_passed_over
        if annotation.connective and not annotation.type:
            n_untyped_connectives += 1
        yield annotation
    odd_parts -= {"", "explicit", "implicit", "all"}
    if odd_parts:
        message = "%s: the column split has %r, which is not train, dev or test, and gives no part."
        log.warning(message, path, min(odd_parts)[:40])
    if n_untyped_connectives:
        log.warning(
            "%s: %d rows have a connective but no type. It could be an annotator's, so the model "
            "will not see it. Give the type Explicit to show it.",
            path,
            n_untyped_connectives,
        )


def _refuse_labels_of_words(
    path: Path, records: Sequence[grids.KeyedRow], columns: Mapping[str, str]
) -> None:
    """Spans, and a tag for each word, would pass for several classes of the whole text."""
    text_keys = [columns[role] for role in _TEXTS if role in columns]
    lines, texts, labels = [], [], []
    for line, record in records:
        cell = record.get(columns.get("sense", "sense"))
        if _holds_spans(cell):
            raise error_at(path, line, f"the label is a list of spans, not a class. {_FOR_WORDS}.")
        tags = " ".join(_senses(cell)).strip()
        if tags and not isinstance(cell, dict):  # An object has a message of its own.
            lines.append(line)
            texts.append(" ".join(grids.cell_text(record.get(key)) for key in text_keys))
            labels.append(tags)
    if _are_tags_of_words(texts, labels):
        fault = "the label is a list with a tag for each word, not a class of the text"
        raise error_at(path, lines[0], f"{fault}. {_FOR_WORDS}.")


def _holds_spans(cell: object) -> bool:
    """Look at a cell as JSON or Parquet holds it, or as pandas prints it into a CSV file."""
    printed = cell.strip() if isinstance(cell, str) else repr(cell)
    return bool(_PRINTED_SPANS.match(printed))


def _are_tags_of_words(texts: Sequence[str], labels: Sequence[str]) -> bool:
    """Say whether nearly every label has as many items as its text has words, or pieces of them."""
    tag_lists = [re.split(r"[\s,|]+", label) for label in labels]
    lengths = set(map(len, tag_lists))
    if max(lengths, default=0) < 3:  # Texts of two words may well have two classes each.
        return False
    fits = []
    for text, tags in zip(texts, tag_lists, strict=True):
        n_words = len(text.split())
        if n_words == len(tags) == 1:  # One word with one label shows nothing.
            continue
        by_word = n_words <= len(tags) <= len(_TOKEN.findall(text))
        # Votes and multi-hot vectors repeat their items too, but have one length.
        by_piece = n_words <= len(tags) and len(set(tags)) < len(tags) and len(lengths) > 1
        fits.append(by_word or by_piece)
    return sum(fits) >= max(_LEAST_SHARE * len(fits), len(texts) / 4)


def _roles_of_other_meaning(
    path: Path, records: Sequence[Mapping[str, Any]], options: ReadOptions
) -> set[str]:
    """Find columns that have a role's name but not its values. They count as further columns."""
    columns = _columns({key for record in records for key in record}, options)
    unused = set()

    def cells(role: str) -> list[Any]:
        return [record.get(columns[role]) if role in columns else None for record in records]

    vectors = [_senses(labels) for labels in cells("sense")]
    if (
        options.needs_labels
        and len(set(map(len, vectors))) == 1
        and len(vectors[0]) > 1
        and set(chain(*vectors)) == {"0", "1"}
    ):
        raise error_at(
            path,
            None,
            "the labels are one-hot or multi-hot vectors. Give the names of each row's labels "
            "instead, as a list or with semicolons between them.",
        )
    types = set(map(grids.cell_text, cells("type"))) - {""}
    are_misspelt = all(get_close_matches(name.title(), TYPES, cutoff=0.75) for name in types)
    if not (are_misspelt or any(map(parse_type, types))):
        unused.add("type")
    targets = map(_target, cells("text"), cells("start"), cells("end"))
    marked = [
        (grids.cell_text(t), span) for t, span in zip(cells("text"), targets, strict=True) if span
    ]
    if len(marked) > len(records) / 2:
        _show_unless_words(path, marked)
    else:
        unused |= {"start", "end"}
        if columns.keys() >= {"text", "start", "end"} and not options.columns.keys() & unused:
            log.warning("%s: start and end are not offsets in the texts, and mark nothing.", path)
    return unused - options.columns.keys()


def _show_unless_words(path: Path, marked: Sequence[tuple[str, Span]]) -> None:
    """The numbers of words would pass for offsets too."""

    def is_word(text: str, start: int, end: int) -> bool:
        inner_edges = [edge for edge in (start, end) if 0 < edge < len(text)]
        cuts_a_word = any(text[edge - 1 : edge + 1].isalpha() for edge in inner_edges)
        return bool(text[start:end].strip()) and not cuts_a_word

    if sum(is_word(text, *span) for text, span in marked) < len(marked) / 2:
        first = [text[start:end][:20] for text, (start, end) in marked[:4]]
        message = (
            "%s: start and end count characters, and mostly mark no whole word. The first: %s."
        )
        log.warning(message, path, ", ".join(map(repr, first)))


def _target(text: object, start: object, end: object) -> Span | None:
    """Give the offsets in the text once its ends are trimmed, if they lie in it."""
    offsets = [re.sub(r"\.0+$", "", grids.cell_text(cell)) for cell in (start, end)]
    if not all(re.fullmatch(r"\d{1,9}", offset) for offset in offsets):
        return None
    n_trimmed = len(text) - len(text.lstrip()) if isinstance(text, str) else 0
    first, last = (int(offset) - n_trimmed for offset in offsets)
    return (first, last) if 0 <= first < last <= len(grids.cell_text(text)) else None


def _annotation(
    path: Path, line: int, record: Mapping[str, Any], columns: Mapping[str, str]
) -> Annotation:
    def cell(role: str) -> str:
        value = record.get(columns[role]) if role in columns else None
        if isinstance(value, dict) and all(key.isdecimal() for key in map(str, value)):
            raise error_at(path, line, f"{role} holds a whole column. {_FROM_PANDAS}")
        if isinstance(value, list) and role == "text":
            raise error_at(path, line, f"text is a list. Join its words. {_FOR_WORDS}.")
        if isinstance(value, list | dict | bytes):
            raise ValueError(f"{role} is a {type(value).__name__}, not text")
        return grids.cell_text(value)

    labels = record.get(columns.get("sense", "sense"))
    if not isinstance(labels, list) and not cell("sense"):
        for key, value in record.items():
            if isinstance(value, dict) and set(map(grids.column_key, value)) & set(ROLES["sense"]):
                raise error_at(
                    path, line, f"the label is nested in {key}. Move it beside the text."
                )
    target = None
    if "start" in columns or "end" in columns:
        target = _target(record.get(columns.get("text", "")), cell("start"), cell("end"))
        if not target:
            raise ValueError(
                f"start and end are {cell('start')[:20]!r} and {cell('end')[:20]!r}, and the text "
                f"has {len(cell('text'))} characters. They count from 0, and the end is excluded"
            )
    part = parse_part(cell("part")) if cell("part") else ""
    if part is None and columns["part"] != "split":  # `split` also means explicit or implicit.
        raise ValueError(f"the part is {cell('part')!r}, not train, validation (or dev) or test")
    arg1, connective, arg2 = _place(cell("arg1"), cell("connective"), cell("arg2"))
    if not (arg1 or arg2) or "arg1" not in columns:
        connective = _find(cell("connective"), cell("text"), r"(?<!\w)", 0)
    return Annotation(
        line=line,
        doc=cell("doc"),
        type=known_type(cell("type")) if cell("type") else "",
        senses=_senses(labels),
        arg1=arg1,
        arg2=arg2,
        connective=connective,
        target=target,
        text=cell("text") if "arg1" not in columns else cell("text") or None,
        part=part or "",
        other_columns=tuple(
            (key, grids.cell_text(value))
            for key, value in record.items()
            if key not in columns.values()
        ),
    )


def _senses(labels: object) -> list[str]:
    """Semicolons always separate senses. Commas and bars do only between the PDTB's."""
    if isinstance(labels, list):
        return list(map(grids.cell_text, labels))
    cell = grids.cell_text(labels)
    if _PRINTED_LIST.fullmatch(cell):  # as pandas writes a list, an array or a tuple
        return ["".join(groups) for groups in re.findall(_PRINTED_ITEM, cell)]
    pieces = re.split(r"[;,|]", cell)
    return pieces if all(map(pdtb_sense, pieces)) else cell.split(";")


def _place(arg1: str, connective: str, arg2: str) -> list[tuple[Piece, ...]]:
    """Put the connective between the arguments, unless Arg2 opens with it or has it in commas."""
    inside = _find(connective, arg2, rf"(?:^|(?<=, )(?={re.escape(connective)},))", 2)
    if inside:
        return [*in_sequence(arg1), inside, (Piece(2, 2 + len(arg2), arg2),)]
    return in_sequence(arg1, connective, arg2)


def _find(connective: str, text: str, context: str, offset: int) -> tuple[Piece, ...]:
    if not connective:
        return ()
    match = re.search(rf"{context}{re.escape(connective)}(?!\w)", text, re.IGNORECASE)
    return (Piece(offset + match.start(), offset + match.end(), match[0]),) if match else ()
