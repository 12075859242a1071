"""`label_pairs`: a saved SeMDER on new pairs of arguments."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike, fspath

import pandas as pd

from probe.corpora.formats.table import read_pairs
from probe.errors import ProbeError
from probe.files import expanded
from probe.heads.semder.classifier import LabelledPair, SavedClassifier

_Path = str | PathLike[str]
_Pairs = _Path | Sequence[tuple[str, str]]


def label_pairs(model: _Path, pairs: _Pairs, *, memory: _Path | None = None) -> pd.DataFrame:
    """Give each pair's probability of having a saved SeMDER's sense, and the words attended to.

    Args:
        model: A file that `Run.semder` or `probe semder` saved.
        pairs: Tuples of Arg1 and Arg2, or the path of a table with the columns arg1 and arg2.
        memory: The word vectors that the model was trained with, if they have moved.
    """
    sense, found = label(model, pairs, memory)
    return pd.DataFrame({"sense": sense} | vars(pair) for pair in found)


def label(model: _Path, pairs: _Pairs, memory: _Path | None) -> tuple[str, list[LabelledPair]]:
    saved = SavedClassifier.load(expanded(model))
    texts = read_pairs(expanded(pairs)) if isinstance(pairs, str | PathLike) else list(pairs)
    if not texts or any(isinstance(pair, str) or len(pair) != 2 for pair in texts):
        raise ProbeError("Give the pairs as a list of (Arg1, Arg2), or as the path of a table.")
    return saved.sense, saved.label(texts, fspath(memory) if memory else None)
