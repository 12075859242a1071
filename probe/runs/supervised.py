"""The supervised systems, alone or beside the probe, on identical examples and parts."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from probe.corpora.parts import TEST, TRAIN, VALIDATION
from probe.corpora.tasks import Task
from probe.devices import choose_device
from probe.errors import ProbeError, error_at
from probe.evidence.intervals import DocumentBootstrap
from probe.lasso.selection import Metric, accuracy, select
from probe.runs.folder import Setting, unique_slug
from probe.runs.inputs import pinned
from probe.runs.probing import Skipped, draw_tasks
from probe.runs.study import Study
from probe.supervised import lexicons, svm, training, vectors
from probe.supervised.classifier import Classifier, SavedClassifier
from probe.supervised.parses import Parses
from probe.supervised.scoring import f1, score_systems
from probe.supervised.words import Pair, word_pair

log = logging.getLogger(__name__)

ALONE, COMPARED = "semder", "compare"  # the kinds of stored result
D1, D2 = 128, 300  # the widths of trained embeddings and of a trained memory
_N_ATTENTION_EXAMPLES = 3

Record = dict[str, Any]


@dataclass(frozen=True)
class Resources:
    """What the user gave the supervised systems."""

    memory: str | None = None
    embeddings: str | None = None
    attention_size: int = 128
    lexicon: Path | None = None
    clusters: Path | None = None
    parses: Sequence[Path] = ()

    def variant(self) -> str:
        """Name the departures from the defaults, so that their results are kept apart."""
        given = {k: v for k, v in asdict(self).items() if v and v != getattr(Resources(), k)}
        words = [
            f"{k.replace('_', ' ')}{'' if k == 'parses' else ' ' + Path(str(v)).name}"
            for k, v in given.items()
        ]
        files = [
            Path(item) for v in given.values() for item in (v if isinstance(v, tuple) else [str(v)])
        ]
        sizes = [(file.name, file.stat().st_size) for file in files if file.is_file()]
        mark = [hashlib.sha256(repr(sizes).encode()).hexdigest()[:4]] * bool(sizes)
        return ", ".join(words + mark)


def run_supervised(
    study: Study,
    senses: Sequence[str],
    split: str,
    setting: Setting,
    resources: Resources,
    device: str,
    kind: str,
) -> tuple[list[Record], list[Skipped]]:
    """Train and score every system for each sense. `COMPARED` adds the probe, as the reference."""
    drawn, skipped = draw_tasks(study, senses, [split], setting)
    if not drawn:
        return [], skipped
    systems = _Systems(
        study, sorted({row for t in drawn.values() for row in t.rows.tolist()}), resources, device
    )
    states = study.states([split], setting)[0] if kind == COMPARED else None
    measure, metric = ("f1", f1) if setting.protocol == "paper" else ("accuracy", accuracy)
    records = []
    for (sense, _), task in tqdm(drawn.items(), "Training", delay=2, leave=False):
        scores = {}
        if states is not None:
            train, validation, test = task.examples(states)
            fit = select(train, validation, setting.protocol, metric).fit
            scores["probe"] = fit.scores(validation[0]), fit.scores(test[0])
        semder, details = systems.run(task, metric, setting.seed, scores)
        path = study.folder.path / setting.slug / kind / f"{unique_slug(sense)}_{split}.safetensors"
        source = pinned(resources.memory, ["word2vec"]) if resources.memory else ""
        SavedClassifier(semder, sense, source).save(path)

        rows, y = task.take(TEST)
        bootstrap = DocumentBootstrap(y, study.documents[rows], np.random.default_rng(setting.seed))
        figures = score_systems(
            {name: pair[1] for name, pair in scores.items()}, y, bootstrap, measure
        )
        for row in figures:
            row["validation"] = metric(scores[row["system"]][0], task.take(VALIDATION)[1])
        sizes = {
            name: np.bincount(task.take(part)[1]).tolist()[::-1]
            for name, part in (("train", TRAIN), ("validation", VALIDATION), ("test", TEST))
        }
        records.append(
            {"sense": sense, "split": split, "systems": figures, "sizes": sizes, "saved": path.name}
            | details
        )
        study.folder.save(kind, setting, records[-1])
    return records, skipped


class _Systems:
    """SeMDER, SCNN and the SVM, with the files that they share across senses read once."""

    def __init__(
        self, study: Study, rows: Sequence[int], resources: Resources, device: str
    ) -> None:
        self._corpus, self._resources, self._device = study.corpus, resources, choose_device(device)
        if not all(study.corpus[row].arg1 and study.corpus[row].arg2 for row in rows):
            raise ProbeError(
                f"SeMDER reads two arguments, and {study.corpus.name} lacks them. "
                "Give arg1 and arg2."
            )
        self._pairs = {row: word_pair(study.corpus[row]) for row in rows}
        self._words = {
            word for first, second in map(word_pair, study.corpus) for word in first + second
        }
        self._memory, self._embeddings = map(self._read, (resources.memory, resources.embeddings))
        if not resources.memory:
            log.info(
                "No --memory: training one on the train part. "
                "--memory word2vec is nearer the paper's."
            )
        parses = Parses(resources.parses) if resources.parses else None
        if parses and (n_bare := sum(not parses.covers(study.corpus[row]) for row in rows)):
            if n_bare == len(rows):
                raise error_at(
                    resources.parses[0],
                    None,
                    "it parses none of these relations. Give the parses of this corpus.",
                )
            log.warning(
                "%d of %d relations have no parse. Repeat --parses for each file.",
                n_bare,
                len(rows),
            )
        self._families = svm.families(
            lexicons.read_polarity(resources.lexicon) if resources.lexicon else None,
            lexicons.read_clusters(resources.clusters) if resources.clusters else None,
            parses,
        )

    def run(
        self,
        task: Task,
        metric: Metric,
        seed: int,
        scores: dict[str, tuple[np.ndarray, np.ndarray]],
    ) -> tuple[Classifier, Record]:
        """Add each system's validation and test scores to `scores`. Return SeMDER, and details."""
        train, validation, test = (
            training.Labelled([self._pairs[row] for row in rows], y)
            for rows, y in map(task.take, (TRAIN, VALIDATION, TEST))
        )
        text = [
            [*first, *second]
            for first, second in (self._pairs[row] for row in np.unique(task.take(TRAIN)[0]))
        ]
        embeddings = self._embeddings or vectors.train_vectors(text, D1, seed)
        memory = self._memory or vectors.train_vectors(text, D2, seed + 1)
        trained, iterations = {}, {}
        for name, its_memory in (("SeMDER", memory), ("SCNN", {})):
            trained[name] = training.untrained(
                train.pairs, embeddings, its_memory, self._resources.attention_size, seed
            )
            trained[name].network.to(self._device)
            iterations[name] = training.fit(trained[name], train, validation, metric)
            scores[name] = trained[name].scores(validation.pairs), trained[name].scores(test.pairs)
        scores["SVM"] = svm.svm_scores(self._corpus.relations, task, self._families, metric)

        surest = np.argsort(-np.where(test.y, scores["SeMDER"][1], -np.inf))[:_N_ATTENTION_EXAMPLES]
        top_words = trained["SeMDER"].top_words([test.pairs[index] for index in surest])
        examples = [self._corpus[row] for row in task.take(TEST)[0][surest]]
        return trained["SeMDER"], {
            "iterations": iterations,
            "coverage": _coverage([*train.pairs, *validation.pairs, *test.pairs], memory),
            "svm_features": list(self._families),
            "attention": [
                {"arg1": r.arg1, "arg2": r.arg2, "top_words": words}
                for r, words in zip(examples, top_words, strict=True)
            ],
        }

    def _read(self, source: str | None) -> vectors.Vectors:
        if not source:
            return {}
        path = vectors.locate(source)
        if not (found := vectors.read_vectors(path, self._words)):
            raise error_at(
                path, None, "it has none of the corpus's words. Give vectors of its language."
            )
        return found


def _coverage(pairs: Sequence[Pair], memory: vectors.Vectors) -> dict[str, float]:
    tokens = [word for first, second in pairs for word in first + second]
    distinct = set(tokens)
    return {
        "tokens": sum(word in memory for word in tokens) / len(tokens),
        "words": len(distinct & memory.keys()) / len(distinct),
    }
