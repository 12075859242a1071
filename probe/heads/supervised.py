"""The supervised heads, by the names that `--system` takes, in the order of their tables."""

from __future__ import annotations

from typing import Any

from probe.heads.neural.head import CNN, JoinedCNN, Seq2seq, SequenceSeq2seq
from probe.heads.semder.head import SCNN, SeMDER
from probe.heads.svm.head import SVM

LASSO = "lasso"  # It reads states and not words, so it is built otherwise than these.
HEADS: dict[str, Any] = {  # Each is a `Head` that is made from `Materials`.
    head.name.casefold(): head
    for head in (SeMDER, SCNN, SVM, CNN, JoinedCNN, Seq2seq, SequenceSeq2seq)
}
OF_THE_SEMDER_PAPER = ("semder", "scnn", "svm")
