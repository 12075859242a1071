"""The heads that `probe semder` and `probe compare` train, in the order of their tables."""

from collections.abc import Callable

from probe.heads.head import Head
from probe.heads.materials import Materials
from probe.heads.semder.head import SCNN, SeMDER
from probe.heads.svm.head import SVM

HEADS: list[Callable[[Materials], Head]] = [SeMDER, SCNN, SVM]
