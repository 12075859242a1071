"""The one place that decides what is reused. A value is stored under the hash of its inputs."""

from __future__ import annotations

import base64
import hashlib
import io
import logging
import math
import platform
import sys
import uuid
import zlib
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, TypeVar

import cattrs
import numpy as np
from cattrs.strategies import configure_union_passthrough

from probe.files import DamagedFileError, digest, file_digest, is_writable, read_json, write_json
from probe.parallel import run_all
from probe.results.rows import Row
from probe.stats.intervals import Estimate

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = "torch", "numpy", "scipy", "scikit-learn"
_OF_HUB_MODELS = "transformers", "tokenizers"

VERSION = 1

Item = TypeVar("Item", bound=Hashable)
Value = TypeVar("Value")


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


def _packed(array: np.ndarray) -> str:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return base64.b64encode(zlib.compress(buffer.getvalue(), 1)).decode()


def _unpacked(text: str, _: type) -> np.ndarray:
    return np.load(io.BytesIO(zlib.decompress(base64.b64decode(text))), allow_pickle=False)


# Turns a dataclass into what JSON can hold, and back.
converter = cattrs.Converter()
converter.register_unstructure_hook(np.ndarray, np.ndarray.tolist)
converter.register_structure_hook(np.ndarray, lambda values, _: np.array(values))
configure_union_passthrough(int | str | None, converter)

_converter = converter.copy()
_converter.register_unstructure_hook(np.ndarray, _packed)
_converter.register_structure_hook(np.ndarray, _unpacked)
_converter.register_unstructure_hook(Row, vars)
_converter.register_structure_hook(Row, lambda fields, _: Row(**fields))
# JSON has no infinity, so a count past the end of its curve is stored as null.
_converter.register_unstructure_hook(
    Estimate, lambda e: {key: None if math.isinf(x) else x for key, x in vars(e).items()}
)
_converter.register_structure_hook(
    Estimate, lambda e, _: Estimate(**{key: math.inf if x is None else x for key, x in e.items()})
)


class Cache:
    """One command's use of `RUN/fits`. Under `refit`, it reuses only what it has computed itself.

    `inputs` is everything that a value depends on, in a form with a steady `repr`. This package's
    code and its libraries' versions always count as inputs. A value may have `files`: digests by
    path within the run folder. It counts only while those are whole.
    """

    def __init__(self, run: Path, refit: bool = False, jobs: int | None = None) -> None:
        self._run, self._refit, self._jobs = run, refit, jobs
        self._known: dict[Path, Any] = {}
        self._from_disk: set[Path] = set()
        self._has_told = False

    def find(self, kind: type[Value], inputs: object, *, in_any_case: bool = False) -> Value | None:
        path = self._path(inputs)
        if path not in self._known and (in_any_case or not self._refit):
            try:
                value = _converter.structure(read_json(path, VERSION)["value"], kind)
            except FileNotFoundError:
                return None
            except DamagedFileError as error:
                log.warning("%s It is computed again.", error)
                return None
            files = getattr(value, "files", {})
            if all(file_digest(self._run / file) == files[file] for file in files):
                self._known[path] = value
                self._from_disk.add(path)
        return self._known.get(path)

    def complete(
        self,
        kind: type[Value],
        inputs: Mapping[Item, object],
        prepare: Callable[[list[Item]], Callable[[Item], Value]],
        name: str,
        bytes_per_job: int | None = None,
    ) -> dict[Item, Value]:
        """Give each item's value, and store those that are missing, each as it is finished.

        `prepare` gets the missing items, if there are any, and gives the function that computes
        one. With `bytes_per_job`, that runs in several threads.
        """

        def prepare_singly(missing: list[Item]) -> Callable[[list[Item]], list[Value]]:
            compute = prepare(missing)
            return lambda alone: [compute(*alone)]

        return self.complete_in_groups(kind, inputs, prepare_singly, name, bytes_per_job)

    def complete_in_groups(
        self,
        kind: type[Value],
        inputs: Mapping[Item, object],
        prepare: Callable[[list[Item]], Callable[[list[Item]], list[Value]]],
        name: str,
        bytes_per_job: int | None = None,
        group_of: Callable[[Item], Hashable] = lambda item: item,
    ) -> dict[Item, Value]:
        """Do likewise with a function that computes a group of items, which share some work."""
        paths = {item: self._path(inputs[item]) for item in inputs}
        missing = [item for item in inputs if self.find(kind, inputs[item]) is None]
        n_reused = len(self._from_disk.intersection(paths.values()))
        if n_reused and not self._has_told:
            message = "%d of %d %s results are stored, and are reused. --refit computes them again."
            log.info(message, n_reused, len(inputs), name)
            self._has_told = True  # Once is enough to say that anything may be.
        if missing:
            compute, jobs = prepare(missing), self._jobs if bytes_per_job else 1
            groups: dict[Hashable, list[Item]] = {}
            for item in missing:
                groups.setdefault(group_of(item), []).append(item)

            def compute_and_keep(group: list[Item]) -> None:
                for item, value in zip(group, compute(group), strict=True):
                    self._keep(kind, inputs[item], value)

            description = f"Computing {name}"
            run_all(compute_and_keep, list(groups.values()), jobs, description, bytes_per_job or 1)
        return {item: self._known[path] for item, path in paths.items()}

    def _keep(self, kind: type[Value], inputs: object, value: Value) -> None:
        path, plain = self._path(inputs), _converter.unstructure(value, kind)
        if is_writable(path.parent):
            write_json(path, {"version": VERSION, "value": plain}, indent=None)
        self._known[path] = _converter.structure(plain, kind)  # as a later command will get it

    def _path(self, inputs: object) -> Path:
        everything = inputs, package_digest(), library_versions()
        return self._run / "fits" / f"{digest(ascii(everything), 32)}.json"
