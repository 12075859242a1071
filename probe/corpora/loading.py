"""`load_corpus`: from a name, paths or a DataFrame to a `Corpus`."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tqdm import tqdm

from probe.corpora.annotations import MASKED, PROGRESS, Annotation, ReadOptions, collect
from probe.corpora.columns import in_bins, is_measure
from probe.corpora.decoding import check_rows, plain_name, reading_as
from probe.corpora.discovery import FORMATS, discover
from probe.corpora.formats import conll, conllu, table
from probe.corpora.labels import top_level
from probe.corpora.relation import Corpus, Ledger, Relation, Skip
from probe.downloads import Release
from probe.errors import ProbeError
from probe.files import expanded

if TYPE_CHECKING:
    import pandas as pd


log = logging.getLogger(__name__)

NAMES = ("demo", "gdtb")
_MINED_CAVEAT = "labels from connectives, not from annotators"
_ENOUGH_FOR_REPEATS = 20  # relations, from which on a label that occurs once is suspect
_SPECIAL_TOKEN = re.compile(r"\[(?:MASK|SEP|CLS)\]|<mask>|</s>|<\|endoftext\|>")
_DEMO = Path(__file__).parents[1] / "bundled" / "demo.jsonl.gz"

_GDTB_COMMIT = "72ce5ac14978a324c2fd18d49484e65292cbe316"
_GDTB_CHECKSUMS = Path(__file__).parents[1] / "bundled" / "gdtb-checksums.txt"

Source = str | PathLike[str]


class _Discovered(NamedTuple):
    path: Path
    format: str
    members: list[Path]
    encoding: str | None


def load_corpus(
    source: Source | Sequence[Source] | pd.DataFrame,
    *,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    detokenise: bool | None = None,
    encoding: str | None = None,
    bins: int | None = None,
) -> Corpus:
    """Read a corpus, recognising its format from its content.

    Args:
        source: `"demo"`, `"gdtb"` (downloaded on first use), a file, a folder, a list of
            these, or a DataFrame.
        format: Overrides the recognition; see `docs/corpora.md` for the names.
        columns: A table's column for each role, such as `{"sense": "My label"}`.
        detokenise: Whether to turn `wo n't .` into `won't.`. By default, files that look
            tokenised are.
        encoding: Of the files, such as `"cp1251"`. By default it is found from their content.
        bins: For labels that are numbers: how many classes of equal size to make of them.
    """
    corpus = read_sources(source, format, ReadOptions(columns or {}, detokenise, bins), encoding)
    check_columns_apply(corpus, columns)
    return corpus


def check_columns_apply(corpus: Corpus, columns: Mapping[str, str] | None) -> None:
    if columns and not any(FORMATS[kind].has_columns for kind in corpus.format.split("+")):
        raise ProbeError(
            f"{corpus.name} is in the format {corpus.format}, whose columns are fixed. "
            "Drop --column, or read a table with --format table."
        )


def read_sources(
    source: Source | Sequence[Source] | pd.DataFrame,
    format: str | None,
    options: ReadOptions,
    encoding: str | None,
) -> Corpus:
    sources: Any = [source] if isinstance(source, str | PathLike) else source
    if not hasattr(sources, "columns"):  # as a DataFrame has
        discovered = [_discover(item, format, options, encoding) for item in _listed(sources)]
        files = _read_files(discovered, options, encoding)
        name = "+".join(dict.fromkeys(_name(item.path) for item in discovered))
        kinds = list(dict.fromkeys(item.format for item in discovered))
        if "conll" in kinds:
            conll.set_blind_test_apart(files)
        without_parts = [
            str(item.path)
            for item in discovered
            if not any(row.part for member in item.members for row in files[member])
        ]
    else:
        name, kinds, without_parts = "DataFrame", ["table"], []
        check_rows(Path(name), len(sources))
        files = {Path(name): list(table.read_frame(sources, options))}

    own_labels = "table" in kinds or "conllu" in kinds
    relations, ledger = collect(files, options, own_labels=own_labels)
    if not relations:
        raise ProbeError(f"{', '.join(map(str, list(files)[:3]))}: {_why_empty(ledger.skipped)}")
    if len({relation.target is None for relation in relations}) > 1:
        raise ProbeError(f"Only some rows of {name} mark a stretch of their text. Read them apart.")
    if options.bins is not None:
        relations = in_bins(relations, options.bins, name)
    ledger.files = list(map(str, files))
    if any(relation.part for relation in relations):
        ledger.sources_without_parts = without_parts
    if ledger.skipped:
        log.warning("%s: skipped %s.", name, _summarise(ledger.skipped))
    if options.needs_labels:
        _say_which_labels_are_odd(name, relations, ledger, is_table="table" in kinds)
    _warn_of_special_tokens(name, relations)
    return Corpus(name, "+".join(kinds), relations, ledger, _MINED_CAVEAT if _DEMO in files else "")


def release() -> Release:
    """Say where GDTB, the open PDTB-style corpus, is published."""
    lines = (line.split() for line in _GDTB_CHECKSUMS.read_text().splitlines())
    return Release(
        name="gdtb",
        url=f"https://raw.githubusercontent.com/amir-zeldes/gum/{_GDTB_COMMIT}",
        snapshot=f"https://github.com/amir-zeldes/gum/archive/{_GDTB_COMMIT}.zip",
        blob_ids={name: blob for blob, name in lines},
        credit="GDTB: annotations CC BY 4.0; texts licensed by genre, some for non-commercial use "
        "only (see LICENSE.txt). Cite Liu et al. (2024), GDTB: Genre Diverse Data for English "
        "Shallow Discourse Parsing across Modalities, Text Types, and Domains, EMNLP; with GUM "
        "(Zeldes 2017) and GENTLE (Aoyama et al. 2023).",
        by_hand="LICENSE.txt, splits.md and rst/gdtb/pdtb/ of github.com/amir-zeldes/gum "
        f"at commit {_GDTB_COMMIT}, keeping their paths,",
    )


def _discover(
    source: Source, format: str | None, options: ReadOptions, encoding: str | None
) -> _Discovered:
    path = _locate(source)
    if source in NAMES:  # The user's encoding is that of the user's own files.
        encoding = None
    with reading_as(encoding) as chosen:
        format, members = discover(path, format, replace(options, encoding=chosen))
    return _Discovered(path, format, members, encoding)


def _read_files(
    discovered: Sequence[_Discovered], options: ReadOptions, encoding: str | None
) -> dict[Path, list[Annotation]]:
    treebank = {
        member.resolve(): member
        for item in discovered
        if item.format == "conllu"
        for member in item.members
    }
    if treebank:
        with reading_as(encoding) as chosen:
            options = conllu.survey(list(treebank.values()), replace(options, encoding=chosen))
    files: dict[Path, list[Annotation]] = {}
    resolved: set[Path] = set()  # One file may be named in two ways.
    n_rows = 0
    for item in discovered:
        with reading_as(item.encoding, FORMATS[item.format].encodings) as chosen:
            for member in item.members:
                if member.resolve() in resolved:
                    files.setdefault(member, [])
                    continue
                resolved.add(member.resolve())
                rows = FORMATS[item.format].read(member, replace(options, encoding=chosen))
                files[member] = list(tqdm(rows, f"Reading {member.name}", **PROGRESS))
                n_rows += len(files[member])
                check_rows(item.path, n_rows)
    return files


def _listed(sources: object) -> list[Source]:
    listed = list(sources) if isinstance(sources, Iterable) else []
    are_paths = all(isinstance(item, str | PathLike) for item in listed)
    if not (listed and are_paths) or isinstance(sources, Mapping):
        raise ProbeError("Give the corpus as a name, one or more paths, or a DataFrame.")
    return listed


def _locate(source: Source) -> Path:
    if source == "demo":
        return _DEMO
    if source == "gdtb":
        return release().ensure()
    return expanded(source)


def _name(path: Path) -> str:
    if not path.is_dir():
        return Path(plain_name(path)).stem
    # GDTB keeps its files in gdtb/pdtb, and must not pass for the PDTB in a table.
    return "gdtb" if "gdtb" in path.resolve().parts[-4:] else path.resolve().name


def _summarise(skipped: Sequence[Skip]) -> str:
    counts = Counter(skip.reason for skip in skipped)
    reasons = ", ".join(f"{reason}: {n:,}" for reason, n in counts.most_common())
    return f"{len(skipped):,} of the rows ({reasons}), the first at {skipped[0].place}"


def _say_which_labels_are_odd(
    name: str, relations: Sequence[Relation], ledger: Ledger, *, is_table: bool
) -> None:
    unknown = list(ledger.unknown_labels)
    if unknown:
        log.warning("%s: these labels are unknown, and not used: %s.", name, _some(unknown))
    if is_table and len(relations) >= _ENOUGH_FOR_REPEATS and not is_measure(relations):
        counts = Counter(top_level(sense) for relation in relations for sense in relation.senses)
        single = [label for label, n in counts.items() if n == 1]
        if single:
            message = "%s: these labels have one example each: %s. Is it a typo, or a total?"
            log.warning(message, name, _some(single))
        lists = [
            label
            for label in counts
            if "," in label and all(item.strip() in counts for item in label.split(","))
        ]
        if lists:
            message = "%s: each of these is one label: %s. Put semicolons between several."
            log.warning(message, name, _some(lists))


def _warn_of_special_tokens(name: str, relations: Sequence[Relation]) -> None:
    for relation in relations:
        token = _SPECIAL_TOKEN.search(relation.text)
        if token:
            message = "%s has %s, which is read as letters and not as a special token."
            log.warning(message, name, token[0])
            return


def _some(labels: Sequence[str]) -> str:
    more = f" and {len(labels) - 5:,} more" if len(labels) > 5 else ""
    return ", ".join(f"{label[:40]!r}" for label in labels[:5]) + more


def _why_empty(skipped: Sequence[Skip]) -> str:
    if not skipped:
        return "no relations found. Check the file, or name its format with --format."
    if any(skip.reason == MASKED for skip in skipped):
        return (
            "the corpus is masked: underscores stand for its licensed text. Restore the text "
            "with its publisher's script (DISRPT's is utils/process_underscore*.py), or use an "
            "open corpus such as --corpus gdtb."
        )
    return f"no usable relations. Skipped {_summarise(skipped)}. Correct those rows."
