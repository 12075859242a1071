"""One invented document, and a writer for each format, following the formats' descriptions."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import openpyxl

from tests.helpers import write_csv

DOC = "wsj_0299"
RAW = (
    ".START \n\nMara left early because the café was full. She walked home. "
    "Although it rained, she stayed dry. The road, however, flooded. It is a narrow road."
)


class Row(NamedTuple):
    type: str
    senses: tuple
    arg1: tuple
    arg2: tuple
    connective: tuple
    text: str


OPTIONS = [
    Row(
        "Explicit",
        ("Contingency.Cause.Reason",),
        ("Mara left early",),
        ("the café was full",),
        ("because",),
        "Mara left early because the café was full",
    ),
    Row(
        "Implicit",
        ("Contingency.Cause.Result", "Temporal.Asynchronous.Precedence"),
        ("the café was full.",),
        ("She walked home",),
        (),
        "the café was full. She walked home",
    ),
    Row(
        "Explicit",
        ("Comparison.Contrast",),
        ("she stayed dry",),
        ("it rained",),
        ("Although",),
        "Although it rained she stayed dry",
    ),
    Row(
        "Explicit",
        ("Comparison.Contrast",),
        ("she stayed dry.",),
        ("The road", "flooded"),
        ("however",),
        "she stayed dry. The road however flooded",
    ),
    Row(
        "EntRel",
        ("EntRel",),
        ("The road, however, flooded.",),
        ("It is a narrow road",),
        (),
        "The road, however, flooded. It is a narrow road",
    ),
]


def spans(phrases, width=len):
    return [(width(RAW[: RAW.index(p)]), width(RAW[: RAW.index(p)] + p)) for p in phrases]


def span_list(phrases, width=len):
    return ";".join(f"{start}..{end}" for start, end in spans(phrases, width))


def pipe(n_columns, cells):
    return "|".join(cells.get(index, "") for index in range(n_columns))


def put(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def annotated_senses(row):
    return () if row.type == "EntRel" else row.senses


def pdtb3(folder, hidden, width=len, raw=RAW):
    lines = []
    for r in OPTIONS:
        cells = {0: r.type, 7: hidden, 10: hidden} | dict(
            zip((8, 11), annotated_senses(r), strict=False)
        )
        cells |= {
            n: span_list(p, width) for n, p in ((1, r.connective), (14, r.arg1), (20, r.arg2))
        }
        lines.append(pipe(34, cells))
    put(folder / "raw" / "02" / DOC, raw)
    return put(folder / "gold" / "02" / DOC, "\n".join(lines))


def pdtb3_bytes(folder, hidden):
    return pdtb3(folder, hidden, width=lambda text: len(text.encode()))


def pdtb3_ted(folder, hidden):
    return pdtb3(folder, hidden, lambda text: len(text) + 1, "\ufeff" + RAW.replace("\n", "\r\n"))


def pdtb2_pipe(folder, hidden):
    lines = []
    for r in OPTIONS:
        cells = {0: r.type, 1: "02", 2: "99", 9: hidden, 10: hidden}
        for index, phrases in ((3, r.connective), (22, r.arg1), (32, r.arg2)):
            cells |= {index: span_list(phrases), index + 2: "".join(phrases)}
        lines.append(pipe(48, cells | dict(zip((11, 13), annotated_senses(r), strict=False))))
    return put(folder / "02" / f"{DOC}.pipe", "\n".join(lines), "latin-1")


def pdtb2_csv(folder, hidden):
    records = []
    for r in OPTIONS:
        first, second, *_ = *annotated_senses(r), "", ""
        record = {
            "Relation": r.type,
            "Section": 2,
            "FileNumber": "99",
            "Conn1": hidden,
            "Conn2": hidden,
        }
        for name, phrases in (("Connective", r.connective), ("Arg1", r.arg1), ("Arg2", r.arg2)):
            record[f"{name}_SpanList"] = span_list(phrases).replace(";", "; ")
            record[f"{name}_RawText"] = " ".join(phrases)
        records.append(
            record | {"ConnHeadSemClass1": first, "Conn2SemClass1": second, "FullRawText": hidden}
        )
    return write_csv(folder / "pdtb2.csv", [records[0], *(r.values() for r in records)])


def ldc(folder, hidden):
    def selection(phrases):
        return [span_list(phrases), "0,1", "#### Text ####", *phrases, "#" * 14]

    lines = []
    for r in OPTIONS:
        features = [] if r.type == "EntRel" else ["#### Features ####", "Wr, Comm, Null, Null"]
        attribution = features and features + selection(["Mara"])
        lines += ["_" * 56, f"____{r.type}____"]
        lines += (selection(r.connective) if r.connective else ["53", "1"]) + attribution
        lines += [f"{hidden}, {sense}" for sense in annotated_senses(r)]
        lines += ["____Sup1____", *selection(["home"])] if features else []
        lines += ["____Arg1____", *selection(r.arg1), *attribution]
        lines += ["____Arg2____", *selection(r.arg2), *features, "_" * 56]
    return put(folder / "pdtb" / "02" / f"{DOC}.pdtb", "\n".join(lines), "latin-1")


def ldc_with_articles(folder, hidden):
    put(folder / "raw" / "wsj" / "02" / DOC, RAW, "latin-1")
    return ldc(folder, hidden)


def conll(folder, hidden):
    def selection(phrases):
        return {"CharacterSpanList": spans(phrases), "RawText": " ".join(phrases) or hidden}

    records = [
        {"DocID": DOC, "Type": r.type, "Sense": r.senses, "Connective": selection(r.connective)}
        | {"Arg1": selection(r.arg1), "Arg2": selection(r.arg2)}
        for r in OPTIONS
    ]
    return put(folder / "relations.json", "\n".join(map(json.dumps, records)))


def disrpt(folder, hidden):
    """Units come in text order and hold their connective, and there is no EntRel."""

    def unit(phrases):
        ranges = [(len(RAW[:a].split()) + 1, len(RAW[:b].split())) for a, b in spans(phrases)]
        return ",".join(f"{a}-{b}" for a, b in ranges), " <*> ".join(phrases)

    lines = ["doc\tunit1_toks\tunit2_toks\tunit1_txt\tunit2_txt\tdir\trel_type\torig_label\tlabel"]
    for r in OPTIONS[:-1]:
        units = [r.arg1, sorted(r.arg2 + r.connective, key=RAW.index)]
        (toks1, text1), (toks2, text2) = map(unit, sorted(units, key=lambda u: RAW.index(u[0])))
        labels = ";".join(r.senses).lower()
        lines.append(
            "\t".join([DOC, toks1, toks2, text1, text2, hidden, r.type.lower(), labels, hidden])
        )
    return put(folder / "eng.pdtb.toy_dev.rels", "\n".join(lines))


def discogem(folder, hidden):
    r = OPTIONS[1]
    leaves = ";".join(re.sub(r".*\.", "", sense).lower() for sense in r.senses)
    header = ["itemid", "datasource", "genre", "majoritylabel_sampled", "domconn_step1", "arg1"]
    header += ["arg2", "arg1_singlesentence", "arg2_singlesentence"]
    row = ["i1", DOC, "novel", leaves, hidden, RAW, RAW, f" {r.arg1[0]}", r.arg2[0]]
    return write_csv(folder / "wide.csv", [header, row, ["i2", DOC, "PDTB", *row[3:]]])


def table_rows(hidden):
    """A table has no offsets, so only relations in the order Arg1, connective, Arg2."""
    rows = [("doc", "type", "sense", "arg1", "connective", "arg2")]
    for r in (OPTIONS[0], OPTIONS[1], OPTIONS[4]):
        rows.append(
            (DOC, r.type, ";".join(r.senses), *r.arg1, *(r.connective or [hidden]), *r.arg2)
        )
    return rows


def table_csv(folder, hidden):
    return write_csv(folder / "mine.csv", table_rows(hidden))


def table_jsonl(folder, hidden):
    header, *rows = table_rows(hidden)
    lines = (json.dumps(dict(zip(header, row, strict=True))) for row in rows)
    return put(folder / "mine.jsonl", "\n".join(lines))


def table_xlsx(folder, hidden):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the next sheet"])
    sheet = book.create_sheet()
    for row in [["My relations"], [], *table_rows(hidden)]:
        sheet.append(row)
    book.save(folder / "mine.xlsx")
    return folder / "mine.xlsx"


ALL = range(len(OPTIONS))
# Each writer, the format that it should be recognised as, and the rows that it can carry.
WRITERS = {
    pdtb3: ("pdtb3", ALL),
    pdtb3_bytes: ("pdtb3", ALL),
    pdtb3_ted: ("pdtb3", ALL),
    pdtb2_pipe: ("pdtb2-pipe", ALL),
    pdtb2_csv: ("pdtb2-csv", ALL),
    ldc: ("pdtb2-ldc", ALL),
    ldc_with_articles: ("pdtb2-ldc", ALL),
    conll: ("conll", ALL),
    disrpt: ("disrpt", range(4)),
    discogem: ("discogem", [1]),
    table_csv: ("table", [0, 1, 4]),
    table_jsonl: ("table", [0, 1, 4]),
    table_xlsx: ("table", [0, 1, 4]),
}


def write(writer, hidden="so"):
    folder = Path(writer.__name__)
    folder.mkdir(exist_ok=True)
    return folder, writer(folder, hidden)
