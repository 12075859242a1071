"""Writing files so that a crash leaves the old content or the new, and reading versioned ones."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from probe.errors import error_at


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


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_bytes(path, json.dumps(content, indent=1, allow_nan=False).encode() + b"\n")


def check_version(path: Path, found: object, supported: int) -> None:
    """Refuse a stored file whose format this release does not know."""
    if str(found) != str(supported):
        raise error_at(
            path,
            None,
            f"its format version is {found}, and this release reads version {supported}. "
            "Upgrade probe.",
        )


def read_json(path: Path, version: int, remedy: str) -> dict[str, Any]:
    """Read a JSON object that `write_json` stored with a `version` field."""
    try:
        content = json.loads(path.read_bytes())
        found = content["version"]
    except (ValueError, KeyError, TypeError) as error:
        raise error_at(path, None, f"the file is damaged ({error}). {remedy}") from None
    check_version(path, found, version)
    return dict(content)
