"""No output may replace an input. Every command and method checks that before it does any work."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations
from os import PathLike
from pathlib import Path

from probe.downloads import cache_folder
from probe.errors import error_at
from probe.files import DamagedFileError, expanded
from probe.options.commands import OPTIONS, Options
from probe.results.folder import StudyFolder
from probe.results.storage import stores

_OUTPUTS = "output", "save", "html"
_CORPORA = "corpus", "test_corpus"
_OTHER_INPUTS = (
    *("model", "models", "features", "load", "pairs", "file", "erase"),
    *("memory", "embeddings", "lexicon", "clusters", "parses"),
)
# Some outputs bring a second file with them.
_COMPANIONS = {".npy": ".rows.csv", ".png": ".pdf", ".pdf": ".png"}
_NEVER_READ = ".html", ".png", ".pdf"  # In a folder of inputs, these are none of them.
_BUNDLED = Path(__file__).parents[1] / "bundled"


def refuse_overwriting(options: Options, *arguments: object) -> None:
    """`arguments` are what the call reads besides its options, such as the texts to score."""
    outputs = list(_outputs(options))
    for (first_flag, first), (second_flag, second) in combinations(outputs, 2):
        if first.resolve() == second.resolve():
            fault = f"{first_flag} and {second_flag} would both write this file"
            raise error_at(first, None, f"{fault}. Give them different names.")
    for flag, output in outputs:
        if not output.is_file():
            continue
        for role, source in _inputs(options, arguments):
            if _is_part_of(output, source):
                fault = f"{flag} would overwrite {role}"
                raise error_at(output, None, f"{fault}. Choose another name for the output.")


def _outputs(options: Options) -> Iterator[tuple[str, Path]]:
    for name in _OUTPUTS:
        for path in _paths(getattr(options, name)):
            yield OPTIONS[name].flag, path
            if path.suffix.casefold() in _COMPANIONS:
                yield OPTIONS[name].flag, path.with_suffix(_COMPANIONS[path.suffix.casefold()])


def _inputs(options: Options, arguments: tuple[object, ...]) -> Iterator[tuple[str, Path]]:
    """Yield every file or folder that is read, with its role in words."""
    for name in (*_CORPORA, *_OTHER_INPUTS):
        for path in _paths(getattr(options, name)):
            role = f"what {OPTIONS[name].flag} reads"
            yield from ((role, source) for source in _with_side_files(path))
    for path in _paths(arguments):
        yield from (("the input", source) for source in _with_side_files(path))
    for path in _paths(_model_of_saved_probe(options.load)):
        yield "the saved probe's model", path
    for folder in _studies(options.run):
        remembered = {"corpus": folder.corpus.request.sources, "model": folder.model.source}
        ablated = (row for store in stores(folder) for row in store.rows("ablate"))
        remembered["table of pairs"] = [row.get("source", "") for row in ablated]
        for what, sources in remembered.items():
            role = f"the {what} that {options.run} remembers"
            for path in _paths(sources):
                yield from ((role, source) for source in _with_side_files(path))
    for path in [options.run / "run.json", *options.run.glob("*/")]:
        yield "a file of the run folder", path
    yield "a bundled file", _BUNDLED
    yield "a downloaded file", cache_folder()


def _paths(value: object) -> Iterator[Path]:
    """Names such as `demo` pass for paths too. Nothing lies there, so they do no harm."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _paths(item)
    elif isinstance(value, str | PathLike) and value:
        yield expanded(str(value).removeprefix("hf:"))


def _with_side_files(path: Path) -> Iterator[Path]:
    """Add the table of rows beside features, and the articles beside stand-off annotations."""
    try:
        if not path.exists():
            return
    except OSError:  # A text to trace may be too long for a name.
        return
    yield path
    if path.name:
        yield path.with_suffix(".rows.csv")
    for parent in path.absolute().parents[:4]:
        yield parent / "raw"


def _model_of_saved_probe(path: Path | None) -> str | None:
    if path and path.suffix != ".safetensors":
        with suppress(OSError, ValueError, KeyError, TypeError):  # Loading it will name the fault.
            return json.loads(path.read_bytes())["probe"]["model"]
    return None


def _studies(run: Path) -> Iterator[StudyFolder]:
    for path in run.glob("*/study.json"):
        with suppress(DamagedFileError):
            yield StudyFolder.read(path.parent)


def _is_part_of(output: Path, source: Path) -> bool:
    """Compare the files themselves, since links and letter case give one file many names."""
    if not source.is_dir():
        return source.is_file() and source.samefile(output)
    members = (path for path in source.rglob("*") if path.suffix.casefold() not in _NEVER_READ)
    return any(member.is_file() and member.samefile(output) for member in members)
