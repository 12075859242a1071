"""Production and dependency rules, from CoNLL's `parses.json`."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from probe.corpora.decoding import read_text
from probe.corpora.relation import Relation
from probe.corpora.spans import Span
from probe.errors import error_at


class _Sentence(NamedTuple):
    starts: list[int]  # the offset of each word
    productions: list[tuple[int, int, str]]  # the first and last word of a node, and its rule
    arcs: list[tuple[int, str, int, str]]  # the head's number and word, the dependent's, the label


class Parses:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._documents: dict[str, list[_Sentence]] = {}
        for path in paths:
            text = read_text(path)
            try:
                for doc, parse in json.loads(text).items():
                    self._documents[doc] = [_sentence(item) for item in parse["sentences"]]
            except (
                ValueError,
                KeyError,
                TypeError,
                IndexError,
                AttributeError,
                RecursionError,
            ) as error:
                line = getattr(error, "lineno", None)
                raise error_at(
                    path, line, f"not CoNLL's parses ({error!r:.80}). Give parses.json."
                ) from None

    def covers(self, relation: Relation) -> bool:
        return all(any(self._words_in(relation.doc, spans)) for spans in relation.spans[:2])

    def productions(self, relation: Relation) -> list[set[str]]:
        """Give, for each argument, the rules of the constituents that lie wholly inside it."""
        return [
            {
                rule
                for sentence, inside in self._words_in(relation.doc, spans)
                for first, last, rule in sentence.productions
                if inside.issuperset(range(first, last + 1))
            }
            for spans in relation.spans[:2]
        ]

    def dependencies(self, relation: Relation) -> list[set[str]]:
        """Give, for each argument, every head word with the labels of its dependents."""
        rules = []
        for spans in relation.spans[:2]:
            labels = defaultdict(list)
            for sentence, inside in self._words_in(relation.doc, spans):
                for head, word, dependent, label in sentence.arcs:
                    if head in inside and dependent in inside:
                        labels[sentence.starts[head], word].append(label)
            rules.append(
                {f"{word} <- {' '.join(sorted(its))}" for (_, word), its in labels.items()}
            )
        return rules

    def _words_in(self, doc: str, spans: Sequence[Span]) -> Iterator[tuple[_Sentence, set[int]]]:
        for sentence in self._documents.get(doc, []):
            starts = sentence.starts
            if starts and any(a <= starts[-1] and starts[0] < b for a, b in spans):
                yield (
                    sentence,
                    {n for n, at in enumerate(starts) if any(a <= at < b for a, b in spans)},
                )


def _sentence(parse: Mapping[str, Any]) -> _Sentence:
    arcs = []
    for label, head, dependent in parse["dependencies"]:  # such as ["nsubj", "left-2", "Mara-1"]
        word, number = head.rstrip("'").rsplit("-", 1)
        arcs.append(
            (int(number) - 1, word.lower(), int(dependent.rstrip("'").rsplit("-", 1)[1]) - 1, label)
        )
    starts = [int(facts["CharacterOffsetBegin"]) for _, facts in parse["words"]]
    return _Sentence(starts, list(_productions(parse["parsetree"])), arcs)


def _productions(tree: str) -> Iterator[tuple[int, int, str]]:
    open_nodes: list[tuple[str, int, list[str]]] = []  # label, first word, children
    n_words = 0
    for opening, label, closing, word in re.findall(r"(\()([^\s()]*)|(\))|([^\s()]+)", tree):
        if opening:
            open_nodes.append((label, n_words, []))
        elif closing:
            name, first, children = open_nodes.pop()
            if name:  # The outermost bracket has no label.
                yield first, n_words - 1, f"{name} -> {' '.join(children)}"
            if open_nodes:
                open_nodes[-1][2].append(name)
        else:
            open_nodes[-1][2].append(word.lower())
            n_words += 1
