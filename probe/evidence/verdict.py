"""The rule that turns the figures into a verdict. `docs/evidence.md` has its calibration."""

from __future__ import annotations

from statistics import fmean, median_low
from typing import Literal

from probe.evidence.presence import Presence
from probe.evidence.sparsity import Sparsity

Verdict = Literal["absent", "distributed", "localized", "inconclusive"]

ALPHA = 0.05
NEGLIGIBLE_ACCURACY = 0.55
EXCLUDED_ACCURACY = 0.65
LEAST_NEURONS = 16  # With fewer, any rotated direction lies close to some neuron.
LEAST_TEST_EXAMPLES = 80
LEAST_TEST_DOCUMENTS = 8
SUFFICIENT_SHARE = 0.75  # of the accuracy above chance


def decide(presence: Presence, sparsity: Sparsity, n_neurons: int) -> tuple[Verdict, str]:
    """Return the verdict, and one sentence of reasons."""
    draws = presence.accuracy_by_draw
    mean = fmean(draws)
    found = f"Accuracy averages {mean:.0%} (corrected p = {presence.p_corrected:.2g})"
    repeats = sum(accuracy > 0.5 for accuracy in draws) >= len(draws) - 1 and mean > 0.5
    if presence.p_corrected >= ALPHA or not repeats:
        if (
            presence.n_test < LEAST_TEST_EXAMPLES
            or presence.n_test_documents < LEAST_TEST_DOCUMENTS
        ):
            return "inconclusive", (
                f"{found}, but {presence.n_test} test examples from "
                f"{presence.n_test_documents} documents are too few to tell."
            )
        if mean >= NEGLIGIBLE_ACCURACY or presence.accuracy.high >= EXCLUDED_ACCURACY:
            return "inconclusive", f"{found}, which is neither clearly above chance nor negligible."
        return "absent", f"{found}, and cannot be told from chance."

    k, few, turned = (
        median_low(sparsity.few_k),
        sparsity.few_accuracy,
        sparsity.few_rotated_accuracy,
    )
    neurons = "the best neuron reaches" if k == 1 else f"the best {k} neurons reach"
    if few - 0.5 < SUFFICIENT_SHARE * (mean - 0.5):
        return "distributed", f"{found}, but {neurons} only {few:.0%}."
    if turned - 0.5 >= SUFFICIENT_SHARE * (few - 0.5):
        if n_neurons < LEAST_NEURONS:
            return (
                "inconclusive",
                f"{found}, but {n_neurons} neurons are too few to tell how it is spread.",
            )
        return "distributed", (
            f"{found}; {neurons} {few:.0%}, but as many arbitrary directions reach {turned:.0%}."
        )
    comparison = (
        f"{found}; {neurons} {few:.0%}, against {turned:.0%} for as many arbitrary directions"
    )
    if sparsity.advantage.low <= 0:
        return "inconclusive", f"{comparison}, a gap too small for this much data."
    return "localized", f"{comparison}."
