"""Did the language model learn it? The same probe, on the same examples, from other features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from probe.corpora.parts import TRAIN
from probe.corpora.tasks import Task
from probe.evidence.intervals import DocumentBootstrap, Estimate
from probe.evidence.presence import online_code_bits
from probe.evidence.trial import Trial

# A model is credited with learning only if it beats all of these.
BASELINES = ("length", "ngrams", "random-weights")
# These show what in the text the model's own states depend on.
ABLATIONS = ("arg2", "no-connective")
_N_NGRAMS = 1024


@dataclass(frozen=True)
class Control:
    accuracy: Estimate
    lead: Estimate  # of the model over this control, paired
    compression: float


def measure_control(model: Trial, control: Trial, bootstrap: DocumentBootstrap) -> Control:
    own, other = (bootstrap.accuracies(trial.test_scores) for trial in (model, control))
    compression = len(control.train[1]) / online_code_bits(control.label_free or control)
    return Control(bootstrap.proportion(other), bootstrap.difference(own, other), compression)


def beats_baselines(controls: Mapping[str, Mapping[str, Any]]) -> bool | None:
    """Say whether every baseline is clearly beaten; None if that hangs on one that was not run."""
    if any(controls[name]["lead"]["low"] <= 0 for name in BASELINES if name in controls):
        return False
    return True if controls.keys() >= set(BASELINES) else None


def length_features(texts: Sequence[str]) -> np.ndarray:
    """Give the log length and its square, so that middling lengths can stand out too."""
    log_length = np.log1p([len(text) for text in texts])
    return np.column_stack([log_length, (log_length - log_length.mean()) ** 2])


def ngram_presence(texts: Sequence[str]) -> Any:
    """Mark the character 2-5-grams of each text, in a sparse matrix. Nothing is learned here."""
    vectoriser = HashingVectorizer(
        analyzer="char",
        ngram_range=(2, 5),
        lowercase=False,
        binary=True,
        norm=None,
        n_features=1 << 21,
        dtype=np.float32,
    )
    return vectoriser.transform(f"\n {text} " for text in texts)  # as the model sees its ends


def ngram_trial(presence: Any, task: Task, groups: np.ndarray) -> Trial:
    """Keep the n-grams whose counts differ most between the classes on train (chi-squared)."""
    rows, y = task.take(TRAIN)
    positive, negative = (np.ravel(presence[rows[side]].sum(axis=0)) for side in (y, ~y))

    def keeping(merit: np.ndarray) -> Trial:
        X = presence[task.rows][:, np.argsort(-merit, kind="stable")[:_N_NGRAMS]].toarray()
        return Trial.of(X, Task(np.arange(len(X)), task.y, task.part), groups[task.rows])

    # The 5 damps n-grams that are too rare to trust.
    chosen = keeping((positive - negative) ** 2 / (positive + negative + 5))
    return replace(chosen, label_free=keeping(positive + negative))
