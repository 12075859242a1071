"""`load_corpus`: from a name, paths or a DataFrame to a `Corpus`."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from probe.corpora import gdtb
from probe.corpora.annotation import Annotation, ReadOptions
from probe.corpora.collect import MASKED, collect
from probe.corpora.decoding import plain_name
from probe.corpora.discovery import FORMATS, discover
from probe.corpora.formats import table
from probe.corpora.relation import Corpus, Skip
from probe.errors import ProbeError
from probe.files import expanded

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

NAMES = ("demo", "gdtb")
MINED_CAVEAT = "labels from connectives, not from annotators"
_DEMO = Path(__file__).parents[1] / "bundled" / "demo.jsonl.gz"

Source = str | PathLike[str]


def load_corpus(
    source: Source | Sequence[Source] | pd.DataFrame,
    *,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    detokenise: bool | None = None,
) -> Corpus:
    """Read a corpus, recognising its format from its content.

    Args:
        source: `"demo"`, `"gdtb"` (downloaded on first use), a file, a folder, a list of
            these, or a DataFrame.
        format: Overrides the recognition; see `docs/corpora.md` for the names.
        columns: A table's column for each role, such as `{"sense": "My label"}`.
        detokenise: Whether to turn `wo n't .` into `won't.`. By default, files that look
            tokenised are.
    """
    options = ReadOptions(columns or {}, detokenise)
    files: dict[Path, list[Annotation]] = {}
    sources = [source] if isinstance(source, str | PathLike) else source
    if isinstance(sources, Sequence):
        paths = [_locate(item) for item in sources]
        found = [discover(path, format, options) for path in paths]
        for kind, members in found:
            files |= {member: list(FORMATS[kind].read(member, options)) for member in members}
        name = "+".join(dict.fromkeys(map(_name, paths)))
        kinds = list(dict.fromkeys(kind for kind, _ in found))
        without_parts = [
            str(path)
            for path, (_, members) in zip(paths, found, strict=True)
            if not any(row.part for member in members for row in files[member])
        ]
    else:
        name, kinds, without_parts = "DataFrame", ["table"], []
        files[Path(name)] = list(table.read_frame(sources, options))

    relations, ledger = collect(files, own_labels="table" in kinds, detokenise=detokenise)
    if not relations:
        raise ProbeError(f"{', '.join(map(str, list(files)[:3]))}: {_why_empty(ledger.skipped)}")
    if any(relation.part for relation in relations):
        ledger.sources_without_parts = without_parts
    if ledger.skipped:
        log.warning("%s: skipped %s.", name, _summarise(ledger.skipped))
    return Corpus(name, "+".join(kinds), relations, ledger, MINED_CAVEAT if _DEMO in files else "")


def _locate(source: Source) -> Path:
    if source == "demo":
        return _DEMO
    if source == "gdtb":
        return gdtb.release().ensure()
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
