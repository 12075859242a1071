"""The supervised heads by name, and `label_pairs`: a saved one on new pairs of arguments."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import pandas as pd

from probe.corpora.formats.table import read_pairs
from probe.errors import ProbeError, error_at
from probe.files import expanded
from probe.heads.head import ClassifiedPair, LabelledPair
from probe.heads.neural import classifier as neural
from probe.heads.neural.classifier import CNN, JoinedCNN, Seq2seq, SequenceSeq2seq
from probe.heads.semder import classifier as semder
from probe.heads.semder.classifier import SCNN, SeMDER
from probe.heads.svm import SVM
from probe.models.formats.native import read_tensors

LASSO = "lasso"  # It reads states and not words, so it is built otherwise than these.
HEADS: dict[str, Any] = {  # Each is a `Head` that is made from `Materials`.
    head.name.casefold(): head
    for head in (SeMDER, SCNN, SVM, CNN, JoinedCNN, Seq2seq, SequenceSeq2seq)
}
OF_THE_SEMDER_PAPER = ("semder", "scnn", "svm")

_Path = str | PathLike[str]
_Pairs = _Path | Sequence[tuple[str, str]]


def label_pairs(model: _Path, pairs: _Pairs, *, memory: _Path | None = None) -> pd.DataFrame:
    """Give each pair's sense by a saved model, with its probability and the words attended to.

    A model of one sense against the rest also gives `has_sense`, and the probability is of that.

    Args:
        model: A SeMDER that `semder` or `compare` saved, or a CNN or seq2seq from `compare` or
            `classify`.
        pairs: Tuples of Arg1 and Arg2, or the path of a table with the columns arg1 and arg2.
        memory: The word vectors that a SeMDER was trained with, if they have moved.
    """
    sense, labelled = label(model, pairs, memory)
    return pd.DataFrame({"sense": sense} | vars(pair) for pair in labelled)


def label(
    model: _Path, pairs: _Pairs, memory: _Path | None
) -> tuple[str | None, Sequence[LabelledPair | ClassifiedPair]]:
    """Give the model's sense, or None if it has several classes, and what it says of each pair."""
    saved = load_classifier(expanded(model))
    texts = read_pairs(expanded(pairs)) if isinstance(pairs, str | PathLike) else list(pairs)
    if not texts or any(isinstance(pair, str) or len(pair) != 2 for pair in texts):
        raise ProbeError("Give the pairs as a list of (Arg1, Arg2), or as the path of a table.")
    for number, pair in enumerate(texts):
        if not all(isinstance(argument, str) for argument in pair):
            raise ProbeError(f"Pair {number} has an argument that is no text. Drop it or fill it.")
    if isinstance(saved, semder.SavedClassifier):
        return saved.sense, saved.label(texts, fspath(memory) if memory else None)
    if memory:
        raise error_at(model, None, f"a {saved.classifier.name} has no memory. Drop --memory.")
    sense = saved.labels[0] if len(saved.labels) == 1 else None
    return sense, saved.label(texts)


def load_classifier(path: Path) -> semder.SavedClassifier | neural.SavedClassifier:
    file_format = read_tensors(path)[1].get("format")
    if file_format not in (semder.FORMAT, neural.FORMAT):
        remedy = "Name a file that `probe semder`, `compare` or `classify` wrote."
        raise error_at(path, None, f"not a SeMDER, CNN or seq2seq model. {remedy}")
    if file_format == semder.FORMAT:
        return semder.SavedClassifier.load(path)
    return neural.SavedClassifier.load(path)
