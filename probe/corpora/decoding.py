"""From a file as people save it to text."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from probe.errors import error_at

MAX_FILE_BYTES = 1 << 30
_HEAD_BYTES = 1 << 16
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")


def check_size(path: Path, n_bytes: int) -> None:
    if n_bytes > MAX_FILE_BYTES:
        limit = f"{MAX_FILE_BYTES / (1 << 30):g} GiB"
        raise error_at(path, None, f"it holds more than {limit}. Divide it into several files.")


def read_bytes(path: Path, n_bytes: int | None = None) -> bytes:
    """Read a file, or its first `n_bytes`, through gzip if it is compressed."""
    check_size(path, path.stat().st_size)
    with path.open("rb") as file:
        if not file.peek(2).startswith(b"\x1f\x8b"):
            return file.read(n_bytes)
        try:
            data = gzip.GzipFile(fileobj=file).read(n_bytes or MAX_FILE_BYTES + 1)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise error_at(path, None, f"damaged gzip data ({error}). Copy it again.") from None
    check_size(path, len(data))
    return data


def decode(path: Path, data: bytes) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252. The byte order mark goes; line endings stay."""
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        # Windows-1252 accepts any bytes, and would garble a damaged Unicode file in silence.
        n_invalid = data.decode("utf-8", errors="replace").count("\ufffd")
        if encoding == "utf-8" and len(_UTF8_SEQUENCE.findall(data)) < n_invalid:
            return data.decode("cp1252", errors="replace")
        line = data.count(b"\n", 0, error.start) + 1
        raise error_at(
            path, line, f"the file is {encoding}, but this line is not. Save it again as UTF-8."
        ) from None


def read_text(path: Path) -> str:
    """Read a text file, with every line ending turned into a line feed."""
    return _unify_line_endings(decode(path, read_bytes(path)))


def read_head(path: Path) -> str:
    """Read enough of any file to recognise its format."""
    data = read_bytes(path, _HEAD_BYTES)
    return _unify_line_endings(data.decode(json.detect_encoding(data), errors="replace"))


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, with their numbers."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            yield number, line


def plain_name(path: Path) -> str:
    return path.name.removesuffix(".gz")


def _unify_line_endings(text: str) -> str:
    return re.sub(r"\r\r?\n?" if "\r\r\n" in text else r"\r\n?", "\n", text)
