"""The rule that turns the figures into a verdict. `docs/evidence.md` has its calibration."""

from __future__ import annotations

from statistics import median_low
from typing import Literal, NamedTuple

from probe.stats.intervals import Estimate
from probe.stats.presence import Presence
from probe.stats.sparsity import Sparsity
from probe.stats.testing import ALPHA

Verdict = Literal["absent", "distributed", "localized", "inconclusive"]
MANY_NEEDED, REDUNDANT = "many neurons are needed", "few suffice, but it is redundant"

NEGLIGIBLE_ACCURACY = 0.55
EXCLUDED_ACCURACY = 0.65
LEAST_NEURONS = 16  # With fewer, any rotated direction lies close to some neuron.
LEAST_TEST_EXAMPLES = 80
LEAST_TEST_DOCUMENTS = 8
SUFFICIENT_SHARE = 0.75  # of the accuracy above chance
SURE_SHARE = 0.5  # of the same, kept by a few neurons even at the end of their interval
NECESSARY_SHARE = 0.5  # of the accuracy above chance, lost without the chosen neurons
_TRY_CROSSFIT = " --protocol crossfit tests every relation."


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    kind: str | None = None  # of `distributed`

    @property
    def few_suffice(self) -> bool:
        return self.verdict == "localized" or self.kind == REDUNDANT


def decide(
    presence: Presence, sparsity: Sparsity, n_neurons: int, tests_every_row: bool
) -> Decision:
    """Give the verdict, with a sentence that quotes the figures which decide it."""
    figures = _figures(presence, tests_every_row)
    advice = "" if tests_every_row else _TRY_CROSSFIT
    if presence.shared_documents:
        leak = f"{presence.shared_documents:.0%} of the test examples share a document with train"
        remedy = "Keep each document in one part, and give different ones different names."
        return Decision("inconclusive", f"{figures}, but {leak}. {remedy}")
    if not is_present(presence):
        if doubt := _why_not_absent(presence):
            return Decision("inconclusive", f"{figures}, {doubt}.{advice}")
        return Decision("absent", f"{figures}, and cannot be told from chance.")

    k, few = median_low(sparsity.few_k), sparsity.few_accuracy
    turned = sparsity.few_rotated_accuracy
    neurons = "the best neuron reaches" if k == 1 else f"the best {k} neurons reach"
    both = f"{figures}; {neurons} {few:.0%}, and as many arbitrary directions {turned:.0%}"
    unsure = Decision("distributed", f"{both}. The data cannot tell whether few suffice.")
    shortfall = sparsity.shortfall or Estimate(0, -1, 1)
    if not _keeps(few, presence.draws_mean, SUFFICIENT_SHARE):
        too_low = Decision("distributed", f"{figures}, but {neurons} only {few:.0%}.", MANY_NEEDED)
        return too_low if shortfall.low > 0 else unsure
    if _keeps(turned, few, SUFFICIENT_SHARE):
        if n_neurons < LEAST_NEURONS:
            too_narrow = f"{n_neurons} neurons are too few to tell how it is spread"
            return Decision("inconclusive", f"{figures}, but {too_narrow}.")
        at_worst = presence.draws_mean - shortfall.high
        if not _keeps(at_worst, presence.draws_mean, SURE_SHARE):
            return unsure
        return Decision("distributed", f"{both}: {REDUNDANT}.", REDUNDANT)
    if sparsity.advantage.low <= 0:
        return Decision("inconclusive", f"{both}, a gap too small for this much data.{advice}")
    return Decision("localized", f"{both}.")


def are_necessary(whole: Estimate, without: Estimate, loss: Estimate) -> bool | None:
    """Say whether a probe fails without the chosen neurons, or None if the data cannot tell."""
    if _keeps(without.value, whole.value, 1 - NECESSARY_SHARE):
        return False if without.low > 0.5 else None
    return True if loss.low > 0 else None


def _figures(presence: Presence, tests_every_row: bool) -> str:
    accuracy, n_draws = presence.accuracy, len(presence.accuracy_by_draw)
    figures = f"Accuracy is {accuracy.value:.0%} [{accuracy.low:.0%}, {accuracy.high:.0%}]"
    if n_draws > 1:
        figures += f", and {presence.draws_mean:.0%} over {n_draws} draws"
    elif not tests_every_row:
        figures += " in the one draw that the given parts allow"
    return f"{figures} (corrected p = {presence.p_corrected:.2g})"


def is_present(presence: Presence) -> bool:
    draws = presence.accuracy_by_draw
    repeats = sum(accuracy > 0.5 for accuracy in draws) >= len(draws) - 1
    is_above_chance = min(presence.accuracy.low, presence.draws_mean) > 0.5
    return presence.p_corrected < ALPHA and is_above_chance and repeats


def _why_not_absent(presence: Presence) -> str:
    n_documents, n_tasks = presence.n_test_documents, presence.n_tasks or 1
    if presence.n_test < LEAST_TEST_EXAMPLES or n_documents < LEAST_TEST_DOCUMENTS:
        return (
            f"but {presence.n_test} test examples from {n_documents} documents are too few to tell"
        )
    if presence.draws_mean < NEGLIGIBLE_ACCURACY and presence.accuracy.high < EXCLUDED_ACCURACY:
        return ""
    if (floor := n_tasks * 0.5**n_documents) >= ALPHA / 2:
        return (
            f"but with {n_documents} test documents and {n_tasks} tasks, "
            f"the corrected p has a floor of {min(floor, 1):.2g}"
        )
    return "which is neither clearly above chance nor negligible"


def _keeps(accuracy: float, reference: float, share: float) -> bool:
    return accuracy - 0.5 >= share * (reference - 0.5)
