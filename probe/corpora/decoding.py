"""From a file as people save it to text: whole, by lines, or as documents of paragraphs."""

from __future__ import annotations

import codecs
import gzip
import logging
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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


@dataclass(frozen=True, eq=False)
class Encoding:
    """How the files of one corpus are decoded. Without one, each file's encoding is guessed."""

    name: str | None = None  # as the user gives it
    candidates: tuple[str, ...] | None = None  # By default, any that is still in common use.
    guessed: dict[Path, str] = field(default_factory=dict)  # for files that are not Unicode


@contextmanager
def reading_as(name: str | None, candidates: tuple[str, ...] | None = None) -> Iterator[Encoding]:
    """Yield the encoding for one corpus's files, and give one notice for all that are guessed."""
    try:
        b"a".decode(name or "ascii", errors="replace")
    except LookupError:
        raise ProbeError(f"Unknown encoding {name!r}. Name one such as utf-8 or cp1251.") from None
    encoding = Encoding(name, candidates)
    try:
        yield encoding
    finally:
        _say_what_was_guessed(encoding.guessed, "name another with --encoding")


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


def decode(path: Path, data: bytes, encoding: Encoding | None) -> str:
    """Turn a file's bytes into text. A byte order mark goes; line endings stay."""
    codec = _choose_codec(data, encoding)
    try:
        text = data.decode(codec).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = _unify_line_endings(data[: error.start].decode(codec, "replace")).count("\n") + 1
        remedy = "Save the file again as UTF-8, or name its --encoding."
        if data.startswith(tuple(_MARKS)):
            remedy = "The file's byte order mark says that it is. Correct the line."
        raise error_at(path, line, f"this line is not {codec}. {remedy}") from None
    if codecs.lookup(codec).name not in _UNICODE and not text.isascii():
        if encoding is None:
            _say_what_was_guessed({path: codec}, "save it as UTF-8")
        elif not encoding.name:
            encoding.guessed[path] = codec
    return text


def read_text(path: Path, encoding: Encoding | None = None) -> str:
    """Read a text file, with every line ending turned into a line feed."""
    return _unify_line_endings(decode(path, read_bytes(path), encoding))


def read_head(path: Path, encoding: Encoding | None) -> str:
    """Read enough of any file to recognise its format."""
    data = read_bytes(path, _HEAD_BYTES)
    text = data.decode(_choose_codec(data, encoding), errors="replace").removeprefix("\ufeff")
    return _unify_line_endings(text)


def read_lines(path: Path, encoding: Encoding | None = None) -> Iterator[tuple[int, str]]:
    """Give the lines that are not blank, with their numbers."""
    numbered = enumerate(read_text(path, encoding).split("\n"), 1)
    lines = [(number, line) for number, line in numbered if line.strip()]
    check_rows(path, len(lines) - 1)  # One may be a header.
    return iter(lines)


def read_documents(paths: Iterable[Path]) -> dict[str, list[str]]:
    """Read files, and the .txt files of folders, as paragraphs by document name.

    This is unannotated text, for training a model and for mining relations. Blank lines separate
    paragraphs. In a file without any, each line is a paragraph.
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


def check_rows(path: Path, n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise error_at(path, None, f"a corpus may have {MAX_ROWS:,} rows. Give a sample of it.")


def check_size(path: Path, n_bytes: int) -> None:
    if n_bytes > MAX_FILE_BYTES:
        limit = f"{MAX_FILE_BYTES / (1 << 30):g} GiB"
        raise error_at(path, None, f"it holds more than {limit}. Divide it into several files.")


def plain_name(path: Path) -> str:
    return path.name.removesuffix(".gz")


def _choose_codec(data: bytes, encoding: Encoding | None) -> str:
    """Go by a byte order mark, or else by the user's word, or else by the content."""
    for mark, codec in _MARKS.items():
        if data.startswith(mark):
            return codec
    if encoding and encoding.name:
        return encoding.name
    guess = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data) + 1,
        include_encodings=encoding.candidates if encoding else None,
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
