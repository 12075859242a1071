"""The supervised systems, alone or beside the probe, on identical examples and parts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from tqdm import tqdm

from probe.corpora.labels import PARTS
from probe.corpora.parts import TEST, VALIDATION
from probe.corpora.tasks import Task
from probe.devices import choose_device
from probe.evidence.intervals import DocumentBootstrap
from probe.lasso.selection import accuracy, select
from probe.runs.folder import Record, Setting, unique_slug
from probe.runs.inputs import pinned
from probe.runs.probing import Skipped, draw_tasks
from probe.runs.study import Study
from probe.supervised.classifier import SavedClassifier
from probe.supervised.resources import Resources
from probe.supervised.scoring import f1, score_systems
from probe.supervised.systems import Scores, Systems
from probe.supervised.vectors import SAMPLE

_METRICS = {"f1": f1, "accuracy": accuracy}


def run_supervised(
    study: Study,
    senses: Sequence[str],
    split: str,
    setting: Setting,
    resources: Resources,
    device: str,
    kind: str,
) -> tuple[list[Record], list[Skipped]]:
    """Train, score and store every system for each sense.

    The `kind` is `semder`, or `compare`, which adds the probe as the reference.
    """
    drawn, skipped = draw_tasks(study, senses, [split], setting)
    if not drawn:
        return [], skipped
    rows = sorted({row for task in drawn.values() for row in task.rows.tolist()})
    systems = Systems(study.corpus, rows, resources, choose_device(device))
    states = study.states([split], setting)[0] if kind == "compare" else None
    measure = "f1" if setting.protocol == "paper" else "accuracy"
    options = _as_options(resources)

    records = []
    for (sense, _), task in tqdm(drawn.items(), "Training", delay=2, leave=False):
        scores = {}
        if states is not None:
            train, validation, test = task.examples(states)
            fit = select(train, validation, setting.protocol, _METRICS[measure]).fit
            scores["probe"] = fit.scores(validation[0]), fit.scores(test[0])
        trained = systems.train(task, _METRICS[measure], setting.seed)
        saved = f"{unique_slug(sense)}_{split}.safetensors"
        SavedClassifier(trained.semder, sense, options.get("memory", "")).save(
            study.folder.path / setting.slug / kind / saved
        )
        record = {
            "sense": sense,
            "split": split,
            "systems": _figures(study, task, scores | trained.scores, measure, setting.seed),
            "sizes": {name: _class_sizes(task, part) for part, name in enumerate(PARTS)},
            "saved": saved,
            "resources": options,
            **trained.details,
        }
        study.folder.save(kind, setting, record)
        records.append(record)
    return records, skipped


def _as_options(resources: Resources) -> Record:
    """Say what the systems were given, in a way that holds from any working folder."""
    found: Record = {"attention_size": resources.attention_size}
    for role in ("memory", "embeddings", "lexicon", "clusters"):
        if source := getattr(resources, role):
            found[role] = pinned(str(source), [SAMPLE.name])
    return found | {"parses": [pinned(str(path), ()) for path in resources.parses]}


def _figures(
    study: Study, task: Task, scores: Mapping[str, Scores], measure: str, seed: int
) -> list[Record]:
    (rows, y), held_out = task.take(TEST), task.take(VALIDATION)[1]
    bootstrap = DocumentBootstrap(y, study.documents[rows], np.random.default_rng(seed))
    on_test = {name: test for name, (_, test) in scores.items()}
    return [
        row | {"validation": _METRICS[measure](scores[row["system"]][0], held_out)}
        for row in score_systems(on_test, y, bootstrap, measure)
    ]


def _class_sizes(task: Task, part: int) -> list[int]:
    y = task.take(part)[1]
    return [int(y.sum()), int((~y).sum())]
