"""The evidence that was gathered, as paragraphs for a paper."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from probe.analyses.evidence.controls import CLASSES
from probe.analyses.evidence.record import EvidenceResult
from probe.report import methods
from probe.report.view import listed
from probe.results.bundle import Results
from probe.stats.curves import N_ROTATIONS, curve_sizes
from probe.stats.sparsity import KEPT_SHARE, compared_sizes
from probe.stats.stability import N_SUBSAMPLES, N_TOP, STABLE_SHARE
from probe.stats.testing import ALPHA, LEAST_GAIN


def paragraphs(results: Results) -> Iterator[str]:
    every = [record for record in results.of(EvidenceResult) if record.presence]
    records = [record for record in every if not record.is_reference] or every
    if not (detections := [record.presence for record in records if record.presence]):
        return
    if any(record.is_of_earlier_release for record in records):
        yield "An earlier release gathered some of this evidence. Repeat `probe evidence` first."
        return
    is_folded = results.protocol.cross_fits and not results.setting.test_name
    units = "texts" if records[0].lacks_documents else "documents"
    test = "the interval of its AUC" if is_folded else f"swapping the labels of whole {units}"
    sentences = [
        methods.sizes(results, [(d.n_train, d.n_val, d.n_test) for d in detections]),
        f"A probe's p-value came from {test}, and the level of significance was {ALPHA}.",
    ]
    if any(detection.n_tasks != 1 for detection in detections):
        sentences.append(
            f"All p-values were multiplied by {methods.between(d.n_tasks for d in detections)}, "
            "the number of the corpus's tasks (Bonferroni's correction)."
        )
    if known := [record.sense for record in every if record not in records]:
        sentences.append(f"As a positive control, we also probed for an {' and an '.join(known)}.")
    yield " ".join(sentences)

    if names := list(dict.fromkeys(name for record in records for name in record.controls)):
        described = (getattr(CLASSES.get(name), "description", name) for name in names)
        paragraph = (
            f"The controls, on the same examples, were {'; '.join(described)}. "
            "The probe's leads in AUC were tested in pairs."
        )
        if "conditional" in names:
            paragraph += f" A gain over the surface counted only above {LEAST_GAIN} in AUC."
        yield paragraph

    sources = dict.fromkeys(Path(e.source) for record in records for e in record.erasures.values())
    if columns := [f"the scores of {s.name}" if s.is_absolute() else str(s) for s in sources]:
        yield (
            f"To ask whether a label was held apart from {listed(columns)}, we compared the "
            "probe's AUC with its AUC among examples that agreed in that column, or in a narrow "
            f"bin of it. A loss counted if it was significant and over {LEAST_GAIN}. We also "
            "erased the column and its bins by LEACE [@belrose2023], fitted on the probe's "
            "training examples, and fitted the probe again. A label counted as gone only if "
            "neither probe was above chance among such examples."
        )

    yield (
        f"In each fold, up to {curve_sizes(results.n_neurons)[-1]} neurons were chosen by forward "
        "selection for a ridge regression, and as many directions after each of "
        f"{N_ROTATIONS} random rotations. The number needed was the smallest whose test scores "
        f"kept {KEPT_SHARE:.0%} of the probe's AUC above chance. Its interval ran from the first "
        "number that was not significantly below that to the first that was significantly above. "
        "Neurons and directions were compared in a paired test of their mean AUC at "
        f"{listed(map(str, compared_sizes(results.n_neurons)))} of each. A neuron was stable "
        f"[@meinshausen2010] if it was among the first {N_TOP} on {STABLE_SHARE:.0%} of "
        f"{N_SUBSAMPLES} random halves of the training {units}, and differed the same way on "
        "validation. Those and the best one had a rank test "
        f"{listed(dict.fromkeys(record.units_of_confirmation for record in records))}, with the "
        "text's length and place taken out, and corrected also for all "
        f"{results.n_neurons:,} neurons."
    )
