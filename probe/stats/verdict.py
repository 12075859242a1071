"""The rule that turns the figures into a verdict. `docs/evidence.md` has its calibration."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from probe.stats.few_neurons import sizes_of_few
from probe.stats.intervals import Estimate
from probe.stats.presence import Presence
from probe.stats.shares import Shares
from probe.stats.testing import ALPHA

Verdict = Literal["absent", "distributed", "localized", "inconclusive"]
MANY_NEEDED, REDUNDANT = "many neurons are needed", "few suffice, but it is redundant"

NEGLIGIBLE_ACCURACY = 0.55
EXCLUDED_ACCURACY = 0.65
LEAST_NEURONS = 16  # With fewer, any direction lies close to some neuron, and none are many.
LEAST_TEST_EXAMPLES = 80
LEAST_TEST_DOCUMENTS = 8
SUFFICIENT_SHARE = 0.75  # of the AUC above chance
NECESSARY_SHARE = 0.5  # of the accuracy above chance, lost without the chosen neurons


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    kind: str | None = None  # of `distributed`

    @property
    def few_suffice(self) -> bool:
        return self.verdict == "localized" or self.kind == REDUNDANT


def decide_absent(
    presence: Presence, tests_every_row: bool, witnesses: Sequence[object]
) -> Decision | None:
    """Give the verdict unless the label is there. `witnesses` are neurons that pass their test."""
    figures = _figures(presence, tests_every_row)
    if presence.shared_documents:
        leak = f"{presence.shared_documents:.0%} of the test examples share a document with train"
        remedy = "Keep each document in one part, and give different ones different names."
        return Decision("inconclusive", f"{figures}, but {leak}. {remedy}")
    if is_present(presence):
        return None
    doubt = _why_not_absent(presence)
    if doubt or witnesses:
        reason = f"{figures}, {doubt}." if doubt else f"{figures}."
        if witnesses:
            reason += f" Yet neuron {witnesses[0]} goes with the label."
        return Decision("inconclusive", f"{reason}{_advice(tests_every_row)}")
    return Decision("absent", f"{figures}, and cannot be told from chance.")


def decide_how_few(
    presence: Presence, shares: Shares, k: int, n_neurons: int, tests_every_row: bool
) -> Decision:
    """Claim something only if the interval of each share that it rests on lies to one side."""
    figures, few, directions = _figures(presence, tests_every_row), shares.few, shares.directions
    if few and shares.most and max(few.high, shares.most.high) < SUFFICIENT_SHARE:
        figures += _kept(sizes_of_few(n_neurons)[-1], shares.most)
        return _distributed(figures, MANY_NEEDED, n_neurons)
    figures += _kept(k, few) if few else ""
    unsure = f"The data cannot tell in how few neurons.{_advice(tests_every_row)}"
    if not few or not directions or few.low < SUFFICIENT_SHARE:
        return Decision("inconclusive", f"{figures}. {unsure}")
    figures += f", and as many arbitrary directions {_in_percent(directions)} of that"
    if directions.high < SUFFICIENT_SHARE:
        return Decision("localized", f"{figures}.")
    if directions.low >= SUFFICIENT_SHARE or n_neurons < LEAST_NEURONS:
        return _distributed(figures, REDUNDANT, n_neurons)
    return Decision("inconclusive", f"{figures}. {unsure}")


def _kept(k: int, share: Estimate) -> str:
    neurons = "the best neuron keeps" if k == 1 else f"the best {k} neurons keep"
    return f"; {neurons} {_in_percent(share)} of the AUC above chance"


def _distributed(figures: str, kind: str, n_neurons: int) -> Decision:
    if n_neurons < LEAST_NEURONS:
        too_narrow = f"{n_neurons} neurons are too few to tell how it is spread"
        return Decision("inconclusive", f"{figures}, but {too_narrow}.")
    return Decision("distributed", f"{figures}: {kind}.", kind)


def are_necessary(whole: Estimate, without: Estimate, loss: Estimate) -> bool | None:
    """Say whether a probe fails without the chosen neurons, or None if the data cannot tell."""
    if _keeps(without.value, whole.value, 1 - NECESSARY_SHARE):
        return False if without.low > 0.5 else None
    return True if loss.low > 0 else None


def _figures(presence: Presence, tests_every_row: bool) -> str:
    accuracy, n_draws = presence.accuracy, len(presence.accuracy_by_draw)
    figures = f"Accuracy is {_in_percent(accuracy)}"
    if n_draws > 1:
        figures += f", and {presence.draws_mean:.0%} over {n_draws} draws"
    elif not tests_every_row:
        figures += " in the one draw that the given parts allow"
    return f"{figures} (corrected p = {presence.p_corrected:.2g})"


def _in_percent(estimate: Estimate) -> str:
    return f"{estimate.value:.0%} [{estimate.low:.0%}, {estimate.high:.0%}]"


def _advice(tests_every_row: bool) -> str:
    return "" if tests_every_row else " --protocol crossfit tests every relation."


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
