"""The evidence that was gathered, as paragraphs for a paper."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from probe.analyses.evidence.controls import CLASSES
from probe.analyses.evidence.record import EvidenceResult
from probe.report import methods
from probe.report.view import listed
from probe.results.bundle import Results
from probe.stats.few_neurons import sizes_of_few
from probe.stats.location import N_SUBSAMPLES, N_TOP, STABLE_SHARE
from probe.stats.testing import ALPHA, LEAST_GAIN
from probe.stats.verdict import SUFFICIENT_SHARE


def paragraphs(results: Results) -> Iterator[str]:
    every = [record for record in results.of(EvidenceResult) if record.presence]
    records = [record for record in every if not record.is_reference] or every
    if not (detections := [record.presence for record in records if record.presence]):
        return
    if not all(record.confirmation for record in records):
        yield "An earlier release gathered some of this evidence. Repeat `probe evidence` first."
        return
    is_folded = results.protocol.cross_fits and not results.setting.test_name
    units = "texts" if records[0].lacks_documents else "documents"
    test = "the interval of its AUC" if is_folded else f"swapping the labels of whole {units}"
    correction = (
        f" All p-values were multiplied by {methods.between(d.n_tasks for d in detections)}, the "
        "number of the corpus's tasks (Bonferroni's correction)."
    )
    known = [record.sense for record in every if record not in records]
    yield (
        f"{methods.sizes(results, [(d.n_train, d.n_val, d.n_test) for d in detections])} "
        f"A probe's p-value came from {test}, and the level of significance was {ALPHA}."
        + correction * any(d.n_tasks != 1 for d in detections)
        + (
            f" As a positive control, we also probed for an {' and an '.join(known)}."
            if known
            else ""
        )
    )
    if names := list(dict.fromkeys(name for record in records for name in record.controls)):
        described = (getattr(CLASSES.get(name), "description", name) for name in names)
        measure = "AUC" if results.protocol.metric.name == "auc" else "balanced accuracy"
        least = f" A gain over the surface counted only above {LEAST_GAIN} in AUC."
        yield (
            f"The controls, on the same examples, were {'; '.join(described)}. "
            f"The probe's leads in {measure} were tested in pairs."
            + least
            * ("conditional" in names)
        )
    sources = dict.fromkeys(Path(e.source) for record in records for e in record.erasures.values())
    if concepts := [f"the scores of {s.name}" if s.is_absolute() else str(s) for s in sources]:
        yield (
            f"We erased {listed(concepts)}{', one at a time,' * (len(concepts) > 1)} by LEACE "
            "[@belrose2023], fitted on the probe's training examples, and fitted the probe again. "
            "A loss counted if it was significant, also against erasing a shuffled copy, and over "
            f"{LEAST_GAIN} in AUC. The erasure was checked by a ridge regression within the test "
            "examples."
        )
    n_draws = [r.shares.n_draws for r in records if r.shares and r.shares.n_draws > 1]
    repeats = f", in each of {methods.between(n_draws)} divisions of the data" if n_draws else ""
    yield (
        f"For the verdict, up to {sizes_of_few(results.n_neurons)[-1]} neurons were chosen by "
        f"forward selection, and as many directions after a random rotation{repeats}. "
        "A label counted as localized if, by their whole intervals, the neurons kept over "
        f"{SUFFICIENT_SHARE:.0%} of the probe's AUC above chance, and the directions under "
        f"{SUFFICIENT_SHARE:.0%} of the neurons'. A neuron was stable "
        f"[@meinshausen2010] if it was among the first {N_TOP} on {STABLE_SHARE:.0%} of "
        f"{N_SUBSAMPLES} random halves of the training {units}, and differed the same way on "
        "validation. Those and the best one had a rank test "
        f"{listed(dict.fromkeys(record.units_of_confirmation for record in records))}, corrected "
        f"also for all {results.n_neurons:,} neurons."
    )
