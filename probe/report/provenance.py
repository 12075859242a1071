"""Where a study's results came from, and the commands that repeat them."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from probe.report.view import flags
from probe.report.views import VIEWS
from probe.results.bundle import Results
from probe.results.identity import CorpusRequest
from probe.results.storage import versions


def facts(every: Sequence[Results]) -> dict[str, str]:
    study = every[0].study
    model, corpus = study.model, study.corpus
    origin = "" if model.source else ", an Encoder given in Python"
    of_model = {
        "Model": f"{model.name}, {model.n_neurons:,} neurons{origin}",
        "Model fingerprint": model.fingerprint,
    }
    return (of_model if study.has_model else {}) | {
        "Corpus": ", ".join(filter(None, [corpus.title, corpus.edition])),
        "Corpus fingerprint": corpus.fingerprint,
        "Settings": "; ".join(str(results.setting) for results in every),
        "Computed with": "; ".join(versions(study)),
    }


def commands(every: Sequence[Results]) -> list[str]:
    """List commands that give every stored result again, in an empty run folder."""
    study = every[0].study
    if study.has_model and not study.model.source:
        return []
    option = "features" if study.model.features else "model"
    model = flags(**{option: study.model.source}, layer=study.model.layer)
    model = model if study.has_model else []
    corpus = _corpus_flags(study.corpus.request)
    return [
        shlex.join(["probe", *words, *corpus, *([] if words[0] in ("semder", "sweep") else model)])
        for view in VIEWS
        for results in every
        if results.of(view.kind)
        for words in view.commands(results)
    ]


def _corpus_flags(request: CorpusRequest) -> list[str]:
    columns = [f"{role}={name}" for role, name in request.columns.items()]
    switch = {None: [], True: ["--detokenise"], False: ["--no-detokenise"]}[request.detokenise]
    how = flags(format=request.format, column=columns, encoding=request.encoding)
    return flags(corpus=request.sources) + how + switch
