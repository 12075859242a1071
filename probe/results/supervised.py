"""Several systems, trained and tested on the same examples of one task."""

from __future__ import annotations

from dataclasses import dataclass, field

from probe.evidence.intervals import Estimate
from probe.heads.head import Attended
from probe.heads.resources import Resources
from probe.results.record import Result


@dataclass(frozen=True)
class System:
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

    systems: list[System]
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
