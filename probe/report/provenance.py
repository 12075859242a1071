"""Where a study's results came from, and the commands that repeat them."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from probe.options.commands import COMMANDS, READING, ROWS
from probe.report import views
from probe.results.storage import Results, versions
from probe.tasks.protocols import EVERY_PROTOCOL


def facts(every: Sequence[Results]) -> dict[str, str]:
    study = every[0].folder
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
    study = every[0].folder
    if study.has_model and not study.model.source:
        return []
    model, corpus = study.model, study.corpus.request
    named = {"corpus": corpus.sources} | {name: getattr(corpus, name) for name in READING}
    named |= {"features" if model.features else "model": model.source, "layer": model.layer}

    def with_study(words: list[str]) -> str:
        accepted = (name for name in named if name in COMMANDS[words[0]].flags)
        flags = (word for name in accepted for word in ROWS[name].spelled(named[name]))
        return shlex.join(["probe", *words, *flags])

    return [
        with_study(words)
        for view in views.VIEWS
        for results in every
        if results.of(view.main_table) and results.setting.protocol in EVERY_PROTOCOL
        for words in view.commands(results)
    ]
