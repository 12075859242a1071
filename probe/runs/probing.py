"""The thesis's study: a lasso probe for each sense and split."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

from probe.corpora.tasks import Task, TooFewExamplesError
from probe.errors import ProbeError
from probe.lasso.result import ProbeResult, probe_task
from probe.parallel import run_all
from probe.runs.folder import Setting, StudyFolder
from probe.runs.study import Study

KIND = "lasso"


class Skipped(NamedTuple):
    sense: str
    split: str
    reason: str

    def __str__(self) -> str:
        return f"{self.sense}, {self.split}: {self.reason}."


@dataclass(frozen=True)
class Probes:
    setting: Setting
    precision: str  # of the states that were used
    results: list[ProbeResult]
    skipped: list[Skipped]

    def require_results(self) -> list[ProbeResult]:
        if not self.results:
            reasons = map(str, self.skipped)
            raise ProbeError("\n".join([*reasons, "Nothing could be probed. Give more examples."]))
        return self.results


def draw_tasks(
    study: Study, senses: Sequence[str], splits: Sequence[str], setting: Setting
) -> tuple[dict[tuple[str, str], Task], list[Skipped]]:
    """Draw every task that has enough examples, and say why the others have not."""
    drawn, skipped = {}, []
    for sense in senses:
        for split in splits:
            if (sense, split) == ("EntRel", "explicit") and len(senses) * len(splits) > 1:
                continue  # EntRel is never explicit; only one who asks for just that is told.
            try:
                drawn[sense, split] = study.draw(sense, split, setting)
            except TooFewExamplesError as error:
                skipped.append(Skipped(sense, split, str(error)))
    return drawn, skipped


def run_probes(
    study: Study, senses: Sequence[str], splits: Sequence[str], setting: Setting, n_jobs: int | None
) -> Probes:
    """Fit and store a probe for every sense and split."""
    drawn, skipped = draw_tasks(study, senses, splits, setting)
    if not drawn:
        return Probes(setting, "", [], skipped)
    X, precision = study.states(splits, setting)

    def fit(key: tuple[str, str]) -> ProbeResult:
        result = probe_task(X, drawn[key], setting.protocol, *key)
        study.folder.save(KIND, setting, asdict(result) | {"precision": precision})
        return result

    largest_first = sorted(drawn, key=lambda key: -len(drawn[key].rows))
    results = run_all(fit, largest_first, n_jobs, "Probing", bytes_per_job=2 * X.nbytes)
    by_key = dict(zip(largest_first, results, strict=True))
    return Probes(setting, precision, [by_key[key] for key in drawn], skipped)


def restore(record: dict[str, Any]) -> ProbeResult:
    return ProbeResult(**{field.name: record[field.name] for field in fields(ProbeResult)})


def stored_probes(folder: StudyFolder) -> dict[Setting, list[ProbeResult]]:
    return {setting: list(map(restore, found)) for setting, found in folder.load(KIND).items()}
