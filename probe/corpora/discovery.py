"""Finding the corpus files below a path, and their format, from their content."""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from probe.corpora import grids
from probe.corpora.annotations import Annotation, ReadOptions
from probe.corpora.decoding import UNICODE_OR_WESTERN, plain_name, read_bytes, read_head
from probe.corpora.formats import conll, conllu, discogem, disrpt, ldc, pdtb2, pdtb3, table
from probe.errors import ProbeError, check_choice, error_at

log = logging.getLogger(__name__)

_MAX_FILES = 100_000
_DATA_SUFFIXES = (
    ".csv",
    ".tsv",
    ".jsonl",
    ".xlsx",
    ".rels",
    ".conllu",
    ".conllup",
    ".parquet",
    ".pipe",
    ".pdtb",
)
_OTHER_SUFFIXES = (".md", ".xml", ".npy", ".npz", ".pt", ".safetensors", ".pdf", ".png", ".zip")
_OTHER_NAMES = ("readme", "license", "licence", "~$", ".", "relations-no-senses", "parses.json")
_UNRELEASED = "not-to-release"  # A clone of a UD treebank keeps copies and drafts there.
_ARCHIVES = {
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"7z\xbc\xaf": "7-Zip",
    b"ARROW1": "Arrow",
    b"\xff\xff\xff\xff": "Arrow",
    b"SQLite f": "SQLite",
}


class Format(NamedTuple):
    recognises: Callable[[Path, ReadOptions], bool]
    read: Callable[[Path, ReadOptions], Iterable[Annotation]]
    # The PDTB is Latin-1, with too few letters outside ASCII in a file to guess from.
    encodings: tuple[str, ...] | None = None
    has_columns: bool = False  # that `--column` can name
    is_file_per_document: bool = False  # Then an unrecognised file among them is a damaged one.


# Richest first: a folder that holds one corpus in several formats is read in the earliest.
FORMATS = {
    "pdtb3": Format(pdtb3.recognises, pdtb3.read, UNICODE_OR_WESTERN, is_file_per_document=True),
    "pdtb2-ldc": Format(ldc.recognises, ldc.read, UNICODE_OR_WESTERN, is_file_per_document=True),
    "pdtb2-pipe": Format(
        pdtb2.recognises_pipe, pdtb2.read_pipe, UNICODE_OR_WESTERN, is_file_per_document=True
    ),
    "pdtb2-csv": Format(pdtb2.recognises_csv, pdtb2.read_csv, UNICODE_OR_WESTERN),
    "conll": Format(conll.recognises, conll.read, UNICODE_OR_WESTERN),
    "disrpt": Format(disrpt.recognises, disrpt.read),
    "discogem": Format(discogem.recognises, discogem.read, has_columns=True),
    "table": Format(table.recognises, table.read, has_columns=True),
    "conllu": Format(conllu.recognises, conllu.read, has_columns=True),
}


def discover(path: Path, forced: str | None, options: ReadOptions) -> tuple[str, list[Path]]:
    """Return the format of the corpus at `path`, and its files."""
    if forced is not None:
        check_choice("format", forced, FORMATS)
    if path.is_dir():
        return _discover_folder(path, forced, options)
    if not path.is_file():
        raise error_at(path, None, "no such file or folder. Give a path, `demo` or `gdtb`.")
    name = forced or _recognise(path, FORMATS, options)
    if name:
        return name, [path]
    if not path.stat().st_size:
        raise error_at(path, None, "the file is empty. Name a file that holds relations.")
    if path.suffix.lower() in (".json", ".jsonl") and not grids.is_json(
        read_head(path, options.encoding)
    ):
        raise error_at(path, 1, "not a JSON object. Remove whatever stands before the first one.")
    opening = read_bytes(path, 8)
    for magic, kind in _ARCHIVES.items():
        if opening.startswith(magic):
            remedy = "Unpack it, or save it as CSV or Parquet."
            raise error_at(path, None, f"this is {kind} data. {remedy}")
    missing = table.describe_missing(grids.candidate_rows(path, options.encoding), options)
    raise error_at(path, 1, f"not a known corpus format. Reading it as a table {missing}.")


def _recognise(path: Path, names: Iterable[str], options: ReadOptions) -> str | None:
    return next((name for name in names if FORMATS[name].recognises(path, options)), None)


def _discover_folder(
    folder: Path, forced: str | None, options: ReadOptions
) -> tuple[str, list[Path]]:
    formats: dict[Path, str | None] = {}
    for path in sorted(_walk(folder)):
        try:
            formats[path] = _recognise(path, [forced] if forced else FORMATS, options)
        except ProbeError:
            if _suffix(path) in _DATA_SUFFIXES:
                raise
    present = [name for name in FORMATS if name in formats.values()]
    if not present:
        wanted = f"the format {forced}" if forced else "a known format"
        remedy = "Name one of the files, to see what it lacks."
        raise error_at(folder, None, f"no corpus files in {wanted} here. {remedy}")
    chosen = present[0]
    if len(present) > 1:
        log.warning(
            "%s holds several formats (%s). Reading %s; --format chooses another.",
            folder,
            ", ".join(present),
            chosen,
        )
    files = [path for path, name in formats.items() if name == chosen]
    unrecognised = [path for path, name in formats.items() if not name]
    kinds = {(path.parent, _suffix(path)) for path in files}
    strays = {path for path in unrecognised if (path.parent, _suffix(path)) in kinds}
    if FORMATS[chosen].is_file_per_document:
        return chosen, sorted([*files, *strays])  # Reading a damaged one names its fault.
    if not forced:
        strays |= {path for path in unrecognised if _suffix(path) in _DATA_SUFFIXES}
    for path in sorted(strays):
        log.warning("%s is not in the format of the files beside it, and was left out.", path)
    for stem, n in Counter(p.parent / Path(plain_name(p)).stem for p in files).items():
        if n > 1:
            log.warning("%d files are called %s, and all are read. Are they copies?", n, stem)
    return chosen, files


def _walk(folder: Path) -> Iterator[Path]:
    n_files = 0
    for parent, children, names in os.walk(folder):
        if "run.json" in names:  # Our own results quote the corpus, and would pass for one.
            children.clear()
            continue
        if _UNRELEASED in children:
            children.remove(_UNRELEASED)
            log.info("%s was left out. Name it to read it.", Path(parent, _UNRELEASED))
        has_annotations = {"gold", "ann", "pdtb"}.intersection(children)
        children[:] = [
            child
            for child in children
            if not child.startswith((".", "__")) and not (child == "raw" and has_annotations)
        ]
        for child in children:
            link = Path(parent, child)
            if link.is_symlink():
                log.warning("%s is a link, and was not followed. Name it to read it.", link)
        n_files += len(names)
        if n_files > _MAX_FILES:
            raise error_at(
                folder, None, f"over {_MAX_FILES:,} files. Name the corpus's own folder."
            )
        for name in names:
            path = Path(parent, name)
            is_other = name.casefold().startswith(_OTHER_NAMES) or _suffix(path) in _OTHER_SUFFIXES
            if not is_other and path.is_file():
                yield path


def _suffix(path: Path) -> str:
    return Path(plain_name(path)).suffix.casefold()
