"""Stored files: their names, writing that survives a crash, and reading by version."""

from __future__ import annotations

import hashlib
import json
import os
import re
import uuid
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from probe.errors import ProbeError, error_at


class DamagedFileError(ProbeError):
    """A stored file is not as it was written."""


def expanded(path: str | os.PathLike[str]) -> Path:
    """Expand a leading ~. Unlike `Path.expanduser`, leave one that names no user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def pinned(source: str, names: Sequence[str] = ()) -> str:
    """Make a path absolute, so that it holds from any working folder. A name stays a name."""
    return source if source in names else str(expanded(source).resolve())


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.casefold()).strip("-")[:200]


def unique_slug(name: str) -> str:
    """Like `slug`, but names that differ by more than letter case stay apart."""
    plain = slug(name)
    if plain == name.casefold():
        return plain
    return f"{plain}-{digest(name.casefold(), 6)}".lstrip("-")


def digest(text: str, length: int = 16) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.errno:
            error.filename = os.fspath(path)  # A full disk names no file by itself.
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, *parts: bytes | memoryview) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(parts)


def write_if_changed(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write_bytes(path, content)


def write_json(path: Path, content: Mapping[str, Any], indent: int | None = 1) -> None:
    """Store an object that has a `version` field, with a checksum beside it."""
    sealed = {**content, "checksum": _checksum(content)}
    write_if_changed(path, json.dumps(sealed, indent=indent, allow_nan=False).encode() + b"\n")


def file_digest(path: Path) -> str:
    """Hash a file. One that is missing has an empty digest."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_writable(folder: Path) -> bool:
    """Say whether a folder, which need not exist yet, can take files."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    return os.access(existing, os.W_OK) or not existing.is_dir()  # Writing will name that fault.


def check_version(path: Path, version: object, newest: int) -> None:
    """Refuse a stored file whose format this release does not know. It knows every older one."""
    if str(version) not in map(str, range(1, newest + 1)):
        raise error_at(
            path,
            None,
            f"its format version is {version}, and this release reads up to version {newest}. "
            "Upgrade probe.",
        )


def read_json(path: Path, newest: int) -> dict[str, Any]:
    """Read what `write_json` stored."""
    try:
        content = json.loads(path.read_bytes())
        version = content["version"]
    except (ValueError, KeyError, TypeError):
        raise DamagedFileError(f"{path} is damaged.") from None
    check_version(path, version, newest)
    if content.pop("checksum", None) != _checksum(content):
        raise DamagedFileError(f"{path} is damaged, or was edited.")
    return dict(content)


def _checksum(content: Mapping[str, Any]) -> str:
    return f"{zlib.crc32(json.dumps(content, sort_keys=True).encode()):08x}"
