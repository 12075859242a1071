"""The SVM's optional word lists."""

from __future__ import annotations

import re
from pathlib import Path

from probe.corpora.decoding import read_lines
from probe.errors import error_at

_POLARITIES = ("positive", "negative", "neutral", "both", "weakneg")


def read_polarity(path: Path) -> dict[str, str]:
    """Read the MPQA subjectivity lexicon, or lines of a word and its polarity."""
    lexicon = {}
    for position, (line, content) in enumerate(read_lines(path)):
        entry = re.search(r"word1=(\S+).*priorpolarity=(\S+)", content)
        cells = entry.groups() if entry else re.findall(r'[^\s,;"]+', content)
        if len(cells) == 2 and cells[1].lower() in _POLARITIES:
            lexicon[cells[0].lower()] = cells[1].lower()
        elif cells and position:  # The first line may be a header.
            raise error_at(
                path, line, "not a word and then positive, negative or neutral. Correct it."
            )
    if not lexicon:
        raise error_at(path, None, "no entries. Give lines such as `good positive`.")
    return lexicon


def read_clusters(path: Path) -> dict[str, str]:
    """Read Brown clusters as Liang's program writes them: a bit string, a word and a count."""
    clusters: dict[str, str] = {}
    for line, content in read_lines(path):
        if not (entry := re.match(r"\s*([01]+)\s+(\S+)", content)):
            raise error_at(path, line, "not a bit string and a word. Give a Brown `paths` file.")
        if entry[2].islower() or entry[2].lower() not in clusters:
            clusters[entry[2].lower()] = entry[1]
    if not clusters:
        raise error_at(path, None, "no entries. Give a Brown `paths` file.")
    return clusters
