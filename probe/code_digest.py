"""Identifying the code that a stored value depends on, so that no change to it is forgotten."""

from __future__ import annotations

import ast
import hashlib
import platform
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

_ROOT = Path(__file__).parents[1]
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
def code_digest(*code: object, follows_imports: bool = True) -> str:
    """Hash the modules that define these classes or functions, and ours that they import.

    Comments, docstrings and layout do not count, and nor do imports that are only for types.
    """
    digests, waiting = {}, [_file_of(item) for item in code]
    while waiting:
        if (path := waiting.pop()) is None:  # It was typed into a notebook, and may be again.
            return uuid.uuid4().hex
        if path not in digests:
            digests[path], imported = _read(path)
            waiting += imported if follows_imports else []
    return hashlib.sha256("".join(sorted(digests.values())).encode()).hexdigest()


def _file_of(item: object) -> Path | None:
    file = getattr(sys.modules.get(getattr(item, "__module__", "")), "__file__", None)
    return Path(file) if file and Path(file).is_file() else None


@cache
def _read(path: Path) -> tuple[str, list[Path]]:
    """Give the digest of a module's syntax, and the files of ours that it imports."""
    tree = ast.parse(path.read_bytes())
    imported = []
    for statement in _statements(tree):
        if isinstance(statement, ast.Import):
            imported += [_our_file(alias.name) for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            module = statement.module or ""
            names = (f"{module}.{alias.name}" for alias in statement.names)
            imported += [_our_file(name) or _our_file(module) for name in names]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest(), list(filter(None, imported))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the statements at every depth, and remove those that do nothing."""
    for block in ("body", "orelse", "handlers", "finalbody"):
        children: Iterable[ast.AST] = getattr(node, block, ())
        if children:
            setattr(node, block, kept := [child for child in children if not _is_idle(child)])
            for child in kept:
                yield child
                yield from _statements(child)


def _is_idle(statement: ast.AST) -> bool:
    if isinstance(statement, ast.If):
        return getattr(statement.test, "id", "") == "TYPE_CHECKING"
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _our_file(module: str) -> Path | None:
    if module.partition(".")[0] != "probe":
        return None
    path = _ROOT.joinpath(*module.split("."))
    return next(filter(Path.is_file, [path.with_suffix(".py"), path / "__init__.py"]), None)
