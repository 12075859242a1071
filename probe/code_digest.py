"""Identifying the code that a stored fit came from, so that no change to it is forgotten."""

from __future__ import annotations

import hashlib
import platform
import sys
import uuid
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from probe.files import file_digest

_PACKAGE = Path(__file__).parent
_LIBRARIES = "torch", "numpy", "scipy", "scikit-learn"
_OF_HUB_MODELS = "transformers", "tokenizers"


@cache
def library_versions(*, with_hub: bool = False) -> dict[str, str]:
    """`with_hub` adds those that compute a Hugging Face model's states, if they are installed."""
    versions = {"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    for name in _OF_HUB_MODELS if with_hub else ():
        with suppress(PackageNotFoundError):  # Stored states need neither.
            versions[name] = version(name)
    return versions


@cache
def package_digest() -> str:
    digests = map(file_digest, sorted(_PACKAGE.rglob("*.py")))
    return hashlib.sha256("".join(digests).encode()).hexdigest()


@cache
def users_code_digest(kind: type) -> str:
    """Hash the modules of a class and its bases, where those are a user's own."""
    digests = []
    for base in kind.__mro__:
        if base.__module__.partition(".")[0] not in ("probe", *sys.stdlib_module_names):
            file = getattr(sys.modules.get(base.__module__), "__file__", None) or ""
            # A class without a file was typed into a notebook, and may be typed again.
            digests.append(file_digest(Path(file)) or uuid.uuid4().hex)
    return "".join(digests)
