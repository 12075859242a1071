"""The supervised heads, by the names that `--system` takes, in the order of their tables."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from probe.errors import ProbeError, check_choice
from probe.heads.neural.head import CNN, JoinedCNN, Seq2seq, SequenceSeq2seq
from probe.heads.resources import Resources
from probe.heads.semder.head import SCNN, SeMDER
from probe.heads.svm.head import SVM

log = logging.getLogger(__name__)

LASSO = "lasso"  # It reads states and not words, so it is built otherwise than these.
HEADS: dict[str, Any] = {  # Each is a `Head` that is made from `Materials`.
    head.name.casefold(): head
    for head in (SeMDER, SCNN, SVM, CNN, JoinedCNN, Seq2seq, SequenceSeq2seq)
}
OF_THE_SEMDER_PAPER = ("semder", "scnn", "svm")


def choose_systems(asked: Sequence[str], resources: Resources) -> list[str]:
    """Put names in order, and refuse an option that none of those systems reads."""
    known, names = [LASSO, *HEADS], {str(name).strip().casefold() for name in asked}
    for name in names:
        check_choice("system", name, known)
    used = {option for name in names - {LASSO} for option in HEADS[name].options}
    for option, value in asdict(resources).items():
        if option not in used and value != getattr(Resources(), option):
            readers = " or ".join(name for name, head in HEADS.items() if option in head.options)
            raise ProbeError(
                f"--{option.replace('_', '-')} is for {readers}. Add that --system, or drop it."
            )
    if "semder" in names and not resources.memory:
        log.info("No --memory: training one on the train part. The paper's is like word2vec.")
    return [name for name in known if name in names]
