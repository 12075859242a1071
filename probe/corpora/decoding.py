"""From a file as people save it to text."""

from __future__ import annotations

import codecs
import gzip
import logging
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import chardet

from probe.errors import ProbeError, error_at

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 1 << 30
MAX_ROWS = 1_000_000  # in one corpus
_HEAD_BYTES = 1 << 16
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# UTF-32's little-endian mark begins with UTF-16's, and so comes first.
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
UNICODE_OR_WESTERN = (*_UNICODE, "cp1252")


@dataclass
class _Reading:
    encoding: str | None = None  # as the user names it
    candidates: tuple[str, ...] | None = None  # By default, any that is still in common use.
    guessed: dict[Path, str] = field(default_factory=dict)  # for files that are not Unicode


_reading: ContextVar[_Reading | None] = ContextVar("reading", default=None)


@contextmanager
def reading_as(encoding: str | None, candidates: tuple[str, ...] | None = None) -> Iterator[None]:
    """Set the encoding of one corpus's files, and give one notice for all that are guessed."""
    try:
        b"a".decode(encoding or "ascii", errors="replace")
    except LookupError:
        raise ProbeError(
            f"Unknown encoding {encoding!r}. Name one such as utf-8 or cp1251."
        ) from None
    token = _reading.set(reading := _Reading(encoding, candidates))
    try:
        yield
    finally:
        _reading.reset(token)
        _say_what_was_guessed(reading.guessed, "name another with --encoding")


def check_rows(path: Path, n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise error_at(path, None, f"a corpus may have {MAX_ROWS:,} rows. Give a sample of it.")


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
    """Turn a file's bytes into text. A byte order mark goes; line endings stay."""
    encoding, reading = _encoding(data), _reading.get()
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = _unify_line_endings(data[: error.start].decode(encoding, "replace")).count("\n") + 1
        remedy = "Save the file again as UTF-8, or name its --encoding."
        if data.startswith(tuple(_MARKS)):
            remedy = "The file's byte order mark says that it is. Correct the line."
        raise error_at(path, line, f"this line is not {encoding}. {remedy}") from None
    if codecs.lookup(encoding).name not in _UNICODE and not text.isascii():
        if reading is None:
            _say_what_was_guessed({path: encoding}, "save it as UTF-8")
        elif not reading.encoding:
            reading.guessed[path] = encoding
    return text


def read_text(path: Path) -> str:
    """Read a text file, with every line ending turned into a line feed."""
    return _unify_line_endings(decode(path, read_bytes(path)))


def read_head(path: Path) -> str:
    """Read enough of any file to recognise its format."""
    data = read_bytes(path, _HEAD_BYTES)
    text = data.decode(_encoding(data), errors="replace").removeprefix("\ufeff")
    return _unify_line_endings(text)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Give the lines that are not blank, with their numbers."""
    lines = [(n, line) for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
    check_rows(path, len(lines) - 1)  # One may be a header.
    return iter(lines)


def plain_name(path: Path) -> str:
    return path.name.removesuffix(".gz")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    reading = _reading.get() or _Reading()
    if reading.encoding:
        return reading.encoding
    era, size = chardet.EncodingEra.MODERN_WEB, len(data) + 1
    guess = chardet.detect(
        data, encoding_era=era, max_bytes=size, include_encodings=reading.candidates
    )
    return guess["encoding"] or "utf-8"  # It names none for data with control characters.


def _say_what_was_guessed(guessed: dict[Path, str], remedy: str) -> None:
    for encoding in dict.fromkeys(guessed.values()):
        first, *others = (path for path, guess in guessed.items() if guess == encoding)
        files = f"{first} and {len(others):,} more files are" if others else f"{first} is"
        log.warning(
            "%s not Unicode, and read as %s. If that is wrong, %s.", files, encoding, remedy
        )


def _unify_line_endings(text: str) -> str:
    return re.sub(r"\r\r?\n?" if "\r\r\n" in text else r"\r\n?", "\n", text)


# Unannotated text, for training a model and for mining relations.


def read_documents(paths: Iterable[Path]) -> dict[str, list[str]]:
    """Read files, and the .txt files of folders, as paragraphs by document name.

    Blank lines separate paragraphs. In a file without any, each line is a paragraph.
    """
    documents: dict[str, list[str]] = {}
    for path in paths:
        files = sorted([*path.rglob("*.txt"), *path.rglob("*.txt.gz")]) if path.is_dir() else [path]
        texts = [read_text(file).strip() for file in files]
        if not any(texts):
            raise error_at(path, None, "no text here. Name a text file, or a folder of .txt files.")
        for file, text in zip(files, texts, strict=True):
            pieces = re.split(r"\n\s*\n" if re.search(r"\n\s*\n", text) else r"\n", text)
            paragraphs = documents.setdefault(Path(plain_name(file)).stem, [])
            paragraphs.extend(" ".join(piece.split()) for piece in pieces if piece)
    return documents
