"""Several systems on the same examples: of one sense against the rest, or of all classes."""

from __future__ import annotations

from dataclasses import dataclass, field

from probe.heads.head import Attended
from probe.options.table import Resources
from probe.results.record import Result, file_stem
from probe.stats.classes import Chance, Errors, Scores
from probe.stats.intervals import Estimate
from probe.study.multi_class import LeftOut
from probe.tasks.task import Leak


@dataclass(frozen=True)
class SystemResult:
    system: str
    precision: float
    recall: float
    f1: float
    f1_all_positive: float
    accuracy: float  # plain
    measure: str  # the protocol's, which the next three are in; its accuracy is balanced
    validation: float
    estimate: Estimate
    lead: Estimate  # over the first system, paired
    # Release 0.1.0 did not measure the rest.
    balanced_accuracy: Estimate | None = None
    auc: Estimate | None = None
    majority: float | None = None


@dataclass(frozen=True)
class Complement:
    """A head's AUC alone, and with the probe's score added."""

    system: str
    alone: Estimate
    together: Estimate
    gain: Estimate  # paired
    p_corrected: float


@dataclass(frozen=True, kw_only=True)
class SupervisedResult(Result):
    """Under cross-fitting, the saved model and the fields after it are the first fold's."""

    systems: list[SystemResult]
    sizes: dict[str, list[int]]  # by part: positives and negatives
    resources: Resources
    saved: str  # the name of SeMDER's file, beside the result's; empty if it was not trained
    iterations: dict[str, int]
    coverage: dict[str, float]
    svm_features: list[str]
    attention: list[Attended]
    # Release 0.1.0 did not have the rest.
    models: dict[str, str] = field(default_factory=dict)  # by system: its file, as `saved`
    complements: list[Complement] = field(default_factory=list)
    leak: Leak | None = None
    makes_claims: bool = True  # Otherwise its intervals and p-values are never shown.

    @property
    def has_predictions(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class SemderResult(SupervisedResult):
    KIND = "semder"


@dataclass(frozen=True, kw_only=True)
class Comparison(SupervisedResult):
    """The first system is the lasso probe."""

    KIND = "compare"


@dataclass(frozen=True)
class Answer:
    row: int  # in the corpus, or in the test corpus if there is one
    doc: str
    gold: list[int]  # places in `labels`
    chosen: int


@dataclass(frozen=True, kw_only=True)
class Classification(Result):
    """One system's choices among several classes. Its `sense` names the level."""

    KIND = "classify"

    level: str
    system: str
    labels: list[str]
    n_train: int
    n_val: int
    left_out: LeftOut
    leak: Leak
    validation: float  # the figure that made every choice: macro-F1, or for conll accuracy
    scores: Scores
    majority: Scores  # of always giving the commonest class of train
    lead: Estimate  # over that, in macro-F1
    answers: list[Answer]
    resources: Resources
    saved: str  # the name of the model's file, beside the result's, if it has one
    errors: dict[str, list[Errors]] = field(default_factory=dict)  # by column of the corpus
    chance: Chance | None = None  # Release 0.2.0 did not measure it.

    @property
    def order(self) -> tuple[tuple[int, str], str]:
        return (int(self.system != "lasso"), self.system), self.split

    @property
    def file_stem(self) -> str:
        return file_stem(self.task, self.system)
