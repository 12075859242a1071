"""The SVM that Zhang, Xiong and Su (2016) compare with: its head, features and resources.

Its scores are margins, not log odds.
"""

from __future__ import annotations

import itertools
import json
import logging
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from probe.corpora.decoding import read_lines, read_text
from probe.corpora.relation import Relation
from probe.corpora.spans import Span
from probe.errors import error_at
from probe.heads.head import Details, Fitted, Head
from probe.heads.materials import Materials, word_pair
from probe.tasks.parts import TRAIN, VALIDATION
from probe.tasks.task import Fold

log = logging.getLogger(__name__)

_POLARITIES = ("positive", "negative", "neutral", "both", "weakneg")
_CUT_OFF = 5
_CS = 4.0 ** np.arange(-3, 3)


class SVM(Head):
    name = "SVM"
    options = ("lexicon", "clusters", "parses")

    def __init__(self, materials: Materials) -> None:
        self._corpus, self._protocol = materials.corpus, materials.protocol
        given = materials.resources
        self._families = families(
            read_polarity(Path(given.lexicon)) if given.lexicon else None,
            read_clusters(Path(given.clusters)) if given.clusters else None,
            _read_parses(given.parses, materials.relations) if given.parses else None,
        )

    def fit(self, fold: Fold) -> Fitted:
        return self._fit(fold, _CS)

    def refit(self, fold: Fold, chosen: Fitted) -> Fitted:
        assert isinstance(chosen, _FittedSVM)
        return self._fit(fold, [chosen.model.C])

    def _fit(self, fold: Fold, Cs: Iterable[float]) -> Fitted:
        train = [self._corpus[row] for row in np.unique(fold.take(TRAIN)[0])]
        vectorisers = {}
        for name, family in self._families.items():
            counter = CountVectorizer(analyzer=family.features, min_df=family.cut_off, binary=True)
            try:
                vectorisers[name] = counter.fit(train)
            except ValueError:  # No feature reaches the cut-off.
                log.warning("The SVM goes without %s, of which train has too few.", name)
        encoder = _Encoder(self._corpus.relations, list(vectorisers.values()))
        train_rows, y = fold.take(TRAIN)
        validation_rows, labels = fold.take(VALIDATION)
        X, held_out = encoder.encode(train_rows), encoder.encode(validation_rows)
        class_weight = "balanced" if self._protocol.equal_classes else None
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            models = [  # One that stops short is judged on validation like the others.
                LinearSVC(C=C, loss="hinge", class_weight=class_weight, random_state=0).fit(X, y)
                for C in Cs
            ]
        judge = self._protocol.metric.compute
        best = max(models, key=lambda model: judge(model.decision_function(held_out), labels))
        return _FittedSVM(encoder, best, list(vectorisers))


@dataclass(frozen=True, eq=False)
class _Encoder:
    relations: Sequence[Relation]
    vectorisers: list[CountVectorizer]

    def encode(self, rows: np.ndarray) -> sparse.csr_matrix:
        """Give each family unit length, so that word pairs drown no other."""
        examples = [self.relations[row] for row in rows]
        blocks = [normalize(vectoriser.transform(examples)) for vectoriser in self.vectorisers]
        return sparse.hstack([sparse.csr_matrix((len(rows), 1)), *blocks], format="csr")


@dataclass(frozen=True, eq=False)
class _FittedSVM(Fitted):
    encoder: _Encoder
    model: LinearSVC
    families: list[str]

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.model.decision_function(self.encoder.encode(rows))

    def add_details(self, details: Details, fold: Fold) -> None:
        details.svm_features = self.families


# The SVM's features: those that Zhang, Xiong and Su (2016) list for their baseline.
#
# Each family is binary. Words, word pairs and rules must occur in five relations of train.


class Family(NamedTuple):
    features: Callable[[Relation], Iterable[str]]
    cut_off: int = 1  # the fewest training examples that a feature must occur in


def families(
    polarity: Mapping[str, str] | None = None,
    clusters: Mapping[str, str] | None = None,
    parses: Parses | None = None,
) -> dict[str, Family]:
    """List the feature families that the given resources allow."""
    by_name = {
        "bag of words": Family(lambda r: _by_argument(*word_pair(r)), _CUT_OFF),
        "word pairs": Family(lambda r: _crossed(*word_pair(r)), _CUT_OFF),
        "first-last and first-3": Family(_edges),
    }
    if polarity:
        by_name["polarity"] = Family(lambda r: _polarity(r, polarity))
    if clusters:
        by_name["Brown cluster pairs"] = Family(lambda r: _crossed(*_looked_up(r, clusters)))
    if parses:
        by_name["production rules"] = Family(lambda r: _rules(*parses.productions(r)), _CUT_OFF)
        by_name["dependency rules"] = Family(lambda r: _rules(*parses.dependencies(r)), _CUT_OFF)
    return by_name


def _by_argument(first: Iterable[str], second: Iterable[str]) -> list[str]:
    return [*(f"1 {item}" for item in first), *(f"2 {item}" for item in second)]


def _crossed(first: Iterable[str], second: Iterable[str]) -> Iterable[str]:
    return map(" ".join, itertools.product(set(first), set(second)))


def _looked_up(relation: Relation, table: Mapping[str, str]) -> list[list[str]]:
    return [[table[word] for word in words if word in table] for words in word_pair(relation)]


def _edges(relation: Relation) -> list[str]:
    arguments = word_pair(relation)
    features = []
    for name, part in (("first", slice(1)), ("last", slice(-1, None)), ("first3", slice(3))):
        first, second = (" ".join(words[part]) for words in arguments)
        features += [
            f"{name} {item}" for item in [*_by_argument([first], [second]), f"{first}|{second}"]
        ]
    return features


def _polarity(relation: Relation, lexicon: Mapping[str, str]) -> list[str]:
    first, second = _looked_up(relation, lexicon)
    counts = ([f"{min(tags.count(tag), 3)} {tag}" for tag in set(tags)] for tags in (first, second))
    return [*_by_argument(*counts), *_crossed(first, second)]


def _rules(first: set[str], second: set[str]) -> list[str]:
    return [*_by_argument(first, second), *(f"both {rule}" for rule in first & second)]


# The SVM's optional word lists.


def read_polarity(path: Path) -> dict[str, str]:
    """Read the MPQA subjectivity lexicon, or lines of a word and its polarity."""
    lexicon = {}
    for position, (line, content) in enumerate(read_lines(path)):
        entry = re.search(r"word1=(\S+).*priorpolarity=(\S+)", content)
        cells = entry.groups() if entry else re.findall(r'[^\s,;"]+', content)
        if len(cells) == 2 and cells[1].lower() in _POLARITIES:
            lexicon[cells[0].lower()] = cells[1].lower()
        elif cells and position:  # The first line may be a header.
            raise error_at(
                path, line, "not a word and then positive, negative or neutral. Correct it."
            )
    if not lexicon:
        raise error_at(path, None, "no entries. Give lines such as `good positive`.")
    return lexicon


def read_clusters(path: Path) -> dict[str, str]:
    """Read Brown clusters as Liang's program writes them: a bit string, a word and a count."""
    clusters: dict[str, str] = {}
    for line, content in read_lines(path):
        entry = re.match(r"\s*([01]+)\s+(\S+)", content)
        if not entry:
            raise error_at(path, line, "not a bit string and a word. Give a Brown `paths` file.")
        if entry[2].islower() or entry[2].lower() not in clusters:
            clusters[entry[2].lower()] = entry[1]
    if not clusters:
        raise error_at(path, None, "no entries. Give a Brown `paths` file.")
    return clusters


# Production and dependency rules, from CoNLL's `parses.json`.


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
            if starts and any(start <= starts[-1] and starts[0] < end for start, end in spans):
                inside = {
                    number
                    for number, offset in enumerate(starts)
                    if any(start <= offset < end for start, end in spans)
                }
                yield sentence, inside


def _read_parses(paths: Sequence[str], relations: Sequence[Relation]) -> Parses:
    parses = Parses([Path(path) for path in paths])
    n_unparsed = sum(not parses.covers(relation) for relation in relations)
    if n_unparsed == len(relations):
        raise error_at(paths[0], None, "it parses none of these relations. Give this corpus's.")
    if n_unparsed:
        log.warning("%d relations have no parse. Repeat --parses for each file.", n_unparsed)
    return parses


def _sentence(parse: Mapping[str, Any]) -> _Sentence:
    arcs = []
    for label, head, dependent in parse["dependencies"]:  # such as ["nsubj", "left-2", "Mara-1"]
        word, head_number = head.rstrip("'").rsplit("-", 1)
        dependent_number = dependent.rstrip("'").rsplit("-", 1)[1]
        arcs.append((int(head_number) - 1, word.lower(), int(dependent_number) - 1, label))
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
