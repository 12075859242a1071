"""PDTB 2 in rows: the `.pipe` files of the PDTB's converter, and Potts's `pdtb2.csv`.

`Articles` and `mark_inter_sentential` also serve PDTB 2's other formats, LDC's and CoNLL's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from probe.corpora import grids
from probe.corpora.annotations import Annotation, ReadOptions, at_line, known_type
from probe.corpora.decoding import Encoding, decode, read_bytes, read_head, read_lines
from probe.corpora.labels import parse_type
from probe.corpora.spans import Piece, Span, cut, parse_spans
from probe.errors import ProbeError

_N_COLUMNS = 48
# The fields that are read: the index in a pipe file, and the column of pdtb2.csv.
_FIELDS = {
    0: "relation",
    1: "section",
    2: "filenumber",
    22: "arg1spanlist",
    24: "arg1rawtext",
    32: "arg2spanlist",
    34: "arg2rawtext",
    3: "connectivespanlist",
    5: "connectiverawtext",
    11: "connheadsemclass1",
    12: "connheadsemclass2",
    13: "conn2semclass1",
    14: "conn2semclass2",
}


def recognises_pipe(path: Path, options: ReadOptions) -> bool:
    rows = (line.split("|") for line in read_head(path, options.encoding).split("\n", 10)[:10])
    return any(len(row) >= _N_COLUMNS and parse_type(row[0]) and row[1].isdigit() for row in rows)


def read_pipe(path: Path, options: ReadOptions) -> Iterator[Annotation]:
    articles = Articles(path, options.encoding)
    for line, content in read_lines(path, options.encoding):
        cells = content.split("|")
        with at_line(path, line):
            if len(cells) != _N_COLUMNS:
                raise ValueError(f"{len(cells)} columns, where PDTB 2 has {_N_COLUMNS}")
            yield _annotation(articles, line, [cells[index] for index in _FIELDS])


def recognises_csv(path: Path, options: ReadOptions) -> bool:
    return any(map(_is_header, grids.candidate_headers(path, options.encoding)))


def read_csv(path: Path, options: ReadOptions) -> Iterator[Annotation]:
    articles = Articles(path, options.encoding)
    for line, record in grids.read_records(path, _is_header, options.encoding):
        with at_line(path, line):
            yield _annotation(
                articles, line, [grids.cell_text(record.get(key)) for key in _FIELDS.values()]
            )


class Articles:
    """The articles that the annotations were made on, where they lie beside them.

    Stored texts have lost their line feeds ("think.The"). The article still has them.
    """

    def __init__(self, annotation: Path, encoding: Encoding | None) -> None:
        folder = annotation.absolute().parent
        raw_folders = [base / "raw" for base in (folder, *folder.parents[:3])]
        self._roots = [raw for raw in raw_folders if raw.is_dir()]
        self._encoding = encoding
        self._doc, self._text = "", ""  # the article that was read last

    def pieces(self, doc: str, spans: Sequence[Span], stored: str) -> tuple[Piece, ...]:
        """Cut from the article where it agrees with the stored text, and otherwise from that."""
        if doc != self._doc:
            self._doc, self._text = doc, self._read(doc)
        pieces = tuple(Piece(start, end, self._text[start:end]) for start, end in spans)
        if "".join("".join(piece.text for piece in pieces).split()) == "".join(stored.split()):
            return pieces
        trimmed = "\n".join(line.strip() for line in stored.split("\n"))
        return max(cut(spans, stored), cut(spans, trimmed), key=len)

    def _read(self, doc: str) -> str:
        if doc != Path(doc).name:  # A document's name must not lead out of raw/.
            return ""
        section = doc[4:6]  # of wsj_SSNN
        for root in self._roots:
            for raw in (root / doc, root / "wsj" / section / doc, root / section / doc):
                if raw.is_file():
                    with suppress(ProbeError):  # The stored text serves for a damaged article.
                        return decode(raw, read_bytes(raw), self._encoding)
        return ""


def mark_inter_sentential(row: Annotation) -> Annotation:
    """Count all of PDTB 2's implicit relations as lying between sentences."""
    if row.type in ("Implicit", "EntRel", "NoRel"):
        row.inter_sentential = True
    return row


def _is_header(keys: set[str]) -> bool:
    return keys >= {"relation", "section", "arg1spanlist", "arg1rawtext", "connheadsemclass1"}


def _annotation(articles: Articles, line: int, fields: Sequence[str]) -> Annotation:
    kind, section, number = (field.strip().removesuffix(".0") for field in fields[:3])
    if not (section.isdecimal() and number.isdecimal()):
        raise ValueError(f"section {section[:20]!r} and file {number[:20]!r} are not numbers")
    doc = f"wsj_{int(section):02}{int(number):02}"
    arg1, arg2, connective = (
        articles.pieces(doc, parse_spans(fields[n]), fields[n + 1]) for n in (3, 5, 7)
    )
    row = Annotation(line, doc, known_type(kind), fields[9:], arg1, arg2, connective)
    row.n_first_senses = 2
    return mark_inter_sentential(row)
