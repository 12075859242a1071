"""CSV, TSV, JSON, Parquet and xlsx files and DataFrames, all as records of text under a header."""

from __future__ import annotations

import csv
import io
import itertools
import json
import logging
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from probe.corpora.decoding import (
    MAX_FILE_BYTES,
    Encoding,
    check_rows,
    check_size,
    plain_name,
    read_bytes,
    read_head,
    read_lines,
    read_text,
)
from probe.errors import ProbeError, error_at
from probe.spreadsheets import unguard

log = logging.getLogger(__name__)


_DELIMITERS = "\t,;|"
_NO_DELIMITER = "\x1f"  # The csv module needs some character.
_TITLE_ROWS = 50  # how far down a header may stand


class Record(dict[str, Any]):
    """A row's cells, by `column_key`."""

    n_passed_over = 0  # the blank rows and repeated headers just above it


KeyedRow = tuple[int, Record]  # with its line
_IsHeader = Callable[[set[str]], bool]
_Row = tuple[int, Sequence[Any]]


def column_key(name: object) -> str:
    """Make `Arg 1`, ` arg_1` and `ARG1` the same column."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def candidate_headers(path: Path, encoding: Encoding | None = None) -> Iterator[set[str]]:
    """Yield each set of column keys that the top of a file could be read as."""
    return map(_keys, candidate_rows(path, encoding))


def candidate_rows(path: Path, encoding: Encoding | None) -> Iterator[Sequence[Any]]:
    head = read_head(path, encoding)
    if _is_parquet(head):
        yield from (cells for _, cells in itertools.islice(_parquet_rows(path), 1))
    elif _is_xlsx(head):
        for sheet in _sheets(path):
            yield from (cells for _, cells in itertools.islice(sheet, _TITLE_ROWS))
    elif is_json(head):
        yield list(dict.fromkeys(re.findall(r'"([^"\\]{1,100})"\s*:', head)))
    else:
        yield from (cells for _, _, cells in _delimited_headers(head))


def read_records(
    path: Path, is_header: _IsHeader, encoding: Encoding | None = None
) -> Iterator[KeyedRow]:
    """Yield the rows below the first one that `is_header` accepts."""
    head = read_head(path, encoding)
    if is_json(head):
        for line, record in read_json_objects(path, encoding):
            keys = _distinct_keys(path, line, record)
            yield line, Record(zip(keys, record.values(), strict=True))
    elif _is_parquet(head):
        yield from records_below(path, _parquet_rows(path), is_header)
    elif _is_xlsx(head):
        by_sheet = [list(records_below(path, sheet, is_header)) for sheet in _sheets(path)]
        if sum(map(bool, by_sheet)) > 1:
            raise error_at(path, None, "several sheets hold relations. Save each as its own file.")
        yield from itertools.chain(*by_sheet)
    else:
        rows = _delimited_rows(path, read_text(path, encoding), is_header)
        yield from records_below(path, rows, is_header)


def records_below(path: Path, rows: Iterable[_Row], is_header: _IsHeader) -> Iterator[KeyedRow]:
    rows = iter(rows)
    for header_line, header in rows:  # noqa: B007
        if is_header(_keys(header)):
            break
    else:
        return
    keys = _distinct_keys(path, header_line, map(cell_text, header))
    n_passed_over = 0
    for line, cells in rows:
        if any(map(cell_text, cells[len(keys) :])):
            raise error_at(
                path,
                line,
                f"{len(cells)} cells under a header of {len(keys)}. "
                "Put quotation marks round any text that holds the separator.",
            )
        repeats_header = len(header) > 1 and cells == header  # A lone word may be a text.
        if repeats_header or not any(map(cell_text, cells)):
            n_passed_over += 1
            continue
        record = Record(zip(keys, cells, strict=False))
        record.n_passed_over = n_passed_over
        n_passed_over = 0
        yield line, record


def read_json_objects(
    path: Path, encoding: Encoding | None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Read JSON Lines, or one JSON array, whose items then count as its lines."""
    is_array = read_head(path, encoding).lstrip().startswith("[")
    texts = [(1, read_text(path, encoding))] if is_array else read_lines(path, encoding)
    for line, text in texts:
        try:
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            at = line + getattr(error, "lineno", 1) - 1
            cause = getattr(error, "msg", "too deep or too long")
            raise error_at(path, at, f"not JSON ({cause}). Write one object per line.") from None
        for number, item in enumerate(value if is_array else [value], line):
            if not isinstance(item, dict):
                raise error_at(path, number, "not a JSON object. Write one object per line.")
            yield number, item


def cell_text(value: object) -> str:
    """Give a cell as its author typed it: `NA` is text, and the number 1.0 is `1`."""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip()


def is_json(head: str) -> bool:
    return bool(re.match(r'\s*(\[\s*)?\{\s*"', head))


def _keys(cells: Iterable[object]) -> set[str]:
    return {column_key(cell_text(cell)) for cell in cells} - {""}


def _distinct_keys(path: Path, line: int, names: Iterable[str]) -> list[str]:
    keys = list(map(column_key, names))
    for key, count in Counter(filter(None, keys)).items():
        if count > 1:
            raise error_at(path, line, f"two columns are called {key}. Rename one.")
    return keys


def _is_xlsx(head: str) -> bool:
    return head.startswith("PK\x03\x04")


def _is_parquet(head: str) -> bool:
    return head.startswith("PAR1\x15")


# CSV and TSV


def _delimited_headers(text: str) -> Iterator[tuple[int, str, list[str]]]:
    for n_above, line in enumerate(text.split("\n", _TITLE_ROWS)[:_TITLE_ROWS]):
        for delimiter in sorted(_DELIMITERS, key=lambda mark: mark not in line):
            yield n_above, delimiter, line.split(delimiter)


def _delimited_rows(path: Path, text: str, is_header: _IsHeader) -> list[_Row]:
    for n_above, delimiter, cells in _delimited_headers(text):  # noqa: B007
        if is_header(_keys(cells)):
            break
    else:
        return []
    body = text.split("\n", n_above)[-1]
    if delimiter not in body.partition("\n")[0]:
        return _one_column_rows(path, body, n_above)
    if delimiter == "\t":
        return _tab_separated_rows(path, body, n_above)
    rows = _quoted_rows(path, body, n_above, delimiter)
    line = _first_swallowing(rows, delimiter)
    if line:
        message = "%s, line %d: a quoted cell holds lines that look like rows. Is it closed?"
        log.warning(message, path, line)
    return rows


def _tab_separated_rows(path: Path, body: str, n_above: int) -> list[_Row]:
    """Spreadsheets quote the cells of a TSV file, and scripts do not. So try both readings."""
    lines = enumerate(body.split("\n"), n_above + 1)
    bare: list[_Row] = [(n, line.split("\t") if line.strip() else []) for n, line in lines]
    widths = [len(cells) for _, cells in bare if cells]
    if min(widths) == max(widths):  # Each line is a whole row, so quoting must lose none.
        check_rows(path, len(widths) - 1)
        try:
            quoted = _quoted_rows(path, body, n_above, "\t")
        except ProbeError:
            return bare
        n_quoted = sum(any(map(cell_text, cells)) for _, cells in quoted)
        return bare if n_quoted < len(widths) else quoted
    quoted = _quoted_rows(path, body, n_above, "\t")
    line = _first_swallowing(quoted, "\t")
    if not line:
        return quoted
    if min(widths) > 1 and max(widths) == widths[0]:  # Only trailing cells are missing.
        return bare
    raise error_at(
        path,
        line,
        "a quotation mark opens a cell that takes in the rows below it. "
        "Give every row as many tabs as the header, or quote the cells as a spreadsheet does.",
    )


def _one_column_rows(path: Path, body: str, n_above: int) -> list[_Row]:
    """Nothing separates cells, so a comma or a tab is text. A quoted cell may have line breaks."""
    lines = body.split("\n")
    is_csv = plain_name(path).casefold().endswith(".csv")
    try:
        rows = _quoted_rows(path, body, n_above, _NO_DELIMITER)
    except ProbeError:
        # Scripts write a text on each line as it is. In CSV, a mark left open begins a longer cell.
        if is_csv and any(line.startswith('"') and line.count('"') % 2 for line in lines):
            raise
        check_rows(path, sum(bool(line.strip()) for line in lines) - 1)
        return [(n, [line]) for n, line in enumerate(lines, n_above + 1)]
    longer = [line for line, cells in rows if cells and "\n" in cells[0]]
    if longer and not is_csv:
        log.warning("%s, line %d: the quoted lines from here are one text.", path, longer[0])
    return rows


def _first_swallowing(rows: Sequence[_Row], delimiter: str) -> int | None:
    """Find a cell that runs over several lines, with about a row's separators in each."""
    n_between = len(rows[0][1]) - 1 if rows else 0
    for line, cells in rows:
        for column, cell in enumerate(cells):
            if "\n" not in cell:
                continue
            counts = [part.count(delimiter) for part in cell.split("\n")]
            is_like_rows = all(n == n_between for n in [*counts[1:-1], counts[0] + counts[-1]])
            holds_rest_of_own_row = counts[0] >= n_between - column
            if is_like_rows and holds_rest_of_own_row:
                return line
            if delimiter == "\t" and sum(counts) >= n_between:
                return line
    return None


def _quoted_rows(path: Path, body: str, n_above: int, delimiter: str) -> list[_Row]:
    csv.field_size_limit(MAX_FILE_BYTES)
    # Spaces after a closing quotation mark would otherwise be an error.
    body = re.sub(r'(?m)(?<=[^"]") +$', "", body)
    header = body.partition("\n")[0]
    # Offsets count a text's leading spaces, unless the file puts one after every separator.
    is_exact = _keys(header.split(delimiter)) >= {"start", "end"} and f"{delimiter} " not in header
    reader = csv.reader(
        io.StringIO(body), delimiter=delimiter, skipinitialspace=not is_exact, strict=True
    )
    rows: list[_Row] = []
    line = n_above + 1
    try:
        for cells in reader:
            rows.append((line, [unguard(cell) for cell in cells]))
            line = n_above + reader.line_num + 1
            check_rows(path, len(rows) - 1)
    except csv.Error as error:
        raise error_at(
            path,
            line,
            f"the quotation marks do not pair up ({error}). "
            'Close the quoted cell, and write "" for a quotation mark inside it.',
        ) from None
    return rows


# Parquet and xlsx


def _parquet_rows(path: Path) -> Iterator[_Row]:
    """In messages, its rows count as lines from 1."""
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise error_at(
            path, None, "Parquet needs another library. Run `pip install pyarrow`."
        ) from None
    try:
        file = parquet.ParquetFile(io.BytesIO(read_bytes(path)))
        check_rows(path, file.metadata.num_rows)
        yield 0, file.schema_arrow.names
        table = file.read()
        named = zip(table.column_names, table.columns, strict=True)
        columns = [_parquet_cells(path, name, column) for name, column in named]
        yield from enumerate(map(list, zip(*columns, strict=True)), 1)
    except (ArrowException, OSError) as error:
        raise error_at(
            path, None, f"not a readable Parquet file ({error}). Copy it again."
        ) from None


def _parquet_cells(path: Path, name: str, column: Any) -> list[Any]:
    try:
        return column.to_pylist()
    except (OverflowError, ValueError) as error:
        fault = f"the column {name!r} does not hold the {column.type} that it declares ({error})"
        raise error_at(path, None, f"{fault}. Correct its type, or drop it.") from None


def _sheets(path: Path) -> list[Iterator[_Row]]:
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    try:
        check_size(path, sum(item.file_size for item in zipfile.ZipFile(content).infolist()))
        with warnings.catch_warnings(action="ignore"):  # About styles, which are not read.
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
    except ProbeError:
        raise
    except Exception as error:  # openpyxl has no exception of its own for a damaged file.
        raise _damaged_workbook(path, error) from None
    return [_sheet_rows(path, sheet) for sheet in book.worksheets]


def _sheet_rows(path: Path, sheet: Any) -> Iterator[_Row]:
    sheet.reset_dimensions()  # Some writers state them wrongly.
    try:
        yield from enumerate(sheet.iter_rows(values_only=True), 1)
    except Exception as error:
        raise _damaged_workbook(path, error) from None


def _damaged_workbook(path: Path, error: Exception) -> ProbeError:
    return error_at(
        path, None, f"not a readable xlsx file ({error}). Unpack it, or save it as CSV."
    )
