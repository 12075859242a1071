"""The evidence in a report: what its controls show, and its methods."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from probe.analyses.evidence import plots, tables
from probe.analyses.evidence.controls import CONTROLS
from probe.analyses.evidence.rows import ANSWERS, evidence_by_task, is_beaten
from probe.corpora.positive_controls import POSITIVE_CONTROL_SPLIT
from probe.report import commands, methods
from probe.report.views import View, listed, name_tasks
from probe.results.results import Results
from probe.results.rows import Rows
from probe.stats.sparsity import KEPT_SHARE, N_ROTATIONS, compared_sizes, curve_sizes
from probe.stats.stability import N_SUBSAMPLES, N_TOP, STABLE_SHARE
from probe.stats.testing import ALPHA, LEAST_GAIN

_BASELINES = "all three baselines (length, character n-grams and random weights)"


def _of_senses(rows: Rows) -> Rows:
    return Rows(row for row in rows if row["split"] != POSITIVE_CONTROL_SPLIT)


def findings(results: Results) -> Iterator[str]:
    fitted = Rows(row for row in _of_senses(results.of("evidence-verdicts")) if "accuracy" in row)
    won, lost, untested = (fitted.where(beats_controls=word).tasks for word in ANSWERS.values())
    if won:
        yield f"The model beats {_BASELINES} for {name_tasks(won)}."
    if lost:
        where = "any task that was examined" if len(lost) == len(fitted) else name_tasks(lost)
        yield f"The model is not shown to beat {'them' if won else _BASELINES} for {where}."
    if untested:
        yield f"Not every control has been run for {name_tasks(untested)}."
    exchanged = _of_senses(results.of("evidence-controls", control="exchanged-arg1"))
    related = [row.task for row in exchanged if is_beaten(row)]
    if related:
        yield f"The probe needs the relation's own Arg1 for {name_tasks(related)}."
    elif exchanged:
        yield "For no task is it shown that the probe needs the relation's own Arg1."


def paragraphs(results: Results) -> Iterator[str]:
    every = results.of("evidence-presence")
    fitted = _of_senses(every) or every
    if not fitted:
        return
    tasks = [evidence for evidence in evidence_by_task(results) if evidence.task in fitted.tasks]
    if any(evidence.is_of_earlier_release for evidence in tasks):
        yield "An earlier release gathered some of this evidence. Repeat `probe evidence` first."
        return

    is_folded = results.protocol.cross_fits and not results.setting.test_name
    units = "texts" if fitted[0]["lacks_documents"] else "documents"
    test = "the interval of its AUC" if is_folded else f"swapping the labels of whole {units}"
    sentences = [
        methods.sizes(results, fitted),
        f"A probe's p-value came from {test}, and the level of significance was {ALPHA}.",
    ]
    if max(fitted.column("n_tasks")) > 1:
        sentences.append(
            f"All p-values were multiplied by {methods.between(fitted.column('n_tasks'))}, "
            "the number of the corpus's tasks (Bonferroni's correction)."
        )
    known = [row["sense"] for row in every if row not in fitted]
    if known:
        sentences.append(f"As a positive control, we also probed for an {' and an '.join(known)}.")
    yield " ".join(sentences)

    names = list(dict.fromkeys(name for evidence in tasks for name in evidence.controls))
    if names:
        described = (getattr(CONTROLS.get(name), "description", name) for name in names)
        paragraph = (
            f"The controls, on the same examples, were {'; '.join(described)}. "
            "The probe's leads in AUC were tested in pairs."
        )
        if "conditional" in names:
            paragraph += f" A gain over the surface counted only above {LEAST_GAIN} in AUC."
        yield paragraph

    sources = map(Path, results.of("evidence-erasure").distinct("source"))
    columns = [f"the scores of {s.name}" if s.is_absolute() else str(s) for s in sources]
    if columns:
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
        f"{listed(dict.fromkeys(evidence.units_of_confirmation for evidence in tasks))}, with the "
        "text's length and place taken out, and corrected also for all "
        f"{results.n_neurons:,} neurons."
    )


def as_json(results: Results) -> dict[str, Any]:
    """Give each table under the end of its name, and the verdicts as the `results`."""
    every = {t.name.removeprefix("evidence-"): t.rows for t in tables.tables(results)}
    return {"results": every.pop("verdicts"), **every, "transfer": results.of("evidence-transfer")}


VIEW = View(
    kind="evidence",
    main_table="evidence-verdicts",
    section="evidence",
    heading="Evidence",
    tables=tables.tables,
    figures=plots.figures,
    findings=findings,
    methods=paragraphs,
    commands=commands.evidence,
    as_json=as_json,
)
TRANSFER_VIEW = View(
    kind="transfer",
    main_table="evidence-transfer",
    section="evidence",
    heading="Evidence",
    tables=lambda results: [tables.transfer(results)],
    commands=commands.transfer,
)
