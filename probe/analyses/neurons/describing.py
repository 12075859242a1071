"""All that can be said of a neuron without interfering with it, as rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from probe.analyses.neurons import variance
from probe.analyses.neurons.responses import Responses
from probe.corpora import columns
from probe.corpora.excerpts import Excerpt
from probe.corpora.labels import top_level
from probe.extraction.tracing import Direction, follow_neurons
from probe.results.rows import Cells, Row, flat
from probe.study.request import Request
from probe.tasks.metrics import auc
from probe.tasks.senses import top_level_senses
from probe.tasks.task import TaskName, task_rng

BY_CHARACTER, BY_RELATION = "At each character", "As pooled for the probe"
_N_BINS = 30
_N_NEAREST = 5


def describe(
    request: Request, name: TaskName, neurons: Sequence[int], most: int | None
) -> dict[int, list[Row]]:
    """Describe neurons on the relations of the request's splits, of which the `most` are traced."""
    dataset, setting, extractor = request.dataset, request.setting, request.study.extractor
    corpus, rows, documents = dataset.corpus, distinct_rows(request), dataset.grouping().documents
    genres = np.array(columns.values(corpus, "genre"))

    X = request.states()[0][rows]
    excerpts = dataset.excerpts(rows, setting.span).values()
    texts = [_text_behind(excerpt, setting.pool) for excerpt in excerpts]
    by_relation = variance.of_relations(texts, genres[rows], documents[rows], X[:, neurons])
    row_senses = [set(map(top_level, corpus[row].senses)) for row in rows]
    members = {
        sense: np.array([sense in senses for senses in row_senses])
        for sense in top_level_senses(corpus)
    }

    one_for_each_text = sorted({corpus[row].text: row for row in reversed(rows)}.values())
    sample = sorted(task_rng(setting.seed, "traced").permutation(one_for_each_text)[:most].tolist())
    read = follow_neurons(extractor, [corpus[row].text for row in sample], neurons, setting.state)
    traced = [row for row, (text, _) in zip(sample, read, strict=True) if text]
    cleaned = [text for text, _ in read if text]
    values = [trace for text, trace in read if text]
    is_backward = extractor.checkpoint.network.direction == "backward"
    by_character = variance.of_characters(
        cleaned, genres[traced], documents[traced], values, is_backward
    )

    described = {}
    for n, (neuron, correlations) in enumerate(zip(neurons, _correlate(X, neurons), strict=True)):
        label = Direction.of_neuron(extractor.checkpoint, neuron).label
        responses = Responses(traced, cleaned, [trace[:, n] for trace in values], is_backward)
        levels = {BY_CHARACTER: by_character[n], BY_RELATION: by_relation[n]}
        tables = {
            "explain": [{"label": label, "n_relations": len(rows), "n_traced": len(traced)}],
            "explain-contexts": _contexts(responses),
            "explain-words": [vars(jump) for jumps in responses.jumps() for jump in jumps],
            "explain-senses": _histograms(X[:, neuron], members),
            "explain-variance": [{"level": k} | shares for k, shares in levels.items() if shares],
            "explain-copies": _nearest(neuron, correlations),
        }
        described[neuron] = [
            Row.of(table, name, neuron=neuron, **cells)
            for table, lines in tables.items()
            for cells in lines
        ]
    return described


def distinct_rows(request: Request) -> list[int]:
    corpus = request.dataset.corpus
    return sorted({corpus[row].example: row for row in reversed(request.rows)}.values())


def _text_behind(excerpt: Excerpt, pool: str) -> str:
    """Give the text that a read-out is of: what has been read by a span's end, or else the span."""
    if not excerpt.ranges:
        return excerpt.text
    if pool == "final":
        return excerpt.text[: excerpt.ranges[-1][1]]
    return " ".join(excerpt.text[start:end] for start, end in excerpt.ranges)


def _contexts(responses: Responses) -> Iterator[Cells]:
    for end, sign in (("highest", +1), ("lowest", -1)):
        for context in responses.contexts(sign):
            text, cut = context.snippet.text, context.peak + 1
            yield flat(
                end=end,
                value=context.value,
                row=context.row,
                context=f"{text[:cut]}|{text[cut:]}",
                peak=context.peak,
                values=context.snippet.values,
            )


def _histograms(values: np.ndarray, members: Mapping[str, np.ndarray]) -> Iterator[Cells]:
    """`members` marks each sense's relations."""
    edges = np.histogram_bin_edges(values.astype(np.float64), _N_BINS)
    for sense, has_sense in members.items():
        if has_sense.any():
            yield flat(
                label=sense,
                n_relations=has_sense.sum(),
                mean=values[has_sense].mean(),
                auc=None if has_sense.all() else auc(values, has_sense),
                counts=np.histogram(values[has_sense], edges)[0],
                edges=edges,
            )


def _correlate(X: np.ndarray, neurons: Sequence[int]) -> np.ndarray:
    """Give (len(neurons), n_neurons), over relations."""
    centred = X - X.mean(axis=0, dtype=np.float64).astype(X.dtype)
    norms = np.linalg.norm(centred, axis=0)
    centred /= np.where(norms > 0, norms, 1)
    return centred[:, list(neurons)].T @ centred


def _nearest(neuron: int, correlations: np.ndarray) -> list[Cells]:
    """List the other neurons that correlate with it most, in either direction."""
    others = [n for n in np.argsort(-np.abs(correlations), kind="stable").tolist() if n != neuron]
    return [flat(other=other, r=correlations[other]) for other in others[:_N_NEAREST]]
