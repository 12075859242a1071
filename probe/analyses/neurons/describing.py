"""All that can be said of a neuron without interfering with it, as rows."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from probe.analyses.neurons.variance import of_characters, of_relations
from probe.corpora import columns
from probe.corpora.excerpts import Excerpt
from probe.corpora.labels import top_level
from probe.corpora.relation import Corpus, Relation
from probe.corpora.spans import Span
from probe.extraction.tracing import Direction, follow_neurons
from probe.heat_maps import Snippet
from probe.models.encoder import Encoder
from probe.models.recurrent import Recurrent
from probe.results.rows import Cells, Row, flat
from probe.study.study import Study
from probe.tasks.metrics import auc
from probe.tasks.senses import top_level_senses
from probe.tasks.task import TaskName, task_rng

N_CONTEXTS, N_WORDS = 5, 8  # from each end
LEAST_COUNT = 5
_LEADING, _TRAILING = 55, 20  # characters around a peak, in the direction of reading
_TOKEN = re.compile(r"\w+(?:['’-]\w+)*|\S")

BY_CHARACTER, BY_RELATION = "At each character", "As pooled for the probe"
_N_BINS = 30
_N_NEAREST = 5


# What does a neuron respond to? The places where it peaks, and the words where it jumps.


@dataclass(frozen=True)
class Context:
    row: int  # in the corpus
    peak: int  # in the snippet
    snippet: Snippet

    @property
    def value(self) -> float:
        return self.snippet.values[self.peak]


@dataclass(frozen=True)
class Jump:
    word: str
    change: float  # the mean, from before the word to its end
    count: int


@dataclass(frozen=True, eq=False)
class Responses:
    """One neuron's value after every character of some relations."""

    rows: Sequence[int]
    texts: Sequence[str]
    values: Sequence[np.ndarray]
    is_backward: bool = False
    marks: Sequence[Span] = ()  # If there are any, only these stretches count, one in each text.

    def contexts(self, sign: int) -> list[Context]:
        """Find the highest places, or with a `sign` of -1 the lowest. No two end alike."""
        before, after = (_TRAILING, _LEADING) if self.is_backward else (_LEADING, _TRAILING)
        contexts: dict[str, Context] = {}
        peaks = [int((sign * trace).argmax()) for trace in self.values]
        if self.marks:
            peaks = [start if self.is_backward else end - 1 for start, end in self.marks]
        heights = [sign * trace[peak] for trace, peak in zip(self.values, peaks, strict=True)]
        for n in np.argsort(np.negative(heights), kind="stable"):
            text, peak = self.texts[n], peaks[n]
            shown = _whole_words(text, peak, before, after)
            snippet = Snippet(text[shown], self.values[n][shown].tolist())
            nearby = text[max(peak - 10, 0) : peak + 10]
            contexts.setdefault(nearby, Context(self.rows[n], peak - shown.start, snippet))
            if len(contexts) == N_CONTEXTS:
                break
        return list(contexts.values())

    def jumps(self) -> tuple[list[Jump], list[Jump]]:
        """Find the words that raise the value most, and those that lower it most."""
        changes = defaultdict(list)
        for n, (text, values) in enumerate(zip(self.texts, self.values, strict=True)):
            words = self.marks[n : n + 1] or [token.span() for token in _TOKEN.finditer(text)]
            for start, end in words:
                before, after = (end, start) if self.is_backward else (start - 1, end - 1)
                if 0 <= before < len(text):
                    changes[_spelled(text, start, end)].append(values[after] - values[before])
        common = [
            Jump(word, float(np.mean(steps)), len(steps))
            for word, steps in changes.items()
            if len(steps) >= LEAST_COUNT
        ]
        # Shrunk towards zero, or the rarest words would win by their noise.
        common.sort(key=lambda jump: -jump.change * jump.count / (jump.count + LEAST_COUNT))
        rises = [jump for jump in common[:N_WORDS] if jump.change > 0]
        return rises, [jump for jump in common[::-1][:N_WORDS] if jump.change < 0]


def _whole_words(text: str, peak: int, before: int, after: int) -> slice:
    """Take at most so many characters around the peak, and cut at spaces where there are some."""
    start, stop = max(peak - before, 0), peak + 1 + after
    first_space, last_space = text.find(" ", start - 1, peak), text.rfind(" ", peak + 1, stop + 1)
    if start > 0 and first_space >= 0:
        start = first_space + 1
    if stop < len(text) and last_space >= 0:
        stop = last_space
    return slice(start, stop)


def _spelled(text: str, start: int, end: int) -> str:
    """Tell a straight quotation mark that opens from one that closes."""
    word = text[start:end]
    if word in ('"', "'"):
        opens = not start or text[start - 1].isspace()
        return f"{word} ({'opening' if opens else 'closing'})"
    return word.casefold()


# All that can be said of a neuron without interfering with it, as rows.


def describe(
    study: Study, name: TaskName, neurons: Sequence[int], most: int | None
) -> dict[int, list[Row]]:
    """Describe neurons on the relations of the study's splits, of which the `most` are traced."""
    dataset, setting, extractor = study.dataset, study.setting, study.extractor
    corpus, rows, documents = dataset.corpus, distinct_rows(study), dataset.grouping().documents
    genres = np.array(columns.values(corpus, "genre"))

    X = study.states()[0][rows]
    excerpts = dataset.excerpts(rows, setting.span).values()
    texts = [_text_behind(excerpt, setting.pool) for excerpt in excerpts]
    by_relation = of_relations(texts, genres[rows], documents[rows], X[:, neurons])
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
    by_character = of_characters(cleaned, genres[traced], documents[traced], values, is_backward)

    marks = []
    if setting.span == "target":
        numbers = {corpus[row].text: n for n, row in enumerate(traced)}
        traced = [row for row in rows if corpus[row].text in numbers]
        cleaned = [cleaned[numbers[corpus[row].text]] for row in traced]
        values = [values[numbers[corpus[row].text]] for row in traced]
        marks = [_as_read(extractor.checkpoint.network, corpus[row]) for row in traced]
    about = {"n_relations": len(rows), "n_traced": len(traced), "follows_marks": bool(marks)}

    described = {}
    for n, (neuron, correlations) in enumerate(zip(neurons, _correlate(X, neurons), strict=True)):
        label = Direction.of_neuron(extractor.checkpoint, neuron).label
        traces = [trace[:, n] for trace in values]
        responses = Responses(traced, cleaned, traces, is_backward, marks)
        levels = {BY_CHARACTER: by_character[n], BY_RELATION: by_relation[n]}
        tables = {
            "explain": [{"label": label} | about],
            "explain-contexts": _contexts(responses, corpus),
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


def distinct_rows(study: Study) -> list[int]:
    corpus = study.dataset.corpus
    return sorted({corpus[row].example: row for row in reversed(study.rows)}.values())


def _as_read(network: Recurrent | Encoder, relation: Relation) -> Span:
    """Find the marked stretch in the text as the model cleans it."""
    assert relation.target
    if not isinstance(network, Recurrent):
        return relation.target
    clean, text, (start, end) = network.alphabet.clean, relation.text, relation.target
    last = max(1, len(clean(text[:end])))
    first = len(clean(f"{text[:start]}\0")) - 1  # The mark keeps a space from being trimmed.
    return min(first, last - 1), min(last, len(clean(text)))


def _text_behind(excerpt: Excerpt, pool: str) -> str:
    """Give the text that a read-out is of: what has been read by a span's end, or else the span."""
    if not excerpt.ranges:
        return excerpt.text
    if pool == "final":
        return excerpt.text[: excerpt.ranges[-1][1]]
    return " ".join(excerpt.text[start:end] for start, end in excerpt.ranges)


def _contexts(responses: Responses, corpus: Corpus) -> Iterator[Cells]:
    for end, sign in (("highest", +1), ("lowest", -1)):
        for context in responses.contexts(sign):
            text, cut = context.snippet.text, context.peak + 1
            yield flat(
                end=end,
                value=context.value,
                row=corpus.row_in_whole(context.row),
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
