"""The evidence for every sense and split of a study."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from probe.corpora import tasks
from probe.corpora.parts import TEST
from probe.evidence.assessment import N_DRAWS, Assessment, weigh
from probe.evidence.controls import beats_baselines, measure_control
from probe.evidence.intervals import DocumentBootstrap
from probe.evidence.trial import Trial
from probe.lasso.selection import select
from probe.parallel import run_all
from probe.runs.control_states import applies, prepare_controls
from probe.runs.folder import Record, Setting, task_order
from probe.runs.probing import draw_tasks
from probe.runs.study import Study

KIND, TRANSFER_KIND = "evidence", "transfer"
_OTHER_SPLIT = {"explicit": "implicit", "implicit": "explicit"}


@dataclass(frozen=True)
class Evidence:
    """Records as they are stored: an `Assessment` with its task and controls, and transfers."""

    results: list[Record]
    transfers: list[Record]


def run_evidence(
    study: Study,
    senses: Sequence[str],
    splits: Sequence[str],
    setting: Setting,
    controls: Sequence[str],
    n_jobs: int | None,
) -> Evidence:
    drawn, skipped = draw_tasks(study, senses, splits, setting)
    # Correcting for all that the corpus offers makes a p-value the same however it was asked for.
    family, _ = draw_tasks(study, study.senses([]), tasks.available_splits(study.corpus), setting)
    makers = prepare_controls(study, drawn, setting, controls) if drawn else {}
    X, precision = study.states(splits, setting)

    stored = study.folder.load(KIND).get(setting, [])
    earlier = {(record["sense"], record["split"]): record["controls"] for record in stored}

    def store(key: tuple[str, str], assessment: Assessment, found: dict[str, Any]) -> Record:
        record = {"sense": key[0], "split": key[1], "precision": precision, **asdict(assessment)}
        controls = {name: asdict(control) for name, control in found.items()}
        kept = earlier.get(key, {}) | controls  # An expensive control, once run, stays stored.
        study.folder.save(
            KIND, setting, record | {"controls": kept, "beats_controls": beats_baselines(kept)}
        )
        return record | {"controls": controls, "beats_controls": beats_baselines(controls)}

    def examine(key: tuple[str, str]) -> Record:
        try:
            further = [study.draw(*key, setting, draw) for draw in range(1, N_DRAWS)]
        except tasks.TooFewExamplesError as error:
            return store(key, Assessment.without_data(str(error)), {})
        rng = tasks.task_rng(setting.seed, *key, KIND)
        first = Trial.of(X, drawn[key], study.documents)
        assessment = weigh(first, X, further, study.documents, rng, len({*family, key}))
        bootstrap = DocumentBootstrap(first.test[1], first.test_groups, rng)
        found = {
            name: measure_control(first, make(drawn[key]), bootstrap)
            for name, make in makers.items()
            if applies(name, key[1])
        }
        return store(key, assessment, found)

    def transfer(key: tuple[str, str]) -> Record:
        target = _OTHER_SPLIT[key[1]]
        train, validation, _ = drawn[key].examples(X)
        rows, y = drawn[key[0], target].take(TEST)
        scores = select(train, validation, "strict").fit.scores(X[rows])
        rng = tasks.task_rng(setting.seed, *key, TRANSFER_KIND)
        bootstrap = DocumentBootstrap(y, study.documents[rows], rng)
        record = {
            "sense": key[0],
            "split": key[1],
            "tested_on": target,
            "accuracy": asdict(bootstrap.proportion(bootstrap.accuracies(scores))),
            "auc": asdict(bootstrap.proportion(bootstrap.aucs(scores))),
        }
        study.folder.save(TRANSFER_KIND, setting, record)
        return record

    largest_first = sorted(drawn, key=lambda key: -len(drawn[key].rows))
    results = run_all(examine, largest_first, n_jobs, "Weighing the evidence", 5 * X.nbytes)
    results += [store((s.sense, s.split), Assessment.without_data(s.reason), {}) for s in skipped]
    paired = [key for key in drawn if (key[0], _OTHER_SPLIT.get(key[1])) in drawn]
    transfers = run_all(transfer, paired, n_jobs, "Transferring", 2 * X.nbytes)
    return Evidence(sorted(results, key=task_order), transfers)
