"""The rule that turns the figures into a verdict. `docs/calibration.md` has its error rates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from probe.stats.intervals import Estimate
from probe.stats.presence import Presence
from probe.stats.sparsity import KEPT_SHARE, LONGEST_CURVE, Counts
from probe.stats.testing import ALPHA, LEAST_GAIN

Verdict = Literal["absent", "distributed", "localized", "inconclusive"]
MANY_NEEDED, REDUNDANT = "many neurons are needed", "few suffice, but it is redundant"

FEW = 8  # neurons
NEGLIGIBLE_ACCURACY = 0.55
EXCLUDED_ACCURACY = 0.65
LEAST_NEURONS = 16  # With fewer, any direction lies close to some neuron, and none are many.
LEAST_TEST_EXAMPLES = 80
LEAST_TEST_DOCUMENTS = 8
NECESSARY_SHARE = 0.5  # of the accuracy above chance, lost without the chosen neurons


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    kind: str | None = None  # of `distributed`


def decide_absent(presence: Presence, confirmed_neurons: Sequence[object]) -> Decision:
    """Give the verdict on a label that is not shown to be above chance."""
    if presence.shared_documents:
        leak = f"{presence.shared_documents:.0%} of the test examples share a document with train"
        remedy = "Keep each document in one part, or use --parts random."
        accuracy = f"Accuracy is {presence.accuracy.value:.0%}"
        return Decision("inconclusive", f"{accuracy}, but {leak}. {remedy}")
    figures, doubt = _figures(presence), _why_not_absent(presence)
    if not doubt and not confirmed_neurons:
        return Decision("absent", f"{figures}, and cannot be told from chance.")
    reason = f"{figures}, {doubt}." if doubt else f"{figures}."
    if confirmed_neurons:
        reason += f" Yet neuron {confirmed_neurons[0]} goes with the label."
    return Decision("inconclusive", reason)


def decide_how_few(presence: Presence, counts: Counts, n_neurons: int) -> Decision:
    """Give the verdict on a label that is there."""
    needed, lead = counts.neurons_needed, counts.sparsity.lead
    figures = f"{_figures(presence)}. It needs {in_words(needed, counts.directions_needed)}"
    if counts.beats_directions and needed.value <= max(1, n_neurons / 4):
        return Decision("localized", f"{figures}. The neurons do better.")
    if n_neurons < LEAST_NEURONS:
        too_narrow = f"{n_neurons} neurons are too few to tell how it is spread"
        return Decision("inconclusive", f"{figures}. But {too_narrow}.")
    # To say that no neuron is special, a large lead over the directions must be ruled out. A small
    # one must not be measured either, since another seed could find it significant.
    large_lead = (1 - KEPT_SHARE) * (presence.auc.value - 0.5)
    is_lead_small = lead.high < large_lead and lead.value <= LEAST_GAIN
    if is_lead_small or needed.low > n_neurons / 4:
        kind = REDUNDANT if needed.value <= FEW else MANY_NEEDED
        return Decision("distributed", f"{figures}: {kind}.", kind)
    return Decision("inconclusive", f"{figures}. The data cannot tell whether neurons do better.")


def in_words(neurons: Estimate, directions: Estimate) -> str:
    """Give, for example, "5 neurons (4 to 7); arbitrary directions need 21"."""
    noun = "neuron" if neurons.value == 1 else "neurons"
    count = f"{as_number(neurons.value)} {noun} ({as_range(neurons)})"
    return f"{count}; arbitrary directions need {as_number(directions.value)}"


def as_number(count: float) -> str:
    return f"more than {LONGEST_CURVE}" if math.isinf(count) else f"{count:.0f}"


def as_range(count: Estimate) -> str:
    if math.isinf(count.value):
        return f"at least {count.low:.0f}"
    return f"{count.low:.0f} to {as_number(count.high)}"


def are_necessary(whole: Estimate, without: Estimate, loss: Estimate) -> bool | None:
    """Say whether a probe fails without the chosen neurons, or None if the data cannot tell."""
    if without.value - 0.5 >= (1 - NECESSARY_SHARE) * (whole.value - 0.5):
        return False if without.low > 0.5 else None
    return True if loss.low > 0 else None


def _figures(presence: Presence) -> str:
    accuracy = presence.accuracy
    interval = f"[{accuracy.low:.0%}, {accuracy.high:.0%}]"
    return f"Accuracy is {accuracy.value:.0%} {interval} (corrected p = {presence.p_corrected:.2g})"


def _why_not_absent(presence: Presence) -> str:
    n_documents, n_tasks = presence.n_test_documents, presence.n_tasks
    if presence.n_test < LEAST_TEST_EXAMPLES or n_documents < LEAST_TEST_DOCUMENTS:
        return (
            f"but {presence.n_test} test examples from {n_documents} documents are too few to tell"
        )
    if presence.accuracy.value < NEGLIGIBLE_ACCURACY and presence.accuracy.high < EXCLUDED_ACCURACY:
        return ""
    floor = n_tasks * 0.5**n_documents
    if floor >= ALPHA / 2:
        return (
            f"but with {n_documents} test documents and {n_tasks} tasks, "
            f"the corrected p has a floor of {min(floor, 1):.2g}"
        )
    return "which is neither clearly above chance nor negligible"
